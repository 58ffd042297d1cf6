//! Which column of a table means what.

use crate::words;

/// The usual names of the columns, in order of preference. After ours come those of FuzzBench,
/// WebFuzzing and RESTgym.
const TARGET: &[&str] = &["target", "benchmark", "sut", "api"];
const FUZZER: &[&str] = &["fuzzer", "tool"];
const RUN: &[&str] = &["run", "run_id", "trial_id", "trial", "iteration", "repetition"];
const TIME: &[&str] = &["time"];
/// Together, these mark a table as FuzzBench's own.
const FUZZBENCH: [&str; 3] = ["benchmark", "trial_id", "time_started"];

/// The user's names for the columns, where the usual ones do not apply.
#[derive(Clone, Debug, Default)]
pub struct ColumnNames {
    pub target: Option<String>,
    pub fuzzer: Option<String>,
    /// Together they tell a fuzzer's runs on a target apart.
    pub run: Vec<String>,
    pub time: Option<String>,
    /// Each row is a run of its own, whatever its id and time.
    pub row_per_run: bool,
}

pub struct Wanted<'a> {
    /// At least one.
    pub metrics: &'a [String],
    pub names: &'a ColumnNames,
}

/// The columns by their index in the header.
pub struct Layout {
    pub header: Vec<String>,
    pub target: usize,
    pub fuzzer: usize,
    pub metrics: Vec<MetricColumn>,
    pub run: Vec<usize>,
    pub time: Option<usize>,
    pub counted: Option<usize>,
    pub status: Option<usize>,
    pub is_fuzzbench: bool,
}

pub struct MetricColumn {
    /// As the user spelled it.
    pub name: String,
    pub column: usize,
}

impl Wanted<'_> {
    /// How many of the target's and the fuzzer's column a row has, if it is taken as the header.
    pub fn count_names_in(&self, row: &[&str]) -> usize {
        let has = |name: &str| row.iter().any(|field| same_name(field, name));
        let has_column = |(given, usual): &(&Option<String>, &[&str])| match given {
            Some(name) => has(name),
            None => usual.iter().copied().any(has),
        };
        let roles = [(&self.names.target, TARGET), (&self.names.fuzzer, FUZZER)];
        roles.into_iter().filter(has_column).count()
    }
}

impl Layout {
    pub fn find(header: Vec<String>, wanted: &Wanted) -> Result<Self, String> {
        let (names, columns) = (wanted.names, Header(&header));
        let mut metrics: Vec<MetricColumn> = Vec::new();
        for name in wanted.metrics {
            let column = columns.needed(name)?;
            if metrics.iter().all(|metric| metric.column != column) {
                metrics.push(MetricColumn { name: name.clone(), column });
            }
        }
        let one_of = |given: &Option<String>, usual: &[&str]| match given {
            Some(name) => columns.needed(name),
            None => columns.first_of(usual)?.ok_or_else(|| {
                format!("{}; --{}-column names another", columns.lacks(usual[0]), usual[0])
            }),
        };
        let mut run = match &names.run[..] {
            [] => Vec::from_iter(columns.first_of(RUN)?),
            given => given.iter().map(|name| columns.needed(name)).collect::<Result<_, _>>()?,
        };
        let is_no_metric = |column: &usize| metrics.iter().all(|metric| metric.column != *column);
        let mut time = match &names.time {
            Some(name) => Some(columns.needed(name)?),
            None => columns.first_of(TIME)?.filter(is_no_metric),
        };
        if names.row_per_run {
            (run, time) = (Vec::new(), None);
        }
        Ok(Self {
            target: one_of(&names.target, TARGET)?,
            fuzzer: one_of(&names.fuzzer, FUZZER)?,
            counted: columns.find("counted")?,
            status: columns.find("status")?,
            is_fuzzbench: FUZZBENCH.iter().all(|name| columns.find(name) != Ok(None)),
            metrics,
            run,
            time,
            header,
        })
    }

    /// All that are read, each once.
    pub fn columns(&self) -> Vec<usize> {
        let mut columns = vec![self.target, self.fuzzer];
        columns.extend(self.metrics.iter().map(|metric| metric.column));
        columns.extend(&self.run);
        columns.extend([self.time, self.counted, self.status].into_iter().flatten());
        columns.sort_unstable();
        columns.dedup();
        columns
    }
}

pub fn same_name(a: &str, b: &str) -> bool {
    a.trim().to_lowercase() == b.trim().to_lowercase()
}

struct Header<'a>(&'a [String]);

impl Header<'_> {
    fn find(&self, name: &str) -> Result<Option<usize>, String> {
        let mut found = (0..self.0.len()).filter(|column| same_name(&self.0[*column], name));
        match (found.next(), found.next()) {
            (_, Some(_)) => Err(format!("two columns are called {name:?}")),
            (first, None) => Ok(first),
        }
    }

    /// The first of these usual names, each also as a person types it: "Trial id" for `trial_id`.
    fn first_of(&self, names: &[&str]) -> Result<Option<usize>, String> {
        let mut spellings =
            names.iter().flat_map(|name| ["_", " "].map(|it| name.replace('_', it)));
        spellings.find_map(|name| self.find(&name).transpose()).transpose()
    }

    fn needed(&self, name: &str) -> Result<usize, String> {
        self.find(name)?.ok_or_else(|| self.lacks(name))
    }

    fn lacks(&self, name: &str) -> String {
        let names = self.0.iter().filter(|name| !name.is_empty()).map(|name| format!("{name:?}"));
        format!("no column {name:?}; there are {}", words::first_of(&Vec::from_iter(names), 40))
    }
}
