//! From the table `interactions` of `results.db` to the lines of `traffic.jsonl`.

use std::borrow::Cow;
use std::io::{self, Write};

use jiff::{SignedDuration, Timestamp};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, MAIN_DB, OpenFlags, Row};
use url::Url;
use wafp_formats::{Exchange, Request, ResponseStart, RunFolder, mask_secrets, restgym};

/// SQLite cannot hold a larger database in memory.
const MAX_ARCHIVED_BYTES: u64 = 2_000_000_000;
/// How much of the body of a failure's answer is kept.
const ANSWER_BYTES: usize = 2 << 10;

const QUERY: &str = "SELECT request_method, request_path, request_timestamp, response_status_code, \
    response_timestamp, request_headers, request_content, response_content FROM interactions";

/// Returns the time of the first request.
pub fn translate(run: &RunFolder, out: &mut dyn Write) -> io::Result<Option<Timestamp>> {
    let database = open(run)?;
    // A view could compute rows without end.
    let is_table = "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = 'interactions'";
    let has_table = database.prepare(is_table).and_then(|mut query| query.exists([]));
    if !has_table.map_err(io::Error::other)? {
        return Err(io::Error::other("it has no table `interactions`"));
    }
    let mut query = database.prepare(QUERY).map_err(io::Error::other)?;
    let mut rows = query.query([]).map_err(io::Error::other)?;
    let mut first: Option<Timestamp> = None;
    while let Some(row) = rows.next().map_err(io::Error::other)? {
        let exchange = exchange(row).map_err(io::Error::other)?;
        first = first.into_iter().chain([exchange.time]).min();
        serde_json::to_writer(&mut *out, &exchange)?;
        out.write_all(b"\n")?;
    }
    Ok(first)
}

fn open(run: &RunFolder) -> io::Result<Connection> {
    let path = run.path.join(restgym::DATABASE);
    if run.files.is_on_disk() {
        // Otherwise SQLite would write to the folder, to undo the rows that were not committed.
        let url = Url::from_file_path(path.canonicalize()?).expect("an absolute path");
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        return Connection::open_with_flags(format!("{url}?immutable=1"), flags)
            .map_err(io::Error::other);
    }
    let (file, size) = run.files.open(&path)?;
    if size > MAX_ARCHIVED_BYTES {
        return Err(io::Error::other("it is larger than the limit of 2 GB in an archive"));
    }
    let mut database = Connection::open_in_memory().map_err(io::Error::other)?;
    database
        .deserialize_read_exact(MAIN_DB, file, size as usize, true)
        .map_err(io::Error::other)?;
    Ok(database)
}

fn exchange(row: &Row) -> Result<Exchange, Box<dyn std::error::Error + Send + Sync>> {
    let text = |column| -> rusqlite::Result<Cow<str>> {
        Ok(match row.get_ref(column)? {
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => String::from_utf8_lossy(bytes),
            _ => "".into(),
        })
    };
    let (method, target) = (text(0)?, text(1)?);
    let (start, status, end): (f64, u16, f64) = (row.get(2)?, row.get(3)?, row.get(4)?);
    if !(0.0..1e10).contains(&start) {
        return Err(format!("{start} is not the time of a request").into());
    }
    let mut exchange = Exchange {
        format: Exchange::FORMAT,
        time: Timestamp::from_duration(SignedDuration::from_secs_f64(start))?,
        method: Some(method.as_ref().into()),
        target: Some(mask_secrets(&target).into()),
        status: Some(status),
        latency: (end - start).clamp(0.0, 1e6),
        ..Exchange::default()
    };

    // As in our own record, a failure is kept, and so is a write that may have led to one.
    let has_failed = status >= 500;
    let is_write = status < 400 && !wafp_formats::is_safe_method(&method);
    if has_failed || is_write {
        let (headers, body, answer) = (text(5)?, text(6)?, text(7)?);
        let headers = headers.lines().filter_map(|line| line.split_once(": "));
        exchange.request = Some(Request::new(&method, &target, headers, body.as_bytes()));
        exchange.response = Some(ResponseStart {
            headers: Vec::new(),
            body: mask_secrets(&answer[..answer.floor_char_boundary(ANSWER_BYTES)]).into(),
            truncated: answer.len() > ANSWER_BYTES,
        });
    }
    Ok(exchange)
}
