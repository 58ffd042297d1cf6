//! The archives are made by the real `zip`, `tar`, `gzip` and `zstd`.

use std::fs;

use tar::{Builder, Header};

use crate::Desk;

const METADATA: &str = r#"{"fuzzer": "mine", "target": "shop", "reader": "none"}"#;

#[test]
fn every_kind_of_archive_gives_the_data_of_its_folder() {
    let desk = Desk::with_runs();
    desk.shell("wafp report runs plain");
    for (name, make) in [
        ("a.zip", "zip -qr a.zip runs"),
        ("b.zip", "cd runs; zip -qr0D -fz ../b.zip ."),
        ("c.tar.gz", "tar czf c.tar.gz runs"),
        ("download", "tar c --format=posix -C runs . | zstd -q > download"),
        // Here the files of each run are scattered.
        (
            "e.tar",
            "find runs -type f | awk -F/ '{print $NF, $0}' | sort | cut -d' ' -f2 | tar cf e.tar -T -",
        ),
    ] {
        desk.shell(make);
        desk.shell(&format!("wafp report {name} out; diff -r plain/data out/data"));
    }
}

#[test]
fn post_and_regress_read_an_archive_and_so_does_a_report_of_processed_runs() {
    let desk = Desk::with_runs();
    desk.shell(
        "tar czf raw.tgz runs; wafp-post runs plain; wafp-post raw.tgz out; diff -r plain out",
    );
    desk.shell(
        "zip -qr done.zip out; wafp report done.zip a; wafp report out b; diff -r a/data b/data",
    );
    desk.shell("wafp regress create s1 --from runs -t pantry; wafp regress create s2 --from raw.tgz -t pantry");
    desk.shell("diff -r s1 s2");
}

#[test]
#[cfg(target_os = "linux")]
fn a_tar_is_read_twice_and_no_more() {
    let desk = Desk::with_runs();
    desk.shell("tar cf a.tar runs");
    let size = fs::metadata(desk.path("a.tar")).unwrap().len();
    for command in ["wafp report a.tar a", "wafp-post a.tar b"] {
        // The shell's count of bytes includes those of the commands that it has waited for.
        let printed = desk.shell(&format!("{command} > log 2>&1; grep rchar /proc/$$/io; true"));
        let read: u64 = printed.trim().strip_prefix("rchar: ").unwrap().parse().unwrap();
        assert!((size..size * 3).contains(&read), "{command} read {read} bytes of {size}");
    }
}

#[test]
fn archives_among_runs_are_read_and_those_that_cannot_be_are_named() {
    let desk = Desk::with_runs();
    desk.shell("wafp report runs plain");
    desk.shell(
        "cd runs; tar czf first.tar.gz baseline-*; rm -r baseline-*; cd fuzz_lightyear-pantry-1
         zip -qr ../fuzz_lightyear-pantry-1.zip .; cd ..; rm -r fuzz_lightyear-pantry-1",
    );
    desk.shell("wafp report runs out; diff -r plain/data out/data");

    desk.write("runs/more.tar.xz", b"\xfd7zXZ\0");
    desk.fails("wafp report runs out", 1, "more.tar.xz: it is not a folder, a zip, or a tar");
    desk.shell("rm runs/more.tar.xz; zip -qr all.zip runs");
    desk.fails("wafp report all.zip out", 1, "first.tar.gz: an archive inside an archive");
}

#[test]
fn a_cut_archive_is_named_and_gives_no_report() {
    let desk = Desk::with_runs();
    desk.shell("zip -qr a.zip runs; tar czf a.tar.gz runs; tar cf a.tar runs; zstd -q a.tar");
    for name in ["a.zip", "a.tar.gz", "a.tar.zst", "a.tar"] {
        let whole = fs::read(desk.path(name)).unwrap();
        let end = if name == "a.tar" {
            whole.iter().rposition(|it| *it != 0).unwrap()
        } else {
            whole.len() - 3
        };
        for length in [whole.len() / 2, end, end.next_multiple_of(512)] {
            if length < whole.len() {
                desk.write(&format!("cut/{name}"), &whole[..length]);
                let words = format!("cut/{name}: the archive is cut or damaged");
                desk.fails(&format!("wafp report cut/{name} out"), 2, &words);
            }
        }
    }
    assert!(!desk.path("out/index.html").exists());
}

