//! How a run is going, read from its files as they grow.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use jiff::Timestamp;
use wafp_dedupe::Templates;
use wafp_formats::{Exchange, ExchangeError, ShutOut, ShutOutWatch, layout, path_of};

const REFRESH: Duration = Duration::from_secs(1);
const METHODS: [&str; 8] = ["get", "put", "post", "delete", "options", "head", "patch", "trace"];

/// A line on the terminal for each run that is under way.
#[derive(Clone, Default)]
pub struct Live {
    pub bars: MultiProgress,
    /// By the run's folder. Dropping the sender ends the thread.
    followers: Arc<Mutex<HashMap<PathBuf, TrafficThread>>>,
}

type TrafficThread = (Sender<()>, JoinHandle<TrafficCounts>);

impl Live {
    /// Shows the run that will be `destination`, and is being written in `staging`.
    pub fn follow(&self, destination: &Path, staging: &Path, started_at: Timestamp) {
        let Ok(traffic) = File::open(staging.join(layout::RECORDED_TRAFFIC)) else { return };
        let schema = fs::read(staging.join(layout::SCHEMAS[0])).unwrap_or_default();
        let (mut counts, events) =
            (TrafficCounts::new(&schema, started_at), staging.join(layout::EVENTS_DIR));
        let style = ProgressStyle::with_template("{wide_msg}").expect("a valid template");
        let bar = self.bars.add(ProgressBar::no_length().with_style(style));
        let name = destination.file_name().unwrap_or_default().display().to_string();
        let (stop, stopped) = mpsc::channel();
        let thread = thread::spawn(move || {
            let (mut traffic, mut line) = (BufReader::new(traffic), Vec::new());
            while stopped.recv_timeout(REFRESH) == Err(RecvTimeoutError::Timeout) {
                counts.read(&mut traffic, &mut line);
                if !bar.is_hidden() {
                    counts.seconds = Timestamp::now().duration_since(started_at).as_secs_f64();
                    counts.events = fs::read_dir(&events).ok().map(|files| files.count() as u64);
                    bar.set_message(format!("{name}: {counts}"));
                }
            }
            bar.finish_and_clear();
            counts.read(&mut traffic, &mut line);
            counts
        });
        self.followers.lock().expect("no holder panics").insert(destination.into(), (stop, thread));
    }

    /// Takes the run's line away. None if its fuzzer never started.
    pub fn finish(&self, destination: &Path) -> Option<TrafficCounts> {
        let (stop, thread) =
            self.followers.lock().expect("no holder panics").remove(destination)?;
        drop(stop);
        thread.join().ok()
    }
}

/// What a run's requests have come to so far.
pub struct TrafficCounts {
    pub seconds: f64,
    /// None if the events do not come to us.
    pub events: Option<u64>,
    started_at: Timestamp,
    templates: Templates,
    operations: usize,
    /// The method and template of each operation that has answered with a 2xx.
    reached: HashSet<(String, String)>,
    /// Requests by the first digit of their status, with 0 for no answer.
    classes: [u64; 10],
    watch: ShutOutWatch,
}

impl TrafficCounts {
    fn new(schema: &[u8], started_at: Timestamp) -> Self {
        let schema: serde_json::Value = serde_json::from_slice(schema).unwrap_or_default();
        let mut operations = Vec::new();
        for (path, item) in schema["paths"].as_object().into_iter().flatten() {
            let methods = METHODS.iter().filter(|method| item.get(method).is_some());
            operations.extend(methods.map(|method| (method.to_uppercase(), path)));
        }
        Self {
            seconds: 0.0,
            events: None,
            started_at,
            operations: operations.len(),
            templates: Templates::new(operations),
            reached: HashSet::new(),
            classes: [0; 10],
            watch: ShutOutWatch::default(),
        }
    }

    /// Takes in the lines that are whole by now. `line` keeps the start of the next one.
    fn read(&mut self, traffic: &mut impl BufRead, line: &mut Vec<u8>) {
        while traffic.read_until(b'\n', line).is_ok() && line.ends_with(b"\n") {
            if let Ok(exchange) = serde_json::from_slice(line) {
                self.add(exchange);
            }
            line.clear();
        }
    }

    fn add(&mut self, exchange: Exchange) {
        if !exchange.error.is_none_or(ExchangeError::reached_target) {
            return;
        }
        let status = exchange.status.unwrap_or(0);
        self.classes[usize::from(status / 100).min(9)] += 1;
        let method = exchange.method.unwrap_or_default();
        let target = exchange.target.unwrap_or_default();
        let time = exchange.time.duration_since(self.started_at).as_secs_f64();
        let path = path_of(&target);
        self.watch.add(time, &format!("{method} {path}"), status);
        if (200..300).contains(&status)
            && let Some(template) = self.templates.find(&method, &target)
        {
            self.reached.insert((method.into(), template.to_string()));
        }
    }

    pub fn shut_out(&self) -> Option<ShutOut> {
        self.watch.shut_out(self.seconds)
    }

    pub fn has_no_success(&self) -> bool {
        self.classes[2] + self.classes[3] == 0
    }
}

impl fmt::Display for TrafficCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let requests = self.classes.iter().sum::<u64>() as f64;
        write!(f, "{:.0}/s", requests / self.seconds.max(0.001))?;
        for (class, count) in self.classes.iter().enumerate().filter(|(_, count)| **count > 0) {
            let share = 100.0 * *count as f64 / requests;
            match class {
                0 => write!(f, ", {share:.0}% unanswered")?,
                _ => write!(f, ", {share:.0}% {class}xx")?,
            }
        }
        let failed = self.classes[0] + self.classes[5];
        write!(f, ", {}/{} operations, {failed} failed", self.reached.len(), self.operations)?;
        self.events.iter().try_for_each(|events| write!(f, ", {events} events"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_counts_once_it_is_whole() {
        let schema = br#"{"paths": {"/a/{id}": {"get": {}, "put": {}, "parameters": []}}}"#;
        let mut counts = TrafficCounts::new(schema, Timestamp::UNIX_EPOCH);
        let exchange = |(method, outcome)| {
            format!(
                r#"{{"format":1,"time":"1970-01-01T00:00:01Z","method":"{method}","target":"/v1/a/7?b","latency":0,{outcome}}}"#
            ) + "\n"
        };
        let outcomes = [
            ("GET", r#""status":200"#),
            ("GET", r#""status":204"#),
            ("PUT", r#""status":500"#),
            ("PUT", r#""error":"reset""#),
            ("PUT", r#""error":"unread""#),
        ];
        let mut line = Vec::new();
        for mut piece in outcomes.map(exchange).concat().as_bytes().chunks(7) {
            counts.read(&mut piece, &mut line);
        }
        (counts.seconds, counts.events) = (2.0, Some(1));
        let wanted = "2/s, 25% unanswered, 50% 2xx, 25% 5xx, 1/2 operations, 2 failed, 1 events";
        assert_eq!(counts.to_string(), wanted);
    }
}
