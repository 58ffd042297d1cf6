use wafp_formats::{Exception, Frame};

use super::{Language, Libraries, Origin};
use crate::call::Call;
use crate::names::function;

/// The standard library's top folders.
static STANDARD: Libraries = Libraries::new(
    "archive bufio bytes cmp compress container context crypto database encoding \
    errors fmt hash html image internal io iter log maps math mime net os path reflect regexp \
    runtime slices sort strconv strings sync syscall text time unicode",
);
static MODULES: Libraries = Libraries::new(
    "github.com/getsentry github.com/gin-gonic github.com/go-chi \
    github.com/gofiber github.com/gorilla github.com/labstack go.uber.org golang.org/x gorm.io",
);

pub struct Go;

impl Language for Go {
    fn origin<'a>(&self, frame: &'a Frame, _: &[Frame]) -> Origin<'a> {
        let (file, package) = (frame.file(), frame.module.as_deref().unwrap_or_default());
        let is_known = STANDARD.has_start_of(package, '/') || MODULES.has_start_of(package, '/');
        let is_downloaded =
            ["/vendor/", "@v", "/usr/share/gocode/"].iter().any(|it| file.contains(it));
        if is_known || file.starts_with('<') {
            Origin::Library
        } else if is_downloaded && package != "main" {
            Origin::Package(package.split('/').nth(2).unwrap_or(package))
        } else {
            Origin::Own
        }
    }

    fn is_overflow(&self, exception: &Exception) -> bool {
        exception.message().starts_with("stack overflow")
    }

    fn is_accident(&self, exception: &Exception) -> bool {
        exception.message().starts_with("runtime error: ")
    }

    fn dispatches(&self, call: &Call) -> bool {
        matches!(function(&call.frame), "ServeHTTP" | "Next")
    }

    /// The SDK takes the stack inside the function that recovers, and leaves out the runtime's frames
    /// that would show it. That function is a middleware's closure which runs on top of the handler.
    fn only_recovers(&self, calls: &[Call], at: usize) -> bool {
        let Some(name) = closure(&calls[at]) else { return false };
        let enclosing = name.rsplit_once('.').map(|(enclosing, _)| enclosing);
        let start = calls[..at].iter().rposition(|it| it.frame.function.as_deref() == enclosing);
        let between = start.map_or(&[][..], |start| &calls[start + 1..at]);
        let dispatches = |call: &Call| self.dispatches(call);
        name.contains("ecover")
            || (between.iter().any(dispatches) && !between.last().is_some_and(dispatches))
    }

    fn logs_types(&self) -> bool {
        false
    }

    /// The SDK does not show whether a closure was deferred, and only panics anew.
    fn event_may_miss_line(&self, calls: &[Call], at: usize) -> bool {
        calls[at].is_own() && closure(&calls[at]).is_some()
    }
}

fn closure(call: &Call) -> Option<&str> {
    call.frame.function.as_deref().filter(|name| name.contains(".func"))
}
