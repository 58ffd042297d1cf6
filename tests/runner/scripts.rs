//! Fuzzers that a test writes in a few lines of Python.

use super::*;

/// `get` returns a status and a body, and `output` is the folder that is kept.
const PRELUDE: &str = r#"
import json, os, sys, time
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

given = json.loads(Path(os.environ["WAFP_HEADERS_FILE"]).read_text())
output = Path(os.environ["WAFP_OUTPUT"])

def get(path, headers=given):
    try:
        answer = urlopen(Request(os.environ["WAFP_BASE_URL"] + path, headers=headers))
    except HTTPError as error:
        answer = error
    return answer.status, answer.read().decode()
"#;

impl Desk {
    /// Makes or replaces the fuzzer `tool` in the catalog `mine`.
    pub fn write_tool(&self, script: &str, more_keys: &str) {
        fs::create_dir_all(self.0.path().join("mine/fuzzers/tool")).unwrap();
        let write = |name, text: &str| self.write(&format!("mine/fuzzers/tool/{name}"), text);
        write("tool.py", &format!("{PRELUDE}{script}\n"));
        write("fuzzer.toml", &format!("command = ['python', '-u', '/entry/tool.py']\n{more_keys}"));
        let image = "${WAFP_BASE_IMAGE:-python:3.11.13-slim-bookworm}";
        let service = format!("{{image: '{image}', volumes: ['.:/entry:ro']}}");
        write("docker-compose.yml", &format!("services: {{fuzzer: {service}}}"));
        // The option outranks WAFP_CATALOG, so the targets have to be here too.
        let targets = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/catalog/targets");
        let mut copy = Command::new("cp");
        assert!(
            copy.arg("-r").arg(targets).arg(self.0.path().join("mine")).status().unwrap().success()
        );
    }

    pub fn with_tool(script: &str) -> Self {
        let desk = Self::new();
        desk.write_tool(script, "");
        desk
    }
}
