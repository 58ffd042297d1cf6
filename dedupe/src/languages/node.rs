use std::borrow::Cow;

use wafp_formats::{Exception, Frame};

use super::{Language, Libraries, Origin, RefusalOdds, first_segment, is_raised_by};
use crate::call::Call;
use crate::names::{function, short_kind};

static LIBRARIES: Libraries = Libraries::new(
    "@fastify @hapi @koa @nestjs @opentelemetry @prisma @sentry ajv axios \
    body-parser bson connect cors express fastify finalhandler ioredis knex koa koa-compose lodash \
    moment mongodb mongoose mysql mysql2 pg pg-protocol qs raw-body redis redis-parser router rxjs \
    sequelize typeorm zod",
);
const REQUEST_PARSERS: [&str; 3] = ["/body-parser/", "/raw-body/", "decode_param"];
/// The runtime's own types, with which no service refuses a request.
const BUILT_IN: [&str; 4] = ["RangeError", "ReferenceError", "SyntaxError", "TypeError"];
/// How `http-errors` and its like name a 4xx.
const REFUSALS: [&str; 8] = [
    "BadRequest",
    "Conflict",
    "Forbidden",
    "MethodNotAllowed",
    "NotFound",
    "Unauthorized",
    "UnprocessableEntity",
    "UnsupportedMediaType",
];

pub struct Node;

impl Language for Node {
    fn origin<'a>(&self, frame: &'a Frame, _: &[Frame]) -> Origin<'a> {
        let file = frame.file();
        if let Some(inside) = inside_modules(file) {
            let scoped = inside.strip_prefix('@').and_then(|inside| inside.split_once('/'));
            let package = first_segment(scoped.map_or(inside, |(_, inside)| inside));
            let is_known = LIBRARIES.has(first_segment(inside));
            return if is_known { Origin::Library } else { Origin::Package(package) };
        }
        // Before `node:`, the runtime's files were named `events.js` or `internal/timers.js`.
        let is_runtime = file.starts_with("node:") || file.starts_with("internal/");
        if is_runtime || !file.contains(['/', '\\']) { Origin::Library } else { Origin::Own }
    }

    fn file<'a>(&self, frame: &'a Frame) -> Cow<'a, str> {
        frame.file().trim_start_matches("file://").replace("/./", "/").into()
    }

    fn whole_file<'a>(&self, frame: &'a Frame) -> Cow<'a, str> {
        inside_modules(frame.file()).map_or_else(|| self.file(frame), Cow::from)
    }

    fn is_overflow(&self, exception: &Exception) -> bool {
        exception.message().starts_with("Maximum call stack size")
    }

    fn is_accident(&self, exception: &Exception) -> bool {
        let message = exception.message();
        match short_kind(exception) {
            "TypeError" => {
                message.starts_with("Cannot ") || message.ends_with(" is not a function")
            }
            kind => kind == "ReferenceError",
        }
    }

    /// Express logs every error that reaches it, also one that it answers with a 4xx.
    fn refusal(&self, exception: &Exception) -> RefusalOdds {
        let (kind, frames) = (short_kind(exception), exception.frames());
        // A database library's `NotFoundError` ends in a 500.
        let is_chosen = frames.last().is_some_and(|it| self.origin(it, frames) != Origin::Library);
        if is_raised_by(&REQUEST_PARSERS, exception, self) {
            RefusalOdds::Certain
        } else if BUILT_IN.contains(&kind) {
            RefusalOdds::Never
        } else if is_chosen && REFUSALS.contains(&kind.trim_end_matches("Error")) {
            RefusalOdds::Likely
        } else {
            RefusalOdds::Possible
        }
    }

    fn dispatches(&self, call: &Call) -> bool {
        function(&call.frame) == "next" && call.frame.file().contains("router")
    }

    fn is_runtime(&self, frame: &Frame) -> bool {
        frame.file().starts_with("node:")
    }
}

/// The file from its package on, if it is installed. Debian's packages lie in a folder of its own.
fn inside_modules(file: &str) -> Option<&str> {
    Some(file.rsplit_once("node_modules/").or_else(|| file.split_once("/usr/share/nodejs/"))?.1)
}
