//! A frame, and whose code it is.

use wafp_formats::{Frame, Text};

/// A frame with its owner.
#[derive(Clone, Debug)]
pub struct Call {
    pub frame: Frame,
    pub owner: Owner,
    /// The file as it goes into an id. Of a library's that is only its name.
    pub file: Text,
    /// See [`crate::languages::Language::whole_file`]. Empty if it was not stored.
    pub whole_file: Text,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Owner {
    Service,
    /// An installed package that may be the service.
    Package,
    Library,
}

impl Call {
    pub fn is_own(&self) -> bool {
        self.owner == Owner::Service
    }

    /// `file:line in function`.
    pub fn location(&self) -> String {
        let Frame { line_no, function, .. } = &self.frame;
        let line = line_no.map(|line| format!(":{line}")).unwrap_or_default();
        let function = function.as_ref().map(|name| format!(" in {name}")).unwrap_or_default();
        format!("{}{line}{function}", self.shown_file()).trim_start().into()
    }

    pub fn shown_file(&self) -> &str {
        let as_given = self.frame.filename.as_deref().unwrap_or(self.frame.file());
        let is_shortened =
            !self.whole_file.starts_with('/') && self.whole_file.ends_with(&*self.file);
        match self.owner {
            Owner::Library => as_given,
            _ if is_shortened => &self.whole_file,
            _ => &self.file,
        }
    }
}
