use base64::prelude::{BASE64_STANDARD, Engine};
use wafp_formats::Exchange;

use crate::rig::{FAILED, GET, OK, Rig, post, soon};

fn head(line: &Exchange) -> Vec<u8> {
    BASE64_STANDARD.decode(line.head_base64.as_deref().unwrap_or_default()).unwrap()
}

#[tokio::test]
async fn failures_writes_and_new_reads_keep_their_request() {
    let rig = Rig::new().await;
    let rejected = b"HTTP/1.1 400 No\r\n\r\n";
    let write = post(b"\xff\0");
    for (request, answer) in
        [(GET, OK), (&write, rejected), (GET, FAILED), (GET, b""), (&write, OK), (GET, OK)]
    {
        rig.exchange(request, answer).await;
    }
    let lines = rig.finish().await;
    let kept: Vec<_> = lines.iter().map(|line| line.request.is_some()).collect();
    assert_eq!(kept, [true, true, true, true, true, false]);
    let answers: Vec<_> = lines.iter().map(|line| line.response.is_some()).collect();
    assert_eq!(answers, [true, false, true, false, true, false]);
    assert_eq!(lines[2].response.as_ref().unwrap().body, "oops");
    assert_eq!(&*lines[4].request.as_ref().unwrap().body_bytes(), b"\xff\0");
    assert!(lines.is_sorted_by_key(|line| line.time));
    assert!(lines.iter().all(|line| line.head_base64.is_none() && line.latency > 0.0));
}

#[tokio::test]
async fn no_credential_is_recorded_however_odd_the_request() {
    let rig = Rig::new().await;
    let answer = b"HTTP/1.1 500 x\r\nSet-Cookie: id=s3cret\r\n\r\n{\"token\": \"s3cret\"}";
    let odd = b"GET /\xff?token=\xfes3cret HTTP/1.1\r\nCookie : s3cret\r\n a:s3cret\r\nA:b\r\n\r\n";
    for request in [
        &odd[..],
        b"GET /?api_key=s3cret HTTP/1.1\r\nAuthorization: Bearer s3cret\r\n\r\n",
        b"GET /a\nb HTTP/1.1\r\nAuthorization: Bearer s3cret\r\n\r\npassword=s3cret",
        &post(br#"{"password": "s3cret"}"#),
    ] {
        rig.exchange(request, answer).await;
    }
    rig.exchange(GET, b"Oops\r\nSet-Cookie: s3cret\r\n").await;
    let lines = rig.finish().await;
    assert_eq!(
        head(&lines[0]),
        b"GET /\xff?token=[Filtered] HTTP/1.1\r\nCookie : [Filtered]\r\nA:b\r\n\r\n"
    );
    for line in lines {
        let all = format!("{line:?} {}", head(&line).escape_ascii());
        assert!(line.request.is_some() && !all.contains("s3cret"), "{all}");
    }
}

#[tokio::test]
async fn a_huge_exchange_gives_a_small_line_that_says_so() {
    let rig = Rig::new().await;
    let big = "x".repeat(1 << 20);
    let request = format!(
        "PUT /{big} HTTP/1.1\r\nA: {big}\r\nB: {big}\r\nContent-Length: {}\r\n\r\n{big}",
        big.len()
    );
    rig.exchange(request.as_bytes(), format!("HTTP/1.1 500 x\r\n\r\n{big}").as_bytes()).await;
    let [line] = &rig.finish().await[..] else { panic!("not one line") };
    assert!(serde_json::to_vec(line).unwrap().len() < 150 << 10);
    assert!(line.request.as_ref().unwrap().truncated && line.response.as_ref().unwrap().truncated);
    assert!(!line.unparsed);
}

#[tokio::test]
async fn a_line_is_added_to_the_file_as_its_exchange_ends() {
    let earlier = |options: &mut wafp_relay::Options| {
        std::fs::write(options.record.as_ref().unwrap(), "{\"cut").unwrap();
    };
    let rig = Rig::with(earlier).await;
    rig.exchange(GET, OK).await;
    let record = std::fs::read_to_string(&rig.record).unwrap();
    assert!(record.starts_with("{\"cut\n{\"format\":1,") && record.ends_with("}\n"), "{record}");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_full_disk_stops_the_traffic_and_is_an_error() {
    let rig = Rig::with(|options| options.record = Some("/dev/full".into())).await;
    rig.exchange(GET, OK).await;
    soon(rig.relay.finished()).await;
    assert!(rig.relay.shutdown().await.unwrap_err().to_string().starts_with("/dev/full: No space"));
}
