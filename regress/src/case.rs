//! What a defect's file holds.

use std::fmt;

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use wafp_formats::{Name, mask_message};

use crate::values::{USUAL_PLACE, check_name};
use crate::{Step, Values, placeholder};

const SEEN_BODY_BYTES: usize = 400;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Defect {
    /// As in the report.
    pub id: String,
    /// Recognises the defect after a commit has moved its line.
    pub lasting_id: Option<String>,
    #[serde(default)]
    pub title: String,
    #[serde(default)]
    pub location: String,
    /// The variant of the service that shows it, if that is not the suite's target.
    pub target: Option<Name>,
    /// Whether `wafp confirm` saw its first case show this very defect on a fresh target.
    pub confirmed: Option<bool>,
    /// Why it is not confirmed.
    pub why: Option<String>,
    #[serde(default, rename = "case")]
    pub cases: Vec<Case>,
}

impl Defect {
    /// Its cases are numbered after the id.
    pub fn with_id(mut self, id: &str) -> Self {
        for (case, number) in self.cases.iter_mut().zip(1..) {
            case.id = format!("{id}-{number}");
        }
        Self { id: id.into(), ..self }
    }

    pub fn confirmed_case(&self) -> Option<&Case> {
        self.cases.first().filter(|_| self.confirmed == Some(true))
    }

    /// What `wafp confirm` has made of it, in words.
    pub fn confirmation(&self) -> String {
        let Some(case) = self.confirmed_case() else {
            return format!(
                "not confirmed, since {}",
                self.why.as_deref().unwrap_or("it was not tried")
            );
        };
        let requests = match case.steps().count() {
            1 => "one request".into(),
            count => format!("{count} requests"),
        };
        match &case.sometimes {
            None => format!("confirmed with {requests}"),
            Some(share) => format!("confirmed with {requests}, but only sometimes ({share} tries)"),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    #[serde(default)]
    pub id: String,
    /// The run, and its record that gave the request.
    pub from: Option<String>,
    /// Why this case cannot be known to reproduce the defect.
    pub doubt: Option<String>,
    /// Why the user wants it left out.
    pub skip: Option<String>,
    /// The answer that showed the defect.
    pub seen: Option<Status>,
    pub seen_body: Option<String>,
    /// Without it, any answer will do that is not a failure.
    pub expect: Option<Status>,
    /// For a crash that the answer does not show: whether the service is expected to report it.
    pub expect_crash: Option<bool>,
    /// A replay was seen to show the defect. Only then can another replay show that it is fixed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reproduced: bool,
    /// How often the request showed the defect, such as `3 of 10`, if it does not always do so.
    pub sometimes: Option<String>,
    /// The steps have all their headers, so those of the target only fill in the masked ones.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub exact_headers: bool,
    /// The setup is known not to work, so the expected answer may show nothing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub setup_fails: bool,
    /// What each placeholder stood for in the run. It still does where a replay gives no value.
    #[serde(default, skip_serializing_if = "Values::is_empty")]
    pub values: Values,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub setup: Vec<Step>,
    pub request: Step,
}

impl Case {
    /// Reads a case in TOML, or a request in HTTP's own form.
    pub fn parse(input: &[u8]) -> Result<Self, String> {
        let input = wafp_formats::bytes_without_bom(input).trim_ascii_start();
        let mut case = match Step::from_http(input) {
            Some(request) => Self { request, ..Self::default() },
            None => toml::from_slice(input).map_err(|error| {
                format!("neither a request such as `GET /path` nor a case in TOML: {error}")
            })?,
        };
        case.skip = None;
        case.upgrade();
        case.check().map(|()| case)
    }

    /// Turns the `creates` of format 1 into values. There, a step named the path of the resource
    /// that it creates, and later targets began with that path.
    pub fn upgrade(&mut self) {
        // The last comes first, since an inner resource's path has the id of the outer one.
        for at in (0..self.setup.len()).rev() {
            let Some(resource) = self.setup[at].creates.take() else { continue };
            let (collection, id) = resource.rsplit_once('/').unwrap_or_default();
            let name = format!("id{}", at + 1);
            let place = self.setup[at].id_at.take().unwrap_or(USUAL_PLACE.into());
            for step in self.setup[at + 1..].iter_mut().chain([&mut self.request]) {
                let rest = step.target.strip_prefix(&resource);
                if let Some(rest) = rest.filter(|it| it.is_empty() || it.starts_with(['/', '?'])) {
                    step.set_target(format!("{collection}/{}{rest}", placeholder(&name)));
                }
            }
            self.setup[at].keep.insert(name.clone(), place);
            self.values.insert(name, percent_decode_str(id).decode_utf8_lossy().into());
        }
    }

    /// Makes this the answer that shows the defect, and the one to expect.
    pub fn set_seen(&mut self, status: Status, body: &str) {
        let body = mask_message(body);
        let start = &body[..body.floor_char_boundary(SEEN_BODY_BYTES)];
        (self.seen, self.expect) = (Some(status), Some(status));
        self.seen_body = (!start.is_empty()).then(|| start.into());
    }

    /// The status and the start of the body.
    pub fn seen_answer(&self) -> String {
        let status = self.seen.map(|status| status.to_string());
        Vec::from_iter(status.into_iter().chain(self.seen_body.clone()))
            .join("\n")
            .trim_end()
            .into()
    }

    /// Drops the values that no step uses any more.
    pub fn drop_unused_values(&mut self) {
        let is_unused = |name: &&String| !self.steps().any(|step| step.uses(name));
        for name in Vec::from_iter(self.values.keys().filter(is_unused).cloned()) {
            self.values.remove(&name);
            self.setup.iter_mut().for_each(|step| drop(step.keep.remove(&name)));
        }
    }

    pub fn to_toml(&self) -> String {
        toml::to_string_pretty(self).expect("a case holds only what TOML has")
    }

    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.setup.iter().chain([&self.request])
    }

    pub fn accepts(&self, answer: Status) -> bool {
        self.expect.map_or(!answer.is_failure(), |expected| expected == answer)
    }

    /// Refuses what an edit has left unsendable.
    pub(crate) fn check(&self) -> Result<(), String> {
        self.values.keys().try_for_each(|name| check_name(name))?;
        self.steps().try_for_each(Step::check)
    }
}

/// An HTTP status, or 0 for a connection that ended or timed out without one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Status(pub u16);

impl Status {
    pub const NO_ANSWER: Self = Self(0);

