//! Lets a fuzzer's container start while the target does, since Docker takes a third of a second
//! over that. A shell waits in it for a line from a named pipe, and then becomes the fuzzer.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use crate::docker::{Printing, share};

/// A shell that is waiting.
pub struct Gate(File);

impl Gate {
    /// Makes the pipe at `path`, which the container sees as `mounted`, and returns what to put
    /// before the fuzzer's command. The shell passes that on as arguments, unread.
    pub fn prepare(path: &Path, mounted: &str) -> io::Result<[String; 4]> {
        #[cfg(target_os = "linux")]
        rustix::fs::mkfifoat(rustix::fs::CWD, path, rustix::fs::Mode::empty())?;
        share(path, 0o644)?;
        // If we are killed, the pipe ends without a line, and so does the shell.
        let script = format!(r#"read wafp_line < {mounted} && exec "$@""#);
        Ok(["/bin/sh", "-c", &script, "sh"].map(Into::into))
    }

    /// None if the container ends first, as it does if its image has no shell.
    pub async fn reached(path: &Path, printing: &Printing) -> Option<Self> {
        let mut options = File::options();
        options.write(true);
        // Then opening fails for as long as nobody reads.
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::custom_flags(
            &mut options,
            rustix::fs::OFlags::NONBLOCK.bits() as i32,
        );
        while !printing.is_finished() {
            if let Ok(pipe) = options.open(path) {
                return Some(Self(pipe));
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        None
    }

    pub fn open(mut self) -> io::Result<()> {
        self.0.write_all(b"\n")
    }

    /// Whether a shell would keep this `NAME=value`. Some drop a name that no script could use.
    pub fn passes(variable: &str) -> bool {
        let name = variable.split('=').next().unwrap_or_default();
        !name.starts_with(|c: char| c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    }
}
