use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::task::JoinSet;
use tokio::time::timeout;
use wafp_formats::ExchangeError::{Reset, Unread};

use crate::rig::{FAILED, GET, OK, Rig, expect, pass, rest, soon};

#[tokio::test(flavor = "multi_thread")]
async fn exactly_the_budget_reaches_the_target_from_many_pipelines() {
    let rig = Rig::with(|options| options.budget = Some(101)).await;
    let mut clients = Vec::new();
    for _ in 0..8 {
        let mut client = rig.connect().await;
        client.write_all(&GET.repeat(30)).await.unwrap();
        clients.push(client);
    }
    let mut targets = JoinSet::new();
    let serve = async {
        loop {
            let mut target = rig.target.accept().await.unwrap().0;
            targets.spawn(async move {
                let (mut request, mut count) = (vec![0; GET.len()], 0);
                while target.read_exact(&mut request).await.is_ok() {
                    count += 1;
                    target.write_all(OK).await.unwrap();
                }
                count
            });
        }
    };
    tokio::select! {
        () = soon(rig.relay.finished()) => {}
        () = serve => {}
    }
    assert_eq!(rig.outcomes().await, [(Some(200), None); 101]);
    assert_eq!(targets.join_all().await.iter().sum::<u32>(), 101);
}

#[tokio::test]
async fn after_a_stop_a_begun_request_ends_and_a_new_one_waits() {
    let rig = Rig::new().await;
    let (mut client, mut target) = rig.open(&GET[..9]).await;
    rig.relay.stop_passing();
    client.write_all(&[&GET[9..], GET].concat()).await.unwrap();
    expect(&mut target, &GET[9..]).await;
    pass(&mut target, &mut client, OK).await;
    soon(rig.relay.finished()).await;

    let mut late = rig.connect().await;
    late.write_all(GET).await.unwrap();
    assert!(timeout(Duration::from_millis(50), late.read_u8()).await.is_err());
    assert_eq!(rig.summary().await, ["GET /a 200"]);
    assert_eq!(rest(&mut target).await, Ok(Vec::new()));
}

#[tokio::test]
async fn a_request_that_crosses_the_targets_close_is_not_counted() {
    let rig = Rig::with(|options| options.budget = Some(5)).await;
    let announced = b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n";
    for answer in [FAILED, announced, OK] {
        let (mut client, mut target) = rig.open(GET).await;
        pass(&mut target, &mut client, answer).await;
        client.write_all(GET).await.unwrap();
        soon(target.peek(&mut [0])).await.unwrap();
        drop(target);
        assert!(rest(&mut client).await.is_err());
    }
    rig.exchange(GET, OK).await;
    soon(rig.relay.finished()).await;
    let errors: Vec<_> = rig.outcomes().await.into_iter().map(|(_, error)| error).collect();
    assert_eq!(errors, [None, Some(Unread), None, Some(Unread), None, Some(Reset), None]);
}
