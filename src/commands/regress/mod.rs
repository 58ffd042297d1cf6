mod create;
mod replay;
mod service;
mod update;

use wafp_regress::{Case, Checked, Defect};

use crate::{Outcome, terminal};

/// Keeps the requests that show a target's defects, and replays them without a fuzzer
#[derive(clap::Parser)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Adds a file for each defect that the suite lacks, and leaves the others as they are
    Create(create::Args),
    /// Replays the suite, and names each case that answers differently
    Run(replay::Args),
    /// Accepts today's answers, and says which defects no longer reproduce
    Update(update::Args),
}

pub fn run(args: Args) -> anyhow::Result<Outcome> {
    match args.action {
        Action::Create(args) => create::run(args),
        Action::Run(args) => replay::run(args),
        Action::Update(args) => update::run(args),
    }
}

/// Prints a line if the case did not go as it expects, and returns whether it did so.
fn name_difference(checked: &Checked) -> bool {
    let Some(difference) = checked.difference() else { return false };
    let Case { id, request, doubt, values, .. } = checked.case;
    let request = request.filled(values);
    let doubt = doubt.as_ref().map(|doubt| format!(" (in doubt: {doubt})"));
    terminal::say(format_args!("{id}  {request}: {difference}{}", doubt.unwrap_or_default()));
    true
}

fn name(defect: &Defect) -> String {
    format!("{} ({})", defect.id, title(defect))
}

fn title(defect: &Defect) -> &str {
    defect.title.lines().next().unwrap_or_default()
}
