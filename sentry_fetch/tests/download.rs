mod mock;

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use mock::{Fault, Sentry, State, TOKEN, Version, make_run, stored};
use proptest::collection::vec;
use proptest::option::weighted;
use proptest::proptest;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use tempfile::TempDir;
use wafp_formats::{Filter, find_runs};
use wafp_sentry_fetch::{Download, Error, Problem, Settings, download};

/// A server, and a folder with the run `a`.
struct Scene {
    sentry: Sentry,
    root: TempDir,
    run: PathBuf,
    settings: Settings,
}

impl Scene {
    fn new(state: State) -> Self {
        let (sentry, root) = (state.serve(), tempfile::tempdir().unwrap());
        let run = make_run(root.path(), "cats-shop-1", "shop:Linked", "a");
        let first_pause = Duration::from_millis(1);
        let settings = Settings { rate: 1e4, first_pause, ..Settings::new(&sentry.url, TOKEN) };
        Self { sentry, root, run, settings }
    }

    fn download(&self) -> Result<Download, Error> {
        let runs = find_runs(self.root.path(), &Filter::default()).unwrap().runs;
        download(&self.settings, &runs, |_| {})
    }

    fn assert_complete(&self) {
        let download = self.download().unwrap();
        assert!(download.problems.is_empty(), "{:?}", download.problems);
        let expected = self.sentry.expected("a");
        assert_eq!(stored(&self.run), expected);
        assert_eq!([download.runs[0].wanted, download.runs[0].stored], [expected.len(); 2]);
    }
}

const VERSIONS: [Version; 4] =
    [Version::Nine, Version::TwentyThree, Version::Current, Version::GlitchTip];

const FAULTS: &[Fault] = &[Fault::Status(502), Fault::Status(429), Fault::Cut, Fault::Hole];

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::with_cases(3)
    })]

    /// `faults` says what goes wrong with each request in turn.
    #[test]
    fn every_server_gives_every_event_through_faults(
        faults in vec(weighted(0.25, select(FAULTS)), 400),
    ) {
        for version in VERSIONS {
            let mut faults = faults.clone().into_iter();
            let state =
                State { version, ..State::default() }.with("a", 120).with("b", 130).with("a", 2);
            Scene::new(state.scripted(move |_, _| faults.next().flatten())).assert_complete();
        }
    }
}

#[test]
fn events_that_arrive_at_any_moment_before_the_last_request_are_found() {
    for version in [Version::Nine, Version::Current] {
        let state = || State { version, ..State::default() }.with("a", 12).with("b", 100);
        let undisturbed = Scene::new(state()).download().unwrap().requests as usize;
        for moment in 1..=undisturbed {
            let scene = Scene::new(state().scripted(move |state, _| {
                state.add("a", if state.requests == moment { 3 } else { 0 });
                None
            }));
            scene.assert_complete();
        }
    }
}

#[test]
fn a_deletion_hides_nothing_and_a_busy_project_comes_to_an_end() {
    let state = State::default().with("a", 30).with("b", 95);
    let scene = Scene::new(state.scripted(|state, _| {
        match state.requests {
            2 => state.events.truncate(110),
            3.. => state.add("b", 1),
            _ => {}
        }
        None
    }));
    scene.assert_complete();
}

#[test]
fn a_twentieth_of_a_project_costs_under_a_third_of_its_pages() {
    let together = State::default().with("b", 1000).with("a", 100).with("b", 900);
    let scattered = (0..100).fold(State::default(), |state, _| state.with("b", 19).with("a", 1));
    for state in [together, scattered] {
        let scene = Scene::new(state);
        scene.assert_complete();
        let state = scene.sentry.state();
        assert!(state.listings <= 200 / 3, "{} listings", state.listings);
        // One page goes to learning the page size.
        assert!(state.whole_events <= 110, "{} whole events", state.whole_events);
    }
}

#[test]
fn the_servers_limits_are_kept() {
    let latency = Duration::from_millis(5);
    let state = State { limit: Some(6), latency, ..State::default() };
    let scattered = (0..8).fold(state, |state, _| state.with("a", 1).with("b", 11));
    let scene = Scene::new(scattered.with("a", 50));
    scene.assert_complete();
    assert_eq!(scene.sentry.state().refused, 0);
}

