//! Which frame is to blame, with and without the user's rules.

use serde_json::json;

use crate::{findings, ids, run};

const PACKAGES: &str = "/usr/lib/python3/site-packages";

fn traceback(frames: &[(&str, u64)], raised: &str) -> String {
    let frames =
        frames.iter().map(|(file, line)| format!("  File \"{file}\", line {line}, in f\n"));
    format!("Traceback (most recent call last):\n{}{raised}\n", frames.collect::<String>())
}

fn locations(log: &str, rules: &str) -> Vec<String> {
    findings(&[&run(log, "")], rules).defects.into_iter().map(|defect| defect.location).collect()
}

#[test]
fn rules_say_whose_code_a_file_is() {
    let core = format!("{PACKAGES}/core/price.py");
    let log = traceback(&[("/app/shop.py", 1), ("/app/vendor/orm.py", 2), (&core, 3)], "KeyError");
    assert_eq!(locations(&log, ""), ["/app/vendor/orm.py:2 in f"]);
    assert_eq!(locations(&log, "services.shop.libraries = ['vendor/']"), ["/app/shop.py:1 in f"]);
    assert_eq!(locations(&log, "services.shop.own = ['core/']"), [format!("{core}:3 in f")]);
}

#[test]
fn rules_split_a_line_by_type_and_by_message() {
    let raised = [
        "KeyError: no item 1",
        "ValueError: no item 2",
        "ValueError: bad unit",
        "ValueError: too big",
    ];
    let log = raised.map(|raised| traceback(&[("/app/shop.py", 1)], raised)).concat();
    let id = ids(&run(&log, "")).pop_first().unwrap();
    let parts = |by| locations(&log, &format!("defects.{id}.split = '{by}'")).len();
    assert_eq!((locations(&log, "").len(), parts("type"), parts("message")), (1, 2, 3));
}

#[test]
fn a_line_of_the_runtime_is_one_defect_for_each_library_line_that_calls_it() {
    let through = |outer: &str, caller: &str| {
        let files = [outer, caller].map(|file| format!("{PACKAGES}/{file}"));
        let frames = [(&*files[0], 1), (&files[1], 2), ("/usr/lib/python3/json/encoder.py", 3)];
        traceback(&frames, "ValueError: out of range")
    };
    let rendering = through("fastapi/routing.py", "starlette/responses.py");
    let also_rendering = through("fastapi/exception_handlers.py", "starlette/responses.py");
    let storing = through("fastapi/routing.py", "sqlalchemy/types.py");
    assert_eq!(locations(&[&*rendering, &also_rendering, &storing].concat(), "").len(), 2);

    let frames = json!([
        {"filename": "starlette/responses.py", "abs_path": format!("{PACKAGES}/starlette/responses.py"), "lineno": 2},
        {"filename": "json/encoder.py", "abs_path": "/usr/lib/python3/json/encoder.py", "lineno": 3},
    ]);
    let exception = json!([{"type": "ValueError", "stacktrace": {"frames": frames}}]);
    let event = json!({"event_id": "1", "platform": "python", "exception": exception});
    assert_eq!(ids(&run("", event.to_string())), ids(&run(rendering, "")));
}

#[test]
fn each_view_that_returns_no_response_is_a_defect() {
    let failure = |view| {
        let raised =
            format!("TypeError: The view function for '{view}' did not return a response.");
        traceback(&[(&format!("{PACKAGES}/flask/app.py"), 1)], &raised)
    };
    assert_eq!(locations(&["a", "b", "a"].map(failure).concat(), "").len(), 2);
}

#[test]
fn each_handler_with_an_invalid_response_is_a_defect_although_sentry_wraps_it() {
    let failure = |route| {
        let wrapper = format!("  File \"{PACKAGES}/sentry_sdk/starlette.py\", line 5, in read");
        let raised = format!("ResponseValidationError: 1 error:\n\n{wrapper}\n    {route}");
        traceback(&[(&format!("{PACKAGES}/fastapi/routing.py"), 1)], &raised)
    };
    let found = locations(&["GET /a/{id}", "GET /b", "POST /b/"].map(failure).concat(), "");
    let handlers = Vec::from_iter(found.iter().filter_map(|it| it.split(", for ").nth(1)));
    assert_eq!(handlers, ["read at /a/{id}", "read at /b"]);
}

#[test]
fn a_frame_that_only_hands_the_request_on_takes_no_blame() {
    let blamed = |source: &str, function: &str| {
        let log = format!(
            "Traceback (most recent call last):\n  \
             File \"/app/shop.py\", line 1, in timed\n    {source}\n  \
             File \"{PACKAGES}/fastapi/routing.py\", line 2, in {function}\nValueError: no\n"
        );
        locations(&log, "").remove(0)
    };
    assert!(blamed("response = await handler(request)", "app").contains("routing.py"));
    assert!(blamed("form = parse(request)", "parse").contains("shop.py"));

    let ruby = "KeyError: no\n\t/gems/rack-2.2/lib/rack/head.rb:3:in `call'\n\
                \t/app/timer.rb:7:in `call'\n\t/gems/rack-2.2/lib/rack/head.rb:2:in `call'\n";
    assert!(locations(ruby, "")[0].contains("head.rb:3"));
}

