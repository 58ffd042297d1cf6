//! What became of each defect, from commit to commit.

#[cfg(test)]
mod tests;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use wafp_dedupe::{Defect, Source};
use wafp_formats::{Exception, Request, Stack, Text};
use wafp_regress::{Case, Verdict, free_id};

use crate::git::Commit;

/// Of each exception. A runaway recursion has thousands, and records are kept for ever.
const KEPT_FRAMES: usize = 40;

/// In the order found. No record is ever removed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct History(pub Vec<Record>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    /// Never changes. It is the id that the defect was first found under, unless that was taken.
    pub id: Text,
    pub first_commit: Commit,
    pub first_seen: Timestamp,
    /// The last at which a fuzzer or a replay showed it.
    pub last_commit: Commit,
    /// The first since then at which it did not reproduce.
    pub fixed_in: Option<Commit>,
    pub sample: Sample,
    /// What the regression suite sends, the best first.
    pub cases: Vec<Case>,
    /// Whether its cases reproduced it when it was last there. If not, their passing means nothing.
    pub is_replayable: bool,
    replay: Option<Replay>,
    /// The last commit at which a case was sought for it.
    confirmed_at: Option<Commit>,
}

/// The defect as a fuzzer last found it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sample {
    pub commit: Commit,
    /// Its id in that commit's report.
    pub id: Text,
    pub lasting_id: Text,
    /// A 5xx that no event or traceback accounts for.
    pub is_bare: bool,
    pub title: String,
    pub location: String,
    pub stack: Vec<Exception>,
    pub request: Option<Request>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Replay {
    commit: Commit,
    reproduced: Option<bool>,
    /// Why the suite could not tell.
    doubt: Option<String>,
}

type Likeness<'a> = &'a dyn Fn(&Sample, &Defect) -> bool;

impl History {
    /// Takes in what the runs of `commit` show, which may be known already. Returns the place of
    /// each defect's record.
    pub fn add(&mut self, commit: &Commit, defects: &[Defect]) -> Vec<usize> {
        let mut places = vec![None; defects.len()];
        let mut taken = vec![false; self.0.len()];
        // Within a commit the id decides. Across commits it does not, as another line may have
        // moved into its place; there it only tells apart equal lines of one function.
        let rules: [Likeness; 3] = [
            &|old, new| old.commit == *commit && old.id == new.id,
            &|old, new| old.lasting_id == new.lasting_id && old.id == new.id,
            &|old, new| old.lasting_id == new.lasting_id && old.commit != *commit,
        ];
        for is_same in rules {
            for (place, defect) in places.iter_mut().zip(defects).filter(|(it, _)| it.is_none()) {
                *place =
                    (0..taken.len()).find(|at| !taken[*at] && is_same(&self.0[*at].sample, defect));
                place.iter().for_each(|at| taken[*at] = true);
            }
        }
        let record = |(place, defect): (Option<usize>, &Defect)| {
            let sample = Sample::of(defect, commit);
            match place {
                Some(place) => {
                    self.0[place].found_again(sample);
                    place
                }
                None => self.insert(sample),
            }
        };
        places.into_iter().zip(defects).map(record).collect()
    }

    /// Brings the records of format 1 up to date. There, a case that had reproduced stood first.
    pub fn upgrade(&mut self) {
        for record in &mut self.0 {
            record.cases.iter_mut().for_each(Case::upgrade);
            record.cases.iter_mut().take(1).for_each(|case| case.reproduced = record.is_replayable);
        }
    }

    fn insert(&mut self, sample: Sample) -> usize {
        let id = free_id(&sample.id, |id| self.0.iter().any(|record| record.id == id)).into();
        self.0.push(Record {
            id,
            first_commit: sample.commit.clone(),
            first_seen: Timestamp::now(),
            last_commit: sample.commit.clone(),
            fixed_in: None,
            sample,
            cases: Vec::new(),
            is_replayable: false,
            replay: None,
            confirmed_at: None,
        });
        self.0.len() - 1
    }
}

impl Sample {
    fn of(defect: &Defect, commit: &Commit) -> Self {
        Self {
            commit: commit.clone(),
            id: defect.id.clone(),
            lasting_id: defect.lasting_id.clone(),
            is_bare: defect.source == Source::Response,
            title: defect.title.clone(),
            location: defect.location.clone(),
            stack: defect.stack.iter().map(innermost).collect(),
            request: defect.requests.first().cloned(),
        }
    }
}

