//! `/`, in the report's style. Its script fetches the page again and swaps what has changed.

use jiff::Timestamp;
use wafp_formats::Exception;
use wafp_reports::{STYLE, escape_markup as escape};

use crate::git::Commit;
use crate::repo::Activity;
use crate::view::{DefectView, FoundView, Overview, RepoView};

const OWN_STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
/// The innermost of each exception.
const SHOWN_FRAMES: usize = 8;

pub fn render(overview: &Overview) -> String {
    let sections: String = overview.repos.iter().map(|(key, repo)| section(key, repo)).collect();
    let links = overview.repos.keys().map(|key| escape(key));
    let links: String = links.map(|key| format!("<a href=\"#repo-{key}\">{key}</a>")).collect();
    let (version, edition) = (env!("CARGO_PKG_VERSION"), &overview.edition);
    format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; connect-src 'self'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Continuous fuzzing</title>
<style>{STYLE}{OWN_STYLE}</style>
</head>
<body data-edition="{edition}">
<nav>{links}<a href="get_errors">As JSON</a></nav>
<main>
<header><h1>Continuous fuzzing</h1><p>Each repository's newest commit, and all that was ever found in it.</p></header>
<p id="offline" class="warnings" role="alert" hidden>The server does not answer, so this may be out of date.</p>
{sections}<footer>wafp {version}</footer>
</main>
<script>{SCRIPT}</script>
</body>
</html>
"#
    )
}

fn section(key: &str, repo: &RepoView) -> String {
    let (key, name, branch) = (escape(key), escape(&repo.repository), escape(&repo.branch));
    let at = repo.commit.as_ref().map_or(String::new(), |it| format!(" at {}", commit(it)));
    let report = repo.report.as_ref().map_or(String::new(), |of| {
        format!(" <a href=\"report/{key}\">Report of {}</a>", commit(of))
    });
    let problem = |text: &String| format!("<pre class=\"warnings\">{}</pre>", lines(text));
    let problems: String = repo.problems.iter().map(problem).collect();
    let found = repo.found.as_ref().map_or(String::new(), |it| {
        format!("<div class=\"live\" id=\"found-{key}\">{}</div>", found(&key, repo, it))
    });
    format!(
        "<section id=\"repo-{key}\"><div class=\"live\" id=\"now-{key}\">\
         <h2>{key} <small class=\"quiet\">{name}, {branch}{at}</small></h2>\
         <p class=\"findings\"><span>{}</span>{report}</p></div>\n\
         <div class=\"live\" id=\"problems-{key}\">{problems}</div>\n\
         {found}</section>\n",
        activity(&repo.activity)
    )
}

fn found(key: &str, repo: &RepoView, found: &FoundView) -> String {
    let mut html = match (&found.defects[..], &repo.report) {
        ([], None) => "<p class=\"quiet\">No run has ended yet.</p>".into(),
        ([], Some(_)) => "<p class=\"quiet\">No defect has been found.</p>".into(),
        (defects, _) => list(key, "Defects", defects),
    };
    if !found.bare_5xx.is_empty() {
        html += &list(key, "5xx answers with no event or traceback", &found.bare_5xx);
    }
    html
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
            "Fuzzing with {} for {} s, in run {iteration}",
            escape(&fuzzer.to_string()),
            now.duration_since(*since).as_secs().max(0)
        ),
        Activity::Paused { until } => format!(
            "Trying again in {} s, or at the next push",
            until.duration_since(now).as_secs().max(0)
        ),
    }
}

/// In words, and as a class.
fn verdict(defect: &DefectView) -> (&'static str, &'static str) {
    match defect.reproduces {
        Some(true) => ("still failing", "failing"),
        Some(false) => ("fixed", "fixed"),
        None => ("not known", "unknown"),
    }
}

fn list(key: &str, title: &str, defects: &[DefectView]) -> String {
    let counts = [Some(true), None, Some(false)].map(|reproduces| {
        let mut alike = defects.iter().filter(|it| it.reproduces == reproduces).peekable();
        let (words, _) = verdict(alike.peek()?);
        Some(format!("{} {words}", alike.count()))
    });
    let counts = counts.into_iter().flatten().collect::<Vec<_>>().join(", ");
    let entries: String = defects.iter().map(|defect| entry(key, defect)).collect();
    format!("<h3>{title}: {counts}</h3>\n{entries}")
}

fn entry(key: &str, defect: &DefectView) -> String {
    let (id, title, location) =
        (escape(&defect.id), escape(&defect.title), escape(&defect.location));
    let (words, class) = verdict(defect);
    let mut story = format!(
        "First shown by {} on {}, last by {}.",
        commit(&defect.first_commit),
        defect.first_seen.strftime("%F"),
        commit(&defect.last_commit)
    );
    story.extend(defect.fixed_in.iter().map(|fix| format!(" Fixed in {}.", commit(fix))));
    story.extend(defect.doubt.iter().map(|why| format!(" Not known now, as {}.", escape(why))));
    let requests = defect.script.clone().or(defect.curl.clone());
    let blocks = requests.into_iter().chain(defect.stack.iter().map(trace));
    let blocks: String = blocks.map(|text| format!("<pre>{}</pre>", lines(&text))).collect();
    format!(
        "<details class=\"exhibit\" id=\"{key}/{id}\"><summary><span class=\"verdict {class}\">\
         {words}</span> {title} <code class=\"quiet\">{location}</code></summary>\
         <p><code>{id}</code> {story}</p>{blocks}</details>\n"
    )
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

fn commit(commit: &Commit) -> String {
    format!("<code>{}</code>", commit.short())
}

fn lines(text: &str) -> String {
    text.lines().map(escape).collect::<Vec<_>>().join("\n")
}
