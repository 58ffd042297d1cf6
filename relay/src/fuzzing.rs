//! What `fuzz/` checks of one connection, without sockets.

use std::path::Path;

use crate::admission::Admission;
use crate::record::Recorder;
use crate::relay::Shared;
use crate::rewrite::Rewriter;
use crate::tracker::Tracker;
use crate::{Mutator, Upstream};

/// Panics if the relay mistreats these streams when they come `piece` bytes at a time.
pub fn check(client: &[u8], target: &[u8], piece: usize, seed: u64) {
    let requests = count(client, &[], usize::MAX);
    assert_eq!(count(client, &[], piece), requests, "the count depends on the pieces");
    count(client, target, piece);

    let spared = ["PATH", "QUERY", "HEADER", "BODY"].map(|part| format!("{part}_SKIP_FIRST"));
    let unchanged = rewritten(client, piece, spared.map(|name| (name, u64::MAX)).into());
    assert_eq!(unchanged.escape_ascii().to_string(), client.escape_ascii().to_string());

    let mutated = rewritten(client, piece, vec![("SEED".into(), seed), ("SHOW_IO".into(), 1)]);
    assert_eq!(count(&mutated, &[], piece), requests, "{}", mutated.escape_ascii());
}

fn count(client: &[u8], target: &[u8], piece: usize) -> u64 {
    let admission = Admission::new(None);
    let recorder = Recorder::open(Path::new("/dev/null")).unwrap();
    let mut tracker = Tracker::new(&admission, (!target.is_empty()).then_some(&recorder), None);
    client.chunks(piece).for_each(|bytes| assert_eq!(tracker.client_sent(bytes), bytes.len()));
    target.chunks(piece).for_each(|bytes| tracker.target_sent(bytes));
    drop(tracker);
    admission.counts().passed
}

fn rewritten(client: &[u8], piece: usize, mut variables: Vec<(String, u64)>) -> Vec<u8> {
    variables.push(("ENABLED".into(), 1));
    let variables = variables.into_iter().map(|(name, value)| (name, value.to_string()));
    let shared = Shared {
        upstream: Upstream::new("http://127.0.0.1:1", true).unwrap(),
        admission: Admission::new(None),
        recorder: None,
        host: None,
        headers: Vec::new(),
        mutator: Mutator::from_variables("", variables).unwrap(),
        credentials: None,
        on_notice: Box::new(|_| {}),
    };
    let mut rewriter = Rewriter::new(&shared).unwrap();
    let mut sent = Vec::new();
    for bytes in client.chunks(piece) {
        sent.extend(rewriter.rewrite(bytes, false));
    }
    sent.extend(rewriter.release(&[]));
    sent
}
