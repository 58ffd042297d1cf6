//! Somebody's table of runs, with a row for each run or for each run and time.

mod fields;
mod layout;
mod numbers;
mod parquet;
mod runs;
mod text;

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;

use fields::Fields;
use flate2::read::MultiGzDecoder;
pub use layout::{ColumnNames, Wanted, same_name};
use runs::{Rows, RowsByRun};
use wafp_formats::{AtPath, FileError, Name};

use crate::evaluation::{self, LeftOut, Point, RunInfo};
use crate::frames::Frame;
use crate::words::{count, list};

const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];
const MOST_UNPACKED_BYTES: u64 = 2 << 30;

#[derive(Debug)]
pub struct Sheet {
    pub runs: Vec<RunInfo>,
    /// The columns of `values`.
    pub metrics: Vec<String>,
    /// A row for each run.
    pub values: Frame,
    /// By metric. They are empty unless the table has rows for several times of a run.
    pub samples: Vec<Frame>,
    pub warnings: Vec<String>,
}

/// Reads CSV or Parquet, plain or gzipped. The file's content tells which it is.
pub fn read(path: &Path, wanted: &Wanted) -> Result<Sheet, FileError> {
    let mut bytes = std::fs::read(path).at(path)?;
    if bytes.starts_with(GZIP_MAGIC) {
        bytes = unpack(&bytes).at(path)?;
    }
    let read_fields =
        if bytes.starts_with(parquet::MAGIC) { parquet::fields } else { text::fields };
    let fields = read_fields(&bytes, wanted).at(path)?;
    drop(bytes);
    Sheet::new(&fields).at(path)
}

fn unpack(packed: &[u8]) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    let unpacked = MultiGzDecoder::new(packed).take(MOST_UNPACKED_BYTES).read_to_end(&mut bytes);
    match unpacked.map_err(|error| format!("cannot be unpacked: {error}"))? as u64 {
        MOST_UNPACKED_BYTES => Err("unpacks to more than 2 GiB".into()),
        _ => Ok(bytes),
    }
}

impl Sheet {
    fn new(fields: &Fields) -> Result<Self, String> {
        let layout = &fields.layout;
        let values = layout.metrics.iter().map(|metric| fields.numbers(metric.column));
        let rows = Rows {
            values: values.collect::<Result<_, _>>()?,
            targets: fields.names(layout.target)?,
            fuzzers: fields.names(layout.fuzzer)?,
            fields,
        };
        let by_run = rows.by_run()?;
        let runs = by_run.rows.iter().map(|of_run| run_info(&rows, &by_run, of_run));
        let mut runs: Vec<RunInfo> = runs.collect::<Result<_, _>>()?;

        let mut warnings = Vec::new();
        let mut warn = |what: &str, which: Vec<usize>| {
            let lines: Vec<u64> =
                which.iter().map(|run| fields.lines[by_run.rows[*run][0]]).collect();
            let number = count(lines.len(), if by_run.times.is_some() { "run" } else { "row" });
            let sentence = format!("{number} {what}, on {} {}.", fields.line_word, list(&lines));
            warnings.extend((!lines.is_empty()).then_some(sentence));
        };
        let all_runs = 0..runs.len();
        let marked = all_runs.clone().filter(|run| runs[*run].left_out.is_some());
        warn("left out as marked", marked.collect());
        let cut_short = cut_short(&runs);
        if layout.is_fuzzbench {
            // In FuzzBench, a trial ends early only if its machine was taken away.
            for run in &cut_short {
                runs[*run].left_out = Some(LeftOut::Other("the trial was cut short".into()));
            }
            warn("left out for ending before most others, as FuzzBench does", cut_short);
        } else {
            warn("compared by the last value, despite ending before most others", cut_short);
        }

        let (mut values, mut samples) = (Frame::of(&runs).finish(), Vec::new());
        for (id, (metric, by_row)) in layout.metrics.iter().zip(&rows.values).enumerate() {
            let last = |rows: &Vec<usize>| rows.iter().rev().find_map(|row| by_row[*row]);
            let lasts: Vec<Option<f64>> = by_run.rows.iter().map(last).collect();
            if lasts.iter().all(Option::is_none) {
                return Err(format!("no row has a value for {:?}", metric.name));
            }
            let lacks_value = |run: &usize| runs[*run].left_out.is_none() && lasts[*run].is_none();
            let what = format!("left out for having no value of {}", metric.name);
            warn(&what, all_runs.clone().filter(lacks_value).collect());
            values = values.beside(&Frame::of(&lasts).number(&metric.name, |last| *last).finish());

            let point = |row: &usize| {
                Some(Point { time: by_run.times.as_ref()?[*row], value: by_row[*row]? })
            };
            let curves = by_run.rows.iter().map(|rows| rows.iter().filter_map(point).collect());
            samples.push(evaluation::samples(id, curves.enumerate()));
        }
        let metrics = layout.metrics.iter().map(|metric| metric.name.clone()).collect();
        Ok(Self { runs, metrics, values, samples, warnings })
    }
}

