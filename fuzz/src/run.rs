//! Any raw run is read, written, read back and reduced to defects.
//!
//! The input is the run's files, each after a line `==> its/path`.

#![no_main]

use std::fs;
use std::path::{Component, Path};

use wafp_dedupe::{Collector, Rules};
use wafp_formats::{Filter, ProcessedRun, find_runs};

libfuzzer_sys::fuzz_target!(|archive: &[u8]| {
    let folder = tempfile::tempdir().unwrap();
    let (raw, processed) = (folder.path().join("raw-1"), folder.path().join("processed-1"));
    unpack(archive, &raw);
    let Ok(found) = find_runs(&raw, &Filter::default()) else { return };
    for run in found.runs.iter().map(wafp_ingest::read_run) {
        run.write(&processed).unwrap();
        let found = find_runs(&processed, &Filter::default()).unwrap();
        let stored = ProcessedRun::read(&found.runs[0]).unwrap();
        let collector = Collector::new(Rules::default());
        let evidence = [&run, &stored].map(|run| collector.add("run", run));
        let findings = collector.finish(evidence.into());
        assert_eq!(findings.runs[0].counts.defects, findings.runs[1].counts.defects);
    }
});

fn unpack(archive: &[u8], run: &Path) {
    let mut files = Vec::<(_, Vec<u8>)>::new();
    for line in archive.split_inclusive(|byte| *byte == b'\n') {
        match (line.strip_prefix(b"==> "), files.last_mut()) {
            (Some(name), _) => files.push((String::from_utf8_lossy(name.trim_ascii()), Vec::new())),
            (None, Some((_, content))) => content.extend(line),
            (None, None) => {}
        }
    }
    for (name, content) in files {
        let name = Path::new(&*name);
        if name.components().all(|part| matches!(part, Component::Normal(_))) {
            let path = run.join(name);
            // A name may be too long, or be taken by a folder.
            fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, content)).ok();
        }
    }
}
