//! Credentials that can be renewed while a client goes on sending the ones that it was given.

use std::sync::{RwLock, RwLockReadGuard};

use memchr::memmem;
use tokio::sync::watch;

use crate::message::{Message, header, with_value};

pub struct Credentials {
    headers: RwLock<Vec<Credential>>,
    /// The status of the latest refusal.
    refusals: watch::Sender<u16>,
}

struct Credential {
    name: String,
    /// The value that the client sends.
    given: String,
    /// The value that the target gets in its place.
    current: String,
}

impl Credentials {
    /// Takes the names and values of the headers that the client was given.
    pub fn new<'a>(headers: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let credential = |(name, value): (&str, &str)| Credential {
            name: name.into(),
            given: value.into(),
            current: value.into(),
        };
        let headers = RwLock::new(headers.into_iter().map(credential).collect());
        Self { headers, refusals: watch::Sender::new(0) }
    }

    /// From now on the target gets `value` wherever the client sends this header intact.
    /// Returns whether that is a change.
    pub fn renew(&self, name: &str, value: &str) -> bool {
        let mut headers = self.headers.write().expect("no holder panics");
        let header = headers.iter_mut().find(|header| header.name.eq_ignore_ascii_case(name));
        header.is_some_and(|header| std::mem::replace(&mut header.current, value.into()) != value)
    }

    /// Waits for the next 401 or 403 to a request that had all the current values, and returns
    /// that status.
    pub async fn refused(&self) -> u16 {
        let mut refusals = self.refusals.subscribe();
        refusals.changed().await.expect("the sender is ours");
        *refusals.borrow()
    }

    /// Puts the current value into a header line that has the given one.
    pub(crate) fn swap(&self, line: &mut Vec<u8>) {
        let Some((name, value)) = header(line) else { return };
        for credential in self.headers().iter().filter(|it| it.given != it.current) {
            if let Some((before, after)) = credential.around(&credential.given, name, value) {
                *line = with_value(line, &[before, credential.current.as_bytes(), after].concat());
                return;
            }
        }
    }

    pub(crate) fn note_answer(&self, request: &Message, status: Option<u16>) {
        let Some(status @ (401 | 403)) = status else { return };
        let was_sent = |credential: &Credential| {
            let mut headers = request.headers();
            headers
                .any(|(name, value)| credential.around(&credential.current, name, value).is_some())
        };
        if self.headers().iter().all(was_sent) {
            self.refusals.send_replace(status);
        }
    }

    fn headers(&self) -> RwLockReadGuard<'_, Vec<Credential>> {
        self.headers.read().expect("no holder panics")
    }
}

impl Credential {
    /// What stands before and after `wanted`, if a header holds it intact. Only a `Cookie` header
    /// may hold more, since clients add the cookies that the target sets.
    fn around<'a>(
        &self,
        wanted: &str,
        name: &[u8],
        value: &'a [u8],
    ) -> Option<(&'a [u8], &'a [u8])> {
        if !name.eq_ignore_ascii_case(self.name.as_bytes()) {
            return None;
        }
        let start = memmem::find(value, wanted.as_bytes())?;
        let (before, after) = (&value[..start], &value[start + wanted.len()..]);
        let is_cookie = name.eq_ignore_ascii_case(b"cookie");
        let begins = before.is_empty() || is_cookie && before.trim_ascii_end().ends_with(b";");
        let ends = after.is_empty() || is_cookie && after.starts_with(b";");
        (begins && ends).then_some((before, after))
    }
}
