//! What Sentry answers: events, and the link to the next page.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;
use url::form_urlencoded;

const RUN_TAG: &str = "wafp.run-id";

/// An event as it is listed, or whole.
pub struct Row {
    pub id: String,
    pub run_id: Option<String>,
    /// The server's own bytes, if they are the whole event.
    pub whole: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct Fields {
    // Not `id`, which is a row number in Sentry 9.
    #[serde(rename = "eventID")]
    event_id: Option<String>,
    tags: Vec<Option<Tag>>,
    entries: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Tag {
    key: Option<String>,
    #[serde(default)]
    value: Value,
}

impl Row {
    /// `None` for what is no event, such as the `null` of one that the server failed to write.
    pub fn parse(json: &RawValue) -> Option<Self> {
        let fields: Fields = serde_json::from_str(json.get()).ok()?;
        let tag = fields.tags.into_iter().flatten().find(|tag| tag.key.as_deref() == Some(RUN_TAG));
        let run_id = tag.map(|tag| match tag.value {
            Value::String(text) => text,
            other => other.to_string(),
        });
        let whole = fields.entries.map(|_| json.to_owned());
        Some(Self { id: fields.event_id.unwrap_or_default(), run_id, whole })
    }
}

pub struct Page {
    pub rows: Vec<Option<Row>>,
    /// The cursor of the next page. Only its absence marks the end, since a server may send a short
    /// page at any point.
    pub next: Option<String>,
    /// Where the next page starts, if cursors are row offsets, so that any row can be asked for.
    pub next_offset: Option<usize>,
}

impl Page {
    pub fn parse(link: &str, body: &[u8]) -> Result<Self, String> {
        let rows: Vec<&RawValue> = serde_json::from_slice(body)
            .map_err(|error| format!("the answer is not a list of events ({error})"))?;
        let (cursor, more) = next_link(link)
            .ok_or("the answer has no Link header that tells whether more pages follow")?;
        Ok(Self {
            rows: rows.into_iter().map(Row::parse).collect(),
            next_offset: cursor.as_deref().and_then(offset_of),
            next: cursor.filter(|_| more),
        })
    }

    pub fn holes(&self) -> usize {
        self.rows.iter().filter(|row| row.is_none()).count()
    }

    /// Takes the rows that are missing here from an earlier answer, unless rows have moved.
    pub fn fill_from(&mut self, earlier: Self) {
        let in_place = self.rows.len() == earlier.rows.len()
            && self.rows.iter().zip(&earlier.rows).all(|pair| match pair {
                (Some(new), Some(old)) => new.id == old.id,
                _ => true,
            });
        if in_place {
            for (new, old) in self.rows.iter_mut().zip(earlier.rows) {
                *new = new.take().or(old);
            }
        }
    }
}

pub fn cursor_at(offset: usize) -> String {
    format!("0:{offset}:0")
}

fn offset_of(cursor: &str) -> Option<usize> {
    let offset: u32 = cursor.strip_prefix("0:")?.strip_suffix(":0")?.parse().ok()?;
    Some(offset as usize).filter(|&offset| offset > 0)
}

/// The next page's cursor, and whether that page has rows. The link's own URL is never used: it
/// comes from a server setting, and may name another host.
fn next_link(header: &str) -> Option<(Option<String>, bool)> {
    let (url, attributes) = header
        .split('<')
        .filter_map(|link| link.split_once('>'))
        .find(|(_, attributes)| attributes.contains(r#"rel="next""#))?;
    let attribute = |name: &str| {
        let (_, value_and_rest) = attributes.split_once(&format!("{name}=\""))?;
        value_and_rest.split('"').next()
    };
    let cursor = attribute("cursor").map(str::to_owned).or_else(|| {
        let (_, query) = url.split_once('?')?;
        let mut parameters = form_urlencoded::parse(query.as_bytes());
        let (_, cursor) = parameters.find(|(name, _)| name == "cursor")?;
        Some(cursor.into_owned())
    });
    let more = attribute("results") != Some("false");
    (cursor.is_some() || !more).then_some((cursor, more))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_are_read_as_glitchtip_writes_them() {
        let wrapped = r#"{'<http://a/>; rel="previous"; results="false", <http://a/?cursor=cD0%3D>; rel="next"; results="true"'}"#;
        assert_eq!(next_link(wrapped), Some((Some("cD0=".into()), true)));
        assert_eq!(next_link(r#"<http://a/>; rel="next"; results="false""#), Some((None, false)));
    }

    #[test]
    fn a_link_that_leads_nowhere_is_not_the_end() {
        assert_eq!(next_link(r#"<http://a/>; rel="next"; results="true""#), None);
        assert_eq!(next_link(""), None);
    }
}
