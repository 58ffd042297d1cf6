use std::path::PathBuf;

use wafp_formats::Name;
use wafp_runner::{Catalog, Kind};

use crate::{Outcome, terminal};

/// Adds a working example of a target or a fuzzer to your catalog, for you to edit
#[derive(clap::Parser)]
pub struct Args {
    /// What to add
    #[arg(value_parser = ["target", "fuzzer"])]
    kind: String,
    /// The name of the new entry
    name: String,
    /// Start from a copy of this entry, not from a small example
    #[arg(long, value_name = "NAME")]
    from: Option<Name>,
    /// The catalog to add it to, which is created if it does not exist
    #[arg(long, value_name = "DIR", env = "WAFP_CATALOG", default_value = "catalog")]
    catalog: PathBuf,
}

pub fn run(args: Args) -> anyhow::Result<Outcome> {
    let (kind, pair) = match args.kind.as_str() {
        "target" => (Kind::Target, format!("schemathesis {}", args.name)),
        _ => (Kind::Fuzzer, format!("{} pantry", args.name)),
    };
    let may_hold_model = args.from.is_some() && args.catalog.join(kind.folder()).is_dir();
    let catalog = Catalog::load(may_hold_model.then(|| args.catalog.clone()).as_slice())?;
    let folder = catalog.scaffold(kind, &args.name, args.from.as_ref(), &args.catalog)?;
    terminal::say(folder.display());
    terminal::note(format_args!(
        "to run it: wafp {pair} --catalog {} --output-dir first-run",
        args.catalog.display()
    ));
    Ok(Outcome::Done)
}
