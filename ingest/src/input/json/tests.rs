use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::{Value, json};

use super::*;

#[derive(serde::Deserialize)]
struct Named<'a> {
    #[serde(borrow)]
    name: Str<'a>,
}

/// Brackets, quotes and escapes, in strings that are long enough to span the skipper's blocks.
const TEXT: &str = r#"[\\"{}\[\]a /\n\r\t\x00é😀]{0,90}|[\\"{}\[\]a /\n\r\t]{0,90}"#;

fn any_value() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<i32>().prop_map(|eighths| json!(f64::from(eighths) / 8.0)),
        TEXT.prop_map(Value::from),
    ];
    scalar.prop_recursive(3, 30, 4, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..5).prop_map(Value::from),
            vec((TEXT, inner), 0..5).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(crate::seeded(1000))]

    #[test]
    fn reading_and_skipping_agree_with_serde_json(value in any_value(), cut_at: Index) {
        for text in [format!("{value}"), format!("{value:#}")] {
            prop_assert_eq!(parse::<Value>(text.as_bytes()), Ok(value.clone()));
            let pair = format!("[{text}, 7]");
            prop_assert_eq!(parse(pair.as_bytes()), Ok((Unparsed(text.as_bytes()), 7)));
            let twice = format!("[{pair}, {pair}, {text}]");
            let parts = [&pair, &pair, &text].map(|part| Unparsed(part.as_bytes()));
            prop_assert_eq!(parse(twice.as_bytes()), Ok(parts));
            let cut = &pair.as_bytes()[..cut_at.index(pair.len())];
            prop_assert!(parse::<Value>(cut).is_err() && parse::<Unparsed>(cut).is_err());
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
