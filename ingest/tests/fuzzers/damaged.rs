//! Seeded damage to every fixture: nothing panics, and a cut log never looks finished.

use std::fs;
use std::path::{Path, PathBuf};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use wafp_formats::{ProcessedRun, Status};

use crate::{fixtures, read, runs_in, seeded};

/// Copies a run, and returns the copies of its files that are not empty.
fn copy(from: &Path, to: &Path) -> Vec<PathBuf> {
    fs::create_dir_all(to).unwrap();
    let mut files = Vec::new();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let target = to.join(entry.file_name());
        if entry.file_type().unwrap().is_dir() {
            files.extend(copy(&entry.path(), &target));
        } else if fs::copy(entry.path(), &target).unwrap() > 0 {
            files.push(target);
        }
    }
    files.retain(|file| !file.ends_with("metadata.json") && !file.ends_with("expected.json"));
    files.sort_by_key(|file| (file.metadata().unwrap().len(), file.clone()));
    files
}

const NOISE: &[&[u8]] = &[
    b"\xff\xfe",
    b"\0",
    b"\n",
    b"\"",
    b"\\ud800",
    b"[{",
    b"99999999999999999999999",
    "é".as_bytes(),
];

/// A copy of `whole` that is cut short, and one in which noise has replaced some bytes.
fn damaged(whole: &[u8], cut_at: Index, replacements: &[(Index, usize, &[u8])]) -> [Vec<u8>; 2] {
    let mut noisy = whole.to_vec();
    for (place, length, noise) in replacements {
        let start = place.index(noisy.len() + 1);
        noisy.splice(start..noisy.len().min(start + length), noise.iter().copied());
    }
    [whole[..cut_at.index(whole.len())].to_vec(), noisy]
}

#[test]
fn any_damage_still_gives_a_run_that_reads_back() {
    let study = runs_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/data/study"));
    for fixture in runs_in(&fixtures()).into_iter().chain(study) {
        let folder = tempfile::tempdir().unwrap();
        let (raw, out) = (folder.path().join("raw"), folder.path().join("out"));
        let files = copy(&fixture.path, &raw);
        let noise = vec((any::<Index>(), 0..40_usize, select(NOISE)), 1..30);
        proptest!(seeded(2), |(chosen in any::<Index>(), cut_at in any::<Index>(), noise in noise)| {
            // The largest file is the one that matters most.
            for file in [files.last().unwrap(), chosen.get(&files)] {
                let whole = fs::read(file).unwrap();
                for bytes in damaged(&whole, cut_at, &noise) {
                    fs::write(file, bytes).unwrap();
                    let run = read(&raw);
                    fs::write(file, &whole).unwrap();
                    run.write(&out).unwrap();
                    let again = ProcessedRun::read(&runs_in(&out)[0]).unwrap();
                    prop_assert_eq!(again.cases, run.cases, "{:?}", file);
                    prop_assert_eq!(again.reports, run.reports, "{:?}", file);
                }
            }
        });
    }
}

#[test]
fn a_cut_log_is_truncated_and_keeps_what_came_before() {
    for name in
        ["api_fuzzer-0.9-info", "schemathesis-3.9", "schemathesis-4", "fuzz_lightyear-no-width"]
    {
        let folder = tempfile::tempdir().unwrap();
        let log = copy(&fixtures().join(name), folder.path()).pop().unwrap();
        let (whole, bytes) = (read(folder.path()), fs::read(&log).unwrap());
        proptest!(seeded(8), |(length in bytes.len() / 10..bytes.len() * 9 / 10)| {
            fs::write(&log, &bytes[..length]).unwrap();
            let cut = read(folder.path());
            prop_assert_eq!(cut.metadata.status(), Status::Truncated, "{}", name);
            prop_assert!(whole.cases.starts_with(&cut.cases), "{}", name);
        });
    }
}

#[test]
fn a_log_that_is_one_record_past_the_limit_is_not_a_clean_run() {
    let run = tempfile::tempdir().unwrap();
    let log = copy(&fixtures().join("api_fuzzer-0.9-quiet"), run.path()).pop().unwrap();
    fs::File::options().write(true).open(log).unwrap().set_len(129 << 20).unwrap();
    let metadata = read(run.path()).metadata;
    assert_eq!((metadata.status(), metadata.failures), (Status::Unreadable, None));
}

#[test]
#[cfg(unix)]
fn a_run_is_not_counted_without_what_cannot_be_opened() {
    let grammar = "fuzzer/Compile/grammar.py";
    for closed in ["sentry_events", "sentry_events/1.json", "traffic.jsonl", "target", grammar] {
        let run = tempfile::tempdir().unwrap();
        copy(&fixtures().join("restler-7"), run.path());
        // Permissions would not stop root, but a link to itself does.
        let link = run.path().join(closed);
        fs::create_dir_all(link.parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(&link, &link).unwrap();
        let metadata = read(run.path()).metadata;
        assert_eq!(metadata.status(), Status::Unreadable, "{closed}");
        assert!(metadata.problems[0].starts_with(closed), "{:?}", metadata.problems);
    }
}

#[test]
#[cfg(unix)]
fn a_broken_link_in_place_of_a_log_is_named() {
    let run = tempfile::tempdir().unwrap();
    copy(&fixtures().join("restler-7"), run.path());
    fs::create_dir(run.path().join("target")).unwrap();
    std::os::unix::fs::symlink("moved", run.path().join("target/stdout.txt")).unwrap();
    let problems = read(run.path()).metadata.problems;
    assert!(matches!(&problems[..], [only] if only.starts_with("target/stdout.txt: ")));
}
