//! From a target that was started to one that can be tested: readiness, logins, headers, data.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, Method};
use serde_json::Value;
use tokio::sync::watch;
use url::Url;

use crate::catalog::steps::{Command, Request};
use crate::catalog::target::on_loopback;
use crate::catalog::template::{Pattern, Template, Variables, fill_json};
use crate::docker::{Container, Seen, docker};
use crate::schema::Example;
use crate::{Endpoint, Header, Target, http};

/// The name of the readiness pattern among the log's patterns. No variable can have this name.
const READY: &str = "}ready";
pub const PROBE_PATIENCE: Duration = Duration::from_secs(10);

pub fn log_patterns(target: &Target) -> Vec<(String, Pattern)> {
    let ready = target.spec.ready.log.clone().map(|pattern| (READY.into(), pattern));
    target.spec.from_log.clone().into_iter().chain(ready).collect()
}

/// Errors are sentences about the target.
#[derive(Clone)]
pub struct Handshake {
    pub target: Target,
    pub endpoint: Endpoint,
    pub variables: Variables,
    pub seen: watch::Receiver<Seen>,
    /// Those that serve the base URL come first.
    pub containers: Vec<Container>,
    /// The variables of `from_command` whose command has run for the current login.
    pub commands_run: BTreeSet<String>,
    /// What we are waiting for. The error names it if the time runs out.
    pub waiting_for: String,
}

impl Handshake {
    /// Returns the entry's examples, with the ids that its prepared data got.
    pub async fn perform(&mut self) -> Result<Vec<Example>, String> {
        if let Some(pattern) = self.target.spec.ready.log.clone() {
            self.logged_value(READY, &pattern).await?;
        }
        self.probe(&self.client()?).await?;
        self.log_in(false).await?;
        for (number, step) in (1..).zip(self.target.spec.prepare.clone().unwrap_or_default()) {
            self.send(&step).await.map_err(|it| format!("prepare request {number}: {it}"))?;
        }
        let mut examples = self.target.examples();
        for example in &mut examples {
            self.await_variables(&Template(example.value.to_string())).await?;
            example.value = fill_json(&example.value, &self.variables);
        }
        Ok(examples)
    }

    /// The variables that the entry's examples use, such as the ids of its prepared data.
    pub fn prepared_values(&self) -> Variables {
        let examples = self.target.examples().into_iter();
        let templates = Vec::from_iter(examples.map(|it| Template(it.value.to_string())));
        let names = templates.iter().flat_map(Template::names).filter(|name| *name != "PORT");
        names.filter_map(|name| Some((name.into(), self.variables.get(name)?.clone()))).collect()
    }

    /// Makes the login requests, and the headers from their answers. `again` goes on past a request
    /// that fails, since one that makes the account works only once.
    pub async fn log_in(&mut self, again: bool) -> Result<(), String> {
        let mut result = Ok(());
        self.endpoint.headers.clear();
        self.commands_run.clear();
        for (number, step) in (1..).zip(self.target.spec.login.clone().unwrap_or_default()) {
            match self.send(&step).await.map_err(|it| format!("login request {number}: {it}")) {
                Err(failure) if again => result = Err(failure),
                other => other?,
            }
        }
        for (name, value) in self.target.spec.headers.clone() {
            self.await_variables(&value).await?;
            self.endpoint.add_headers(&[Header::new(&name, &value.fill(&self.variables))?]);
        }
        result
    }

    fn client(&self) -> Result<Client, String> {
        http::client(&self.endpoint.base_url, self.endpoint.skip_ssl_verify, false)
    }

    async fn logged_value(&mut self, name: &str, pattern: &Pattern) -> Result<String, String> {
        self.waiting_for = format!("no line of its log matches `{}`", pattern.as_str());
        let seen = self.seen.wait_for(|seen| seen.values.contains_key(name)).await;
        Ok(seen.map_err(|_| self.waiting_for.clone())?.values[name].clone())
    }

    async fn printed_value(&mut self, name: &str, command: &Command) -> Result<String, String> {
        self.waiting_for = format!("the command for {name} has not ended");
        let is_meant = |it: &&Container| command.service.as_ref().is_none_or(|s| s == it.service());
        let container = self.containers.iter().find(is_meant);
        let container = container.ok_or(format!("the command for {name} has no container"))?;
        let words: Vec<_> = command.run.iter().map(|word| word.fill(&self.variables)).collect();
        let mut args = vec!["exec", &container.id];
        args.extend(words.iter().map(String::as_str));
        let printed = docker(&args).await.map_err(|it| format!("the command for {name}: {it}"))?;
        let value = match &command.pattern {
            Some(pattern) => pattern.find(printed.as_bytes()),
            None => Some(printed),
        };
        value.filter(|it| !it.is_empty()).ok_or(format!("the command for {name} printed no value"))
    }

