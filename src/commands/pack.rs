use std::path::PathBuf;

use anyhow::{Context, ensure};
use indicatif::HumanBytes;
use wafp_pack::{Options, PASSES};

use super::report::read_rules;
use crate::folders::ensure_outside;
use crate::selection::{FilterArgs, ThreadArgs};
use crate::{Outcome, terminal};

/// A shorter secret would also be masked where its characters stand by chance.
const SHORTEST_SECRET: usize = 6;

/// Writes a replication package: one zip with the runs and the study, without credentials
#[derive(clap::Parser)]
pub struct Args {
    /// One raw or processed run, or a folder or an archive that holds such runs at any depth
    artifacts: PathBuf,
    /// The zip file to write
    #[arg(value_name = "FILE.zip")]
    out: PathBuf,
    /// A defects.toml to include. The command in the package's README then uses it
    #[arg(long, value_name = "FILE")]
    defects: Option<PathBuf>,
    /// Also mask the value of this environment variable. You can give several
    #[arg(long = "secret-env", value_name = "NAME")]
    secret_variables: Vec<String>,
    #[command(flatten)]
    threads: ThreadArgs,
    #[command(flatten)]
    filters: FilterArgs,
}

pub fn run(args: Args) -> anyhow::Result<Outcome> {
    args.threads.start_pool()?;
    let out = args.out.display();
    let is_zip = args.out.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("zip"));
    ensure!(is_zip && !args.out.is_dir(), "{out}: a pack is a file whose name ends in .zip");
    args.defects.as_deref().map(read_rules).transpose()?;
    let secrets = args.secret_variables.iter().map(|name| secret(name));
    let options = Options { secrets: secrets.collect::<Result<_, _>>()?, rules: args.defects };
    let found = args.filters.find_runs(&args.artifacts)?;
    ensure_outside(&args.out, &args.artifacts)?;
    found.broken.iter().for_each(|(_, error)| terminal::error(error));
    ensure!(found.broken.is_empty(), "{out}: not written, since it would lack what is named above");

    let bar = terminal::progress_bar(found.runs.len() * PASSES, "steps");
    let packed = wafp_pack::pack(&found, &options, &args.out, &|| bar.inc(1));
    bar.finish_and_clear();
    let packed = packed?;
    for file in &packed.left_out {
        terminal::note(format_args!("warning: left out {file}"));
    }
    let (runs, size) = (found.runs.len(), HumanBytes(packed.bytes));
    terminal::say(format_args!("Runs packed in {out} ({size}): {runs}"));
    terminal::say(format_args!("Secrets searched for, and not found in it: {}", packed.secrets));
    Ok(Outcome::with_failures(0))
}

fn secret(variable: &str) -> anyhow::Result<String> {
    let value = std::env::var(variable).with_context(|| format!("--secret-env {variable}"))?;
    let value = value.trim();
    ensure!(
        value.len() >= SHORTEST_SECRET && !value.contains('\n'),
        "--secret-env {variable}: a secret is one line of at least {SHORTEST_SECRET} characters"
    );
    Ok(value.into())
}
