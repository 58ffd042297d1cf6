//! The results are composed here, after RESTgym's source.

use jiff::{SignedDuration, Timestamp};
use rusqlite::Connection;

use crate::Desk;

/// 10:00:00 UTC on the day of the runs. The tool starts 45 s later, and has one minute.
const LAUNCH: i64 = 1_767_348_000;
const SCHEMA: &str =
    r#"{"openapi": "3.0.0", "paths": {"/pets": {"get": {}}, "/pets/{id}": {"get": {}}}}"#;

struct Result<'a> {
    folder: &'a str,
    /// The second into the run, the path, and the method that raised if the answer was a 500.
    requests: &'a [(f64, &'a str, Option<&'a str>)],
    /// The lines covered after half a minute. Start-up covers 10 of 100.
    lines: u32,
    /// How many hours the clocks are ahead of UTC.
    zone: i64,
}

impl Result<'_> {
    fn write(&self, desk: &Desk) {
        let write = |name: &str, text: &str| desk.write(&format!("{}/{name}", self.folder), text);
        let clock = |second: f64, format: &str| {
            let launch = Timestamp::from_second(LAUNCH + self.zone * 3600).unwrap();
            (launch + SignedDuration::from_secs_f64(45.0 + second)).strftime(format).to_string()
        };
        write("started.txt", &clock(-45.0, "Run started on %a %b %e %H:%M:%S %Y.\n"));
        write("completed.txt", &clock(75.0, "Run completed on %a %b %e %H:%M:%S %Y.\n"));
        write("time-budget.txt", "Time budget: 1 minutes.\n");

        let trace = |second: f64, method: &str| {
            format!(
                "{} ERROR 7 --- [nio-8080-exec-1] o.a.c.c.C.[dispatcherServlet] : Servlet.service() threw exception\n\n\
                 java.lang.NullPointerException: null\n\
                 \tat com.zoo.Pets.{method}(Pets.java:{}) ~[classes!/:1]\n\
                 \tat org.apache.catalina.core.StandardWrapperValve.invoke(StandardWrapperValve.java:197)\n\n",
                clock(second, "%Y-%m-%d %H:%M:%S%.3f"),
                method.len()
            )
        };
        let mut log = trace(-40.0, "warmUpTheCache");
        let database = Connection::open(desk.path(&format!("{}/results.db", self.folder))).unwrap();
        let table = "CREATE TABLE interactions (id integer PRIMARY KEY, request_method text, \
            request_path text, request_headers text, request_content text, request_timestamp real, \
            response_status_code integer, response_headers text, response_content text, \
            response_timestamp real)";
        database.execute(table, []).unwrap();
        for (second, path, method) in self.requests {
            let (time, status) = (LAUNCH as f64 + 45.0 + second, method.map_or(200, |_| 500));
            let insert =
                "INSERT INTO interactions VALUES (NULL, 'GET', ?, ?, '', ?, ?, '', 'Oops', ?)";
            let headers = "Host: localhost\r\nAuthorization: Bearer gym5ecret7oken\r\n";
            database.execute(insert, (path, headers, time, status, time + 0.02)).unwrap();
            log.extend(method.map(|method| trace(second + 0.01, method)));
            log +=
                &format!("172.17.0.1:5000: GET http://localhost:8080{path}\n   << {status} 4b\n");
        }
        log += "Addon error: Traceback (most recent call last):\n  \
            File \"/infrastructure/mitmproxy/store-interactions.py\", line 23, in response\n    \
            flow.request.content.decode('utf-8')\nUnicodeDecodeError: invalid start byte\n";
        write("logs/zoo-stdout.log", &log);
        write("logs/zoo-stderr.log", "");

        let head = "GROUP,PACKAGE,CLASS,BRANCH_MISSED,BRANCH_COVERED,LINE_MISSED,LINE_COVERED\n";
        for (second, lines) in [(-30.0, 4), (-5.0, 10), (30.0, self.lines), (70.0, 99)] {
            let name = clock(second, "code-coverage/jacoco_%Y-%m-%dT%H.%M.%S.csv");
            let half = lines / 2;
            write(
                &name,
                &format!("{head}a,com.zoo,Pets,{},{half},{},{lines}\n", 50 - half, 100 - lines),
            );
        }
        write(&clock(55.0, "code-coverage/jacoco_%Y-%m-%dT%H.%M.%S.csv"), head);
    }
}

