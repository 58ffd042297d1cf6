//! Sends cases to a service.

use std::io;
use std::time::{Duration, Instant, SystemTime};

use wafp_relay::{Answer, Upstream, UpstreamError};

use crate::wire::request_bytes;
use crate::{Case, Checked, Defect, Outcome, Status, Step, Values, values};

/// How often the request of a defect that comes only sometimes is sent, at most.
const MAX_REPEATS: usize = 40;
/// A service may report an error after its answer, and that must not pass for the next request's.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);

/// Follows no redirects, and makes a new connection for each request.
pub struct Replayer {
    upstream: Upstream,
    headers: Headers,
    /// The ids of the data that the service began with.
    prepared: Values,
    timeout: Duration,
}

/// Headers that take the place of a step's own ones with their name.
#[derive(Clone, Default)]
pub struct Headers {
    /// The user's, which go with every request.
    pub given: Vec<(String, String)>,
    /// Those of the target's entry. See [`Case::exact_headers`].
    pub of_target: Vec<(String, String)>,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot connect to {authority}: {cause}")]
pub struct Unreachable {
    authority: String,
    cause: io::Error,
}

#[derive(Clone, Debug)]
pub struct Sent {
    /// With the values of this replay, and without the replayer's headers.
    pub step: Step,
    pub answer: Answer,
    pub began: SystemTime,
    pub latency: Duration,
    /// The name of a value that the step was to keep, and that its answer lacks.
    missing_value: Option<String>,
}

/// What the service's log and events say of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evidence {
    /// They are not at hand, since someone else has started the service.
    Unknown,
    NoError,
    SameDefect,
    OtherDefect,
}

#[derive(Clone, Debug)]
pub struct Replay {
    pub setup: Vec<Sent>,
    pub request: Sent,
    pub evidence: Evidence,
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

    pub fn has_failed(&self) -> bool {
        wafp_formats::has_failed(self.answer.status, self.answer.error)
    }

    /// Whether the service has accepted it as a write.
    pub fn has_changed_state(&self) -> bool {
        self.step.is_write() && self.status().is_accepted()
    }

    fn fault_as_setup(&self) -> Option<String> {
        if !self.status().is_accepted() {
            return Some(format!("its setup {} got {}", self.step, self.status()));
        }
        let name = self.missing_value.as_ref()?;
        Some(format!("the answer to {} has no {name} where `keep` says", self.step))
    }
}

impl Replay {
    pub fn status(&self) -> Status {
        self.request.status()
    }
}

impl Replayer {
    /// Only the URL's scheme, host and port count: a case has its whole path.
    pub fn new(
        url: &str,
        verify_certificate: bool,
        headers: Headers,
        prepared: Values,
        timeout: Duration,
    ) -> Result<Self, UpstreamError> {
        Ok(Self { upstream: Upstream::new(url, verify_certificate)?, headers, prepared, timeout })
    }

    /// The checks of each defect. It is an error only if the very first case cannot be sent.
    pub async fn check_all<'a>(
        &self,
        defects: &'a [Defect],
        on_defect: impl Fn(),
    ) -> Result<Vec<Vec<Checked<'a>>>, Unreachable> {
        let (mut all, mut was_reached) = (Vec::new(), false);
        for defect in defects {
            let mut checked = Vec::new();
            for case in &defect.cases {
                let outcome = match case.skip {
                    Some(_) => Outcome::Skipped,
                    None => match self.replay(case).await {
                        Ok(replay) => Outcome::Replayed(replay),
                        Err(error) if was_reached => Outcome::NotSent(error),
                        Err(error) => return Err(error),
                    },
                };
                was_reached |= matches!(outcome, Outcome::Replayed(_));
                checked.push(Checked { defect, case, outcome });
            }
            all.push(checked);
            on_defect();
        }
        Ok(all)
    }

    pub async fn replay(&self, case: &Case) -> Result<Box<Replay>, Unreachable> {
        let (start, mut values) = (Instant::now(), self.first_values(case));
        let mut setup = Vec::new();
        for step in &case.setup {
            setup.push(self.set_up(case, step, &mut values).await?);
        }
        let mut request = self.send(case, &case.request, &values).await?;
        for _ in 1..if case.sometimes.is_some() { MAX_REPEATS } else { 1 } {
            if case.seen == Some(request.status()) {
                break;
            }
            request = self.send(case, &case.request, &values).await?;
        }
        let denied = setup.iter().chain([&request]).filter(|sent| sent.status().denies_access());
        let Headers { given, of_target } = &self.headers;
        let is_missing = |name: &&str| {
            !given.iter().chain(of_target).any(|(own, _)| own.eq_ignore_ascii_case(name))
        };
        let missing_header =
            denied.flat_map(|sent| sent.step.masked_headers()).find(is_missing).map(Into::into);
        Ok(Box::new(Replay {
            setup_fault: setup.iter().find_map(Sent::fault_as_setup),
            evidence: Evidence::Unknown,
            duration: start.elapsed(),
            missing_header,
            setup,
            request,
        }))
    }

    /// The values of the case before any of its steps is sent.
    pub fn first_values(&self, case: &Case) -> Values {
        case.values.clone().into_iter().chain(self.prepared.clone()).collect()
    }

    /// Sends a step of the case's setup, and adds what it keeps to `values`.
    pub async fn set_up(
        &self,
        case: &Case,
        step: &Step,
        values: &mut Values,
    ) -> Result<Sent, Unreachable> {
        let mut sent = self.send(case, step, values).await?;
        for (name, place) in
            step.keep.iter().filter(|_| sent.answer.status.is_some_and(|it| it < 400))
        {
            match values::read(&sent.answer.response, place) {
                Some(value) => drop(values.insert(name.clone(), value)),
                None => sent.missing_value = Some(name.clone()),
            }
        }
        if sent.has_failed() {
            tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
        }
        Ok(sent)
    }

    pub async fn send(
        &self,
        case: &Case,
        step: &Step,
        values: &Values,
    ) -> Result<Sent, Unreachable> {
        let step = step.filled(values);
        let bytes = request_bytes(&step, &self.headers_for(case, &step));
        let (began, start) = (SystemTime::now(), Instant::now());
        match self.upstream.send(&bytes, self.timeout).await {
            Ok(answer) => {
                Ok(Sent { step, answer, began, latency: start.elapsed(), missing_value: None })
            }
            Err(cause) => Err(Unreachable { authority: self.upstream.authority().into(), cause }),
        }
    }

    fn headers_for(&self, case: &Case, step: &Step) -> Vec<(String, String)> {
        let is_wanted = |(name, _): &&(String, String)| {
            let mut wanted = step.masked_headers().chain(["Host"]);
            !case.exact_headers || wanted.any(|it| it.eq_ignore_ascii_case(name))
        };
        let mut headers = vec![("Host".to_owned(), self.upstream.authority().to_owned())];
        for header in self.headers.of_target.iter().filter(is_wanted).chain(&self.headers.given) {
            headers.retain(|(earlier, _)| !earlier.eq_ignore_ascii_case(&header.0));
            headers.push(header.clone());
        }
        headers
    }
}
