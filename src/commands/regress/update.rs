use std::path::PathBuf;

use wafp_regress::{Checked, Suite, Verdict};

use super::service::ServiceArgs;
use super::{name, name_difference};
use crate::{Outcome, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// The suite's folder
    suite: PathBuf,
    #[command(flatten)]
    service: ServiceArgs,
}

pub fn run(args: Args) -> anyhow::Result<Outcome> {
    let suite = Suite::open(&args.suite)?;
    let defects: Vec<_> = suite.defects().cloned().collect();
    let (_, checked) = args.service.check(&suite, &defects)?;
    let (mut accepted, mut left, mut unwritten) = (0, 0, 0);
    for (cases, written) in checked.iter().zip(suite.accept(&checked)?) {
        for case in cases.iter().filter(|case| name_difference(case)) {
            if case.is_conclusive() && written.is_ok() { accepted += 1 } else { left += 1 }
        }
        if let Err(error) = written {
            terminal::error(error);
            unwritten += 1;
        }
    }
    let mut alive = 0;
    for (defect, cases) in defects.iter().zip(&checked) {
        let name = name(defect);
        match Checked::verdict(cases) {
            Verdict::Reproduces => alive += 1,
            Verdict::Gone => terminal::say(format_args!("no longer reproduces: {name}")),
            Verdict::Unknown(why) => terminal::say(format_args!("unclear: {name}: {why}")),
        }
    }
    let total = defects.len();
    terminal::say(format_args!(
        "{accepted} new answers accepted, {left} not; {alive} of {total} defects reproduce"
    ));
    Ok(Outcome::with_failures(left + unwritten))
}
