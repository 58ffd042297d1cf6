use foldhash::{HashMap, HashSet};
use wafp_formats::{Case, Failure, Report, Request, Status, Text, Verdict};

/// What a reader made of a fuzzer's output.
pub struct Reading {
    pub status: Status,
    pub cases: Vec<Case>,
    pub reports: Vec<Report>,
    pub requests: Option<u64>,
    /// How long the tool says that it ran, in seconds.
    pub duration: Option<f64>,
    /// When the tool started, in Unix seconds. If this is known, the times of cases and reports
    /// are Unix seconds too; otherwise they count from the tool's start.
    pub started: Option<f64>,
    /// The moment from which they then count, in Unix seconds if the tool's clock was on UTC.
    pub local_zero: Option<f64>,
    pub list: ReportSource,
    /// For a tool that names its operations only by their ids in the schema.
    operation_ids: Vec<OperationId>,
    /// The failures that have a report already, while `list` is [`ReportSource::Derived`].
    reported: HashSet<Identity>,
    /// How many of the reports each round gave, if there were several rounds.
    reports_per_round: Vec<usize>,
}

/// Where the reports come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReportSource {
    /// The tool has no list, so it is the distinct failures.
    Derived,
    /// The tool's own.
    Own,
    /// The tool's own, which is missing.
    Lost,
    /// Nothing is known of the tool's verdicts, so its failures are unknown too.
    NoVerdicts,
}

impl ReportSource {
    /// Of two rounds together, no more is known than of the less telling one.
    pub fn joined_with(self, other: Self) -> Self {
        let by_doubt = [Self::NoVerdicts, Self::Lost, Self::Derived];
        by_doubt.into_iter().find(|list| [self, other].contains(list)).unwrap_or(Self::Own)
    }
}

struct OperationId {
    id: Text,
    case: usize,
    report: Option<usize>,
}

type Identity = (Option<Text>, Option<Text>, Failure);

impl Reading {
    pub fn new(status: Status, list: ReportSource) -> Self {
        let (cases, reports, operation_ids, reported) = Default::default();
        Self {
            status,
            cases,
            reports,
            requests: None,
            duration: None,
            started: None,
            local_zero: None,
            list,
            operation_ids,
            reported,
            reports_per_round: Vec::new(),
        }
    }

    pub fn unreadable() -> Self {
        Self::new(Status::Unreadable, ReportSource::NoVerdicts)
    }

    /// The tool gave up before its first test, so it is known to have found nothing.
    pub fn crashed_at_start() -> Self {
        Self::new(Status::Crashed, ReportSource::Own)
    }

    /// Adds a case of a tool with no list. The first failure of its sort becomes a report, and
    /// only then is its `request` built.
    pub fn add(&mut self, case: Case, request: impl FnOnce() -> Option<Request>) {
        if let Some(failure) = case.failure()
            && self.reported.insert((case.method.clone(), case.path.clone(), failure.clone()))
        {
            self.reports.push(Report::new(case.clone(), request()));
        }
        self.cases.push(case);
    }

    /// Adds a case of a tool that lists each of its failures.
    pub fn add_listed(&mut self, case: Case, request: Option<Request>) {
        if case.failure().is_some() {
            self.reports.push(Report::new(case.clone(), request));
        }
        self.cases.push(case);
    }

    /// Like [`Reading::add_listed`], for a case whose method and path only the schema can tell.
    pub fn add_by_operation_id(&mut self, id: &str, case: Case) {
        let report = case.failure().map(|_| self.reports.len());
        self.operation_ids.push(OperationId { id: id.into(), case: self.cases.len(), report });
        self.add_listed(case, None);
    }

    /// `find` gives the method and path of an operation id.
    pub fn name_operations(&mut self, find: impl Fn(&str) -> Option<(Text, Text)>) {
        for OperationId { id, case, report } in self.operation_ids.drain(..) {
            let (method, path) = find(&id).unzip();
            if let Some(report) = report.map(|index| &mut self.reports[index]) {
                (report.method, report.path) = (method.clone(), path.clone());
            }
            (self.cases[case].method, self.cases[case].path) = (method, path);
        }
    }

    pub fn ending(self, status: Status) -> Self {
        Self { status, ..self }
    }

    /// Adds the cases and reports of the next round.
    pub fn append_round(&mut self, round: Self) {
        let (cases, reports) = (self.cases.len(), self.reports.len());
        self.operation_ids.extend(round.operation_ids.into_iter().map(|named| OperationId {
            id: named.id,
            case: cases + named.case,
            report: named.report.map(|report| reports + report),
        }));
        self.reports_per_round.push(round.reports.len());
        self.cases.extend(round.cases);
        self.reports.extend(round.reports);
    }

    /// To be called once concrete paths have become templates, since only then can two reports
    /// turn out to be the same.
    pub fn drop_repeated_reports(&mut self) {
        let identity =
            |report: &Report| (report.method.clone(), report.path.clone(), report.result.clone());
        if self.list == ReportSource::Derived {
            let mut seen = HashSet::default();
            self.reports.retain(|report| seen.insert(identity(report)));
        } else if !self.reports_per_round.is_empty() {
            // A tool's own list can hold reports that look alike to us, but not to the tool. So a
            // round adds those by which it has more of one look than any earlier round had.
            let mut all = std::mem::take(&mut self.reports).into_iter();
            let mut seen = HashSet::default();
            for count in self.reports_per_round.drain(..) {
                let mut alike = HashMap::<_, usize>::default();
                self.reports.extend(all.by_ref().take(count).filter(|report| {
                    let number = alike.entry(identity(report)).or_default();
                    *number += 1;
                    seen.insert((identity(report), *number))
                }));
            }
        }
    }

    pub fn tested(&self) -> bool {
        let is_test = |case: &Case| {
            case.status.is_some() || matches!(case.result, Verdict::Pass | Verdict::Failure { .. })
        };
        self.requests.is_some_and(|requests| requests > 0) || self.cases.iter().any(is_test)
    }

    pub fn failure_count(&self) -> Option<u64> {
        let failures = self.cases.iter().filter_map(Case::failure);
        (self.list != ReportSource::NoVerdicts).then(|| failures.count() as u64)
    }

    pub fn report_count(&self) -> Option<u64> {
        matches!(self.list, ReportSource::Derived | ReportSource::Own)
            .then_some(self.reports.len() as u64)
    }
}
