use std::borrow::Cow;

use wafp_formats::{Exception, Frame};

use super::{Language, Libraries, Origin, RefusalOdds, is_raised_by};
use crate::call::Call;
use crate::names::{function, short_kind};

/// Where a log names no jars, a library's classes look like the service's own.
static LIBRARIES: Libraries = Libraries::new(
    "akka android ch.qos com.fasterxml com.google com.ibm com.mongodb com.mysql \
    com.squareup com.sun com.zaxxer dalvik feign graphql groovy io.dropwizard io.grpc io.javalin \
    io.jsonwebtoken io.ktor io.lettuce io.micrometer io.micronaut io.netty io.opentelemetry \
    io.quarkus io.reactivex io.sentry io.smallrye io.swagger io.undertow io.vertx jakarta java \
    javax jdk kotlin kotlinx net.bytebuddy okhttp3 oracle org.apache org.aspectj org.bson \
    org.codehaus org.eclipse org.elasticsearch org.glassfish org.h2 org.hibernate org.hsqldb \
    org.jboss org.jdbi org.joda org.jooq org.json org.mariadb org.modelmapper org.mybatis \
    org.postgresql org.slf4j org.springdoc org.springframework org.sqlite org.thymeleaf org.xnio \
    org.yaml play reactor redis scala spark springfox sun tools.jackson",
);

pub struct Java;

impl Language for Java {
    fn origin<'a>(&self, frame: &'a Frame, stack: &[Frame]) -> Origin<'a> {
        let name = class(frame);
        // Spring's sample services, such as PetClinic, are common targets.
        let is_known =
            LIBRARIES.has_start_of(name, '.') && !name.starts_with("org.springframework.samples.");
        let has_no_source = frame.filename.as_deref() == Some("Unknown Source");
        let is_generated =
            name.contains("$$") || name.contains("$Proxy") || (has_no_source && name.contains('$'));
        let mut loose = stack.iter().filter(|it| is_loose(it));
        if name.is_empty() || is_generated {
            Origin::Library
        } else if is_loose(frame) {
            Origin::Own
        } else if is_known {
            Origin::Library
        } else if loose.any(|own| organisation(class(own)) == organisation(name)) {
            // The service's other modules are jars.
            Origin::Own
        } else {
            versioned_jar(frame).map_or(Origin::Own, Origin::Package)
        }
    }

    fn whole_file<'a>(&self, frame: &'a Frame) -> Cow<'a, str> {
        let filename = frame.filename.as_deref().unwrap_or_default();
        match class(frame).rsplit_once('.') {
            Some((package, _)) if filename.contains('.') => {
                format!("{}/{filename}", package.replace('.', "/")).into()
            }
            _ => class(frame).replace('.', "/").into(),
        }
    }

    fn is_overflow(&self, exception: &Exception) -> bool {
        short_kind(exception) == "StackOverflowError"
    }

    fn is_accident(&self, exception: &Exception) -> bool {
        match short_kind(exception) {
            "ArithmeticException" | "ArrayIndexOutOfBoundsException" | "ClassCastException" => true,
            "NullPointerException" => exception.message().starts_with("Cannot "),
            _ => false,
        }
    }

    fn refusal(&self, exception: &Exception) -> RefusalOdds {
        if is_raised_by(&["Http11InputBuffer"], exception, self) {
            RefusalOdds::Certain
        } else if self.is_accident(exception) {
            RefusalOdds::Never
        } else {
            RefusalOdds::Possible
        }
    }

    fn dispatches(&self, call: &Call) -> bool {
        function(&call.frame) == "doFilter"
    }
}

fn class(frame: &Frame) -> &str {
    frame.module.as_deref().unwrap_or_default()
}

/// Whether the class was loaded from a folder, as in `~[classes/]`. Only the service's own are.
fn is_loose(frame: &Frame) -> bool {
    frame.archive.as_deref().is_some_and(|archive| matches!(archive, "classes" | "main"))
}

/// The first two parts of a package, such as `org.example`.
fn organisation(class: &str) -> &str {
    class.match_indices('.').nth(1).map_or(class, |(at, _)| &class[..at])
}

/// `java-jwt` of `java-jwt-4.4.0.jar`. A jar without a version was named by whoever deploys it.
fn versioned_jar(frame: &Frame) -> Option<&str> {
    let jar = frame.archive.as_deref()?;
    let mut dashes = jar.match_indices('-').map(|(at, _)| at);
    Some(&jar[..dashes.find(|at| jar[at + 1..].starts_with(|c: char| c.is_ascii_digit()))?])
}
