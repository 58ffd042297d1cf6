//! What all the evidence comes to.

use serde::Serialize;
use wafp_formats::{Exception, Request, Text};

#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// In order of service, then with bare answers last, then of location.
    pub defects: Vec<Defect>,
    /// One for each piece of evidence, in the order given.
    pub runs: Vec<RunFindings>,
    /// In order of name.
    pub services: Vec<Service>,
    /// The defects that the rules leave out. They have no occurrences.
    pub ignored: Vec<Defect>,
    /// The faults behind the errors that do not count, in order of service and location.
    pub other_faults: Vec<Defect>,
    /// Where the stacks leave doubt, in order of their first defect.
    pub suggestions: Vec<Suggestion>,
    /// A sentence for each id or service that the rules name and the runs do not show.
    pub unused_rules: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Defect {
    /// Depends only on the defect and the service's build.
    pub id: Text,
    /// Stays the same when a commit moves the failing line. Where the line's text is not known,
    /// or no line is to blame, this is `id`.
    pub lasting_id: Text,
    pub service: Text,
    /// The best evidence that any run has.
    pub source: Source,
    /// The name that the rules give, or else a sample's type and message.
    pub title: String,
    /// `file:line in function`; for a bare answer, the operation. Empty without a stack.
    pub location: String,
    /// Why its occurrences are one defect.
    pub why: String,
    /// A sample, with the cause first.
    pub stack: Vec<Exception>,
    /// A few requests that showed it, the easiest to replay first.
    pub requests: Vec<Request>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Sentry,
    Log,
    /// A 5xx that no error accounts for.
    Response,
}

impl Source {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Sentry => "sentry",
            Self::Log => "log",
            Self::Response => "response",
        }
    }
}

/// One sighting of a defect with all its evidence, or a run's first bare answer of its kind.
#[derive(Clone, Debug, PartialEq)]
pub struct Occurrence {
    /// An index into [`Findings::defects`].
    pub defect: usize,
    pub source: Source,
    pub event_id: Option<Text>,
    pub group_id: Option<Text>,
    pub method: Option<Text>,
    pub path: Option<Text>,
    /// The template of `path`, or `path` itself if no template is known.
    pub operation: Option<Text>,
    /// Seconds into the run.
    pub time: Option<f64>,
    /// The number of the recorded request that it belongs to.
    pub request: Option<u64>,
    /// The status of a bare answer.
    pub bare_status: Option<u16>,
    /// Its defect if every suggested merge is accepted.
    pub merged_defect: usize,
    /// Which part of its defect it is if the suggested split is accepted.
    pub part: usize,
}

impl Occurrence {
    pub(crate) fn new(source: Source, method: Option<Text>, path: Option<Text>) -> Self {
        Self {
            defect: 0,
            source,
            event_id: None,
            group_id: None,
            method,
            path,
            operation: None,
            time: None,
            request: None,
            bare_status: None,
            merged_defect: 0,
            part: 0,
        }
    }
}

/// A run's errors of one fault that do not count for one reason.
#[derive(Clone, Debug, PartialEq)]
pub struct OtherError {
    /// An index into [`Findings::other_faults`].
    pub fault: usize,
    pub reason: Reason,
    pub count: usize,
    /// Of the first of them.
    pub time: Option<f64>,
    pub method: Option<Text>,
    pub path: Option<Text>,
    pub status: Option<u16>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reason {
    /// It came before the fuzzer's first request, after its budget, or at shutdown.
    Outside,
    /// Its request got a whole answer under 500.
    Handled,
    /// It belongs to no request.
    Background,
}

impl Reason {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Outside => "outside",
            Self::Handled => "handled",
            Self::Background => "background",
        }
    }
}

/// A change to the defects that a person should decide on.
#[derive(Clone, Debug, PartialEq)]
pub struct Suggestion {
    /// Indices into [`Findings::defects`]: those to merge, or the one to split.
    pub defects: Vec<usize>,
    pub change: Change,
    pub why: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Merge,
    Split {
        /// The lines for the defect's table in `defects.toml`.
        rule: String,
        /// What sets each part apart.
        parts: Vec<String>,
    },
}

/// How many defects some occurrences show, under each way of counting.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counts {
    pub defects: usize,
    /// With every suggested merge, and with every suggested split.
    pub merged: usize,
    pub split: usize,
    /// By Sentry's groups. Unknown if an occurrence has no group.
    pub groups: Option<usize>,
    /// With one for each operation that failed.
    pub operations: usize,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RunFindings {
    /// Those with an event, then those that were only logged, then bare answers.
    pub occurrences: Vec<Occurrence>,
    pub other_errors: Vec<OtherError>,
    /// How many failed requests lack evidence, if the run shows that it lost events.
    pub lacking_evidence: usize,
    pub counts: Counts,
    pub bare_5xx: usize,
    /// Why the run cannot be counted, whatever its status.
    pub refusal: Option<Refusal>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Service {
    pub name: Text,
    /// Sentry's groups decide, since some of the service's events were processed by WAFP.
    pub by_group: bool,
    /// Over all its runs.
    pub counts: Counts,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("its recorded traffic is empty")]
    NoTraffic,
    #[error(
        "it has no event or traceback for answers that other runs show to be exceptions, so its \
         events were probably not downloaded"
    )]
    EvidenceMissing,
    #[error(
        "it lost Sentry events, and some of its failed requests have no other evidence, so its \
         count could be too low; let the service log its exceptions, or give its SDK a longer \
         queue, and run it again"
    )]
    EventsLost,
    #[error("its failures have no Sentry group, and the runs that WAFP processed have only that")]
    NoGroups,
}