#[test]
fn own_claims_a_well_known_library_by_its_path_or_its_package() {
    let python = traceback(
        &[(&format!("{PACKAGES}/flask_shop/a.py"), 1), ("/usr/lib/python3/re.py", 2)],
        "KeyError",
    );
    let java = "java.lang.Error: no\n\tat java.lang.Integer.parseInt(Integer.java:6)\n\
                \tat org.apache.shop.Prices.get(Prices.java:1)\n";
    for (log, own) in
        [(&*python, "flask_shop"), (java, "org.apache.shop"), (java, "org/apache/shop/")]
    {
        assert!(!locations(log, "")[0].contains(":1 in "), "{own}");
        assert!(
            locations(log, &format!("services.shop.own = ['{own}']"))[0].contains(":1 in "),
            "{own}"
        );
    }
    let entry = json!({"fuzzer": "any", "target": "shop", "own": ["flask_shop"]}).to_string();
    let run = crate::run_with(python, "", &[("metadata.json", &entry)]);
    assert!(findings(&[&run], "").defects[0].location.contains("a.py:1"));
}

#[test]
fn files_of_one_short_name_are_two_places_and_alone_keep_its_id() {
    let library =
        |package: &str| traceback(&[(&format!("{PACKAGES}/{package}/utils.py"), 7)], "KeyError");
    assert_eq!(locations(&(library("flask") + &library("django")), "").len(), 2);
    assert_eq!(ids(&run(library("flask"), "")), ids(&run(library("django"), "")));

    let rails = |file: &str| format!("KeyError (no):\n{file}:7:in `get'\n");
    let engines = rails("app/models/a.rb") + &rails("engines/b/app/models/a.rb");
    assert_eq!(locations(&engines, "").len(), 2);
}

#[test]
fn a_python_helper_takes_no_blame_for_a_message_that_its_caller_words() {
    for (name, call, raising, message, defects) in [
        ("oops", "oops(f'no item {id}')", "raise ValueError(text)", "no item 7", 2),
        ("query", "query('select 1')", "raise ValueError(error)", "no table", 1),
        ("look_up", "look_up('price')", "raise ValueError(key)", "price", 1),
        ("require", "require(id, 'id')", "raise ValueError(f'no {name}')", "no id", 2),
        ("verify", "verify(token)", "raise ValueError('bad token')", "bad token", 1),
    ] {
        let from = |line| {
            format!(
                "Traceback (most recent call last):\n  \
                 File \"/app/shop.py\", line {line}, in handler\n    {call}\n  \
                 File \"/app/shop.py\", line 9, in {name}\n    {raising}\nValueError: {message}\n"
            )
        };
        assert_eq!(locations(&(from(1) + &from(2)), "").len(), defects, "{name}");
    }
}

#[test]
fn a_helper_takes_the_blame_for_its_own_accident() {
    let defects = |title: &str| {
        let from = |line| {
            format!(
                "{title}\n    at verify (/app/shop.js:9:1)\n    at get (/app/shop.js:{line}:1)\n"
            )
        };
        locations(&(from(1) + &from(2)), "").len()
    };
    assert_eq!(defects("Error: no item"), 2);
    assert_eq!(defects("SyntaxError: bad JSON\n    at JSON.parse (<anonymous>)"), 1);
    assert_eq!(defects("TypeError: Cannot read properties of null (reading 'id')"), 1);
}

#[test]
fn a_file_that_is_not_on_disk_is_not_the_services_although_the_sdk_puts_it_there() {
    for name in ["<frozen os>", "<string>", "pydantic/main.py"] {
        let frames = json!([
            {"abs_path": "/app/shop.py", "lineno": 1},
            {"filename": name, "abs_path": format!("/app/{name}"), "lineno": 2},
        ]);
        let exception = json!([{"type": "KeyError", "stacktrace": {"frames": frames}}]);
        let event = json!({"event_id": "1", "platform": "python", "exception": exception});
        let log = traceback(&[("/app/shop.py", 1), (name, 2)], "KeyError");
        assert_eq!(ids(&run("", event.to_string())), ids(&run(log, "")), "{name}");
    }
}

#[test]
fn a_rust_event_without_files_blames_the_innermost_function_of_an_unknown_crate() {
    let event = |own: &str| {
        let names = ["shop::main", own, "std::panicking::begin", "sentry_panic::handler"];
        let frames = names.map(|name| json!({"function": name, "in_app": true}));
        let exception = json!([{"type": "panic", "stacktrace": {"frames": frames}}]);
        json!({"event_id": own, "platform": "native", "exception": exception}).to_string() + "\n"
    };
    let own = ["<shop::A as shop::Priced>::price", "<shop::B as shop::Priced>::price"];
    let found = findings(&[&run("", own.map(event).concat())], "").defects;
    assert_eq!(Vec::from_iter(found.iter().map(|it| &it.location[3..])), own);
}
