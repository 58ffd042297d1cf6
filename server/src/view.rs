//! What readers see. `/get_errors` is this as JSON, and the page is drawn from it.

use std::sync::Arc;

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::Serialize;
use wafp_formats::{EXAMPLE_URL, Exception, Request, Text};

use crate::git::Commit;
use crate::history::Record;
use crate::repo::{Activity, Repo};
use crate::store::State;

const FORMAT: u32 = 1;

#[derive(Serialize)]
pub struct Overview {
    format: u32,
    pub repos: IndexMap<String, RepoView>,
    /// Differs whenever the defects may.
    #[serde(skip)]
    pub edition: String,
}

#[derive(Serialize)]
pub struct RepoView {
    pub repository: String,
    pub branch: String,
    pub commit: Option<Commit>,
    pub activity: Activity,
    /// Why the last fetch or turn failed.
    pub problems: Vec<String>,
    /// The commit that the report is of.
    pub report: Option<Commit>,
    /// Left out for a reader who has this edition.
    #[serde(flatten)]
    pub found: Option<FoundView>,
}

#[derive(Serialize)]
pub struct FoundView {
    pub defects: Vec<DefectView>,
    pub bare_5xx: Vec<DefectView>,
}

#[derive(Serialize)]
pub struct DefectView {
    pub id: Text,
    pub title: String,
    pub location: String,
    pub reproduces: Option<bool>,
    /// Why `reproduces` is not known.
    pub doubt: Option<String>,
    pub replayable: bool,
    pub first_commit: Commit,
    pub last_commit: Commit,
    pub fixed_in: Option<Commit>,
    pub first_seen: Timestamp,
    pub request: Option<Request>,
    /// To be sent before `request`.
    pub setup: Vec<Request>,
    pub curl: Option<String>,
    /// The setup and the request for a shell, with the ids that they follow.
    pub script: Option<String>,
    pub stack: Vec<Exception>,
}

impl Overview {
    pub fn of(repos: &[Arc<Repo>], known_edition: Option<&str>) -> Self {
        let states: Vec<_> = repos.iter().map(|repo| repo.state()).collect();
        let edition = states.iter().map(|it| it.changed.as_nanosecond()).sum::<i128>().to_string();
        let is_known = known_edition == Some(&edition);
        let view = |(repo, state): (&Arc<Repo>, &Arc<State>)| {
            let found = (!is_known).then(|| FoundView::of(state));
            (repo.config.key.clone(), RepoView::of(repo, state, found))
        };
        Self { format: FORMAT, repos: repos.iter().zip(&states).map(view).collect(), edition }
    }
}

impl FoundView {
    fn of(state: &State) -> Self {
        let list = |is_bare: bool| {
            let records = state.history.0.iter().filter(|record| record.sample.is_bare == is_bare);
            let mut views: Vec<_> =
                records.map(|record| DefectView::of(record, state.commit.as_ref())).collect();
            views.sort_by_key(|it| (it.fixed_in.is_some(), it.reproduces != Some(true)));
            views
        };
        Self { defects: list(false), bare_5xx: list(true) }
    }
}

impl RepoView {
    fn of(repo: &Repo, state: &State, found: Option<FoundView>) -> Self {
        let status = repo.status().clone();
        Self {
            repository: repo.config.full_name.clone(),
            branch: repo.config.branch.clone(),
            commit: state.commit.clone(),
            activity: match status.activity {
                Activity::Idle if status.is_fetching => Activity::Fetching,
                other => other,
            },
            problems: status.fetch_error.into_iter().chain(status.run_error).collect(),
            report: state.report.clone(),
            found,
        }
    }
}

impl DefectView {
    fn of(record: &Record, newest: Option<&Commit>) -> Self {
        let (sample, case) = (record.sample.clone(), record.cases.first());
        let request =
            case.map(|case| case.request.filled(&case.values).to_request()).or(sample.request);
        let setup = case
            .into_iter()
            .flat_map(|case| case.setup.iter().map(|step| step.filled(&case.values).to_request()));
        Self {
            id: record.id.clone(),
            title: sample.title,
            location: sample.location,
            reproduces: newest.and_then(|commit| record.reproduces_at(commit)),
            doubt: newest.and_then(|commit| record.doubt_at(commit)).map(Into::into),
            replayable: record.is_replayable,
            first_commit: record.first_commit.clone(),
            last_commit: record.last_commit.clone(),
            fixed_in: record.fixed_in.clone(),
            first_seen: record.first_seen,
            setup: setup.collect(),
            script: case.map(|case| case.script(&[])),
            curl: request.as_ref().map(|request| request.curl(EXAMPLE_URL)),
            request,
            stack: sample.stack,
        }
    }
}
