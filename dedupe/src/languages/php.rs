use wafp_formats::Frame;

use super::{Language, Origin};
use crate::call::Call;

pub struct Php;

impl Language for Php {
    /// Composer installs libraries as `vendor/MAKER/PACKAGE/`, and never the service itself.
    fn origin<'a>(&self, frame: &'a Frame, _: &[Frame]) -> Origin<'a> {
        let file = frame.file();
        if file.contains("vendor/") || !file.contains('/') { Origin::Library } else { Origin::Own }
    }

    /// The script that the web server runs only starts the framework.
    fn hands_request_on(&self, _: &[Call], at: usize) -> bool {
        at == 0
    }
}
