use clap::CommandFactory;
use clap_complete::{Shell, generate};

use super::{Command, post};
use crate::{Outcome, terminal};

/// Prints a script that makes your shell complete wafp's commands and options
#[derive(clap::Parser)]
pub struct Args {
    /// The shell that you use
    shell: Shell,
    /// Print the script for `wafp-post` instead
    #[arg(long)]
    post: bool,
}

pub fn run(args: Args) -> anyhow::Result<Outcome> {
    let (mut command, name) =
        if args.post { (post::Args::command(), "wafp-post") } else { (Command::command(), "wafp") };
    let mut script = Vec::new();
    generate(args.shell, &mut command, name, &mut script);
    terminal::say(String::from_utf8(script)?.trim_end());
    Ok(Outcome::Done)
}
