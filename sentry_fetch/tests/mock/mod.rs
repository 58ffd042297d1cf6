//! A Sentry on loopback. Its events, links and limit headers have the form of answers that were
//! recorded from Sentry 9.1.2 and 23.7.1.
#![allow(dead_code)] // Each of its users needs another part.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::{Value, json};

pub const TOKEN: &str = "sntryu_0123456789abcdef";

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Version {
    /// Always whole events, row numbers as ids, cursors that are times.
    Nine,
    /// 100 whole events a page.
    TwentyThree,
    /// 10 whole events a page.
    #[default]
    Current,
    /// Always whole events, `limit` for the page size, opaque cursors.
    GlitchTip,
}

#[derive(Clone, Debug)]
pub enum Fault {
    Status(u16),
    Cut,
    Silence,
    /// The first row is `null`.
    Hole,
    Redirect(String),
}

/// Sees each request's target first, and may change the server or spoil the answer.
pub type Script = Box<dyn FnMut(&mut State, &str) -> Option<Fault> + Send>;

#[derive(Default)]
pub struct State {
    pub version: Version,
    /// The id and run id of each event of the project `shop`, oldest first.
    pub events: Vec<(String, String)>,
    pub latency: Duration,
    /// Requests a second for each endpoint, and then only one listing at a time.
    pub limit: Option<usize>,
    pub script: Option<Script>,
    /// What the links name instead of this server.
    pub link_to: Option<String>,
    /// From this row on, every cursor gives the first page again.
    pub repeats_from: Option<usize>,
    pub requests: usize,
    pub listings: usize,
    pub whole_events: usize,
    pub refused: usize,
    pub windows: HashMap<(bool, u64), usize>,
    pub listing_now: bool,
}

impl State {
    /// Adds `count` events of a run, newer than all others.
    pub fn with(mut self, run_id: &str, count: usize) -> Self {
        self.add(run_id, count);
        self
    }

    pub fn add(&mut self, run_id: &str, count: usize) {
        for _ in 0..count {
            self.events.push((format!("{:032x}", self.events.len()), run_id.into()));
        }
    }

    pub fn scripted(
        self,
        script: impl FnMut(&mut State, &str) -> Option<Fault> + Send + 'static,
    ) -> Self {
        Self { script: Some(Box::new(script)), ..self }
    }

    pub fn serve(mut self) -> Sentry {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap());
        self.link_to.get_or_insert(url.clone());
        let sentry = Sentry { url, state: Arc::new(Mutex::new(self)), started: Instant::now() };
        let server = sentry.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let server = server.clone();
                thread::spawn(move || server.converse(stream));
            }
        });
        sentry
    }

    fn event(&mut self, index: usize, whole: bool) -> String {
        static MODELS: LazyLock<[String; 3]> = LazyLock::new(|| {
            let light = include_str!("../data/sentry-23-light.json");
            let whole = include_str!("../data/sentry-23-whole.json");
            [light, whole, include_str!("../data/sentry-9-whole.json")].map(|recorded| {
                let event: Value = serde_json::from_str(recorded).unwrap();
                recorded.trim().replace(event["eventID"].as_str().unwrap(), "<id>")
            })
        });
        self.whole_events += usize::from(whole);
        let model = if self.version == Version::Nine { 2 } else { usize::from(whole) };
        let (id, run_id) = &self.events[index];
        MODELS[model].replace("<id>", id).replace("1798879184660947", run_id)
    }

    /// The body and the Link header.
    fn page(&mut self, query: &HashMap<&str, &str>, hole: bool) -> (String, String) {
        let by_offset = matches!(self.version, Version::TwentyThree | Version::Current);
        let whole = !by_offset || query.contains_key("full");
        let (name, default) =
            if self.version == Version::GlitchTip { ("limit", 50) } else { ("per_page", 100) };
        let most = if whole && self.version == Version::Current { 10 } else { 100 };
        let size = query.get(name).map_or(default, |size| size.parse().unwrap()).min(most);
        let cursor = query.get("cursor").map(|cursor| cursor.replace("%3A", ":"));
        let field = |n| Some(cursor.as_ref()?.split(':').nth(n)?.parse::<usize>().unwrap());
        let total = self.events.len();
        let offset = if by_offset { field(1) } else { field(0).map(|older| total - older) };
        let (start, end) = (offset.unwrap_or(0), offset.unwrap_or(0) + size);
        let repeats = self.repeats_from.is_some_and(|row| start >= row);
        let shown = if repeats { 0..size.min(total) } else { start..end.min(total) };
        let mut rows: Vec<_> = shown.map(|row| self.event(total - 1 - row, whole)).collect();
        if hole && !rows.is_empty() {
            rows[0] = "null".into();
        }
        let next = match self.version {
            Version::Nine => format!("{}:0:0", total.saturating_sub(end)),
            Version::GlitchTip => total.saturating_sub(end).to_string(),
            _ => format!("0:{end}:0"),
        };
        let url = self.link_to.as_ref().unwrap();
        let url = format!("{url}api/0/projects/sentry/shop/events/?full=true");
        let link = format!(
            "Link: <{url}&cursor=0:0:1>; rel=\"previous\"; results=\"false\"; cursor=\"0:0:1\", \
             <{url}&cursor={next}>; rel=\"next\"; results=\"{}\"; cursor=\"{next}\"\r\n",
            end < total
        );
        (format!("[{}]", rows.join(",")), link)
    }

    /// The limit headers, and whether the request may pass. The server's clock is decades off.
    fn admit(&mut self, listing: bool, second: u64) -> (String, bool) {
        let Some(limit) = self.limit else { return (String::new(), true) };
        let used = self.windows.entry((listing, second)).or_default();
        *used += 1;
        let headers = format!(
            "Date: Sun, 09 Sep 2001 01:47:{second:02} GMT\r\nX-Sentry-Rate-Limit-Limit: {limit}\r\n\
             X-Sentry-Rate-Limit-Remaining: {}\r\nX-Sentry-Rate-Limit-Reset: {}\r\n\
             X-Sentry-Rate-Limit-ConcurrentLimit: {}\r\n",
            limit.saturating_sub(*used),
            1_000_000_021 + second,
            if listing { 1 } else { 25 },
        );
        let passes = *used <= limit && !(listing && std::mem::replace(&mut self.listing_now, true));
        self.refused += usize::from(!passes);
        (headers, passes)
    }
}

