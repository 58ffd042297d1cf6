//! The 5xx answers that a run got.

use foldhash::HashMap;
use wafp_formats::{KeptRequest, ProcessedRun, Request, Text, Verdict, path_of};

use crate::key::Key;
use crate::message;

/// What answers have in common if one fault gave them.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct AnswerKind {
    pub method: Option<Text>,
    /// The template if one is known.
    pub path: Text,
    pub status: u16,
    /// A hash of the body without its values, if that was kept.
    pub body: Option<Key>,
}

/// The first 5xx of its kind.
pub struct Answer {
    pub kind: AnswerKind,
    pub count: usize,
    pub time: Option<f64>,
    pub number: Option<u64>,
    pub request: Option<Box<Request>>,
}

/// A kind of answer that the join found an error for.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Explained {
    pub kind: AnswerKind,
    pub variant: Key,
    /// The log does not have the error, so it would go missing with its event.
    pub is_only_sent: bool,
}

impl AnswerKind {
    pub fn of(kept: &KeptRequest) -> Option<Self> {
        let body = kept.response.as_ref().map(|response| {
            let words =
                response.body.split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty());
            let words = Vec::from_iter(words.take(message::MAX_WORDS)).join(" ");
            Key::default().with(message::shape(&words))
        });
        Some(Self {
            method: Some(kept.request.method.clone()),
            path: kept.path.clone().unwrap_or_else(|| path_of(&kept.request.target).into()),
            status: server_error(None, kept.status)?,
            body,
        })
    }
}

fn server_error(result: Option<&Verdict>, status: Option<u16>) -> Option<u16> {
    let failed = match result {
        Some(Verdict::Failure { kind }) => kind.status_code,
        _ => None,
    };
    status.or(failed).filter(|status| (500..600).contains(status))
}

pub fn recorded<'a>(failures: impl Iterator<Item = &'a KeptRequest>) -> Vec<Answer> {
    let mut answers = AnswerCounts::default();
    for kept in failures {
        if let Some(kind) = AnswerKind::of(kept) {
            answers
                .add(kind, Some(kept.time), Some(&kept.request))
                .number
                .get_or_insert(kept.number);
        }
    }
    answers.list
}

/// Without recorded traffic, the fuzzer has to tell.
pub fn reported(run: &ProcessedRun) -> Vec<Answer> {
    let kind = |method: &Option<Text>, path: &Option<Text>, status: Option<u16>| {
        Some(AnswerKind {
            status: status?,
            method: method.clone(),
            path: path.clone()?,
            body: None,
        })
    };
    let mut answers = AnswerCounts::default();
    for case in &run.cases {
        if let Some(kind) =
            kind(&case.method, &case.path, server_error(Some(&case.result), case.status))
        {
            answers.add(kind, case.time, None);
        }
    }
    for report in &run.reports {
        let status = server_error(report.result.as_ref(), report.status);
        if let Some(kind) = kind(&report.method, &report.path, status) {
            answers.add(kind, report.time, report.request.as_ref());
        }
    }
    answers.list
}

/// The known requests that got a 500.
pub fn failed_requests(run: &ProcessedRun) -> impl Iterator<Item = &Request> {
    let recorded = run.traffic.iter().flat_map(|traffic| &traffic.recorded);
    let recorded = recorded.flat_map(|it| &it.failures).map(|it| (it.status, Some(&it.request)));
    let reports = run.reports.iter();
    let reported =
        reports.map(|it| (server_error(it.result.as_ref(), it.status), it.request.as_ref()));
    recorded.chain(reported).filter_map(|(status, request)| request.filter(|_| status == Some(500)))
}

#[derive(Default)]
struct AnswerCounts {
    list: Vec<Answer>,
    places: HashMap<AnswerKind, usize>,
}

impl AnswerCounts {
    fn add(
        &mut self,
        kind: AnswerKind,
        time: Option<f64>,
        request: Option<&Request>,
    ) -> &mut Answer {
        let at = *self.places.entry(kind).or_insert_with_key(|kind| {
            self.list.push(Answer {
                kind: kind.clone(),
                count: 0,
                time,
                number: None,
                request: None,
            });
            self.list.len() - 1
        });
        let answer = &mut self.list[at];
        answer.count += 1;
        answer.time = earliest(answer.time, time);
        if answer.request.is_none() {
            answer.request = request.cloned().map(Box::new);
        }
        answer
    }
}

pub fn earliest(a: Option<f64>, b: Option<f64>) -> Option<f64> {
    a.into_iter().chain(b).reduce(f64::min)
}
