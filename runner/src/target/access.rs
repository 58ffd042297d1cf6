//! Whether a target will let the fuzzer in, and logging in again when it no longer does.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use reqwest::{Client, StatusCode};
use serde_json::Value;
use url::{Position, Url};
use wafp_formats::is_secret;
use wafp_relay::Credentials;

use super::handshake::{Handshake, PROBE_PATIENCE};
use crate::{Endpoint, Error, Header, http};

/// How many operations are tried in search of one that accepts the credentials.
const MAX_PROBES: usize = 30;
/// The least time between two looks at whether the credentials still work.
const PAUSE: Duration = Duration::from_secs(2);

pub struct Access {
    pub endpoint: Endpoint,
    /// When it logged in again, and why that failed if it did.
    pub logins: Vec<(Timestamp, Option<String>)>,
    /// The values that the credentials have had, and other headers' values that look like a token.
    pub secrets: Vec<String>,
    client: Client,
    /// How to log in again, and where the relay finds the result.
    renewal: Option<(Handshake, Arc<Credentials>)>,
    /// A URL that needs credentials, and the status that it gives without them. We request it to
    /// see whether ours still work.
    protected_url: Option<(Url, StatusCode)>,
}

impl Access {
    /// Gives the endpoint a `Host` if the target refuses the relay's, and fails if the credentials
    /// are wrong.
    pub async fn check(
        endpoint: Endpoint,
        schema: &[u8],
        relay: &Url,
        login: Option<Handshake>,
    ) -> Result<Self, Error> {
        let client = http::client(&endpoint.base_url, endpoint.skip_ssl_verify, false);
        let schema: Value = serde_json::from_slice(schema).unwrap_or_default();
        let credentials = credentials_among(&endpoint.headers, &schema, login.as_ref());
        let for_relay = Credentials::new(credentials.iter().map(|it| (it.name(), it.value())));
        let mut access = Self {
            logins: Vec::new(),
            secrets: secrets_among(&endpoint.headers, &credentials),
            client: client.map_err(Error::Relay)?,
            renewal: login
                .filter(|_| !credentials.is_empty())
                .map(|login| (login, for_relay.into())),
            protected_url: None,
            endpoint,
        };
        // The schema's paths begin where they do for the fuzzer.
        let mut base_url = access.endpoint.base_url.clone();
        base_url.set_path(relay.path());
        let (secured, open) = readable_urls(&schema, &base_url);
        if access.endpoint.host.is_none() {
            access.choose_host(secured.first().or(open.first()), relay).await;
        }
        if credentials.is_empty() {
            return Ok(access);
        }
        if let Some((url, status)) = access.find_protected_url(&secured).await {
            return Err(Error::Refused { path: url.path().into(), status });
        }
        if access.renewal.is_some() && access.protected_url.is_none() {
            access.find_protected_url(&open).await;
        }
        Ok(access)
    }

    pub fn renewable(&self) -> Option<Arc<Credentials>> {
        self.renewal.as_ref().map(|(_, credentials)| credentials.clone())
    }

    async fn status(&self, endpoint: &Endpoint, url: &Url) -> Option<StatusCode> {
        let request = endpoint.authorize(self.client.get(url.clone()).timeout(PROBE_PATIENCE));
        request.send().await.ok().map(|answer| answer.status())
    }

    /// The relay's `Host` is left alone where it works, so that links and redirects name the relay.
    async fn choose_host(&mut self, operation: Option<&Url>, relay: &Url) {
        let host_of = |url: &Url| Some(url[Position::BeforeHost..Position::AfterPort].to_owned());
        let relayed = Endpoint { host: host_of(relay), ..self.endpoint.clone() };
        for url in [&relayed.base_url].into_iter().chain(operation) {
            let status = self.status(&relayed, url).await;
            let is_accepted = status.is_some_and(|status| status.is_success());
            if !is_accepted && status != self.status(&self.endpoint, url).await {
                self.endpoint.host = host_of(url);
                return;
            }
        }
    }