    pub fn is_failure(self) -> bool {
        matches!(self.0, 0 | 500..600)
    }

    pub fn is_accepted(self) -> bool {
        matches!(self.0, 200..400)
    }

    pub(crate) fn denies_access(self) -> bool {
        matches!(self.0, 401 | 403 | 407)
    }
}

impl From<Option<u16>> for Status {
    fn from(status: Option<u16>) -> Self {
        status.map_or(Self::NO_ANSWER, Self)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::NO_ANSWER { f.write_str("no answer") } else { self.0.fmt(f) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_case_is_read_from_http_or_from_its_own_toml() {
        let case = Case::parse(b"POST /a b HTTP/1.1\r\nX-A: 1\r\n\r\n{\0}\n").unwrap();
        assert_eq!((&*case.request.target, &*case.request.headers[0]), ("/a b", "X-A: 1"));
        assert_eq!(case.request.body.as_deref(), Some("{\0}\n"));
        assert_eq!(Case::parse(case.to_toml().as_bytes()).unwrap(), case);
        assert!(case.accepts(Status(404)) && !case.accepts(Status(500)));
        assert!(Case::parse(b"expcet = 200").unwrap_err().contains("expcet"));
    }

    #[test]
    fn nested_resources_of_format_1_become_values() {
        let case = b"setup = [
            { method = 'POST', target = '/a', creates = '/a/1' },
            { method = 'POST', target = '/a/1/b', creates = '/a/1/b/2', id_at = '/number' },
            { method = 'PUT', target = '/a/10' },
        ]
        request = { method = 'GET', target = '/a/1/b/2?c' }";
        let case = Case::parse(case).unwrap();
        let targets = Vec::from_iter(case.steps().map(|step| step.target.as_str()));
        assert_eq!(targets, ["/a", "/a/{{id1}}/b", "/a/10", "/a/{{id1}}/b/{{id2}}?c"]);
        assert_eq!(
            (&*case.setup[0].keep["id1"], &*case.setup[1].keep["id2"]),
            ("usual", "/number")
        );
        assert_eq!(case.request.filled(&case.values).target, "/a/1/b/2?c");
    }
}