#[derive(Clone)]
pub struct Sentry {
    pub url: String,
    state: Arc<Mutex<State>>,
    started: Instant,
}

impl Sentry {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// The files that a run should end up with.
    pub fn expected(&self, run_id: &str) -> Vec<String> {
        let state = self.state();
        let of_run = state.events.iter().filter(|(_, run)| run == run_id);
        of_run.map(|(id, _)| format!("{id}.json")).collect()
    }

    fn converse(&self, mut stream: TcpStream) -> Option<()> {
        stream.set_nodelay(true).ok()?;
        let mut lines = BufReader::new(stream.try_clone().ok()?).lines().map_while(Result::ok);
        loop {
            let head: Vec<_> = lines.by_ref().take_while(|line| !line.is_empty()).collect();
            let target = head.first()?.split(' ').nth(1)?;
            let fault = {
                let mut state = self.state();
                state.requests += 1;
                let mut script = state.script.take();
                let fault = script.as_mut().and_then(|script| script(&mut state, target));
                state.script = script;
                fault
            };
            let (status, headers, body) = match &fault {
                _ if !head.iter().any(|line| line.ends_with(&format!(": Bearer {TOKEN}"))) => {
                    (401, String::new(), r#"{"detail":"Invalid token"}"#.into())
                }
                Some(Fault::Silence) => return lines.next().map(drop),
                Some(Fault::Status(status)) => {
                    (*status, String::new(), json!({"detail": format!("no: {TOKEN}")}).to_string())
                }
                Some(Fault::Redirect(to)) => (302, format!("Location: {to}\r\n"), String::new()),
                _ => self.answer(target, matches!(fault, Some(Fault::Hole))),
            };
            let length = body.len();
            let answer =
                format!("HTTP/1.1 {status} X\r\n{headers}Content-Length: {length}\r\n\r\n{body}");
            if matches!(fault, Some(Fault::Cut)) {
                return stream.write_all(&answer.as_bytes()[..answer.len() - length / 2]).ok();
            }
            stream.write_all(answer.as_bytes()).ok()?;
        }
    }

    fn answer(&self, target: &str, hole: bool) -> (u16, String, String) {
        let missing = (404, String::new(), r#"{"detail":"It does not exist"}"#.to_owned());
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let Some(rest) = path.strip_prefix("/api/0/projects/sentry/shop/events/") else {
            return missing;
        };
        let (limits, passes) =
            self.state().admit(rest.is_empty(), self.started.elapsed().as_secs());
        if !passes {
            return (429, limits, r#""You are attempting to use this endpoint too often""#.into());
        }
        let latency = self.state().latency;
        thread::sleep(latency);
        let mut state = self.state();
        if rest.is_empty() {
            state.listings += 1;
            state.listing_now = false;
            let query = query.split('&').filter_map(|pair| pair.split_once('=')).collect();
            let (body, link) = state.page(&query, hole);
            return (200, limits + &link, body);
        }
        match state.events.iter().position(|(id, _)| Some(&**id) == rest.strip_suffix('/')) {
            Some(_) if hole => (200, limits, "null".into()),
            Some(index) => (200, limits, state.event(index, true)),
            None => missing,
        }
    }
}

/// A raw run as WAFP leaves it.
pub fn make_run(root: &Path, name: &str, target: &str, run_id: &str) -> PathBuf {
    let run = root.join(name);
    fs::create_dir_all(run.join("fuzzer")).unwrap();
    let metadata = json!({"fuzzer": "cats", "target": target, "run_id": run_id, "duration": 1});
    fs::write(run.join("metadata.json"), metadata.to_string()).unwrap();
    run
}

/// The names of a run's event files, each of which must be the whole event of that name.
pub fn stored(run: &Path) -> Vec<String> {
    let files = fs::read_dir(run.join("sentry_events")).into_iter().flatten();
    let mut names: Vec<_> =
        files.map(|file| file.unwrap().file_name().into_string().unwrap()).collect();
    names.retain(|name| !name.starts_with('.'));
    for name in &names {
        let bytes = fs::read(run.join("sentry_events").join(name)).unwrap();
        let event: Value = serde_json::from_slice(&bytes).unwrap();
        assert_eq!(event["eventID"].as_str(), name.strip_suffix(".json"));
        assert!(event["entries"].is_array());
    }
    names.sort();
    names
}