fn run_info(rows: &Rows, by_run: &RowsByRun, of_run: &[usize]) -> Result<RunInfo, String> {
    let (first, last) = (of_run[0], of_run[of_run.len() - 1]);
    let (target, fuzzer) = (rows.targets[first].clone(), rows.fuzzers[first].clone());
    let mut marks = of_run.iter().filter_map(|row| left_out(rows, *row).transpose());
    Ok(RunInfo {
        name: match rows.id(first) {
            Some(id) => format!("{fuzzer}-{target}-{}", id.join("-")),
            None => rows.fields.place(first),
        },
        left_out: marks.next().transpose()?,
        seconds: by_run.times.as_ref().map(|times| times[last]),
        target,
        fuzzer,
    })
}

/// The columns `counted` and `status` make a report's own `data/runs` give the report's numbers.
fn left_out(rows: &Rows, row: usize) -> Result<Option<LeftOut>, String> {
    let (fields, layout) = (rows.fields, &rows.fields.layout);
    let is_counted = match layout.counted {
        None => true,
        Some(column) => match fields.get(column, row).to_lowercase().as_str() {
            "" | "true" | "yes" | "1" => true,
            "false" | "no" | "0" => false,
            _ => return Err(fields.bad_field(column, row, "is not true or false")),
        },
    };
    let has_value = rows.values.iter().any(|by_row| by_row[row].is_some());
    Ok(match layout.status.map(|column| fields.get(column, row)) {
        _ if is_counted && has_value => None,
        Some("crashed") if !is_counted || layout.counted.is_none() => Some(LeftOut::Crashed),
        Some("target_failed") => Some(LeftOut::TargetFailed),
        _ if is_counted => None,
        _ => Some(LeftOut::Other("the table marks it as not counted".into())),
    })
}

/// The counted runs that end before a time at which at least half of their target's runs end.
fn cut_short(runs: &[RunInfo]) -> Vec<usize> {
    let mut ends: HashMap<&Name, Vec<f64>> = HashMap::new();
    for run in runs {
        ends.entry(&run.target).or_default().extend(run.seconds);
    }
    let usual_end = |mut ends: Vec<f64>| {
        ends.sort_by(f64::total_cmp);
        let mut alike = ends.chunk_by(|a, b| a == b);
        alike.rfind(|alike| 2 * alike.len() >= ends.len()).map(|alike| alike[0])
    };
    let usual_ends: HashMap<&Name, Option<f64>> =
        ends.into_iter().map(|(target, ends)| (target, usual_end(ends))).collect();
    let is_cut_short =
        |run: &RunInfo| run.left_out.is_none() && run.seconds < usual_ends[&run.target];
    (0..runs.len()).filter(|run| is_cut_short(&runs[*run])).collect()
}
