use std::io::Read;
use std::path::PathBuf;

use anyhow::{Context, anyhow, ensure};
use wafp_formats::{AtPath, atomic};
use wafp_regress::{Case, Checked, Defect, Suite, junit};

use super::name_difference;
use super::service::ServiceArgs;
use crate::{Outcome, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// The suite's folder
    suite: PathBuf,
    /// Replay only this case or defect, and show it in full; `-` reads a case from standard input
    id: Option<String>,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    #[command(flatten)]
    service: ServiceArgs,
}

pub fn run(args: Args) -> anyhow::Result<Outcome> {
    let suite = Suite::open(&args.suite)?;
    let defects = match args.id.as_deref() {
        None => suite.defects().cloned().collect(),
        Some("-") => vec![from_standard_input()?],
        Some(id) => {
            let selected = suite.select(id);
            ensure!(!selected.is_empty(), "the suite has no case or defect with the id {id}");
            selected
        }
    };
    let (origin, checked) = args.service.check(&suite, &defects)?;
    let checked: Vec<_> = checked.into_iter().flatten().collect();
    if args.id.is_some() {
        checked.iter().for_each(|checked| show_in_full(checked, &origin));
    }
    let differences = checked.iter().filter(|checked| name_difference(checked)).count();
    let skipped = checked.iter().filter(|checked| checked.case.skip.is_some()).count();
    let same = checked.len() - skipped - differences;
    terminal::say(format_args!("{same} cases as expected, {differences} not, {skipped} skipped"));
    if let Some(path) = &args.junit {
        path.parent().map_or(Ok(()), std::fs::create_dir_all).at(path)?;
        atomic::write(path, junit(suite.target.base(), &checked))?;
    }
    Ok(Outcome::with_failures(differences))
}

fn from_standard_input() -> anyhow::Result<Defect> {
    let mut input = Vec::new();
    std::io::stdin().read_to_end(&mut input).context("standard input")?;
    let case = Case::parse(&input).map_err(|cause| anyhow!("standard input: {cause}"))?;
    Ok(Defect { id: "-".into(), cases: vec![Case { id: "-".into(), ..case }], ..Defect::default() })
}

fn show_in_full(checked: &Checked, origin: &str) {
    let comment =
        |text: &str| text.lines().for_each(|line| terminal::say(format_args!("# {line}")));
    comment(&checked.defect.title);
    comment(&checked.defect.location);
    terminal::say(checked.case.to_toml());
    let Some(replay) = checked.replay() else { return };
    for sent in replay.setup.iter().chain([&replay.request]) {
        terminal::say(format_args!("$ {}", sent.step.to_request().curl(origin)));
        terminal::say(sent.status());
        let response = &sent.answer.response;
        response
            .headers
            .iter()
            .for_each(|(name, value)| terminal::say(format_args!("{name}: {value}")));
        terminal::say(format_args!("\n{}\n", response.body.trim_end().replace("\r\n", "\n")));
    }
}
