//! Sentry's two endpoints, with retries.

use std::cell::Cell;
use std::error::Error as _;

use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue, LINK, LOCATION};
use reqwest::{Client, StatusCode, redirect};
use serde_json::Value;
use serde_json::value::RawValue;
use url::Url;

use crate::page::{Page, Row};
use crate::throttle::Throttle;
use crate::{Error, Failure, Settings};

/// The most rows that any server gives at once.
pub const MAX_PAGE_ROWS: usize = 100;
/// Sentry keeps at most 1 MB of an event.
const MAX_ANSWER_BYTES: usize = 256 << 20;

const ATTEMPTS: u32 = 9;
/// Fewer attempts are made on a server that has never answered, since its URL is probably mistyped.
const ATTEMPTS_TO_REACH: u32 = 3;
/// A 429 is no fault of the server; somebody else may be using the same budget.
const ATTEMPTS_WHEN_LIMITED: u32 = 20;
const ATTEMPTS_FOR_HOLES: u32 = 5;

pub struct Api<'a> {
    pub settings: &'a Settings,
    pub listing: Throttle,
    detail: Throttle,
    client: Client,
    base: Url,
    requests: Cell<u64>,
    reached: Cell<bool>,
}

struct Answer {
    status: StatusCode,
    headers: HeaderMap,
    body: Vec<u8>,
}

impl<'a> Api<'a> {
    pub fn new(settings: &'a Settings) -> Result<Self, Error> {
        let base = base_url(&settings.url)?;
        let token = settings.token.trim();
        let mut bearer = HeaderValue::try_from(format!("Bearer {token}"))
            .ok()
            .filter(|_| !token.is_empty() && token.is_ascii())
            .ok_or(Error::TokenMalformed)?;
        bearer.set_sensitive(true);
        // This fails only if the provider is there already.
        #[expect(deprecated, reason = "ring is not post-quantum, but aws-lc is slow to build")]
        drop(rustls::crypto::ring::default_provider().install_default());
        let mut client = Client::builder()
            .user_agent(concat!("wafp/", env!("CARGO_PKG_VERSION")))
            .default_headers(HeaderMap::from_iter([(AUTHORIZATION, bearer)]))
            .redirect(redirect::Policy::none())
            .connect_timeout(settings.timeout / 6)
            .read_timeout(settings.timeout);
        if base.scheme() == "http" {
            // A proxy could read the token. Without TLS no certificates need loading either.
            client = client.no_proxy().tls_certs_only([]);
        }
        let throttle = || Throttle::new(settings.rate).ok_or(Error::Rate);
        Ok(Self {
            settings,
            listing: throttle()?,
            detail: throttle()?,
            client: client.build().map_err(|error| Error::Start(describe(&error)))?,
            base,
            requests: Cell::new(0),
            reached: Cell::new(false),
        })
    }

    pub fn requests(&self) -> u64 {
        self.requests.get()
    }

    /// A page of the listing, which is light unless the server knows only whole events. It is
    /// asked for again while it has holes.
    pub async fn list(&self, project: &str, cursor: Option<&str>) -> Result<Page, Failure> {
        let url = self.page_url(project, cursor, MAX_PAGE_ROWS);
        let mut page = self.page(&url).await?;
        for attempt in 1..ATTEMPTS_FOR_HOLES {
            if page.holes() == 0 {
                break;
            }
            self.pause(attempt).await;
            let earlier = std::mem::replace(&mut page, self.page(&url).await?);
            page.fill_from(earlier);
        }
        Ok(page)
    }

    /// At most `rows` whole events.
    pub async fn events(&self, project: &str, cursor: &str, rows: usize) -> Result<Page, Failure> {
        let mut url = self.page_url(project, Some(cursor), rows);
        url.query_pairs_mut().append_pair("full", "true");
        self.page(&url).await
    }

    pub async fn event(&self, project: &str, id: &str) -> Result<Box<RawValue>, Failure> {
        let parse = |answer: &Answer| {
            let row = serde_json::from_slice(&answer.body).ok().and_then(Row::parse);
            row.filter(|row| row.id == id)
                .and_then(|row| row.whole)
                .ok_or_else(|| "the answer is not that event".to_owned())
        };
        self.get(&self.detail, &self.url(project, Some(id)), parse).await
    }

    async fn page(&self, url: &Url) -> Result<Page, Failure> {
        let parse = |answer: &Answer| {
            let links = answer.headers.get_all(LINK).iter().filter_map(|link| link.to_str().ok());
            Page::parse(&links.collect::<String>(), &answer.body)
        };
        self.get(&self.listing, url, parse).await
    }

