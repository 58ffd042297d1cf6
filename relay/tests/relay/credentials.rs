use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::time::timeout;
use wafp_relay::Credentials;

use crate::rig::{OK, Rig, expect, pass, soon};

fn get(headers: &str) -> Vec<u8> {
    format!("GET /a HTTP/1.1\r\nHost: shop\r\n{headers}\r\n\r\n").into()
}

async fn rig_with(headers: &[(&str, &str)]) -> (Rig, Arc<Credentials>) {
    let credentials = Arc::new(Credentials::new(headers.iter().copied()));
    (Rig::with(|options| options.credentials = Some(credentials.clone())).await, credentials)
}

#[tokio::test]
async fn new_credentials_replace_only_those_that_were_sent_intact() {
    let (rig, credentials) = rig_with(&[("Authorization", "Bearer old"), ("Cookie", "id=1")]).await;
    let (mut client, mut target) = rig.open(&get("Authorization:Bearer old")).await;
    pass(&mut target, &mut client, OK).await;
    credentials.renew("authorization", "Bearer newer");
    credentials.renew("Cookie", "id=2");
    for (sent, received) in [
        ("authorization: Bearer old", "authorization: Bearer newer"),
        ("Authorization: Bearer old0", "Authorization: Bearer old0"),
        ("Authorization: Bearer ol", "Authorization: Bearer ol"),
        ("X-Echo: Bearer old", "X-Echo: Bearer old"),
        ("Cookie: theme=dark; id=1; a=b", "Cookie: theme=dark; id=2; a=b"),
        ("Cookie: grid=1", "Cookie: grid=1"),
    ] {
        client.write_all(&get(sent)).await.unwrap();
        expect(&mut target, &get(received)).await;
        pass(&mut target, &mut client, OK).await;
    }
}

#[tokio::test]
async fn only_a_refusal_of_intact_credentials_is_told() {
    let (rig, credentials) = rig_with(&[("Authorization", "Bearer old")]).await;
    let answer = |status| format!("HTTP/1.1 {status} No\r\nContent-Length: 0\r\n\r\n").into_bytes();
    let mut refused = pin!(credentials.refused());
    let moment = Duration::from_millis(10);
    assert!(timeout(moment, &mut refused).await.is_err());
    rig.exchange(&get("Authorization: Bearer fuzzed"), &answer(401)).await;
    rig.exchange(&get("Authorization: Bearer old"), &answer(404)).await;
    assert!(timeout(moment, &mut refused).await.is_err());
    rig.exchange(&get("Authorization: Bearer old"), &answer(403)).await;
    assert_eq!(soon(refused).await, 403);
}

#[tokio::test]
async fn added_headers_replace_the_clients_and_are_renewed() {
    let credentials = Arc::new(Credentials::new([("X-Key", "old")]));
    let rig = Rig::with(|options| {
        options.headers = vec![("X-Key".into(), "old".into())];
        options.credentials = Some(credentials.clone());
    });
    let rig = rig.await;
    let mut client = rig.connect().await;
    client.write_all(&get("Accept: */*")).await.unwrap();
    let mut target = rig.accept().await;
    expect(&mut target, &get("Accept: */*\r\nX-Key: old")).await;
    pass(&mut target, &mut client, OK).await;

    credentials.renew("X-Key", "new");
    let post = |headers| format!("POST /a HTTP/1.1\r\n{headers}\r\n\r\nab").into_bytes();
    client.write_all(&post("x-key: 1\r\nContent-Length: 2\r\nX-KEY: 2")).await.unwrap();
    expect(&mut target, &post("Content-Length: 2\r\nX-Key: new")).await;
}
