//! What replays say of their cases and defects.

use crate::{Case, Defect, Evidence, Replay, Status, Unreachable};

#[derive(Debug)]
pub struct Checked<'a> {
    pub defect: &'a Defect,
    pub case: &'a Case,
    pub outcome: Outcome,
}

#[derive(Debug)]
pub enum Outcome {
    Replayed(Box<Replay>),
    NotSent(Unreachable),
    Skipped,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// A case showed the defect again.
    Reproduces,
    /// Every case that was once seen to reproduce it got an ordinary answer.
    Gone,
    /// Neither, for this reason.
    Unknown(String),
}

impl Checked<'_> {
    pub fn replay(&self) -> Option<&Replay> {
        match &self.outcome {
            Outcome::Replayed(replay) => Some(replay),
            _ => None,
        }
    }

    /// How the case failed to go as it expects.
    pub fn difference(&self) -> Option<String> {
        if let Outcome::NotSent(error) = &self.outcome {
            return Some(format!("not sent: {error}"));
        }
        let replay = self.replay()?;
        let mut text = if !self.case.accepts(replay.status()) {
            let expected = self.case.expect.map_or("no failure".into(), |it| it.to_string());
            format!("expected {expected}, got {}", replay.status())
        } else if let Some(has_crashed) = self.unexpected_crash() {
            (if has_crashed { "the crash is back" } else { "expected a crash, got none" }).into()
        } else if self.setup_fails() && !self.case.setup_fails {
            // A 404 for a resource that was never made would pass for ever.
            format!("got {} as expected", replay.status())
        } else {
            return None;
        };
        text.extend(replay.setup_fault.iter().map(|fault| format!(", after {fault}")));
        text.extend(replay.missing_header.iter().map(|name| format!("; give {name} with -H")));
        Some(text)
    }

    /// Whether the service got the case as it was meant, and answered. If not, to expect today's
    /// outcome would make the case pass whatever becomes of its defect.
    pub fn is_conclusive(&self) -> bool {
        self.replay().is_some_and(|replay| {
            self.reproduces()
                || replay.status() != Status::NO_ANSWER && replay.missing_header.is_none()
        })
    }

    pub fn reproduces(&self) -> bool {
        let shows = |status: Status| self.case.seen.map_or(status.is_failure(), |it| it == status);
        self.replay().is_some_and(|replay| match replay.evidence {
            Evidence::SameDefect => true,
            Evidence::OtherDefect => false,
            Evidence::Unknown | Evidence::NoError => {
                self.case.expect_crash.is_none() && shows(replay.status())
            }
        })
    }

    /// Whether the service reported the crash, if that is known and not what the case expects.
    pub(crate) fn unexpected_crash(&self) -> Option<bool> {
        let (expected, evidence) = (self.case.expect_crash?, self.replay()?.evidence);
        let has_crashed = evidence == Evidence::SameDefect;
        (evidence != Evidence::Unknown && has_crashed != expected).then_some(has_crashed)
    }

    /// A setup that the defect does not need may fail.
    pub(crate) fn setup_fails(&self) -> bool {
        self.replay().is_some_and(|replay| replay.setup_fault.is_some()) && !self.reproduces()
    }

    /// Whether a defect still reproduces, from the checks of all its cases.
    pub fn verdict(cases: &[Checked]) -> Verdict {
        let mut verdicts: Vec<_> =
            cases.iter().filter_map(|it| Some((it, it.own_verdict()?))).collect();
        if verdicts.iter().any(|(_, verdict)| *verdict == Verdict::Reproduces) {
            return Verdict::Reproduces;
        }
        if verdicts.iter().any(|(checked, _)| checked.case.reproduced) {
            verdicts.retain(|(checked, _)| checked.case.reproduced);
        }
        let verdicts = verdicts.into_iter().map(|(_, verdict)| verdict);
        let least_sure = verdicts.min_by_key(|verdict| *verdict == Verdict::Gone);
        least_sure.unwrap_or_else(|| Verdict::Unknown("it has no case to send".into()))
    }

    fn own_verdict(&self) -> Option<Verdict> {
        let replay = match &self.outcome {
            Outcome::Skipped => return None,
            Outcome::NotSent(error) => return Some(Verdict::Unknown(error.to_string())),
            Outcome::Replayed(replay) => replay,
        };
        if self.reproduces() {
            return Some(Verdict::Reproduces);
        }
        let (case, status) = (self.case, replay.status());
        let is_turned_away = status.denies_access() || status == Status(429);
        let doubt = if replay.evidence == Evidence::OtherDefect {
            "its requests fail in another place".into()
        } else if let Some(fault) = &replay.setup_fault {
            fault.clone()
        } else if !case.reproduced {
            let cause = case.doubt.as_ref().map(|doubt| format!(" ({doubt})")).unwrap_or_default();
            format!("its requests were never seen to reproduce it{cause}")
        } else if case.sometimes.is_some() {
            "it comes only sometimes".into()
        } else if case.expect_crash.is_some() && replay.evidence == Evidence::Unknown {
            "only the log shows its crash, and that is read only if wafp starts the target".into()
        } else if status.is_failure() || is_turned_away && case.seen != Some(status) {
            // It fails in another way, or may not have reached the failing code.
            format!("{} got {status}", case.request)
        } else {
            return Some(Verdict::Gone);
        };
        Some(Verdict::Unknown(doubt))
    }
}
