use std::borrow::Cow;

use wafp_formats::{Exception, Frame};

use super::{Language, Libraries, Origin, first_segment};
use crate::call::Call;
use crate::names::{function, short_kind};

static LIBRARIES: Libraries = Libraries::new(
    "aiohttp aiosqlite anyio asgiref asyncpg attr attrs blinker boto3 botocore \
    bottle celery cherrypy click connexion corsheaders cryptography daphne dateutil ddtrace \
    decorator django elasticsearch eventlet exceptiongroup falcon fastapi flasgger flask gevent \
    google granian greenlet gunicorn h11 httpcore httptools httpx hypercorn idna itsdangerous \
    jinja2 jsonschema jwt kombu litestar markupsafe marshmallow motor multipart MySQLdb newrelic \
    numpy opentelemetry orjson pandas peewee PIL psycopg psycopg2 pydantic pymongo pymysql \
    pyramid pytz quart redis requests rest_framework sanic sentry_sdk simplejson six sqlalchemy \
    sqlmodel starlette tornado tortoise traitlets twisted typing_extensions ujson urllib3 uvicorn \
    uvloop waitress webargs werkzeug whitenoise wrapt yaml",
);
/// How the names of those libraries' plug-ins start.
const HOSTS: [&str; 7] =
    ["flask_", "django_", "drf_", "fastapi_", "starlette_", "pydantic_", "sqlalchemy_"];
/// The SDK keeps about this many outer frames and drops the inner ones.
const CUT_STACK: usize = 100;
/// The arguments with which WSGI, ASGI and frameworks pass a request on.
const REQUESTS: [&str; 4] =
    ["request", "request, *args, **kwargs", "environ, start_response", "scope, receive, send"];

pub struct Python;

impl Language for Python {
    fn origin<'a>(&self, frame: &'a Frame, _: &[Frame]) -> Origin<'a> {
        let file = file_on_disk(frame);
        if let Some(inside) = inside_packages(file) {
            let package = first_segment(inside).trim_end_matches(".py");
            return if is_library(package) { Origin::Library } else { Origin::Package(package) };
        }
        // Compiled extensions name files that are not on disk, such as `pydantic/main.py`.
        let is_extension = file.ends_with(".pyx") || is_library(first_segment(file));
        let runtime = ["/lib/python", "/lib64/python", "/lib/pypy", "\\Lib\\"];
        let is_runtime = runtime.iter().any(|folder| file.contains(folder));
        let is_launcher = file.rsplit_once("/bin/").is_some_and(|(_, name)| !name.contains('.'));
        // Code that is compiled from a string has any name, but no file's.
        let is_generated = file.starts_with('<') || !file.contains(['.', '/', '\\']);
        if is_extension || is_runtime || is_launcher || is_generated {
            Origin::Library
        } else {
            Origin::Own
        }
    }

    fn file<'a>(&self, frame: &'a Frame) -> Cow<'a, str> {
        frame.file().replace("/./", "/").into()
    }

    fn whole_file<'a>(&self, frame: &'a Frame) -> Cow<'a, str> {
        let file = file_on_disk(frame);
        let in_runtime = || Some(file.rsplit_once("/python")?.1.split_once('/')?.1);
        inside_packages(file).or_else(in_runtime).unwrap_or(file).replace("/./", "/").into()
    }

    fn is_overflow(&self, exception: &Exception) -> bool {
        short_kind(exception) == "RecursionError"
    }

    fn is_accident(&self, exception: &Exception) -> bool {
        matches!(short_kind(exception), "ZeroDivisionError" | "ReferenceError")
    }

    fn is_interrupt(&self, exception: &Exception) -> bool {
        matches!(short_kind(exception), "KeyboardInterrupt" | "SystemExit" | "CancelledError")
    }

    fn dispatches(&self, call: &Call) -> bool {
        match function(&call.frame) {
            "call_next" | "wsgi_app" | "_get_response" => true,
            "__call__" => call.frame.file().contains("starlette/"),
            _ => false,
        }
    }

    /// The line passes the request, and nothing else, to whatever a variable holds. A function that
    /// it called by name would be the next frame.
    fn hands_request_on(&self, calls: &[Call], at: usize) -> bool {
        let [call, next, ..] = &calls[at..] else { return false };
        let source = call.frame.source.as_deref().unwrap_or_default();
        let Some((callee, arguments)) = source.strip_suffix(')').and_then(|it| it.split_once('('))
        else {
            return false;
        };
        let name = callee.rsplit([' ', '.']).next().unwrap_or(callee);
        let is_class = name.starts_with(char::is_uppercase);
        REQUESTS.contains(&arguments) && !is_class && function(&next.frame) != name
    }

    fn has_source(&self) -> bool {
        true
    }

    fn is_runtime(&self, frame: &Frame) -> bool {
        // An event names a library's file from its package on, a log in full.
        let file = frame.filename.as_deref().unwrap_or(frame.file());
        let package = first_segment(inside_packages(file).unwrap_or(file)).trim_end_matches(".py");
        (file.ends_with(".py") || file.starts_with("<frozen ")) && !is_library(package)
    }

    fn event_may_miss_line(&self, calls: &[Call], _: usize) -> bool {
        calls.len() >= CUT_STACK
    }
}

fn is_library(package: &str) -> bool {
    LIBRARIES.has(package) || HOSTS.iter().any(|host| package.starts_with(host))
}

/// The SDK puts the working directory before any name that is not absolute, such as `<frozen os>`
/// or a compiled extension's `pydantic/main.py`.
fn file_on_disk(frame: &Frame) -> &str {
    let (path, name) = (frame.file(), frame.filename.as_deref().unwrap_or_default());
    let is_compiled = name.contains('/') && is_library(first_segment(name));
    let is_named_freely = !name.is_empty() && !name.contains(['.', '/', '\\']);
    let has_no_file = frame.source.is_none() && (is_compiled || is_named_freely);
    match path.rfind('<').filter(|_| path.ends_with('>')) {
        Some(at) => &path[at..],
        None if has_no_file && path.ends_with(name) => name,
        None => path,
    }
}

/// The file from its package on, if it is installed.
fn inside_packages(file: &str) -> Option<&str> {
    let (before, after) = file.rsplit_once("-packages")?;
    let inside = after.strip_prefix(['/', '\\'])?;
    let inside = inside.split_once(".egg/").map_or(inside, |(_, inside)| inside);
    (before.ends_with("site") || before.ends_with("dist")).then_some(inside)
}
