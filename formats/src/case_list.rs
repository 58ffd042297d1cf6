//! Reading and writing `fuzzer.json`.
//!
//! A request that passes a dozen checks is a dozen equal cases in a row. Comparing a case with the
//! one before is several times faster than parsing or formatting it again.

use std::io::{self, Write};

use crate::Case;

/// `None` for an empty or a damaged list. The caller then parses it plainly.
pub(crate) fn read(json: &[u8]) -> Option<Vec<Case>> {
    let mut rest = str::from_utf8(json).ok()?.strip_prefix('[')?;
    let (mut cases, mut last_text) = (Vec::<Case>::new(), "");
    loop {
        if let Some(last) = cases.last().filter(|_| rest.starts_with(last_text)) {
            cases.push(last.clone());
        } else {
            let mut stream = serde_json::Deserializer::from_str(rest).into_iter();
            cases.push(stream.next()?.ok()?);
            last_text = &rest[..stream.byte_offset()];
        }
        rest = &rest[last_text.len()..];
        if rest.trim_end() == "]" {
            return Some(cases);
        }
        rest = rest.strip_prefix(',')?;
    }
}

/// Cases that differ only in their time, which is the last key, share the text before it.
pub(crate) fn write(cases: &[Case], file: &mut impl Write) -> io::Result<()> {
    let (mut last, mut text, mut untimed_length) = (None::<&Case>, Vec::new(), 0);
    file.write_all(b"[")?;
    for case in cases {
        if last.is_some() {
            file.write_all(b",\n")?;
        }
        let alike = last.filter(|last| differ_only_in_time(last, case));
        if alike.is_none() {
            text.clear();
            serde_json::to_writer(&mut text, &Case { time: None, ..case.clone() })?;
            untimed_length = text.len() - "}".len();
        }
        if alike.is_none_or(|last| last.time != case.time) {
            text.truncate(untimed_length);
            if let Some(time) = case.time {
                text.extend(br#","time":"#);
                serde_json::to_writer(&mut text, &time)?;
            }
            text.push(b'}');
        }
        file.write_all(&text)?;
        last = Some(case);
    }
    file.write_all(b"]")
}

fn differ_only_in_time(one: &Case, other: &Case) -> bool {
    let Case { method, path, result, status, time: _ } = one;
    *status == other.status
        && *result == other.result
        && *path == other.path
        && *method == other.method
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::Verdict;

    #[test]
    fn equal_cases_in_a_row_are_all_kept() {
        let case = |status| {
            format!(r#"{{"method":null,"path":"/","result":{{"type":"pass"}},"status":{status}}}"#)
        };
        let json = format!("[{}]\n", [20, 20, 200, 200, 200, 20].map(case).join(",\n"));
        assert_eq!(read(json.as_bytes()), Some(serde_json::from_str(&json).unwrap()));
        assert_eq!(read(json.trim_end_matches([']', '\n']).as_bytes()), None);
    }

    /// Each part seldom differs from its default, so that many cases in a row are alike.
    fn any_case() -> impl Strategy<Value = Case> {
        let rarely = || prop::bool::weighted(0.2);
        let time = prop::option::weighted(0.4, prop::sample::select(&[0.25, 1e-7]));
        (rarely(), rarely(), rarely(), rarely(), time).prop_map(
            |(has_method, has_path, has_failed, has_status, time)| Case {
                method: has_method.then(|| "GET".into()),
                path: has_path.then(|| "/\"}".into()),
                result: if has_failed { Verdict::bad_status(500) } else { Verdict::Pass },
                status: has_status.then_some(500),
                time,
            },
        )
    }

    proptest! {
        #![proptest_config(crate::seeded(50))]

        #[test]
        fn cases_are_written_as_serde_writes_them_and_read_back(
            cases in prop::collection::vec(any_case(), 1..50)
        ) {
            let mut written = Vec::new();
            write(&cases, &mut written).unwrap();
            let on_one_line = str::from_utf8(&written).unwrap().replace('\n', "");
            prop_assert_eq!(on_one_line, serde_json::to_string(&cases).unwrap());
            prop_assert_eq!(read(&written), Some(cases));
        }
    }
}
