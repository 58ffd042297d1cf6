//! Suites made from what the real relay records of a small service with state.

use std::collections::HashSet;
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use tempfile::TempDir;
use wafp_relay::{Options, Relay, Upstream};

const CREDENTIAL: &str = "Authorization: Bearer s3cret";
const ODD_TARGET: &[u8] = b"/files/../%zz\xff?a=[1]";

/// The label of a deleted item fails until that is fixed, and so does anything under `/files`.
struct Shop {
    url: String,
    request_lines: Arc<Mutex<Vec<Vec<u8>>>>,
}

impl Shop {
    fn start(mut next_id: u32, fixed: bool) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let request_lines = Arc::<Mutex<Vec<_>>>::default();
        let (lines, mut items, mut deleted) =
            (request_lines.clone(), HashSet::new(), HashSet::new());
        std::thread::spawn(move || {
            for stream in listener.incoming() {
                let mut stream = BufReader::new(stream.unwrap());
                let head = stream.by_ref().split(b'\n').map(Result::unwrap);
                let head: Vec<_> = head.take_while(|line| line != b"\r").collect();
                lines.lock().unwrap().push(head[0].clone());
                let head = String::from_utf8_lossy(&head.concat()).into_owned();
                let mut body = vec![0; if head.contains("Content-Length: 2") { 2 } else { 0 }];
                stream.read_exact(&mut body).unwrap();
                let words: Vec<_> = head.split(' ').collect();
                let path: Vec<_> = words[1].split('/').skip(1).collect();
                let status = match (words[0], &path[..]) {
                    _ if !head.contains(CREDENTIAL) => 401,
                    ("POST", ["items"]) if body == b"{}" => {
                        next_id += 1;
                        items.insert(next_id.to_string());
                        201
                    }
                    ("DELETE", ["items", id]) if items.remove(*id) => {
                        deleted.insert(id.to_string());
                        200
                    }
                    ("GET", ["items", id, "label"]) if deleted.contains(*id) && !fixed => 500,
                    ("GET", ["files", ..]) => 503,
                    ("GET", ["away"]) => 302,
                    _ => 404,
                };
                // Longer than a record keeps.
                let body = format!(r#"{{"id": {next_id}, "text": "{}"}}"#, "x".repeat(20_000));
                let location = if status == 302 { "Location: /files\r\n" } else { "" };
                let head =
                    format!("HTTP/1.1 {status} X\r\n{location}Content-Length: {}", body.len());
                write!(stream.get_mut(), "{head}\r\nConnection: close\r\n\r\n{body}").unwrap();
            }
        });
        Self { url, request_lines }
    }
}

fn raw_run(root: &Path) -> PathBuf {
    let run = root.join("artifacts/mine-shop-1");
    fs::create_dir_all(run.join("fuzzer")).unwrap();
    let metadata = r#"{"fuzzer": "mine", "target": "shop", "run_id": "1", "duration": 1}"#;
    fs::write(run.join("metadata.json"), metadata).unwrap();
    run
}

/// A folder with a recorded run, and the suite made from it.
fn recorded_suite() -> TempDir {
    let (root, shop) = (tempfile::tempdir().unwrap(), Shop::start(0, false));
    let record = Some(raw_run(root.path()).join("traffic.jsonl"));
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let relay = runtime.block_on(async {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let options = Options::new(Upstream::new(&shop.url, true).unwrap());
        Relay::start(listener, Options { record, ..options }).unwrap()
    });
    let create = ("POST ", &b"/items"[..], "Content-Length: 2\r\n\r\n{}");
    let later: [(_, &[u8], _); 4] = [
        ("DELETE ", b"/items/1", "\r\n"),
        ("DELETE ", b"/items/2", "\r\n"),
        ("GET ", b"/items/2/label", "\r\n"),
        ("GET ", ODD_TARGET, "\r\n"),
    ];
    for (method, target, end) in [create; 3].into_iter().chain(later) {
        let rest = format!(" HTTP/1.1\r\nHost: old\r\n{CREDENTIAL}\r\n{end}");
        let mut client = TcpStream::connect(relay.address()).unwrap();
        client.write_all(&[method.as_bytes(), target, rest.as_bytes()].concat()).unwrap();
        client.read_to_end(&mut Vec::new()).unwrap();
    }
    runtime.block_on(relay.shutdown()).unwrap();
    let (code, text) = regress(&root, &CREATE, "");
    assert!(code == 0 && text.contains("2 defects added"), "{text}");
    root
}

