//! `/`, in the report's style. Its script fetches the page again and swaps what has changed.

use jiff::Timestamp;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use wafp_formats::Exception;
use wafp_reports::STYLE;

use crate::git::Commit;
use crate::repo::Activity;
use crate::view::{DefectView, FoundView, Overview, RepoView};

const OWN_STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
/// The page may load nothing but itself.
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; connect-src 'self'";
/// How many of the innermost frames of each exception are shown.
const SHOWN_FRAMES: usize = 8;

pub fn render(overview: &Overview) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "Continuous fuzzing" }
                style { (PreEscaped(STYLE)) (PreEscaped(OWN_STYLE)) }
            }
            body data-edition=(overview.edition) {
                nav {
                    @for key in overview.repos.keys() { a href={ "#repo-" (key) } { (key) } }
                    a href="get_errors" { "As JSON" }
                }
                main {
                    header {
                        h1 { "Continuous fuzzing" }
                        p { "Each repository's newest commit, and all that was ever found in it." }
                    }
                    p id="offline" class="warnings" role="alert" hidden {
                        "The server does not answer, so this may be out of date."
                    }
                    @for (key, repo) in &overview.repos { (section(key, repo)) }
                    footer { "wafp " (env!("CARGO_PKG_VERSION")) }
                }
                script { (PreEscaped(SCRIPT)) }
            }
        }
    };
    page.into_string()
}

/// The script replaces each element of the class `live` when it has changed.
fn section(key: &str, repo: &RepoView) -> Markup {
    html! {
        section id={ "repo-" (key) } {
            div class="live" id={ "now-" (key) } {
                h2 {
                    (key) " "
                    small class="quiet" {
                        (repo.repository) ", " (repo.branch)
                        @if let Some(newest) = &repo.commit { " at " (commit(newest)) }
                    }
                }
                p class="findings" {
                    span { (activity(&repo.activity)) }
                    @if let Some(reported) = &repo.report {
                        " " a href={ "report/" (key) } { "Report of " (commit(reported)) }
                    }
                }
            }
            div class="live" id={ "problems-" (key) } {
                @for problem in &repo.problems { pre class="warnings" { (problem) } }
            }
            @if let Some(found) = &repo.found {
                div class="live" id={ "found-" (key) } { (findings(key, repo, found)) }
            }
        }
    }
}

fn findings(key: &str, repo: &RepoView, found: &FoundView) -> Markup {
    html! {
        @if !found.defects.is_empty() {
            (list(key, "Defects", &found.defects))
        } @else if repo.report.is_some() {
            p class="quiet" { "No defect has been found." }
        } @else {
            p class="quiet" { "No run has ended yet." }
        }
        @if !found.bare_5xx.is_empty() {
            (list(key, "5xx answers with no event or traceback", &found.bare_5xx))
        }
    }
}

fn activity(activity: &Activity) -> String {
    let now = Timestamp::now();
    match activity {
        Activity::Idle => "Waiting for a push".into(),
        Activity::Fetching => "Fetching the branch".into(),
        Activity::Queued => "Waiting for its turn".into(),
        Activity::Building => "Building the target".into(),
        Activity::Replaying => "Replaying the known defects".into(),
        Activity::Fuzzing { fuzzer, iteration, since } => format!(
            "Fuzzing with {fuzzer} for {} s, in run {iteration}",
            now.duration_since(*since).as_secs().max(0)
        ),
        Activity::Paused { until } => format!(
            "Trying again in {} s, or at the next push",
            until.duration_since(now).as_secs().max(0)
        ),
    }
}

/// Whether a defect still reproduces, in words and as a class of the style sheet.
fn state(reproduces: Option<bool>) -> (&'static str, &'static str) {
    match reproduces {
        Some(true) => ("still failing", "failing"),
        Some(false) => ("fixed", "fixed"),
        None => ("not known", "unknown"),
    }
}

fn list(key: &str, title: &str, defects: &[DefectView]) -> Markup {
    let mut counts = Vec::new();
    for reproduces in [Some(true), None, Some(false)] {
        let (words, _) = state(reproduces);
        let count = defects.iter().filter(|defect| defect.reproduces == reproduces).count();
        if count > 0 {
            counts.push(format!("{count} {words}"));
        }
    }
    html! {
        h3 { (title) ": " (counts.join(", ")) }
        @for defect in defects { (entry(key, defect)) }
    }
}

fn entry(key: &str, defect: &DefectView) -> Markup {
    let (words, class) = state(defect.reproduces);
    html! {
        details class="exhibit" id={ (key) "/" (defect.id) } {
            summary {
                span class={ "verdict " (class) } { (words) }
                " " (defect.title) " "
                code class="quiet" { (defect.location) }
            }
            p {
                code { (defect.id) }
                " First shown by " (commit(&defect.first_commit))
                " on " (defect.first_seen.strftime("%F"))
                ", last by " (commit(&defect.last_commit)) "."
                @if let Some(fix) = &defect.fixed_in { " Fixed in " (commit(fix)) "." }
                @if let Some(why) = &defect.doubt { " Not known now, as " (why) "." }
            }
            @if let Some(requests) = defect.script.as_ref().or(defect.curl.as_ref()) {
                pre { (requests) }
            }
            @for exception in defect.stack.iter() { pre { (trace(exception)) } }
        }
    }
}

fn trace(exception: &Exception) -> String {
    let known = |text: Option<&str>| text.unwrap_or("?").to_owned();
    let mut text =
        format!("{}: {}", known(exception.kind.as_deref()), known(exception.value.as_deref()));
    for frame in exception.frames().iter().rev().take(SHOWN_FRAMES) {
        text += &format!("\n  {}", known(frame.filename.as_deref()));
        text.extend(frame.line_no.map(|line| format!(":{line}")));
        text.extend(frame.function.iter().map(|function| format!(" in {function}")));
        text.extend(frame.source.iter().map(|source| format!("\n      {}", source.trim())));
    }
    text
}

fn commit(commit: &Commit) -> Markup {
    html! { code { (commit.short()) } }
}