    fn page_url(&self, project: &str, cursor: Option<&str>, rows: usize) -> Url {
        let (mut url, rows) = (self.url(project, None), rows.to_string());
        // GlitchTip calls it `limit`.
        url.query_pairs_mut()
            .extend_pairs([("per_page", &rows), ("limit", &rows)])
            .extend_pairs(cursor.map(|cursor| ("cursor", cursor)));
        url
    }

    fn url(&self, project: &str, event: Option<&str>) -> Url {
        let mut url = self.base.clone();
        url.path_segments_mut()
            .expect("an HTTP URL has a path")
            .pop_if_empty()
            .extend(["api", "0", "projects", &self.settings.organization, project, "events"])
            .extend(event)
            .push("");
        url
    }

    /// An answer that `parse` refuses is asked for again, since it may have been cut.
    async fn get<T>(
        &self,
        throttle: &Throttle,
        url: &Url,
        parse: impl Fn(&Answer) -> Result<T, String>,
    ) -> Result<T, Failure> {
        let (mut failures, mut refusals) = (0, 0);
        loop {
            let mut count = &mut failures;
            let cause = match self.send(throttle, url).await {
                Err(cause) => cause,
                Ok(answer) => match answer.status.as_u16() {
                    200 => match parse(&answer) {
                        Ok(parsed) => return Ok(parsed),
                        Err(cause) => self.without_token(&cause),
                    },
                    429 => {
                        count = &mut refusals;
                        self.describe_refusal(&answer)
                    }
                    408 | 500.. => self.describe_refusal(&answer),
                    _ => return Err(self.refusal(&answer)),
                },
            };
            *count += 1;
            if !self.reached.get() && failures >= ATTEMPTS_TO_REACH {
                return Err(Failure::Unreachable(format!("{}: {cause}", self.base)));
            }
            if failures >= ATTEMPTS || refusals >= ATTEMPTS_WHEN_LIMITED {
                return Err(Failure::Exhausted(cause));
            }
            self.pause(failures + refusals).await;
        }
    }

    async fn send(&self, throttle: &Throttle, url: &Url) -> Result<Answer, String> {
        let pass = throttle.enter().await;
        self.requests.update(|count| count + 1);
        let sent = self.client.get(url.clone()).send().await;
        self.reached.update(|reached| reached || !sent.as_ref().is_err_and(|e| e.is_connect()));
        let mut response = sent.map_err(|error| describe(&error))?;
        pass.learn(response.status(), response.headers());
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| describe(&error))? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_ANSWER_BYTES {
                return Err(format!("the answer is over {} MiB", MAX_ANSWER_BYTES >> 20));
            }
        }
        let headers = std::mem::take(response.headers_mut());
        Ok(Answer { status: response.status(), headers, body })
    }

    async fn pause(&self, attempt: u32) {
        let factor = 2f64.powi(attempt as i32 - 1).min(100.0);
        // Requests that failed together should not come back together.
        let jitter = 0.75 + fastrand::f64() / 2.0;
        tokio::time::sleep(self.settings.first_pause.mul_f64(factor * jitter)).await;
    }

    fn refusal(&self, answer: &Answer) -> Failure {
        let location = answer.headers.get(LOCATION).and_then(|value| value.to_str().ok());
        match (answer.status.as_u16(), location) {
            (401, _) => Failure::Unauthorized,
            (403, _) => Failure::Forbidden,
            (404, _) => Failure::NotFound,
            (300..=399, Some(location)) => Failure::Redirect(self.without_token(location)),
            _ => Failure::Unexpected(self.describe_refusal(answer)),
        }
    }

    fn describe_refusal(&self, answer: &Answer) -> String {
        let body: Value = serde_json::from_slice(&answer.body).unwrap_or_default();
        let detail = body["detail"].as_str().map(|detail| format!(" ({detail})"));
        let describe_refusal =
            format!("Sentry answers {}{}", answer.status, detail.unwrap_or_default());
        self.without_token(&describe_refusal)
    }

    /// Takes the token out of a server's message, which may quote the request.
    fn without_token(&self, text: &str) -> String {
        let text = text.replace(self.settings.token.trim(), wafp_formats::MASK);
        text.chars().take(300).collect()
    }
}

fn base_url(text: &str) -> Result<Url, Error> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = url.ok_or(Error::Url("is not an http:// or https:// address"))?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err(Error::Url("holds a key or password, as a DSN does"));
    }
    // Sentry 9 takes a doubled slash for a page that needs a login.
    let path = url.path().trim_end_matches('/').trim_end_matches("/api/0").to_owned();
    url.set_path(&path);
    url.set_query(None);
    url.set_fragment(None);
    Ok(url)
}

/// The innermost cause, which is the one that says something.
fn describe(error: &reqwest::Error) -> String {
    let causes = std::iter::successors(error.source(), |&cause| cause.source());
    causes.last().map_or_else(|| error.to_string(), ToString::to_string)
}
