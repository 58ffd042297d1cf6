use serde_json::{Value, json};

use super::*;

#[derive(serde::Deserialize)]
struct Named<'a> {
    #[serde(borrow)]
    name: Str<'a>,
}

fn random_value(random: &mut fastrand::Rng, depth: u32) -> Value {
    let text = |random: &mut fastrand::Rng| -> String {
        let alphabet = ['\\', '\\', '"', '{', '}', '[', ']', 'a', ' ', '\n', '\0', 'é', '😀'];
        (0..random.usize(..90)).filter_map(|_| random.choice(alphabet)).collect()
    };
    match random.u8(..if depth == 0 { 5 } else { 9 }) {
        0 => json!(null),
        1 => json!(random.bool()),
        2 => json!(random.i64(..)),
        3 => json!(f64::from(random.i32(..)) / 8.0),
        4 => json!(text(random)),
        5 | 6 => (0..random.u8(..5)).map(|_| random_value(random, depth - 1)).collect(),
        _ => (0..random.u8(..5)).map(|_| (text(random), random_value(random, depth - 1))).collect(),
    }
}

#[test]
fn reading_and_skipping_agree_with_serde_json() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..1000 {
        let value = random_value(&mut random, 3);
        for text in [format!("{value}"), format!("{value:#}")] {
            assert_eq!(parse::<Value>(text.as_bytes()).as_ref(), Ok(&value));
            let pair = format!("[{text}, 7]");
            assert_eq!(parse(pair.as_bytes()), Ok((Part(text.as_bytes()), 7)));
            let twice = format!("[{pair}, {pair}, {text}]");
            let parts = [&pair, &pair, &text].map(|part| Part(part.as_bytes()));
            assert_eq!(parse(twice.as_bytes()), Ok(parts));
            let cut = &pair.as_bytes()[..random.usize(..pair.len())];
            assert!(parse::<Value>(cut).is_err() && parse::<Part>(cut).is_err());
        }
    }
}

#[test]
fn what_fuzzers_write_is_no_error() {
    let record = b"{\"seed\": 308519674488786504367178659642861056503, \"x\": [NaN, -Infinity],
        \"y\": \"\\udc00\xff\0\", \"name\": \"NaN\\u0000\\ud800\xff\"}";
    assert_eq!(parse::<Named>(record).unwrap().name.trim_end_matches('\u{fffd}'), "NaN\0");
    assert!(parse::<Value>(record).is_ok());
}

#[test]
fn nesting_past_the_limits_is_refused() {
    let nested =
        |depth| format!(r#"{{"name": "", "x": {}{}}}"#, "[".repeat(depth), "]".repeat(depth));
    assert!(parse::<Named>(nested(MAX_SKIPPED_NESTING).as_bytes()).is_ok());
    assert!(parse::<Named>(nested(200_000).as_bytes()).is_err_and(|e| e.ends_with(TOO_DEEP)));
    assert!(
        parse::<Value>(nested(MAX_READ_NESTING).as_bytes()).is_err_and(|e| e.ends_with(TOO_DEEP))
    );
}

#[test]
fn a_hole_in_the_file_is_noticed_in_a_skipped_value() {
    let record = format!(r#"{{"name": "", "x": ["{}"]}}"#, "\0".repeat(512));
    assert!(parse::<Named>(record.as_bytes()).is_err());
}
