use crate::Desk;

const RUN: &str = "runs/baseline-pantry-1";

#[test]
fn a_pack_opened_elsewhere_gives_the_same_tables_by_its_readme() {
    let desk = Desk::with_runs();
    desk.shell("mv runs/baseline-lending-1 runs/baseline:Default-lending-1");
    desk.write("rules.toml", "");
    desk.shell("wafp report runs plain; wafp pack runs pack.zip --defects rules.toml");
    desk.shell("unzip -tq pack.zip; wafp report pack.zip out; diff -r plain/tables out/tables");

    let elsewhere = Desk::new();
    elsewhere.shell(&format!("unzip -q '{}' -d pack", desk.path("pack.zip").display()));
    let readme = elsewhere.text("pack/README.md");
    let command = readme.lines().find(|line| line.starts_with("    wafp ")).unwrap();
    elsewhere.shell(&format!("cd pack; {command}"));
    let report = elsewhere.path("report");
    desk.shell(&format!(
        "diff -r plain/tables '{0}/tables'; diff -r out/data '{0}/data'",
        report.display()
    ));
}

#[test]
fn no_secret_is_in_a_pack_and_its_entries_keep_the_rest() {
    let desk = Desk::with_runs();
    let entry = "headers = { Authorization = \"Basic YW5uOmVudHJ5LXBhc3N3b3Jk\", X-Token = \"${TOKEN}\" }\n";
    desk.write("runs/entries/targets/pantry/target.toml", entry);
    desk.write("runs/entries/targets/pantry/metadata.json", "no run's");
    desk.write("runs/study.toml", "fuzzers = [\"baseline\"]\ntargets = [\"pantry\"]\n");
    let log = format!("{RUN}/target/stdout.txt");
    let added = "web-1 | ann signed in with entry-password\n\
        web-1 | got login7oken0123456 and mine%2Fown\n\
        web-1 | connecting to postgres://app:dbsecret@db/app?password=qsecret\n";
    desk.write(&log, desk.text(&log) + added);
    desk.write(
        &format!("{RUN}/fuzzer/sent.txt"),
        "curl -H 'Authorization: token login7oken0123456'",
    );
    let wide: Vec<u8> =
        "\u{feff}Cookie: widesecret\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    desk.write(&format!("{RUN}/fuzzer/wide.txt"), wide);
    desk.write("private.txt", "linkedsecret");
    desk.shell(&format!(
        "ln -s \"$PWD/private.txt\" {RUN}/fuzzer/link; gzip -k {RUN}/fuzzer/sent.txt"
    ));

    let printed = desk.shell("MINE=mine/own wafp pack runs pack.zip --secret-env MINE");
    assert!(
        printed.contains("link: it is a link") && printed.contains("sent.txt.gz: it is compressed")
    );
    let all = desk.shell("unzip -p pack.zip").replace('\0', "");
    for secret in [
        "YW5uOmVudHJ5",
        "entry-password",
        "login7oken",
        "mine%2Fown",
        "dbsecret",
        "qsecret",
        "widesecret",
        "linkedsecret",
    ] {
        assert!(!all.contains(secret), "{secret}");
    }
    let packed = desk.shell("unzip -p pack.zip entries/targets/pantry/target.toml");
    assert_eq!(packed, entry.replace("Basic YW5uOmVudHJ5LXBhc3N3b3Jk", "[Filtered]"));
    assert_eq!(desk.shell("unzip -p pack.zip study.toml"), desk.text("runs/study.toml"));
}

#[test]
fn a_pack_that_would_be_wrong_is_not_written() {
    let desk = Desk::with_runs();
    desk.write("out/pack.zip", "the earlier pack");
    let pack = "wafp pack runs out/pack.zip";
    desk.fails(&format!("NAME=lending {pack} --secret-env NAME"), 2, "would hold a secret");
    desk.fails(
        &format!("WORD=Traceback OTHER=lineno {pack} --secret-env WORD --secret-env OTHER"),
        2,
        "would give another data/",
    );
    desk.write("runs/broken-1/metadata.json", "{");
    desk.fails(pack, 2, "broken-1/metadata.json");
    desk.fails("wafp pack runs runs/pack.zip", 2, "lies inside");
    assert_eq!(desk.shell("ls -A out"), "pack.zip\n");
    assert_eq!(desk.text("out/pack.zip"), "the earlier pack");
}
