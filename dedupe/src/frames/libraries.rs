//! Libraries that are surely not the service under test. The lists need not be whole: they matter
//! only where a file's place cannot tell a library from the service.

use std::sync::LazyLock;

use foldhash::HashSet;

const PYTHON: &str = "aiohttp aiosqlite anyio asgiref asyncpg attr attrs blinker boto3 botocore \
    bottle celery cherrypy click connexion corsheaders cryptography daphne dateutil ddtrace \
    decorator django elasticsearch eventlet exceptiongroup falcon fastapi flasgger flask gevent \
    google granian greenlet gunicorn h11 httpcore httptools httpx hypercorn idna itsdangerous \
    jinja2 jsonschema jwt kombu litestar markupsafe marshmallow motor multipart MySQLdb newrelic \
    numpy opentelemetry orjson pandas peewee PIL psycopg psycopg2 pydantic pymongo pymysql \
    pyramid pytz quart redis requests rest_framework sanic sentry_sdk simplejson six sqlalchemy \
    sqlmodel starlette tornado tortoise traitlets twisted typing_extensions ujson urllib3 uvicorn \
    uvloop waitress webargs werkzeug whitenoise wrapt yaml";

const NODE: &str = "@fastify @hapi @koa @nestjs @opentelemetry @prisma @sentry ajv axios \
    body-parser bson connect cors express fastify finalhandler ioredis knex koa koa-compose lodash \
    moment mongodb mongoose mysql mysql2 pg pg-protocol qs raw-body redis redis-parser router rxjs \
    sequelize typeorm zod";

const RUBY: &str = "actionpack actionview activejob activemodel activerecord activesupport bundler \
    devise grape graphql json mysql2 pg puma rack rails railties redis sentry-rails sentry-raven \
    sentry-ruby sinatra sqlite3 unicorn warden";

/// The standard library's top folders.
const GO: &str = "archive bufio bytes cmp compress container context crypto database encoding \
    errors fmt hash html image internal io iter log maps math mime net os path reflect regexp \
    runtime slices sort strconv strings sync syscall text time unicode";

const GO_MODULES: &str = "github.com/getsentry github.com/gin-gonic github.com/go-chi \
    github.com/gofiber github.com/gorilla github.com/labstack go.uber.org golang.org/x gorm.io";

/// A jar's classes look like the service's own, so this list matters most.
const JAVA: &str = "akka android ch.qos com.fasterxml com.google com.ibm com.mongodb com.mysql \
    com.squareup com.sun com.zaxxer dalvik feign graphql groovy io.dropwizard io.grpc io.javalin \
    io.jsonwebtoken io.ktor io.lettuce io.micrometer io.micronaut io.netty io.opentelemetry \
    io.quarkus io.reactivex io.sentry io.smallrye io.swagger io.undertow io.vertx jakarta java \
    javax jdk kotlin kotlinx net.bytebuddy okhttp3 oracle org.apache org.aspectj org.bson \
    org.codehaus org.eclipse org.elasticsearch org.glassfish org.h2 org.hibernate org.hsqldb \
    org.jboss org.jdbi org.joda org.jooq org.json org.mariadb org.modelmapper org.mybatis \
    org.postgresql org.slf4j org.springdoc org.springframework org.sqlite org.thymeleaf org.xnio \
    org.yaml play reactor redis scala spark springfox sun tools.jackson";

/// A crate's name up to its first underscore. The compiler's own start with one.
const RUST: &str = "actix alloc anyhow async axum chrono core diesel futures hashbrown http hyper \
    rocket sentry serde sqlx std tide tokio tower tracing warp";

type Names = LazyLock<HashSet<&'static str>>;

fn names(list: &'static str) -> HashSet<&'static str> {
    list.split(' ').collect()
}

/// Also true of a library's plug-ins, such as `flask_restful`.
pub fn is_python(package: &str) -> bool {
    static NAMES: Names = Names::new(|| names(PYTHON));
    let hosts = ["flask_", "django_", "drf_", "fastapi_", "starlette_", "pydantic_", "sqlalchemy_"];
    NAMES.contains(package) || hosts.iter().any(|host| package.starts_with(host))
}

pub fn is_node(package: &str) -> bool {
    static NAMES: Names = Names::new(|| names(NODE));
    NAMES.contains(package)
}

pub fn is_ruby(gem: &str) -> bool {
    static NAMES: Names = Names::new(|| names(RUBY));
    NAMES.contains(gem) || gem.starts_with("rack-")
}

pub fn is_go(package: &str) -> bool {
    static NAMES: Names = Names::new(|| &names(GO) | &names(GO_MODULES));
    starts_with_any(&NAMES, package, '/')
}

pub fn is_java(class: &str) -> bool {
    static NAMES: Names = Names::new(|| names(JAVA));
    // Spring's sample services, such as PetClinic, are common targets.
    starts_with_any(&NAMES, class, '.') && !class.starts_with("org.springframework.samples.")
}

pub fn is_rust(name: &str) -> bool {
    static NAMES: Names = Names::new(|| names(RUST));
    name.starts_with('_') || starts_with_any(&NAMES, name, '_')
}

/// Whether the first part of `name`, or its first two, are in `names`.
fn starts_with_any(names: &HashSet<&str>, name: &str, separator: char) -> bool {
    let ends = name.match_indices(separator).map(|(at, _)| at).chain([name.len()]);
    ends.take(2).any(|end| names.contains(&name[..end]))
}