#[test]
fn a_run_with_a_damaged_file_does_not_count() {
    let desk = Desk::with_runs();
    desk.write("runs/baseline-pantry-1/target/stdout.txt", "a line to damage\n");
    desk.shell("zip -qr0 a.zip runs");
    let mut bytes = fs::read(desk.path("a.zip")).unwrap();
    let at = bytes.windows(14).position(|window| window == b"line to damage").unwrap();
    bytes[at] = b'L';
    desk.write("a.zip", bytes);
    desk.fails(
        "wafp report a.zip out",
        1,
        "baseline-pantry-1: target/stdout.txt: the archive is cut",
    );
    let runs = desk.rows("out/data/runs.csv");
    assert_eq!(runs.iter().filter(|run| run["status"] == "unreadable").count(), 1);
}

/// A tar whose names and sizes are written as they are given.
fn tar_of(entries: &[(&str, u64, &str)]) -> Vec<u8> {
    let mut tar = Builder::new(Vec::new());
    for (name, size, text) in entries {
        let mut header = Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_size(*size);
        header.set_cksum();
        tar.append(&header, text.as_bytes()).unwrap();
    }
    tar.into_inner().unwrap()
}

#[test]
fn no_name_in_an_archive_chooses_a_path() {
    let (desk, size) = (Desk::new(), METADATA.len() as u64);
    desk.write("up.tar", tar_of(&[("../mine-1/metadata.json", size, METADATA)]));
    desk.fails("wafp-post up.tar out/in", 2, "leads out of the archive");
    desk.write("root.tar", tar_of(&[("/mine-1/metadata.json", size, METADATA)]));
    desk.shell("wafp-post root.tar out/in");
    assert_eq!(desk.shell("find out -name metadata.json"), "out/in/mine-1/metadata.json\n");

    desk.write("linked/mine-1/metadata.json", METADATA);
    desk.write("private.txt", "not the archive's");
    desk.shell(
        "mkdir linked/mine-1/target; ln -s \"$PWD/private.txt\" linked/mine-1/target/stdout.txt",
    );
    desk.shell("tar cf linked.tar linked; zip -qry linked.zip linked");
    for name in ["linked.tar", "linked.zip"] {
        desk.fails(&format!("wafp-post {name} out/in"), 1, "a link in an archive is not followed");
    }
}

#[test]
fn an_oversized_entry_is_refused_by_its_header() {
    let desk = Desk::new();
    desk.write("a.tar", tar_of(&[("mine-1/target/stdout.txt", 1 << 40, "")]));
    desk.fails("wafp report a.tar out", 2, "stdout.txt\" is larger than the limit of 64 GiB");
}

#[test]
fn a_log_too_large_to_hold_is_streamed_and_hard_links_are_read() {
    let desk = Desk::with_runs();
    let log = "runs/baseline-pantry-1/target/stdout.txt";
    let filler = format!("web-1 | {}\n", "quiet ".repeat(20_000)).repeat(600);
    desk.write(log, filler + &desk.text(log));
    desk.shell("ln -f runs/baseline-pantry-1/schema.json runs/fuzz_lightyear-pantry-1/schema.json");
    desk.shell(
        "tar c runs | zstd -q > a.tar.zst; zip -qr1 a.zip runs; wafp-post runs plain -t pantry",
    );
    desk.shell("wafp-post a.tar.zst a -t pantry; wafp-post a.zip b -t pantry; diff -r plain a; diff -r plain b");
}