fn innermost(exception: &Exception) -> Exception {
    let frames = exception.frames();
    let frames = frames[frames.len().saturating_sub(KEPT_FRAMES)..].into();
    Exception { stacktrace: Some(Stack { frames, ..Stack::default() }.into()), ..exception.clone() }
}

impl Record {
    fn found_again(&mut self, mut sample: Sample) {
        self.is_replayable &= self.replay_at(&sample.commit) != Some(false);
        (self.last_commit, self.fixed_in) = (sample.commit.clone(), None);
        sample.request = sample.request.or(self.sample.request.take());
        self.sample = sample;
    }

    /// Whether a fuzzer has found it at `commit`, where it has no case that works and none was sought.
    pub fn needs_confirming(&self, commit: &Commit) -> bool {
        let is_proved = self.is_replayable && self.replay_at(commit) == Some(true);
        self.sample.commit == *commit && !is_proved && self.confirmed_at.as_ref() != Some(commit)
    }

    /// Takes the case that was sought for it at `commit`, whether or not that shows it.
    pub fn take_confirmation(&mut self, commit: &Commit, defect: wafp_regress::Defect) {
        let verdict = defect.why.map_or(Verdict::Reproduces, Verdict::Unknown);
        if !defect.cases.is_empty() {
            self.cases = defect.cases;
        }
        (self.is_replayable, self.confirmed_at) = (false, Some(commit.clone()));
        self.replayed(commit, verdict);
    }

    pub fn needs_replay(&self, commit: &Commit) -> bool {
        let has_case = self.cases.iter().any(|case| case.skip.is_none());
        has_case && self.replay.as_ref().is_none_or(|it| it.commit != *commit)
    }

    /// As the regression suite knows it. Once it is fixed, any answer but a failure is expected.
    pub fn to_suite(&self) -> wafp_regress::Defect {
        let is_fixed = self.fixed_in.is_some();
        let cases = self.cases.iter().map(|case| Case {
            expect: case.expect.filter(|_| !is_fixed),
            expect_crash: case.expect_crash.map(|_| !is_fixed),
            ..case.clone()
        });
        let defect = wafp_regress::Defect {
            lasting_id: Some(self.sample.lasting_id.to_string()),
            title: self.sample.title.clone(),
            location: self.sample.location.clone(),
            cases: cases.collect(),
            ..Default::default()
        };
        defect.with_id(&self.id)
    }

    /// Takes in the suite's verdict, and returns whether the defect is newly fixed.
    pub fn replayed(&mut self, commit: &Commit, verdict: Verdict) -> bool {
        let (reproduced, doubt) = match verdict {
            Verdict::Reproduces => (Some(true), None),
            Verdict::Gone => (Some(false), None),
            Verdict::Unknown(why) => (None, Some(why)),
        };
        self.replay = Some(Replay { commit: commit.clone(), reproduced, doubt });
        match reproduced {
            Some(true) => {
                (self.is_replayable, self.last_commit, self.fixed_in) =
                    (true, commit.clone(), None);
            }
            Some(false) if self.last_commit == *commit => self.is_replayable = false,
            Some(false) if self.is_replayable && self.fixed_in.is_none() => {
                self.fixed_in = Some(commit.clone());
                return true;
            }
            _ => {}
        }
        false
    }

    /// None if nothing tells.
    pub fn reproduces_at(&self, commit: &Commit) -> Option<bool> {
        if self.last_commit == *commit {
            return Some(true);
        }
        self.replay_at(commit).filter(|_| self.is_replayable)
    }

    /// Why nothing tells whether it reproduces at `commit`.
    pub fn doubt_at(&self, commit: &Commit) -> Option<&str> {
        let why = match self.replay.as_ref().filter(|replay| replay.commit == *commit) {
            _ if self.cases.is_empty() => "it has no case to replay",
            None if self.cases[0].skip.is_some() => "no replay has ever shown it",
            None => "it has not been replayed at this commit",
            Some(Replay { doubt: Some(why), .. }) => why,
            Some(_) => "its requests did not reproduce it even where a fuzzer found it",
        };
        self.reproduces_at(commit).is_none().then_some(why)
    }

    fn replay_at(&self, commit: &Commit) -> Option<bool> {
        self.replay.as_ref().filter(|replay| replay.commit == *commit)?.reproduced
    }
}
