use super::*;

#[track_caller]
fn run(desk: &Desk, args: &str, code: i32) -> String {
    printed(desk.command(args).env("PATH", "").output().unwrap(), code)
}

#[test]
fn the_lack_of_docker_is_named_with_what_to_install() {
    let desk = Desk::new();
    for args in [
        "schemathesis:Default pantry --output-dir=out",
        "--build cats pantry -o out",
        "target pantry",
        "suite -o out",
    ] {
        assert!(run(&desk, args, 2).contains("Docker Engine 20.10"), "{args}");
    }
    assert!(desk.list("").is_empty());
}

#[test]
fn a_mistyped_word_gets_the_right_hint() {
    let desk = Desk::new();
    assert!(run(&desk, "lsit", 2).contains("'list'"));
    assert!(run(&desk, "schemathesis pantry", 2).contains("--output-dir"));
    assert!(run(&desk, "schemathesis:Nope pantry -o out", 2).contains("schemathesis:Negative"));
    assert!(run(&desk, "suite -o out -i 1 -i 31 --dry-run", 2).contains("the iteration 31"));
    assert!(run(&desk, "suite -o out -t pantri --dry-run", 2).contains("no target `pantri`"));
    assert!(
        run(&desk, "fuzz baseline --schema s --base-url localhost:1 -o out", 2).contains("http://")
    );
    assert!(!run(&desk, "baseline pantry -o out -H s3cret", 2).contains("s3cret"));
}

#[test]
fn the_list_has_new_entries_and_marks_the_untried() {
    let desk = Desk::new();
    run(&desk, "new target shop --catalog mine", 0);
    assert!(run(&desk, "new target shop --catalog mine", 2).contains("exists already"));
    let list = run(&desk, "list --catalog mine", 0);
    let line = |name| list.lines().find(|line| line.starts_with(name)).unwrap();
    assert!(line("shop ").contains("mine") && line("pantry:Linked ").contains("OpenAPI 3"));
    assert!(line("restler ").contains("untried") && !line("schemathesis ").contains("untried"));
}

#[test]
fn a_dry_run_lists_the_selected_runs_and_makes_nothing() {
    let desk = Desk::new();
    let text =
        run(&desk, "suite -o out -n 12 -i 1 -f schemathesis:Negative -t pantry --dry-run", 0);
    let runs: Vec<_> =
        text.lines().filter_map(|line| line.strip_prefix("out")).map(|it| &it[1..]).collect();
    assert_eq!(runs, ["schemathesis+Negative-pantry-1", "schemathesis+Negative-pantry+Linked-1"]);
    assert!(desk.list("").is_empty());
}
