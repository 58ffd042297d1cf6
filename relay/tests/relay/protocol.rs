use std::io::ErrorKind;

use tokio::io::AsyncWriteExt;
use wafp_formats::ExchangeError::{Abandoned, Closed, NotHttp, Reset, Stopped, Unreachable};

use crate::rig::{FAILED, GET, OK, Rig, expect, listen, pass, post, rest};

#[tokio::test]
async fn answers_without_a_body_do_not_confuse_a_kept_connection() {
    let rig = Rig::new().await;
    let (mut client, mut target) = rig.open(b"HEAD /1 HTTP/1.1\r\n\r\n").await;
    pass(&mut target, &mut client, b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n").await;
    for answer in [&b"HTTP/1.1 204\r\n\r\n"[..], b"HTTP/1.1 304 \nContent-Length: 9\n\n", FAILED] {
        pass(&mut client, &mut target, b"\r\nGET /2 HTTP/1.1\n\n").await;
        pass(&mut target, &mut client, answer).await;
    }
    assert_eq!(rig.summary().await, ["HEAD /1 200", "GET /2 204", "GET /2 304", "GET /2 500"]);
}

#[tokio::test]
async fn a_long_pipeline_is_answered_in_order() {
    let rig = Rig::new().await;
    let mut client = rig.connect().await;
    client.write_all(GET).await.unwrap();
    let mut target = rig.accept().await;
    let answer = |number| if number % 7 == 0 { FAILED } else { OK };
    let serve = async {
        for number in 0..3000 {
            expect(&mut target, GET).await;
            target.write_all(answer(number)).await.unwrap();
        }
    };
    let (requests, answers) =
        (GET.repeat(2999), (0..3000).map(answer).collect::<Vec<_>>().concat());
    let (mut from_relay, mut to_relay) = client.split();
    tokio::join!(serve, expect(&mut from_relay, &answers), to_relay.write_all(&requests))
        .2
        .unwrap();
    let statuses = rig.outcomes().await.into_iter().map(|(status, _)| status.unwrap());
    assert!(statuses.eq((0..3000).map(|number| if number % 7 == 0 { 500 } else { 200 })));
}

#[tokio::test]
async fn chunks_pass_as_they_come_and_are_recorded_joined() {
    let rig = Rig::new().await;
    let head = b"PUT /a HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: gzip, Chunked\r\n\r\n";
    let (mut client, mut target) = rig.open(head).await;
    for piece in ["2;x=y\r\nab\r\n", "A\r\n0\r\n\r\n", "cdefg\r\n0\r\nSum: 1\r\n\r\n"] {
        pass(&mut client, &mut target, piece.as_bytes()).await;
    }
    for piece in
        ["HTTP/1.1 503 x\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nn\r\n", "1\r\no\r\n0\r\n\r\n"]
    {
        pass(&mut target, &mut client, piece.as_bytes()).await;
    }
    let [line] = &rig.finish().await[..] else { panic!("not one line") };
    assert_eq!(line.request.as_ref().unwrap().body.as_deref(), Some("ab0\r\n\r\ncdefg"));
    assert_eq!((&*line.response.as_ref().unwrap().body, line.error), ("no", None));
}

#[tokio::test]
async fn an_expectation_may_be_met_or_turned_down() {
    let head = b"POST /a HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 4\r\n\r\n";
    let rig = Rig::new().await;
    let (mut client, mut target) = rig.open(head).await;
    pass(&mut target, &mut client, b"HTTP/1.1 100 Continue\r\n\r\n").await;
    pass(&mut client, &mut target, b"body").await;
    pass(&mut target, &mut client, OK).await;
    pass(&mut client, &mut target, head).await;
    pass(&mut target, &mut client, b"HTTP/1.1 417 No\r\nContent-Length: 0\r\n\r\n").await;
    pass(&mut client, &mut target, GET).await;
    pass(&mut target, &mut client, OK).await;
    assert_eq!(rig.summary().await, ["POST /a 200", "POST /a 417", "GET /a 200"]);
}

#[tokio::test]
async fn a_tunnel_is_one_request_whatever_goes_through_it() {
    let rig = Rig::with(|options| options.host = Some("other".into())).await;
    for (request, answer) in [
        ("GET /ws HTTP/1.1\r\nUpgrade: websocket\r\n\r\n", "HTTP/1.1 101 Switching\r\n\r\n\u{81}"),
        ("CONNECT shop:443 HTTP/1.1\r\n\r\n", "HTTP/1.1 200 OK\r\n\r\n"),
    ] {
        let (mut client, mut target) = rig.open(request.as_bytes()).await;
        pass(&mut target, &mut client, answer.as_bytes()).await;
        pass(&mut client, &mut target, GET).await;
        pass(&mut target, &mut client, FAILED).await;
    }
    assert_eq!(rig.summary().await, ["GET /ws 101", "CONNECT shop:443 200"]);
}

#[tokio::test]
async fn either_side_may_close_its_half_first() {
    let rig = Rig::new().await;
    let (mut client, mut target) = rig.open(GET).await;
    client.shutdown().await.unwrap();
    assert_eq!(rest(&mut target).await, Ok(Vec::new()));
    target.write_all(b"HTTP/1.0 200 OK\r\n\r\nto the end").await.unwrap();
    drop(target);
    assert!(rest(&mut client).await.unwrap().ends_with(b"to the end"));

    let upload = post(b"0123456789");
    let (early, late) = upload.split_at(upload.len() - 5);
    let (mut client, mut target) = rig.open(early).await;
    target.write_all(FAILED).await.unwrap();
    target.shutdown().await.unwrap();
    assert_eq!(rest(&mut client).await.unwrap(), FAILED);
    pass(&mut client, &mut target, late).await;
    assert_eq!(rig.outcomes().await, [(Some(200), None), (Some(500), None)]);
}

#[tokio::test]
async fn a_reset_arrives_as_a_reset() {
    let rig = Rig::new().await;
    let (mut client, target) = rig.open(GET).await;
    target.set_zero_linger().unwrap();
    drop(target);
    assert_eq!(rest(&mut client).await, Err(ErrorKind::ConnectionReset));

    let (client, mut target) = rig.open(GET).await;
    client.set_zero_linger().unwrap();
    drop(client);
    assert_eq!(rest(&mut target).await, Err(ErrorKind::ConnectionReset));
    assert_eq!(rig.outcomes().await, [(None, Some(Reset)), (None, Some(Abandoned))]);
}

#[tokio::test]
async fn an_answer_sent_just_before_a_reset_is_not_lost() {
    let rig = Rig::new().await;
    let upload = post(&vec![b'x'; 16 << 20]);
    let (mut client, mut target) = rig.open(&upload[..100]).await;
    let (mut from_relay, mut to_relay) = client.split();
    let refuse = async {
        target.readable().await.unwrap();
        target.write_all(FAILED).await.unwrap();
        drop(target);
    };
    let (sent, ..) =
        tokio::join!(to_relay.write_all(&upload[100..]), refuse, expect(&mut from_relay, FAILED));
    assert!(sent.is_err());
    assert_eq!(rig.outcomes().await, [(Some(500), None)]);
}

#[tokio::test]
async fn a_missing_or_broken_answer_has_its_reason() {
    let rig = Rig::new().await;
    for answer in [&b""[..], b"HTTP/1.1 100 Continue\r\n\r\n", &OK[..OK.len() - 1], b"<html>400"] {
        rig.exchange(GET, answer).await;
    }
    let _hanging = rig.open(GET).await;
    let closed = (None, Some(Closed));
    assert_eq!(
        rig.outcomes().await,
        [closed, closed, (Some(200), Some(Closed)), (None, Some(NotHttp)), (None, Some(Stopped))]
    );
}

#[tokio::test]
async fn counting_goes_on_after_garbage_and_wrong_lengths() {
    let rig = Rig::new().await;
    let (mut client, mut target) = rig.open(b"\x16\x03\x01 hello\n").await;
    pass(&mut target, &mut client, OK).await;
    for request in
        ["/1 HTTP/1.1\r\nContent-Length: -1", "/2 HTTP/1.1\r\nContent-Length: 900", "/3 HTTP/1.1"]
    {
        pass(&mut client, &mut target, format!("GET {request}\r\n\r\n").as_bytes()).await;
        // A body that is longer than it says, and whose tail comes late.
        pass(&mut target, &mut client, b"tail").await;
        pass(&mut target, &mut client, &[OK, b"tail"].concat()).await;
    }
    let lines = rig.finish().await;
    let seen: Vec<_> = lines.iter().map(|line| (line.target.as_deref(), line.unparsed)).collect();
    assert_eq!(seen, [(None, true), (Some("/1"), true), (Some("/2"), false), (Some("/3"), false)]);
    assert!(lines.iter().all(|line| line.status == Some(200)));
}

#[tokio::test]
async fn a_refused_request_is_recorded_and_not_counted() {
    // A socket that is bound and does not listen refuses, and keeps its port from other tests.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}", closed.local_addr().unwrap());
    let upstream = wafp_relay::Upstream::new(&url, true).unwrap();
    let rig = Rig::before(listen().await, |options| options.upstream = upstream).await;
    drop(rig.connect().await);
    let mut client = rig.connect().await;
    client.write_all(GET).await.unwrap();
    assert_eq!(rest(&mut client).await, Err(ErrorKind::ConnectionReset));
    assert_eq!(
        rig.relay.counts(),
        wafp_relay::Counts { refused: 1, target_down: true, ..Default::default() }
    );
    let [line] = &rig.finish().await[..] else { panic!("not one line") };
    assert_eq!(
        (line.target.as_deref(), line.error, line.unparsed),
        (Some("/a"), Some(Unreachable), false)
    );
}

#[tokio::test]
async fn only_the_host_header_changes_when_that_is_asked_for() {
    let rig = Rig::with(|options| options.host = Some("shop".into())).await;
    let mut client = rig.connect().await;
    let request = |host| {
        format!("PUT /a b HTTP/1.1\r\nx:  1\r\nhOST: {host}\nContent-Length: 9\r\n\r\nHost: old")
    };
    client.write_all(request("relay:80").repeat(2).as_bytes()).await.unwrap();
    let mut target = rig.accept().await;
    expect(&mut target, request("shop").repeat(2).as_bytes()).await;
    // A head that never ends is let go, since the target may answer it.
    pass(&mut client, &mut target, b"GET / HTTP/1.1\r\nX").await;
}
