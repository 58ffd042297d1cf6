//! Sends cases to a service.

use std::io;
use std::time::{Duration, Instant};

use wafp_relay::{Answer, Upstream, UpstreamError};

use crate::wire::{moved, request_bytes};
use crate::{Case, Checked, Defect, Outcome, Status, Step, ids};

/// Follows no redirects, and makes a new connection for each request.
pub struct Replayer {
    upstream: Upstream,
    headers: Vec<(String, String)>,
    timeout: Duration,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot connect to {authority}: {cause}")]
pub struct Unreachable {
    authority: String,
    cause: io::Error,
}

#[derive(Clone, Debug)]
pub struct Sent {
    /// With the ids of this replay, and without the replayer's headers.
    pub step: Step,
    pub answer: Answer,
}

#[derive(Clone, Debug)]
pub struct Replay {
    pub setup: Vec<Sent>,
    pub request: Sent,
    /// What went wrong in the setup, so that the answer says nothing of the defect.
    pub setup_fault: Option<String>,
    /// A masked header that nothing supplied, of a request that was then denied access.
    pub missing_header: Option<String>,
    pub duration: Duration,
}

impl Sent {
    pub fn status(&self) -> Status {
        self.answer.status.into()
    }
}

impl Replay {
    pub fn status(&self) -> Status {
        self.request.status()
    }
}

impl Replayer {
    /// Only the URL's scheme, host and port count: a case has its whole path. Each of `headers`
    /// goes with every request, in place of the case's and of earlier ones with its name.
    pub fn new<'a>(
        url: &str,
        verify_certificate: bool,
        headers: impl IntoIterator<Item = (&'a str, &'a str)>,
        timeout: Duration,
    ) -> Result<Self, UpstreamError> {
        let upstream = Upstream::new(url, verify_certificate)?;
        let mut own = vec![("Host".to_owned(), upstream.authority().to_owned())];
        for (name, value) in headers {
            own.retain(|(earlier, _)| !earlier.eq_ignore_ascii_case(name));
            own.push((name.into(), value.into()));
        }
        Ok(Self { upstream, headers: own, timeout })
    }

    /// The checks of each defect. It is an error only if the very first case cannot be sent.
    pub async fn check_all<'a>(
        &self,
        defects: &'a [Defect],
        on_defect: impl Fn(),
    ) -> Result<Vec<Vec<Checked<'a>>>, Unreachable> {
        let (mut all, mut was_reached) = (Vec::new(), false);
        for defect in defects {
            let mut cases = Vec::new();
            for checked in self.check(defect).await {
                match checked.outcome {
                    Outcome::NotSent(error) if !was_reached => return Err(error),
                    Outcome::Replayed(_) => was_reached = true,
                    _ => {}
                }
                cases.push(checked);
            }
            all.push(cases);
            on_defect();
        }
        Ok(all)
    }

    /// Replays the defect's cases one after the other. See [`Checked::verdict`].
    pub async fn check<'a>(&self, defect: &'a Defect) -> Vec<Checked<'a>> {
        let mut checked = Vec::new();
        for case in &defect.cases {
            let outcome = match &case.skip {
                Some(_) => Outcome::Skipped,
                None => self.replay(case).await.map_or_else(Outcome::NotSent, Outcome::Replayed),
            };
            checked.push(Checked { defect, case, outcome });
        }
        checked
    }

    async fn replay(&self, case: &Case) -> Result<Box<Replay>, Unreachable> {
        let start = Instant::now();
        // The paths of resources as they were recorded, and as they are now.
        let mut created: Vec<(&str, String)> = Vec::new();
        let (mut setup, mut setup_fault) = (Vec::new(), None);
        for step in &case.setup {
            let sent = self.send(step, &created).await?;
            if !sent.status().is_accepted() {
                setup_fault.get_or_insert(format!("its setup {} got {}", sent.step, sent.status()));
            } else if let Some(recorded) = &step.creates {
                let collection = sent.step.path().trim_end_matches('/');
                match ids::created(&sent.answer.response, step.id_at.as_deref()) {
                    Some(id) => created.push((recorded, format!("{collection}/{id}"))),
                    None => {
                        setup_fault = Some(format!("the answer to {step} has no id; set id_at"))
                    }
                }
            }
            setup.push(sent);
        }
        let request = self.send(&case.request, &created).await?;
        let denied = setup.iter().chain([&request]).filter(|sent| sent.status().denies_access());
        let is_missing =
            |name: &&str| !self.headers.iter().any(|(own, _)| own.eq_ignore_ascii_case(name));
        let missing_header =
            denied.flat_map(|sent| sent.step.masked_headers()).find(is_missing).map(Into::into);
        let duration = start.elapsed();
        Ok(Box::new(Replay { setup, request, setup_fault, missing_header, duration }))
    }

    async fn send(&self, step: &Step, created: &[(&str, String)]) -> Result<Sent, Unreachable> {
        let step = (created.iter().rev().find_map(|(from, to)| moved(step, from, to)))
            .unwrap_or_else(|| step.clone());
        match self.upstream.send(&request_bytes(&step, &self.headers), self.timeout).await {
            Ok(answer) => Ok(Sent { step, answer }),
            Err(cause) => Err(Unreachable { authority: self.upstream.authority().into(), cause }),
        }
    }
}
