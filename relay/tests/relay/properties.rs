//! Random traffic, cut into random pieces. `PROPTEST_CASES` makes the search longer.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use wafp_formats::Exchange;

use crate::mutation::mutator;
use crate::rig::{Rig, rest};

const PIECES: &[&[u8]] = &[
    b"GET /a?b=1 HTTP/1.1\r\n",
    b"POST / HTTP/1.0\n",
    b"HEAD ",
    b"CONNECT x HTTP/1.1\r\n",
    b" HTTP/",
    b"HTTP/1.1 200 OK\r\n",
    b"HTTP/1.1 100\r\n\r\n",
    b"HTTP/1.1 101 \r\n",
    b"HTTP/1.1 500\r\n",
    b"\r\n",
    b"\r\n",
    b"\r\n\r\n",
    b"\n",
    b"\r",
    b" ",
    b":",
    b"?",
    b"\0\xff\xc3",
    b"5\r\n",
    b"0\r\n\r\n",
    b"Content-Length: 5\r\n",
    b"content-length: 18446744073709551615\r\n",
    b"Content-Length: x\r\n",
    b"Transfer-Encoding: chunked\r\n",
    b"ffffffffffffffffff\r\n",
    b"Expect: 100-continue\r\n",
    b"Host: a\r\n",
    b"Cookie: a\r\n",
    b"A:\r\n",
    b"token=",
    b"[1,{\"",
    b"\"a\"  ",
];

/// How many of the [`PIECES`] can begin a message.
const OPENINGS: usize = 6;

/// Bytes that look enough like HTTP to lead a parser astray.
fn garbage() -> impl Strategy<Value = Vec<u8>> {
    let piece = prop_oneof![
        180 => select(PIECES).prop_map(<[u8]>::to_vec),
        19 => vec(any::<u8>(), 1),
        1 => Just(vec![b'x'; 70_000]),
    ];
    (select(&PIECES[..OPENINGS]), vec(piece, 0..40))
        .prop_map(|(opening, pieces)| [opening, &pieces.concat()].concat())
}

/// The end of a well-formed head, and a body that may look like further messages.
fn framed_body() -> impl Strategy<Value = Vec<u8>> {
    let chunk_size = proptest::option::of(1..100_usize);
    (garbage(), 0..300_usize, chunk_size).prop_map(|(mut body, length, chunk_size)| {
        body.truncate(length);
        let Some(chunk_size) = chunk_size else {
            return [format!("Content-Length: {}\r\n\r\n", body.len()).into(), body].concat();
        };
        let mut bytes = b"Transfer-Encoding: chunked\r\n\r\n".to_vec();
        for chunk in body.chunks(chunk_size) {
            bytes.extend([format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat());
        }
        [&bytes[..], b"0\r\n\r\n"].concat()
    })
}

/// The sizes of the pieces in which bytes are sent. Small ones are as likely as large ones.
fn piece_sizes() -> impl Strategy<Value = Vec<usize>> {
    vec((0..14_u32).prop_flat_map(|bits| 1..=1_usize << bits), 8..24)
}

async fn send_in_pieces(to: &mut (impl AsyncWrite + Unpin), mut bytes: &[u8], sizes: &[usize]) {
    for &size in sizes.iter().cycle() {
        if bytes.is_empty() {
            break;
        }
        to.write_all(bytes.split_off(..size.min(bytes.len())).unwrap()).await.unwrap();
        // The relay runs on this thread, and now reads that piece alone.
        tokio::task::yield_now().await;
    }
    to.shutdown().await.unwrap();
}

/// One connection through the relay.
struct Conversation<'a> {
    requests: &'a [u8],
    answers: &'a [u8],
    sizes: &'a [usize],
    /// Whether the target sends without waiting for the requests.
    answers_at_once: bool,
}

impl Conversation<'_> {
    /// Returns what the target got and what the relay recorded. `variables` set up the mutator.
    #[tokio::main(flavor = "current_thread")]
    async fn hold(&self, variables: &str) -> (Vec<u8>, Vec<Exchange>) {
        let rig = Rig::with(|options| options.mutator = mutator(variables)).await;
        let mut client = rig.connect().await;
        let (mut from_relay, mut to_relay) = client.split();
        let target = async {
            let mut target = rig.accept().await;
            let (mut from, mut to) = target.split();
            let send = send_in_pieces(&mut to, self.answers, self.sizes);
            if self.answers_at_once {
                return tokio::join!(rest(&mut from), send).0;
            }
            let got = rest(&mut from).await;
            send.await;
            got
        };
        let send = send_in_pieces(&mut to_relay, self.requests, self.sizes);
        let ((), got, answered) = tokio::join!(send, target, rest(&mut from_relay));
        assert!(answered.unwrap() == self.answers);
        (got.unwrap(), rig.finish().await)
    }
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn any_bytes_pass_unchanged_in_both_directions(
        requests in garbage(),
        answers in garbage(),
        sizes in piece_sizes(),
        answers_at_once: bool,
    ) {
        let conversation =
            Conversation { requests: &requests, answers: &answers, sizes: &sizes, answers_at_once };
        // A mutator with every part off still takes each request apart.
        for variables in ["", "ENABLED=1 PATH=0 QUERY=0 HEADER=0 BODY_SKIP_FIRST=999999999"] {
            let (got, recorded) = conversation.hold(variables);
            prop_assert!(got == requests);
            prop_assert!(answers_at_once || !recorded.is_empty());
        }
    }

    #[test]
    fn garbage_does_not_break_the_mutator(garbage in garbage(), sizes in piece_sizes(), seed: u32) {
        let requests = &[garbage, b"the end".into()].concat();
        let conversation =
            Conversation { requests, answers: b"", sizes: &sizes, answers_at_once: false };
        let (got, recorded) = conversation.hold(&format!("ENABLED=1 SEED={seed} SHOW_IO=1"));
        // A connection's task that had panicked would pass nothing more.
        prop_assert!(got.len() >= 7);
        prop_assert!(!recorded.is_empty());
    }

    #[test]
    fn well_formed_exchanges_are_counted_under_any_split_and_any_mutation(
        exchanges in vec((framed_body(), 400..600_u16, framed_body()), 1..4),
        sizes in piece_sizes(),
        seed: u32,
    ) {
        let (mut requests, mut answers, mut wanted) = (Vec::new(), Vec::new(), Vec::new());
        for (request_body, status, answer_body) in exchanges {
            requests.extend(b"PUT /a/1?b=2 HTTP/1.1\r\nAccept: */*\r\n");
            requests.extend(request_body);
            answers.extend(format!("HTTP/1.1 {status} x\r\n").bytes());
            answers.extend(answer_body);
            wanted.push((Some(status), None, false));
        }
        let (requests, answers) = (&requests[..], &answers[..]);
        let conversation = Conversation { requests, answers, sizes: &sizes, answers_at_once: false };
        for variables in ["", &format!("ENABLED=1 SEED={seed}")] {
            let (_, recorded) = conversation.hold(variables);
            let got: Vec<_> = recorded.iter().map(|it| (it.status, it.error, it.unparsed)).collect();
            prop_assert_eq!(&got, &wanted);
        }
    }
}