const CREATE: [&str; 6] = ["create", "suite", "--from", "artifacts", "--target", "shop"];

/// The exit code, and all that was printed.
fn regress(root: &TempDir, arguments: &[&str], input: &str) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_wafp"));
    command.arg("regress").args(arguments).current_dir(root);
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(!text.contains("s3cret"), "{text}");
    (output.status.code().unwrap(), text)
}

fn against(shop: &Shop, root: &TempDir, action: &str, more: &[&str]) -> (i32, String) {
    regress(root, &[&[action, "suite", "--url", &shop.url, "-H", CREDENTIAL], more].concat(), "")
}

fn label_file(root: &TempDir) -> PathBuf {
    let mut files = fs::read_dir(root.path().join("suite")).unwrap().map(|it| it.unwrap().path());
    files.find(|path| path.to_string_lossy().contains("items-label-")).unwrap()
}

#[test]
fn a_defect_that_needs_earlier_requests_reproduces_with_other_ids() {
    let (root, shop) = (recorded_suite(), Shop::start(40, false));
    let (code, text) = against(&shop, &root, "run", &[]);
    assert_eq!((code, &*text), (0, "2 cases as expected, 0 not, 0 skipped\n"));
    let odd = [b"GET ", ODD_TARGET].concat();
    let expected = [&odd[..], b"POST /items", b"DELETE /items/41", b"GET /items/41/label"];
    assert_eq!(*shop.request_lines.lock().unwrap(), expected.map(|l| [l, b" HTTP/1.1\r"].concat()));
    assert!(!fs::read_to_string(label_file(&root)).unwrap().contains("s3cret"));
}

