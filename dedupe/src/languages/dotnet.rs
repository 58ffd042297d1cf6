use wafp_formats::{Exception, Frame};

use super::{Language, Origin};
use crate::call::Call;
use crate::names::short_kind;

pub struct Dotnet;

impl Language for Dotnet {
    /// Only the service is built with symbols, which give a frame its file. Libraries that carry
    /// theirs were built under `/_/`.
    fn origin<'a>(&self, frame: &'a Frame, _: &[Frame]) -> Origin<'a> {
        let namespace = frame.module.as_deref().and_then(|class| class.split('.').next());
        match namespace.unwrap_or_default() {
            _ if frame.file().starts_with("/_/") => Origin::Library,
            _ if !frame.file().is_empty() => Origin::Own,
            "" | "System" | "Microsoft" => Origin::Library,
            namespace => Origin::Package(namespace),
        }
    }

    fn is_accident(&self, exception: &Exception) -> bool {
        matches!(short_kind(exception), "NullReferenceException" | "DivideByZeroException")
    }

    fn dispatches(&self, call: &Call) -> bool {
        let class = call.frame.module.as_deref().unwrap_or_default();
        class.starts_with("Microsoft.AspNetCore.") && class.contains("Middleware")
    }
}
