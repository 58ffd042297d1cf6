//! Records which process owns each container, so that we can remove what a killed process left
//! without touching what a living one uses.

use std::collections::BTreeSet;
use std::fs;

use super::engine::{self, remove_labelled};
use crate::Error;

const LABEL: &str = "wafp.owner";
const SCRATCH_PREFIX: &str = "wafp-runner.";

/// A process, told apart from any other that had or will have its id.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Owner {
    /// The machine and the user. Another user's processes may be hidden from us.
    account: String,
    boot: String,
    namespace: String,
    pid: u32,
    started: String,
}

impl Owner {
    pub fn this_process() -> Self {
        let read = |path| fs::read_to_string(path).unwrap_or_default();
        let status = read("/proc/self/status");
        let user =
            status.lines().find_map(|line| line.strip_prefix("Uid:")?.split_whitespace().next());
        let namespace = fs::read_link("/proc/self/ns/pid").unwrap_or_default();
        Self {
            account: format!(
                "{}@{}",
                user.unwrap_or_default(),
                plain(&read("/proc/sys/kernel/hostname"))
            ),
            boot: plain(&read("/proc/sys/kernel/random/boot_id")),
            namespace: plain(&namespace.to_string_lossy()),
            pid: std::process::id(),
            started: start_time(std::process::id()).unwrap_or_default(),
        }
    }

    fn parse(text: &str) -> Option<Self> {
        let mut parts = text.split('.').map(String::from);
        Some(Self {
            account: parts.next()?,
            boot: parts.next()?,
            namespace: parts.next()?,
            pid: parts.next()?.parse().ok()?,
            started: parts.next()?,
        })
    }

    fn id(&self) -> String {
        let Self { account, boot, namespace, pid, started } = self;
        format!("{account}.{boot}.{namespace}.{pid}.{started}")
    }

    pub fn label(&self) -> String {
        format!("{LABEL}={}", self.id())
    }

    /// How the name of this process's temporary folder begins.
    pub fn scratch_prefix(&self) -> String {
        format!("{SCRATCH_PREFIX}{}.", self.id())
    }

    /// Whether the process `other` is certainly dead. This is false wherever we cannot tell.
    fn knows_to_be_dead(&self, other: &Self) -> bool {
        let is_gone = || start_time(other.pid).as_ref() != Some(&other.started);
        self.account == other.account
            && (self.boot != other.boot || self.namespace == other.namespace && is_gone())
    }

    /// Removes what dead processes left, and says how many Docker objects that was.
    pub async fn sweep(&self) -> Result<usize, Error> {
        let labels = engine::label_values(LABEL).await?;
        let owners: BTreeSet<_> = labels.iter().filter_map(|label| Self::parse(label)).collect();
        let mut count = 0;
        for dead in owners.iter().filter(|owner| self.knows_to_be_dead(owner)) {
            // Another wafp that started at the same moment may remove them first.
            count += remove_labelled(&dead.label()).await.unwrap_or(0);
        }
        for entry in fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten() {
            let name = entry.file_name();
            let owner =
                name.to_str().and_then(|name| Self::parse(name.strip_prefix(SCRATCH_PREFIX)?));
            if owner.is_some_and(|owner| self.knows_to_be_dead(&owner)) {
                fs::remove_dir_all(entry.path()).ok();
            }
        }
        Ok(count)
    }
}

fn plain(text: &str) -> String {
    text.replace(|c: char| !c.is_ascii_alphanumeric(), "")
}

/// In clock ticks since boot; see proc_pid_stat(5). A zombie has none.
fn start_time(pid: u32) -> Option<String> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    fields.next().filter(|state| *state != "Z")?;
    fields.nth(18).map(String::from)
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn only_a_process_that_is_surely_gone_is_dead() {
        let me = Owner::this_process();
        assert_eq!(Owner::parse(&me.id()).as_ref(), Some(&me));
        assert!(!me.knows_to_be_dead(&me));
        let earlier = Owner { started: "1".into(), ..me.clone() };
        assert!(me.knows_to_be_dead(&earlier), "its id was used again");
        assert!(me.knows_to_be_dead(&Owner { boot: "other".into(), ..me.clone() }));
        assert!(!me.knows_to_be_dead(&Owner { namespace: "other".into(), ..earlier.clone() }));
        assert!(!me.knows_to_be_dead(&Owner { account: "other".into(), ..earlier }));
    }
}