#[test]
fn a_fix_is_named_then_accepted_and_its_return_is_named_too() {
    let (root, fixed) = (recorded_suite(), Shop::start(0, true));
    assert_eq!(against(&Shop::start(0, false), &root, "update", &[]).0, 0);
    let file = label_file(&root);
    let edited = fs::read_to_string(&file).unwrap().replace("expect = 500", "expect = 500 # mine");
    fs::write(&file, &edited).unwrap();

    let (code, text) = against(&fixed, &root, "run", &["--junit", "out/junit.xml"]);
    assert!(code == 1 && text.contains("GET /items/2/label: expected 500, got 404"), "{text}");
    assert!(!text.contains("/files"), "{text}");
    let junit = fs::read_to_string(root.path().join("out/junit.xml")).unwrap();
    assert!(junit.contains(r#"errors="0" failures="1""#), "{junit}");

    let (code, text) = against(&fixed, &root, "update", &[]);
    assert!(code == 0 && text.matches("no longer reproduces").count() == 1, "{text}");
    assert!(regress(&root, &CREATE, "").1.contains("0 defects added, 2 were there already"));
    assert_eq!(fs::read_to_string(&file).unwrap(), edited.replace("500 # mine", "404 # mine"));
    assert_eq!(against(&fixed, &root, "run", &[]).0, 0);
    assert_eq!(against(&Shop::start(0, false), &root, "run", &[]).0, 1);
}

#[test]
fn a_missing_credential_or_answer_is_no_fix_and_is_not_accepted() {
    let (root, shop) = (recorded_suite(), Shop::start(0, false));
    let before = fs::read_to_string(label_file(&root)).unwrap();
    let (code, text) = regress(&root, &["update", "suite", "--url", &shop.url], "");
    assert!(
        code == 1 && text.contains("POST /items got 401; give Authorization with -H"),
        "{text}"
    );
    assert!(!text.contains("no longer"), "{text}");

    // As a port forwarder does once the service behind it is down.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let (code, text) = regress(&root, &["update", "suite", "--url", &url], "");
    assert!(code == 1 && text.contains("0 new answers accepted, 2 not"), "{text}");
    assert_eq!(fs::read_to_string(label_file(&root)).unwrap(), before);
}

#[test]
fn a_setup_that_stops_working_is_named_though_the_answer_is_the_same() {
    let (root, fixed) = (recorded_suite(), Shop::start(0, true));
    assert_eq!(against(&fixed, &root, "update", &[]).0, 0);
    let file = label_file(&root);
    let working = fs::read_to_string(&file).unwrap();
    fs::write(&file, working.replace(r#"body = "{}""#, r#"body = "[]""#)).unwrap();
    let (code, text) = against(&fixed, &root, "run", &[]);
    assert!(code == 1 && text.contains("404 as expected, after its setup POST /items"), "{text}");
    assert_eq!(["update", "run"].map(|action| against(&fixed, &root, action, &[]).0), [0, 0]);

    let marked = fs::read_to_string(&file).unwrap();
    assert!(marked.contains("setup_fails = true"), "{marked}");
    fs::write(&file, marked.replace(r#"body = "[]""#, r#"body = "{}""#)).unwrap();
    assert_eq!(against(&fixed, &root, "update", &[]).0, 0);
    assert_eq!(fs::read_to_string(&file).unwrap(), working);
}

#[test]
fn a_file_that_cannot_be_written_costs_only_itself() {
    let (root, fixed) = (recorded_suite(), Shop::start(0, true));
    let file = label_file(&root);
    let partial = format!(".{}.partial", file.file_name().unwrap().display());
    fs::create_dir(file.with_file_name(partial)).unwrap();
    let (code, text) = against(&fixed, &root, "update", &[]);
    assert!(code == 1 && text.contains("0 new answers accepted, 1 not"), "{text}");
    fs::remove_file(file).unwrap();
    let (code, text) = regress(&root, &CREATE, "");
    assert!(code == 1 && text.contains("1 were there") && text.contains("items-label-"), "{text}");
}

#[test]
fn one_case_is_shown_in_full_or_read_from_standard_input() {
    let (root, shop) = (recorded_suite(), Shop::start(6, false));
    let file = fs::read_to_string(label_file(&root)).unwrap();
    let (code, text) = against(&shop, &root, "run", &[file.split('"').nth(1).unwrap()]);
    assert!(code == 0 && text.contains(&format!("curl '{}/items/7/label'", shop.url)), "{text}");
    assert_eq!(against(&shop, &root, "run", &["absent"]).0, 2);

    let arguments = ["run", "suite", "-", "--url", &shop.url, "-H", CREDENTIAL];
    assert_eq!(regress(&root, &arguments, "GET /files\n").0, 1);
    let redirect = "expect = 302\nrequest = { method = 'GET', target = '/away' }";
    assert_eq!(regress(&root, &arguments, redirect).0, 0);
}

#[test]
fn a_bad_edit_names_its_file_and_a_windows_editor_does_no_harm() {
    let (root, shop) = (recorded_suite(), Shop::start(0, true));
    let file = label_file(&root);
    let clean = fs::read_to_string(&file).unwrap();
    fs::write(&file, clean.replace("expect", "expcet")).unwrap();
    let (code, text) = against(&shop, &root, "run", &[]);
    assert!(code == 2 && text.contains("items-label-") && text.contains("expcet"), "{text}");

    fs::write(&file, format!("\u{feff}{}", clean.replace('\n', "\r\n"))).unwrap();
    assert_eq!(
        ["run", "update", "run"].map(|action| against(&shop, &root, action, &[]).0),
        [1, 0, 0]
    );
}

#[test]
fn a_case_from_a_log_alone_says_what_it_lacks() {
    let root = tempfile::tempdir().unwrap();
    let target = raw_run(root.path()).join("target");
    fs::create_dir(&target).unwrap();
    let log = r#"[2027-01-02 08:40:05,727] ERROR in app: Exception on /items/4/label [GET]
Traceback (most recent call last):
  File "/app/shop.py", line 9, in label
    return item["name"]
TypeError: 'NoneType' object is not subscriptable
"#;
    fs::write(target.join("stdout.txt"), log).unwrap();
    let (code, text) = regress(&root, &CREATE, "");
    assert!(
        code == 0 && text.contains("may not reproduce: a part of its request is unknown"),
        "{text}"
    );
    let file = fs::read_to_string(label_file(&root)).unwrap();
    assert!(file.contains(r#"target = "/items/4/label""#), "{file}");
}

#[test]
fn a_case_that_was_never_seen_to_reproduce_is_never_called_fixed() {
    let (code, text) = against(&Shop::start(0, true), &recorded_suite(), "update", &[]);
    assert!(code == 0 && !text.contains("no longer"), "{text}");
    assert!(text.contains("its requests were never seen to reproduce it"), "{text}");
}

#[test]
fn processed_runs_give_the_same_suite() {
    let root = recorded_suite();
    let mut post = Command::new(env!("CARGO_BIN_EXE_wafp-post"));
    assert!(
        post.args(["artifacts", "processed"]).current_dir(&root).output().unwrap().status.success()
    );
    assert_eq!(regress(&root, &["create", "twin", "--from", "processed", "-t", "shop"], "").0, 0);
    let files = |suite: &str| {
        let paths = fs::read_dir(root.path().join(suite)).unwrap().map(|it| it.unwrap().path());
        HashSet::<String>::from_iter(paths.map(|path| fs::read_to_string(path).unwrap()))
    };
    assert_eq!((files("twin").len(), files("twin")), (3, files("suite")));
}

#[test]
fn a_suite_of_format_1_follows_its_ids_and_is_upgraded_by_an_update() {
    let (root, shop) = (tempfile::tempdir().unwrap(), Shop::start(40, false));
    fs::create_dir(root.path().join("suite")).unwrap();
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/format-1/suite");
    for file in fs::read_dir(stored).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), root.path().join("suite").join(file.file_name())).unwrap();
    }
    assert_eq!(
        against(&shop, &root, "run", &[]),
        (0, "2 cases as expected, 0 not, 0 skipped\n".into())
    );
    assert_eq!(
        shop.request_lines.lock().unwrap().last().unwrap(),
        b"GET /items/41/label HTTP/1.1\r"
    );
    assert!(against(&shop, &root, "update", &[]).1.contains("2 of 2 defects reproduce"));
    assert!(
        fs::read_to_string(root.path().join("suite/suite.toml")).unwrap().starts_with("format = 2")
    );
    assert!(
        against(&Shop::start(0, true), &root, "update", &[]).1.contains("no longer reproduces")
    );
}

#[test]
fn a_failure_late_in_a_long_run_does_not_pass_for_one_that_needs_no_setup() {
    let root = tempfile::tempdir().unwrap();
    let run = raw_run(root.path());
    let line = |method, target: &str, status, body: &str| {
        let exchange = serde_json::json!({
            "format": 1, "time": "2027-01-02T08:40:05Z", "latency": 0.001,
            "method": method, "target": target, "status": status,
            "request": {"method": method, "target": target},
            "response": {"headers": [], "body": body},
        });
        format!("{exchange}\n")
    };
    let (mut traffic, mut log) = (String::new(), String::new());
    for id in 1..=700 {
        traffic += &line("POST", "/items", 201, &format!(r#"{{"id": {id}}}"#));
        traffic += &line("DELETE", &format!("/items/{id}"), 200, "");
        traffic += &line("GET", &format!("/items/{id}/label"), 500, "");
        log += &format!(
            "[2027-01-02 08:40:05,000] ERROR in app: Exception on /items/{id}/label [GET]\n\
             Traceback (most recent call last):\n  File \"/app/shop.py\", line 9, in label\n\
             KeyError: {id}\n"
        );
    }
    fs::create_dir(run.join("target")).unwrap();
    fs::write(run.join("target/stdout.txt"), log).unwrap();
    fs::write(run.join("traffic.jsonl"), traffic).unwrap();
    assert_eq!(regress(&root, &CREATE, "").0, 0);
    let file = fs::read_to_string(label_file(&root)).unwrap();
    let counts = ["[[case]]", r#"method = "DELETE""#].map(|part| file.matches(part).count());
    assert_eq!(counts, [1, 1], "{file}");
}

#[test]
fn a_run_that_cannot_be_read_is_named() {
    let root = tempfile::tempdir().unwrap();
    let metadata = r#"{"fuzzer": "tnt_fuzzer", "target": "shop"}"#;
    fs::write(raw_run(root.path()).join("metadata.json"), metadata).unwrap();
    let (code, text) = regress(&root, &CREATE, "");
    assert!(code == 1 && text.contains("mine-shop-1: fuzzer/stdout.txt: "), "{text}");
}

#[test]
#[ignore = "needs Docker"]
fn without_a_url_the_suites_target_is_started() {
    let root = tempfile::tempdir().unwrap();
    fs::create_dir(root.path().join("suite")).unwrap();
    fs::write(root.path().join("suite/suite.toml"), "format = 1\ntarget = 'pantry'").unwrap();
    let case = "expect = 500
        setup = [{ method = 'DELETE', target = '/items/1' }]
        request = { method = 'GET', target = '/items/1/label' }";
    let (code, text) = regress(&root, &["run", "suite", "-"], case);
    assert!(code == 0 && text.contains("1 cases as expected"), "{text}");
}
