use std::process::ExitCode;

use crate::terminal;

/// How a command ended. A command that could not even start returns an error instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Done,
    /// Each part that failed has been named on stderr, and the rest is written.
    DoneInPart,
}

impl Outcome {
    pub fn with_failures(count: usize) -> Self {
        if count == 0 { Self::Done } else { Self::DoneInPart }
    }
}

/// 0 for done, 1 for done in part, 2 for could not start.
pub fn exit_code(result: anyhow::Result<Outcome>) -> ExitCode {
    let unwritten = terminal::stdout_failure();
    unwritten.inspect(|error| terminal::error(format_args!("standard output: {error}")));
    match result {
        Ok(Outcome::Done) if unwritten.is_none() => ExitCode::SUCCESS,
        Ok(_) => ExitCode::from(1),
        Err(error) => {
            terminal::error(format_args!("{error:#}"));
            ExitCode::from(2)
        }
    }
}
