//! What is kept of a run once it has been judged.

use std::collections::BTreeSet;

use foldhash::HashMap;
use wafp_formats::Text;

use super::answers::{Answer, Explained};
use crate::key::Key;
use crate::operations::Listing;
use crate::sample::Sample;
use crate::{Occurrence, Reason};

/// What the runs of one service have in common.
#[derive(Clone, Default)]
pub(crate) struct ServiceEvidence {
    /// By variant of a fault, and by Sentry group.
    pub samples: HashMap<Key, Sample>,
    pub schemas: BTreeSet<Listing>,
    pub fuzzers: BTreeSet<Listing>,
    pub routes: Listing,
    /// The key of a fault, and the variant that the other half of the same error shows more exactly.
    pub aliases: BTreeSet<(Key, Key)>,
    pub by_group: bool,
}

/// One run's part of the evidence.
pub struct Evidence {
    pub(crate) service: Text,
    /// Each with the variant of its fault.
    pub(crate) occurrences: Vec<(Key, Occurrence)>,
    pub(crate) others: Vec<Uncounted>,
    /// The 5xx answers that the join has found no error for. Without a join, all of them.
    pub(crate) answers: Vec<Answer>,
    pub(crate) explained: Vec<Explained>,
    pub(crate) no_traffic: bool,
    /// It has events, or our runner collected them and lost none. So no download is missing.
    pub(crate) was_collected: bool,
    /// Our runner knows that it lost events which the log may not make up for.
    pub(crate) has_lost_events: bool,
}

/// A run's errors of one variant of a fault that do not count for one reason.
pub(crate) struct Uncounted {
    pub variant: Key,
    pub reason: Reason,
    pub count: usize,
    /// Of the first of them.
    pub status: Option<u16>,
    /// Only the first, unless a rule may count them.
    pub occurrences: Vec<Occurrence>,
}