    /// A value from the log or a command is taken only when it is needed, since a login request may
    /// be what brings it about.
    async fn await_variables(&mut self, template: &Template) -> Result<(), String> {
        for name in template.names() {
            if let Some(pattern) = self.target.spec.from_log.get(name).cloned() {
                let value = self.logged_value(name, &pattern).await?;
                self.variables.insert(name.into(), value);
            }
            if let Some(command) = self.target.spec.from_command.get(name).cloned()
                && self.commands_run.insert(name.into())
            {
                let value = self.printed_value(name, &command).await?;
                self.variables.insert(name.into(), value);
            }
        }
        Ok(())
    }

    fn url(&self, template: &Template) -> Result<Url, String> {
        let url = self.endpoint.base_url.join(&template.fill(&self.variables));
        url.ok().and_then(on_loopback).ok_or(format!("`{}` is no URL on this machine", template.0))
    }

    /// Docker accepts connections before the target does, so only an answer shows that the target
    /// is up.
    async fn probe(&mut self, client: &Client) -> Result<(), String> {
        let ready = &self.target.spec.ready;
        let url =
            ready.url.as_ref().map_or(Ok(self.endpoint.base_url.clone()), |url| self.url(url))?;
        // The base URL itself need not be an operation, nor even one that works.
        let is_ready = |status: u16| match ready.url {
            Some(_) => status < 400,
            None => !(502..=504).contains(&status),
        };
        let start = Instant::now();
        self.waiting_for = format!("{url} does not answer");
        loop {
            let request = self.endpoint.authorize(client.get(url.clone()).timeout(PROBE_PATIENCE));
            self.waiting_for = match request.send().await {
                Ok(answer) if is_ready(answer.status().as_u16()) => return Ok(()),
                Ok(answer) => format!("{url} answers {}", answer.status()),
                Err(error) => format!("{url} does not answer ({})", http::describe(error)),
            };
            let pause = start.elapsed() / 20;
            tokio::time::sleep(pause.clamp(Duration::from_millis(20), Duration::from_secs(1)))
                .await;
        }
    }

    async fn send(&mut self, step: &Request) -> Result<(), String> {
        for template in step.templates() {
            self.await_variables(&template).await?;
        }
        self.waiting_for = format!("the request to `{}` has no answer", step.url.0);
        let variables = &self.variables;
        let body = step.body(variables);
        let method: Method = step.method().parse().map_err(|_| "that is no method")?;
        let mut endpoint = self.endpoint.clone();
        for (name, value) in &step.headers {
            endpoint.add_headers(&[Header::new(name, &value.fill(variables))?]);
        }
        let mut request = endpoint.authorize(self.client()?.request(method, self.url(&step.url)?));
        if let Some((content_type, body)) = body {
            if !endpoint.headers.iter().any(|it| it.name().eq_ignore_ascii_case("content-type")) {
                request = request.header(CONTENT_TYPE, content_type);
            }
            request = request.body(body);
        }
        let answer = request.send().await.map_err(http::describe)?;
        if answer.status().as_u16() >= 400 {
            return Err(format!("the answer is {}", answer.status()));
        }
        self.keep_values(step, answer).await
    }

    async fn keep_values(
        &mut self,
        step: &Request,
        answer: reqwest::Response,
    ) -> Result<(), String> {
        let mut keep = |name: &String, value: Option<String>| {
            let value = value.filter(|value| !value.is_empty());
            self.variables.insert(name.clone(), value.ok_or(format!("the answer has no {name}"))?);
            Ok::<_, String>(())
        };
        for (name, header) in &step.from_header {
            let mut values =
                answer.headers().get_all(header).iter().flat_map(|value| value.to_str());
            let value = if header.eq_ignore_ascii_case("set-cookie") {
                // As a client would send them back.
                Some(
                    values
                        .filter_map(|cookie| cookie.split(';').next())
                        .collect::<Vec<_>>()
                        .join("; "),
                )
            } else {
                values.next().map(String::from)
            };
            keep(name, value)?;
        }
        let body = http::read_body(answer).await?;
        let json: Value = serde_json::from_slice(&body).unwrap_or_default();
        for (name, pointer) in &step.from_json {
            let value = json.pointer(pointer).filter(|value| !value.is_null());
            keep(name, value.map(|value| value.as_str().map_or(value.to_string(), String::from)))?;
        }
        step.from_body.iter().try_for_each(|(name, pattern)| keep(name, pattern.find(&body)))
    }
}
