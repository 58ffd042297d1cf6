use std::path::Path;

use wafp_formats::Name;

use crate::running::CatalogArgs;
use crate::{Outcome, terminal};

/// Lists the fuzzers and targets that wafp can run
#[derive(clap::Parser)]
pub struct Args {
    #[command(flatten)]
    catalog: CatalogArgs,
}

pub fn run(args: Args) -> anyhow::Result<Outcome> {
    let catalog = args.catalog.load()?;
    let fuzzers = catalog.fuzzers().iter().map(|fuzzer| {
        let mark = if fuzzer.is_untried() { "(untried) " } else { "" };
        let about = format!("{mark}{}", fuzzer.description());
        row(fuzzer.name(), fuzzer.version(), &about, fuzzer.folder())
    });
    print_table(["FUZZER", "VERSION"], fuzzers.collect());
    terminal::say("");
    let targets = catalog.targets().iter().map(|target| {
        let schema = target.info().schema_version.as_deref();
        row(target.name(), schema, target.description(), target.folder())
    });
    print_table(["TARGET", "SCHEMA"], targets.collect());
    Ok(Outcome::Done)
}

fn row(name: &Name, detail: Option<&str>, about: &str, folder: Option<&Path>) -> [String; 3] {
    let place = folder.map(|folder| format!(" [{}]", folder.display())).unwrap_or_default();
    [name.to_string(), detail.unwrap_or("-").into(), format!("{about}{place}")]
}

fn print_table([name, detail]: [&str; 2], mut rows: Vec<[String; 3]>) {
    rows.insert(0, [name, detail, ""].map(String::from));
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let (first, second) = (width(0).unwrap_or(0), width(1).unwrap_or(0));
    for [name, detail, about] in &rows {
        terminal::say(format!("{name:first$}  {detail:second$}  {}", about.trim()).trim_end());
    }
}
