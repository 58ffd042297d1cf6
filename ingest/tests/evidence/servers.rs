//! What real servers, loggers and Sentry SDKs made of the same planted faults.
//!
//! Each service got two requests, with different values, on each of these paths:
//!
//! - `/shared-1` and `/shared-2` fail on one line of a function that both call.
//! - `/linea` and `/lineb` fail on two lines of one handler, and `/library` inside a library.
//! - `/wrappeda` and `/wrappedb` have two causes, which one function wraps in the same error.
//! - `/helpera` and `/helperb` call a helper that only raises.
//! - `/recursion` overflows the stack, and `/later` fails after an `await`.
//! - `/refused` is answered with a 4xx.

use std::collections::BTreeSet;

use crate::{findings, ids, run, sample};

/// The sample, its planted faults, and how many defects its log and its events show alone.
///
/// These are fewer where a log has no causes (Express, Ruby) or no functions (Gin without source),
/// where Go's SDK hides the first of two panics, and where Ruby's sent no event for the recursion.
const SAMPLES: [(&str, usize, usize, usize); 23] = [
    ("node-express", 10, 9, 10),
    ("node-console", 10, 10, 10),
    ("node-bunyan", 10, 9, 10),
    ("node-winston", 10, 9, 10),
    // Without `AttachStacktrace`, the message alone also parts a fault.
    ("go-http", 8, 8, 8),
    ("go-gin", 8, 8, 7),
    ("go-gin-no-source", 8, 7, 7),
    ("go-chi", 8, 8, 7),
    ("go-echo", 8, 8, 7),
    ("go-zap", 8, 8, 7),
    ("go-own-recovery", 8, 8, 7),
    ("java-tomcat", 9, 9, 9),
    ("java-logback", 9, 9, 9),
    ("java-logstash", 9, 9, 9),
    ("ruby-rails", 9, 8, 8),
    ("ruby-sinatra", 9, 8, 8),
    ("rust", 4, 4, 4),
    ("rust-backtrace", 4, 4, 4),
    ("python-json-logger", 9, 9, 9),
    ("python-structlog", 9, 9, 9),
    ("python-structlog-dicts", 9, 9, 9),
    ("python-loguru", 9, 9, 9),
    ("python-indented", 9, 9, 9),
];

#[test]
fn each_planted_fault_is_one_defect_and_each_request_one_occurrence() {
    for (name, faults, in_log, in_events) in SAMPLES {
        let (log, events) = (sample(&format!("{name}.log")), sample(&format!("{name}.jsonl")));
        let both = run(&log, &events);
        let found = findings(&[&both], "");
        let occurrences = &found.runs[0].occurrences;
        let pairs = BTreeSet::from_iter(occurrences.iter().map(|it| {
            let fault = it.path.as_deref().and_then(|path| path.split(['/', '-']).nth(1));
            (fault, &found.defects[it.defect].location)
        }));
        let counts = (occurrences.len(), pairs.len(), found.defects.len());
        assert_eq!(counts, (2 * faults + 2, faults, faults), "{name}: {pairs:#?}");

        let (logged, sent) = (ids(&run(&log, "")), ids(&run("", &events)));
        assert_eq!((logged.len(), sent.len()), (in_log, in_events), "{name}");
        let same = ids(&both).intersection(&logged).count();
        assert!(same + 2 >= faults, "{name}: only {same} ids are the log's");
        assert!(
            !both.metadata.problems.iter().any(|it| it.contains("target/")),
            "{name}: {:?}",
            both.metadata.problems
        );
    }
}

#[test]
fn a_log_that_names_requests_gives_each_failure_its_own() {
    let nameless = ["node-console", "node-winston", "go-http", "java-"];
    for (name, ..) in SAMPLES.iter().filter(|it| !nameless.iter().any(|n| it.0.starts_with(n))) {
        let failures = run(sample(&format!("{name}.log")), "").log_failures;
        let paths = Vec::from_iter(failures.iter().filter_map(|it| it.path.as_deref()));
        assert_eq!(paths[..3], ["/shared-1/one", "/shared-1/two", "/shared-2/one"], "{name}");
        assert_eq!(BTreeSet::from_iter(paths).len(), failures.len(), "{name}");
    }
}
