//! `wafp confirm` on a service whose defects each need another kind of setup.

use std::io::{BufRead, BufReader};

use super::*;

const FUZZER: &str = r#"
def send(method, path, body=None, **headers):
    data = body and json.dumps(body).encode()
    request = Request(os.environ["WAFP_BASE_URL"] + path, data, given | headers, method=method)
    try:
        return json.load(urlopen(request))
    except HTTPError:
        time.sleep(0.1)

schema = json.loads(Path(os.environ["WAFP_SCHEMA"]).read_text())
get("/shelves/" + schema["paths"]["/shelves/{id}"]["get"]["parameters"][0]["example"])
send("PUT", "/settings", {"unit": "stone"})
items = [send("POST", "/items", {"weight": 700 - number})["id"] for number in range(1100)]
send("POST", "/orders", {"note": "x" * 500, "item_id": items[700], "count": 3})
send("GET", "/stock/total")
send("GET", "/lottery")
boot = send("GET", "/boot")["boot"]
send("GET", "/replays", **{"X-Boot": boot})
send("GET", "/secrets/" + boot[::-1])
send("POST", "/audits", {"deep": True, "by": "ann"})
"#;

impl Desk {
    /// The file of the suite whose name begins so.
    fn confirmed(&self, start: &str) -> toml::Table {
        let files = self.list("runs/confirmed/depot");
        let name = files.iter().find(|name| name.starts_with(start)).expect(start);
        self.read(&format!("runs/confirmed/depot/{name}")).parse().unwrap()
    }
}

/// The method, target and body of each request of a confirmed defect.
fn requests(defect: &toml::Table) -> Vec<String> {
    assert_eq!(defect["confirmed"].as_bool(), Some(true), "{defect}");
    let case = &defect["case"][0];
    let setup = case.get("setup").and_then(toml::Value::as_array).into_iter().flatten();
    let line = |step: &toml::Value| {
        let parts =
            ["method", "target", "body"].into_iter().filter_map(|key| step.get(key)?.as_str());
        Vec::from_iter(parts).join(" ")
    };
    setup.chain([&case["request"]]).map(line).collect()
}

/// What the last request of a script gets, once its first lines are filled in.
fn paste(desk: &Desk, script: &str) -> String {
    let mut target = desk.start("target depot --catalog mine");
    let mut lines = BufReader::new(target.stdout.take().unwrap()).lines();
    let url = lines.next().unwrap().unwrap().replace("url: ", "");
    let script = script.replace("http://127.0.0.1:8080", url.trim_end_matches('/'));
    let script = script.replace("put in your own", "Bearer depot-key");
    let output = Command::new("sh").args(["-c", &script]).env("no_proxy", "127.0.0.1").output();
    interrupt(&target);
    finish(target, 0);
    printed(output.unwrap(), 0)
}

#[test]
#[ignore = "needs Docker, curl and jq"]
fn each_defect_gets_the_few_requests_that_it_needs() {
    let desk = Desk::with_tool(FUZZER);
    desk.run("tool depot --catalog mine -o raw/tool-depot-1 --no-restart", 0);
    desk.run("post raw runs", 0);
    let said = desk.run("confirm runs --catalog mine", 0);
    assert!(said.contains("6 of 7 defects and bare answers are confirmed"), "{said}");

    let order = [r#"POST /items {"weight": 0}"#, r#"POST /orders { "item_id": {{item_id}}}"#];
    assert_eq!(requests(&desk.confirmed("orders")), order);
    let total = [r#"PUT /settings {"unit": "stone"}"#, "GET /stock/total"];
    assert_eq!(requests(&desk.confirmed("stock")), total);
    assert_eq!(requests(&desk.confirmed("shelves")), ["GET /shelves/{{SHELF}}"]);
    assert_eq!(requests(&desk.confirmed("replays")), ["GET /boot", "GET /replays"]);
    let audit = desk.confirmed("audits");
    assert_eq!(requests(&audit), [r#"POST /audits {"deep": true}"#]);
    assert_eq!(audit["case"][0]["expect"].as_integer(), Some(404));
    assert!(
        said.contains("list index out of range: confirmed with one request, but only sometimes")
    );
    assert!(desk.confirmed("secrets")["why"].as_str().unwrap().ends_with("got 404"));

    let again = desk.run("confirm runs --catalog mine", 0);
    assert!(again.starts_with("6 of 7") && again.contains(" 0 starts"), "{again}");

    let id = |start| desk.confirmed(start)["id"].as_str().unwrap().to_owned();
    let rule = "state = 'reported'\nlink = 'https://example.com/1'";
    desk.write("defects.toml", &format!("[defects.{}]\n{rule}", id("orders")));
    desk.run("pack runs runs.zip", 0);
    let summary = desk.run("report runs.zip report --defects defects.toml", 0);
    assert!(summary.contains("found 7 defects, 6 of them confirmed by a replay"), "{summary}");
    let defects = desk.read("report/data/defects.csv");
    let row = |start| defects.lines().find(|line| line.starts_with(&id(start))).unwrap();
    assert!(row("orders").ends_with(",true,2,false,reported,https://example.com/1"), "{defects}");
    assert!(row("secrets").ends_with(",false,,,,"), "{defects}");
    for start in ["orders", "shelves"] {
        let bug_report = desk.read(&format!("report/defects/{}.md", id(start)));
        assert!(bug_report.contains("Version: `2.4`") && bug_report.contains(" in route"));
        let script = bug_report.split("```").nth(1).unwrap().trim_start_matches("sh");
        assert!(paste(&desk, script).starts_with("HTTP/1.0 500"), "{script}");
    }

    // The crash after the 404 is seen to be fixed, though its answer stays the same.
    let suite = "runs/confirmed/depot --catalog mine";
    assert_eq!(
        desk.run(&format!("regress run {suite}"), 0),
        "6 cases as expected, 0 not, 1 skipped\n"
    );
    let source = "mine/targets/depot/depot.py";
    desk.write(source, &desk.read(source).replace("body.get(\"deep\")", "False"));
    let updated = desk.run(&format!("regress update {suite}"), 0);
    assert!(updated.contains("POST /audits: expected a crash, got none"), "{updated}");
    assert_eq!(updated.matches("no longer reproduces").count(), 1, "{updated}");
}

#[test]
fn a_target_that_is_not_in_the_catalog_is_named() {
    let desk = Desk::new();
    fs::create_dir_all(desk.0.path().join("runs/tool-shop-1")).unwrap();
    desk.write("runs/tool-shop-1/metadata.json", r#"{"fuzzer": "tool", "target": "shop"}"#);
    let said = printed(desk.command("confirm runs").output().unwrap(), 2);
    assert!(said.contains("shop is left out") && said.contains("--catalog DIR"), "{said}");
    assert!(!desk.has("runs/confirmed"));
}
