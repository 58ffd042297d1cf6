//! The YAML that API schemas are published in. The runner and ingest both read it here, so that a
//! schema that one of them takes is never refused by the other.

use serde_saphyr::options::{DuplicateKeyPolicy, NonFiniteFloatPolicy};

/// With aliases expanded. A document that grows past this is refused.
const MAX_NODES: usize = 10_000_000;
const MAX_DEPTH: usize = 128;

/// Keeps the order of keys. JSON has no infinite numbers, so they become the strings `.inf`,
/// `-.inf` and `.nan`.
pub fn yaml_to_json(text: &str) -> Result<Vec<u8>, String> {
    // Published schemas are large, repeat keys, and use one anchor thousands of times.
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_nodes: MAX_NODES,
            max_events: 2 * MAX_NODES,
            max_depth: MAX_DEPTH,
            max_aliases: MAX_NODES,
            max_anchors: MAX_NODES,
            max_recorded_anchor_events: MAX_NODES,
            max_merge_keys: MAX_NODES,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_NODES },
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        strict_booleans: true,
        with_snippet: false,
    };
    let mut json = Vec::new();
    serde_saphyr::with_deserializer_from_str_with_options(text, options, |yaml| {
        serde_transcode::transcode(yaml, &mut serde_json::Serializer::new(&mut json))
            .map_err(serde::de::Error::custom)
    })
    .map_err(|error| error.to_string())?;
    Ok(json)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn read(text: &str) -> Result<Value, String> {
        yaml_to_json(text).map(|json| serde_json::from_slice(&json).unwrap())
    }

    #[test]
    fn what_published_schemas_do_is_read() {
        let text =
            "max: .inf\nmin: -.Inf\n200: no\nbase: &b {a: 1}\nmerged: {<<: *b, c: 2}\nmax: +.inf";
        let wanted = json!({
            "max": ".inf", "min": "-.inf", "200": "no", "base": {"a": 1}, "merged": {"a": 1, "c": 2}
        });
        assert_eq!(read(text).unwrap(), wanted);

        let many = format!("error: &e {{type: string}}\nuses: [{}]", "*e, ".repeat(60_000));
        assert_eq!(read(&many).unwrap()["uses"][59_999]["type"], "string");
    }

    #[test]
    fn aliases_that_multiply_without_bound_are_refused() {
        let level = |n: usize| format!("l{n}: &l{n} [{}]\n", format!("*l{}, ", n - 1).repeat(10));
        let text = format!("l0: &l0 x\n{}", String::from_iter((1..12).map(level)));
        assert!(read(&text).is_err());
    }
}
