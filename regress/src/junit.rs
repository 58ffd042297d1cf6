//! Results in the XML that CI servers read.

use crate::{Checked, Outcome};

pub fn junit(suite: &str, checked: &[Checked]) -> String {
    let (mut cases, mut failures, mut errors, mut skipped) = (String::new(), 0, 0, 0);
    for entry in checked {
        let element = |name: &str, count: &mut usize, message: &str| {
            *count += 1;
            let (title, location) = (escape(&entry.defect.title), escape(&entry.defect.location));
            format!(r#"<{name} message="{}">{title} {location}</{name}>"#, escape(message))
        };
        let detail = match (&entry.outcome, entry.difference(), &entry.case.skip) {
            (Outcome::NotSent(_), Some(cause), _) => element("error", &mut errors, &cause),
            (_, Some(difference), _) => element("failure", &mut failures, &difference),
            (_, None, Some(reason)) => element("skipped", &mut skipped, reason),
            (_, None, None) => String::new(),
        };
        let seconds = entry.replay().map_or(0.0, |replay| replay.duration.as_secs_f64());
        let class = escape(&format!("{suite}.{}", entry.defect.id));
        let name = escape(&format!("{} {}", entry.case.id, entry.case.request));
        cases += &format!(
            "  <testcase classname=\"{class}\" name=\"{name}\" time=\"{seconds:.3}\">{detail}</testcase>\n"
        );
    }
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuite name=\"{}\" tests=\"{}\" \
         failures=\"{failures}\" errors=\"{errors}\" skipped=\"{skipped}\">\n{cases}</testsuite>\n",
        escape(suite),
        checked.len()
    )
}

/// XML has no way to spell most control characters.
fn escape(text: &str) -> String {
    let text =
        text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), "\u{fffd}");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