/// A checkout with a run of each of two tools. All their failures have the same body.
fn checkout() -> Desk {
    let desk = Desk::new();
    desk.write("gym/apis/zoo/specifications/zoo-openapi.json", SCHEMA);
    let deep = [
        (1.0, "/pets", None),
        (2.0, "/pets/1", None),
        (3.0, "/pets/x", Some("find")),
        (4.0, "/pets/y", Some("find")),
        (5.0, "/pets/-1", Some("describe")),
    ];
    let shallow = [(1.0, "/pets", None), (9.0, "/pets/x", Some("find"))];
    let [first, second] =
        ["gym/results/zoo/deep/run-20260102-100000", "gym/results/zoo/shallow/run-20260102-120000"];
    Result { folder: first, requests: &deep, lines: 50, zone: 0 }.write(&desk);
    Result { folder: second, requests: &shallow, lines: 30, zone: 2 }.write(&desk);
    desk
}

#[test]
fn results_are_recounted_by_stack_with_their_traffic_coverage_and_budget() {
    let desk = checkout();
    desk.shell("wafp report gym/results out");
    let runs = desk.rows("out/data/runs.csv");
    let columns = [
        "fuzzer",
        "target",
        "duration",
        "requests",
        "operations_2xx",
        "defects",
        "bare_5xx",
        "lines",
        "branches",
        "problems",
    ];
    assert_eq!(
        columns.map(|it| &runs[0][it]).map(|it| it.trim_end_matches(".0")),
        ["deep", "zoo", "60", "5", "2", "2", "0", "40", "20", ""]
    );
    assert_eq!(
        columns.map(|it| &runs[1][it]).map(|it| it.trim_end_matches(".0")),
        ["shallow", "zoo", "60", "2", "1", "1", "0", "20", "10", ""]
    );
    assert_eq!(desk.rows("out/data/defects.csv").len(), 2);
    assert!(!desk.text("out/index.html").contains("UnicodeDecodeError"));

    let league = desk.rows("out/tables/league.csv");
    let scores = league.iter().map(|row| (&*row["Score"], &*row["deep"]));
    let wanted = [("Fault detection", "1.00"), ("Effectiveness", "3.00"), ("Efficiency", "3.00")];
    assert_eq!(Vec::from_iter(scores), wanted);
}

#[test]
fn results_give_the_same_data_processed_archived_and_packed() {
    let desk = checkout();
    desk.shell(
        "wafp report gym/results plain; wafp-post gym/results done; wafp pack gym/results pack.zip",
    );
    desk.shell("zip -qr gym.zip gym; tar czf gym.tgz gym");
    for input in ["done", "gym.zip", "gym.tgz", "pack.zip"] {
        desk.shell(&format!("wafp report {input} out; diff -r plain/data out/data"));
    }
    assert!(!desk.shell("unzip -p pack.zip").contains("gym5ecret7oken"));
}

#[test]
fn what_a_result_lacks_is_named() {
    let desk = checkout();
    let run = "gym/results/zoo/deep/run-20260102-100000";
    desk.shell(&format!("rm -r gym/apis {run}/code-coverage/*10.01.*"));
    desk.shell("wafp-post gym/results done");
    let metadata = desk.text("done/zoo/deep/run-20260102-100000/metadata.json");
    assert!(
        metadata.contains("zoo-openapi.json: not found")
            && metadata.contains("coverage is unknown")
    );

    desk.write(&format!("{run}/results.db"), "no database");
    desk.fails("wafp report gym/results out", 1, "results.db");
    desk.shell(&format!("rm -r {run}/completed.txt {run}/logs"));
    desk.write(&format!("{run}/errors.txt"), "Tool container not running at minute 1. Aborting.\n");
    desk.fails("wafp report gym/results out", 1, "Tool container not running at minute 1");
    assert_eq!(desk.rows("out/data/runs.csv")[0]["status"], "unreadable");

    desk.shell("mv gym/results/zoo gym/results/renamed");
    desk.fails("wafp report gym/results out", 1, "must lie in <api>/<tool>/");
}
