//! What RAFT gives a tool's container for one task.

use serde_json::{Value, json};

use super::Tool;
use crate::catalog::template::Variables;
use crate::packaged::{Files, Launch};
use crate::{Error, FuzzerOptions, Header};

const TOOLS_TREE: &str = "/raft-tools";
const SCRIPT: &str = "task-run.sh";
/// The name under which a tool asks for the target's `Authorization`.
pub(super) const SECRET: &str = "TARGET_AUTHORIZATION";

pub struct Task<'a> {
    pub tool: &'a Tool,
    pub options: &'a FuzzerOptions,
    pub job: &'a str,
    /// As the container sees them.
    pub work_folder: &'static str,
    pub agent_url: String,
    pub schema_url: String,
    pub base_url: &'a str,
    pub seconds: Option<u32>,
    pub token: Option<&'a str>,
}

impl Task<'_> {
    /// The only header that RAFT can hand to a tool is `Authorization`. Without the others, the
    /// tool would be measured against a service that turns it away.
    pub fn can_pass(header_name: &str) -> bool {
        header_name.eq_ignore_ascii_case("authorization")
    }

    pub fn token_of(headers: &[Header]) -> Result<Option<&str>, Error> {
        match headers.iter().find(|header| !Self::can_pass(header.name())) {
            Some(other) => Err(Error::RaftHeader(other.name().into())),
            None => Ok(headers.last().map(Header::value)),
        }
    }

    pub fn launch(&self) -> Launch {
        let by_name = self.files().map(|(name, text)| (name.into(), text.into())).into();
        Launch {
            entrypoint: self.entrypoint(),
            idle_entrypoint: self.idle_entrypoint(),
            environment: self.environment(),
            mounts: vec![self.mount()],
            files: Some(Files { folder: self.work_folder, by_name }),
        }
    }

    fn entrypoint(&self) -> Vec<String> {
        vec![self.tool.shell.clone(), format!("{}/{SCRIPT}", self.work_folder)]
    }

    /// What the entrypoint is to be while the container idles, if the tool says.
    fn idle_entrypoint(&self) -> Option<Vec<String>> {
        Some([std::slice::from_ref(&self.tool.shell), self.tool.idle.as_ref()?].concat())
    }

    /// Tools import from `../../libs`, so the whole tree is mounted.
    fn mount(&self) -> Value {
        let tree = self.tool.folder.ancestors().nth(2).unwrap_or(&self.tool.folder);
        json!(format!("{}:{TOOLS_TREE}:ro", tree.display()))
    }

    /// RAFT quotes the arguments without escaping them, and tools are written for that.
    fn launch_line(&self) -> String {
        let arguments = self.tool.run.iter().map(|argument| format!(" \"{argument}\""));
        self.tool.shell.clone() + &arguments.collect::<String>()
    }

    fn environment(&self) -> Variables {
        let own = [
            ("JOB_ID", self.job.into()),
            ("CONTAINER_GROUP_NAME", self.job.into()),
            ("TASK_INDEX", "0".into()),
            ("CONTAINER_NAME", format!("{}_0", self.job)),
            ("WORK_DIRECTORY", self.work_folder.into()),
            ("TOOL_RUN_DIRECTORY", format!("{TOOLS_TREE}/tools/{}", self.tool.name())),
            ("AGENT_UTILITIES_URL", self.agent_url.clone()),
            // The target is ready before the tool starts.
            ("STARTUP_DELAY", "0".into()),
            ("RUN_CMD", self.launch_line()),
            ("CONTAINER_SHELL", self.tool.shell.clone()),
            ("POST_RUN_COMMAND", String::new()),
            ("SITE_HASH", "0".into()),
            ("LOCAL", "Developer".into()),
        ];
        let own = own.into_iter().chain(self.token.map(|token| (SECRET, token.into())));
        let own = own.map(|(name, value)| (format!("RAFT_{name}"), value));
        self.tool.environment.clone().into_iter().chain(own).collect()
    }

    /// What the work folder holds at the start.
    fn files(&self) -> [(&'static str, String); 2] {
        let mut task = json!({
            "toolName": self.tool.name(),
            "outputFolder": "fuzzer",
            "isIdling": self.options.idle,
            "targetConfiguration": {"endpoint": self.base_url, "apiSpecifications": [self.schema_url]},
        });
        if let Some(seconds) = self.seconds {
            task["duration"] = time_span(seconds).into();
        }
        if let Some(configuration) = &self.options.configuration {
            task["toolConfiguration"] = configuration.clone();
        }
        if self.token.is_some() {
            task["keyVaultSecrets"] = json!([SECRET]);
            task["authenticationMethod"] = json!({"Token": SECRET});
        }
        [("task-config.json", format!("{task:#}")), (SCRIPT, self.launch_line() + "\n")]
    }
}

/// As .NET writes it.
fn time_span(seconds: u32) -> String {
    let (minutes, hours, days) = (seconds / 60, seconds / 3600, seconds / 86_400);
    let days = if days > 0 { format!("{days}.") } else { String::new() };
    format!("{days}{:02}:{:02}:{:02}", hours % 24, minutes % 60, seconds % 60)
}
