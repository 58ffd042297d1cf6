//! What a logger writes for one message: a level, a logger or a place in the code, and the text.

use wafp_formats::{Frame, Level, Text};

use super::requests::Endpoint;

#[derive(Clone, Default)]
pub struct LogRecord {
    pub level: Option<Level>,
    pub logger: Option<Text>,
    pub location: Option<Frame>,
    pub message: String,
    pub endpoint: Option<Endpoint>,
    pub status: Option<u16>,
    /// It tells how a request was answered, and nothing of why.
    pub is_access_line: bool,
}
