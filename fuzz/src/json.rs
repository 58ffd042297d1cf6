//! The JSON skimmer reads all that serde_json reads, to the same value and the same spans.

#![no_main]

use serde_json::Value;
use serde_json::value::RawValue;
use wafp_ingest::json::{Unparsed, parse};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (value, whole, items) =
        (parse(bytes), parse::<Unparsed>(bytes), parse::<Vec<Unparsed>>(bytes));
    let Ok(expected) = serde_json::from_slice::<Value>(bytes) else { return };
    assert!(same(&value.unwrap(), &expected));
    assert_eq!(whole.unwrap().0, bytes.trim_ascii());
    if let Ok(expected) = serde_json::from_slice::<Vec<&RawValue>>(bytes) {
        let spans = expected.iter().map(|item| Unparsed(item.get().as_bytes()));
        assert_eq!(items.unwrap(), spans.collect::<Vec<_>>());
    }
});

/// Equal, but that serde_json takes `-0` for a float.
fn same(ours: &Value, theirs: &Value) -> bool {
    match (ours, theirs) {
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.keys().eq(b.keys()) && a.values().zip(b.values()).all(|(a, b)| same(a, b))
        }
        _ => ours == theirs || ours == 0 && theirs == 0.0,
    }
}