    /// Returns the first refusal if some of `urls` need credentials and none accepts ours.
    async fn find_protected_url(&mut self, urls: &[Url]) -> Option<(Url, StatusCode)> {
        let anonymous = Endpoint { headers: Vec::new(), ..self.endpoint.clone() };
        let mut first_refusal = None;
        for url in urls.iter().take(MAX_PROBES) {
            let status = self.status(&anonymous, url).await;
            let Some(refusal @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)) = status else {
                continue;
            };
            self.protected_url = Some((url.clone(), refusal));
            match self.refusal_of_credentials().await {
                Some(status) => drop(first_refusal.get_or_insert((url.clone(), status))),
                None => return None,
            }
        }
        self.protected_url = None;
        first_refusal
    }

    /// The status with which the protected URL refuses our credentials, if it does. A 403 where a
    /// request without credentials gets 401 is no refusal, since the target has recognised us.
    async fn refusal_of_credentials(&self) -> Option<StatusCode> {
        let (url, refusal) = self.protected_url.as_ref()?;
        let status = self.status(&self.endpoint, url).await?;
        [*refusal, StatusCode::UNAUTHORIZED].contains(&status).then_some(status)
    }

    /// Logs in again whenever the credentials stop working. The headers in `fixed` are the user's
    /// own, and stay.
    pub async fn keep_alive(&mut self, fixed: &[Header]) {
        let Some((mut handshake, credentials)) = self.renewal.take() else { return };
        let mut pause = PAUSE;
        loop {
            let status = credentials.refused().await;
            // An operation may refuse good credentials, so the protected URL decides if we know
            // one.
            let has_expired = match self.protected_url {
                Some(_) => self.refusal_of_credentials().await.is_some(),
                None => status == StatusCode::UNAUTHORIZED,
            };
            if has_expired {
                let time = Timestamp::now();
                let failure = self.log_in_again(&mut handshake, &credentials, fixed).await.err();
                let has_helped = failure.is_none() && self.protected_url.is_some();
                pause = if has_helped { PAUSE } else { (pause * 2).min(PAUSE * 30) };
                self.logins.push((time, failure));
            }
            tokio::time::sleep(pause).await;
        }
    }

    async fn log_in_again(
        &mut self,
        handshake: &mut Handshake,
        credentials: &Credentials,
        fixed: &[Header],
    ) -> Result<(), String> {
        let failed_step = handshake.log_in(true).await.err();
        self.endpoint.add_headers(&handshake.endpoint.headers);
        self.endpoint.add_headers(fixed);
        for header in &self.endpoint.headers {
            if credentials.renew(header.name(), header.value()) {
                self.secrets.push(header.value().into());
            }
        }
        match self.refusal_of_credentials().await {
            Some(status) => Err(failed_step.unwrap_or(format!("the new credentials get {status}"))),
            None if self.protected_url.is_some() => Ok(()),
            None => failed_step.map_or(Ok(()), Err),
        }
    }
}

fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

/// A header is a credential by its name, if the schema says so, or if a login gave its value.
fn credentials_among(headers: &[Header], schema: &Value, login: Option<&Handshake>) -> Vec<Header> {
    let schemes = schema.get("securityDefinitions");
    let schemes = members(schemes.unwrap_or(&schema["components"]["securitySchemes"]));
    let mut names: Vec<_> = schemes.filter_map(|(_, scheme)| scheme["name"].as_str()).collect();
    let templates = login.iter().flat_map(|login| &login.target.spec.headers);
    let filled = templates.filter(|(_, value)| value.names().any(|name| name != "PORT"));
    names.extend(filled.map(|(name, _)| name.as_str()));
    let is_listed = |name: &str| names.iter().any(|listed| listed.eq_ignore_ascii_case(name));
    headers.iter().filter(|it| is_secret(it.name()) || is_listed(it.name())).cloned().collect()
}

/// What must not be stored. A key may be in a header whose name does not give it away.
fn secrets_among(headers: &[Header], credentials: &[Header]) -> Vec<String> {
    let looks_like_token = |value: &str| {
        let has_letter = value.contains(|c: char| c.is_ascii_alphabetic());
        let has_digit = value.contains(|c: char| c.is_ascii_digit());
        has_letter && has_digit && !value.contains('/')
    };
    let secret =
        headers.iter().filter(|it| credentials.contains(it) || looks_like_token(it.value()));
    secret.map(|header| header.value().into()).collect()
}

/// A URL for each GET operation that the schema marks as secured, and for each other one. Those
/// without parameters in their path come first.
fn readable_urls(schema: &Value, base_url: &Url) -> (Vec<Url>, Vec<Url>) {
    let parameter = regex::Regex::new(r"\{[^}]*\}").expect("a valid pattern");
    // Such a request would end the session that it is meant to try.
    let logout = regex::Regex::new("(?i)(log|sign).?(out|off)").expect("a valid pattern");
    let mut paths: Vec<_> = members(&schema["paths"]).collect();
    paths.retain(|(path, item)| item["get"].is_object() && !logout.is_match(path));
    paths.sort_by_key(|(path, _)| (path.contains('{'), path.len()));
    let (mut secured, mut open) = (Vec::new(), Vec::new());
    for (path, item) in paths {
        let mut url = base_url.clone();
        let base = base_url.path().trim_end_matches('/');
        url.set_path(&format!("{base}{}", parameter.replace_all(path, "1")));
        let ways = item["get"].get("security").unwrap_or(&schema["security"]).as_array();
        // An empty requirement among the alternatives makes credentials optional.
        let needs_something = |way: &Value| members(way).next().is_some();
        match ways {
            Some(ways) if !ways.is_empty() && ways.iter().all(needs_something) => secured.push(url),
            _ => open.push(url),
        }
    }
    (secured, open)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_a_secret_under_any_name() {
        let lines =
            ["Authorization: letmein", "X-Shop: k3y0f5hop", "Accept: text/x-v2", "X-Mode: testing"];
        let headers = lines.map(|line| line.parse::<Header>().unwrap());
        let credentials = credentials_among(&headers, &Value::Null, None);
        assert_eq!(secrets_among(&headers, &credentials), ["letmein", "k3y0f5hop"]);
    }
}