#[test]
fn a_second_download_fetches_only_what_is_missing_or_cut() {
    let scene = Scene::new(State::default().with("a", 40));
    scene.assert_complete();
    let files: Vec<_> = stored(&scene.run);
    let folder = scene.run.join("sentry_events");
    fs::remove_file(folder.join(&files[3])).unwrap();
    fs::write(folder.join(&files[20]), r#"{"eventID": "#).unwrap();
    scene.assert_complete();
    assert_eq!(scene.sentry.state().whole_events, 42);
}

#[test]
fn a_silent_server_is_asked_again() {
    let state = State::default().with("a", 3);
    let mut scene =
        Scene::new(state.scripted(|state, _| (state.requests == 2).then_some(Fault::Silence)));
    scene.settings.timeout = Duration::from_secs(1);
    scene.assert_complete();
}

#[test]
fn links_and_redirects_lead_the_token_nowhere_else() {
    let decoy = State::default().serve();
    let renamed = format!("{}api/0/projects/sentry/shop/events/", decoy.url);
    let state = State { link_to: Some(decoy.url.clone()), ..State::default() }.with("a", 110);
    let mut scene = Scene::new(state.scripted(move |_, target| {
        target.contains("/former/").then(|| Fault::Redirect(renamed.clone()))
    }));
    scene.settings.projects.otherwise = Some("former".into());
    scene.assert_complete();
    assert_eq!(decoy.state().requests, 0);
}

#[test]
fn what_stays_broken_is_named_and_the_rest_is_stored() {
    let mut state = State::default().with("a", 3).with("b", 1);
    state.events[0].0 = "../../escaped".into();
    let scene = Scene::new(state.scripted(|_, target| match target {
        _ if target.ends_with("01/") => Some(Fault::Status(500)),
        _ => target.contains("per_page").then_some(Fault::Hole),
    }));
    let download = scene.download().unwrap();
    let problems = &download.problems[..];
    use Problem::{Event, HiddenEvents, UnusableId};
    assert!(matches!(problems, [UnusableId { .. }, Event { .. }, HiddenEvents { count: 1, .. }]));
    assert!(!format!("{problems:?}").contains(TOKEN));
    assert_eq!((download.runs[0].wanted, stored(&scene.run).len()), (3, 1));
}

#[test]
fn a_server_that_goes_down_is_given_up() {
    let state = State::default().with("a", 300);
    let scene =
        Scene::new(state.scripted(|state, _| (state.requests > 6).then_some(Fault::Status(503))));
    let download = scene.download().unwrap();
    assert!(matches!(download.problems.last(), Some(Problem::GaveUp { .. })));
    assert!(download.requests < 700, "{} requests", download.requests);
}

#[test]
fn a_shared_run_id_is_refused_even_if_only_one_of_its_runs_is_selected() {
    let mut scene = Scene::new(State::default().with("a", 2));
    make_run(scene.root.path(), "cats-shop-2", "shop", "a");
    scene.settings.filter.iterations = vec![1];
    assert!(matches!(scene.download().unwrap().problems[..], [Problem::SharedRunId { .. }]));
    assert!(stored(&scene.run).is_empty());
}

#[test]
fn a_token_without_the_scope_ends_the_download() {
    let scene = Scene::new(State::default().scripted(|_, _| Some(Fault::Status(403))));
    assert!(matches!(scene.download(), Err(Error::TokenForbidden { .. })));
}

#[test]
fn a_page_that_comes_again_under_new_cursors_is_no_whole_listing() {
    for (version, row, is_busy) in [
        (Version::Current, 100, false),
        (Version::GlitchTip, 200, false),
        (Version::TwentyThree, 100, true),
    ] {
        let state = State { version, repeats_from: Some(row), ..State::default() }.with("a", 250);
        let scene = Scene::new(state.scripted(move |state, _| {
            state.add("b", is_busy.into());
            None
        }));
        let download = scene.download().unwrap();
        let problems = Vec::from_iter(download.problems.iter().map(Problem::to_string));
        assert!(problems.concat().contains("repeats a page"), "{version:?}: {problems:?}");
        assert!(!download.runs[0].listed && !stored(&scene.run).is_empty());
    }
}

#[test]
fn a_page_that_new_events_push_down_is_no_fault() {
    let state = State::default().with("a", 150).with("b", 100);
    Scene::new(state.scripted(|state, target| {
        state.add("b", if target.contains("cursor=0%3A100%3A") { 100 } else { 0 });
        None
    }))
    .assert_complete();
}
