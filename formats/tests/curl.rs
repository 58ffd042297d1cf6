//! Pastes the commands into a real shell, and looks at what a real curl then sends.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::Command;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use wafp_formats::Request;

const NO_HEADERS: [(&str, &str); 0] = [];

/// The bytes that arrive, without the `Host` line.
fn sent_by_curl(request: &Request, prefix: &str) -> Vec<u8> {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let command = request.curl(&format!("http://{}{prefix}", listener.local_addr().unwrap()));
    assert!(command.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\n')), "{command}");
    let server = std::thread::spawn(move || {
        let mut stream = BufReader::new(listener.accept().unwrap().0);
        let (mut received, mut length) = (Vec::new(), 0);
        while !received.ends_with(b"\r\n\r\n") {
            let mut line = Vec::new();
            assert_ne!(stream.read_until(b'\n', &mut line).unwrap(), 0);
            if let Some(value) = line.strip_prefix(b"Content-Length: ") {
                length = str::from_utf8(value).unwrap().trim().parse().unwrap();
            }
            if !line.starts_with(b"Host: 127.0.0.1:") {
                received.extend(line);
            }
        }
        stream.by_ref().take(length).read_to_end(&mut received).unwrap();
        stream.get_mut().write_all(b"HTTP/1.1 204 No Content\r\n\r\n").unwrap();
        received
    });
    let folder = tempfile::tempdir().unwrap();
    let mut shell = Command::new("sh");
    shell.args(["-c", &command]).current_dir(&folder).env("no_proxy", "*");
    let output = shell.output().unwrap();
    assert!(output.status.success(), "{command}\n{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(folder.path().read_dir().unwrap().count(), 0, "{command} made a file");
    server.join().unwrap()
}

fn assert_sent_unchanged(method: &str, target: &str, headers: &[(&str, &str)], body: &[u8]) {
    let mut expected = format!("{method} {target} HTTP/1.1\r\n");
    for (name, value) in headers {
        expected += &format!("{name}:{}{value}\r\n", if value.is_empty() { "" } else { " " });
    }
    if !body.is_empty() || method == "POST" {
        expected += &format!("Content-Length: {}\r\n", body.len());
    }
    let expected = [expected.as_bytes(), b"\r\n", body].concat();
    let sent = sent_by_curl(&Request::new(method, target, headers.iter().copied(), body), "");
    assert_eq!(sent.escape_ascii().to_string(), expected.escape_ascii().to_string());
}

#[test]
fn an_ordinary_request_reads_well() {
    let headers = [("Host", "shop"), ("Accept", "*/*"), ("Content-Type", "application/json")];
    let request = Request::new("POST", "/items", headers, br#"{"name": "o'clock"}"#);
    assert_eq!(
        request.curl("http://localhost:8000/"),
        "curl -X POST 'http://localhost:8000/items' -H 'Accept: */*' \
         -H 'Content-Type: application/json' -H 'User-Agent:' \
         --data-raw '{\"name\": \"o'\\''clock\"}'"
    );
}

#[test]
fn what_cannot_be_sent_is_told() {
    let command = Request::new("GET", "/a\0", [("@file", "x")], b"").curl("http://localhost");
    assert!(command.contains("'/a%00'") && command.contains("# %00 stands for NUL"), "{command}");
    assert!(!command.contains("@file") && command.contains("left out"), "{command}");
}

#[test]
#[ignore = "needs curl"]
fn odd_targets_arrive_unchanged() {
    let targets = [
        "/a/../b/./c/..",
        "/a[1-3]?b={c,d}",
        "//x/%zz/%2e%2E/?",
        "/a b#c",
        "/é\u{202e}\t\x1b[2J\n",
        "/'; touch a; '$(touch b)`touch c`!!",
        "@localhost/",
        "*",
    ];
    for target in targets {
        assert_sent_unchanged("GET", target, &[], b"");
    }
    let sent = sent_by_curl(&Request::new("GET", "/a b", NO_HEADERS, b""), "/v1/");
    assert_eq!(sent, b"GET /v1/a b HTTP/1.1\r\n\r\n");
}

#[test]
#[ignore = "needs curl"]
fn odd_methods_headers_and_bodies_arrive_unchanged() {
    for method in ["HEAD", "POST", "get", "-o", "$(touch a)"] {
        assert_sent_unchanged(method, "/", &[("X-Empty", ""), ("X-Odd", "é\x01'\"\\%s")], b"");
    }
    let every_byte: Vec<u8> = (0..=255).cycle().take(4000).collect();
    for body in [&b"@file"[..], b"@-", b"-n\x001\n\n", b"a=%s\\n&b='", &every_byte] {
        assert_sent_unchanged("GET", "/", &[], body);
    }
}

/// Eight characters that mean something to a shell or to curl.
const TRICKY: &str = r#"['"\\$`!%\-@#&;|(){}\[\]<>*?~./ a07\x01\x7f\té]{8}"#;

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 40,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    #[ignore = "needs curl"]
    fn random_requests_arrive_unchanged(path in TRICKY, value in TRICKY, body in TRICKY) {
        let (target, value) = (format!("/{path}"), format!("a{value}"));
        assert_sent_unchanged("PUT", &target, &[("X-A", &value)], body.as_bytes());
    }
}
