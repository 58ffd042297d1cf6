//! A run's overhead, its wall time less the fuzzer's, beside that of a plain Compose script.
//!
//! `cargo bench --bench runner` needs Docker. Both sides use the same Compose, the same pantry and
//! the same short fuzzer. The script gets no relay, no events and no isolation, and polls as often.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

const ROUNDS: usize = 15;
/// A suite is made in every so many rounds.
const SUITE_EVERY: usize = 5;
const SUITE_RUNS: usize = 10;
const REQUESTS: usize = 30;

fn main() -> Result<()> {
    let root = tempfile::tempdir()?;
    let root = root.path();
    wafp(root, "new target shop --from pantry")?;
    wafp(root, "new fuzzer short")?;
    let manifest = root.join("catalog/fuzzers/short/fuzzer.toml");
    let shorter = format!("args = ['--requests={REQUESTS}']\n{}", fs::read_to_string(&manifest)?);
    fs::write(manifest, shorter)?;
    let script = Script::new(root)?;
    let mut overheads = [const { Vec::new() }; 3];
    // These build the images.
    script.overhead()?;
    wafp(root, "short shop -o first")?;
    for round in 0..ROUNDS {
        let (alone, suite) = (format!("alone-{round}"), format!("suite-{round}"));
        overheads[0].push(script.overhead()?);
        overheads[1].push(overhead(root, &format!("short shop --seed 1 -o {alone}/run"), &alone)?);
        if round % SUITE_EVERY == 0 {
            let args = format!("suite -f short:Default -t shop:Default -n {SUITE_RUNS} -o {suite}");
            overheads[2].push(overhead(root, &args, &suite)?);
        }
    }
    script.compose(&["down", "--rmi=local"])?;
    let medians = overheads.map(|mut seconds| {
        seconds.sort_by(f64::total_cmp);
        seconds[seconds.len() / 2]
    });
    println!("{}; the median overhead of a run", script.compose(&["version", "--short"])?);
    for (name, seconds) in ["script", "wafp run", "wafp suite"].into_iter().zip(medians) {
        println!("{name:<10} {seconds:5.2} s  {:4.2} of the script's", seconds / medians[0]);
    }
    Ok(())
}

fn output(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("{command:?}"))?;
    ensure!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}

fn wafp(root: &Path, args: &str) -> Result<String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_wafp"));
    output(command.current_dir(root).args(args.split(' ')).arg("--catalog=catalog"))
}

/// For each run that `args` puts into `folder`, none of which may have lost anything.
fn overhead(root: &Path, args: &str, folder: &str) -> Result<f64> {
    let start = Instant::now();
    wafp(root, args)?;
    let (mut seconds, mut runs) = (start.elapsed().as_secs_f64(), 0.0);
    for run in fs::read_dir(root.join(folder))? {
        let run = run?.path();
        let metadata: Value = serde_json::from_slice(&fs::read(run.join("metadata.json"))?)?;
        let log = fs::read_to_string(run.join("target/stdout.txt"))?;
        let errors = fs::read_to_string(run.join("fuzzer/stdout.txt"))?.matches(" 500\n").count();
        ensure!(errors > 0 && metadata["events"]["stored"] == errors, "events were lost");
        let is_whole =
            log.matches("\"-\" \"-\"\n").count() == REQUESTS && log.contains("Shutting down");
        ensure!(is_whole, "log lines were lost");
        seconds -= metadata["duration"].as_f64().context("no duration")?;
        runs += 1.0;
    }
    Ok(seconds / runs)
}

struct Script<'a> {
    root: &'a Path,
    project: String,
    port: u16,
    has_plugin: bool,
}

impl<'a> Script<'a> {
    fn new(root: &'a Path) -> Result<Self> {
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        let build =
            |context| json!({"context": context, "args": {"BASE_IMAGE": "${WAFP_BASE_IMAGE:-}"}});
        let url = format!("http://127.0.0.1:{port}");
        let file = json!({"services": {
            "web": {
                "build": build("catalog/targets/shop"),
                "init": true,
                "ports": [format!("127.0.0.1:{port}:8000")],
            },
            "fuzzer": {
                "build": build("catalog/fuzzers/short"),
                "init": true,
                "network_mode": "host",
                "volumes": ["./catalog/targets/shop:/input:ro"],
                "command": ["python", "-u", "/app/fuzz.py", "/input/swagger.json", url, "--seed=1",
                    format!("--requests={REQUESTS}")],
            },
        }});
        fs::write(root.join("docker-compose.yml"), file.to_string())?;
        let has_plugin = output(Command::new("docker").args(["compose", "version"])).is_ok();
        Ok(Self { root, project: format!("wafp-bench-{port}"), port, has_plugin })
    }

    fn compose(&self, args: &[&str]) -> Result<String> {
        let mut command = Command::new(if self.has_plugin { "docker" } else { "docker-compose" });
        command.args(self.has_plugin.then_some("compose")).current_dir(self.root);
        output(command.args(["-p", &self.project]).args(args))
    }

    fn is_ready(&self) -> std::io::Result<bool> {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port))?;
        stream.write_all(b"GET /health HTTP/1.0\r\n\r\n")?;
        Ok(stream.read(&mut [0])? > 0)
    }

    fn overhead(&self) -> Result<f64> {
        let docker = |args: &[&str]| output(Command::new("docker").args(args));
        let fuzzer = format!("{}-fuzzer", self.project);
        let start = Instant::now();
        self.compose(&["up", "-d", "web"])?;
        while !self.is_ready().unwrap_or(false) {
            ensure!(start.elapsed().as_secs() < 600, "the target did not get ready");
            thread::sleep(Duration::from_millis(20));
        }
        self.compose(&["run", "-T", "--name", &fuzzer, "fuzzer"])?;
        let before_asking = start.elapsed();
        let time = |field| -> Result<jiff::Timestamp> {
            Ok(docker(&["inspect", "--format", field, &fuzzer])?.parse()?)
        };
        let fuzzing = time("{{.State.FinishedAt}}")?.duration_since(time("{{.State.StartedAt}}")?);
        let start = Instant::now();
        fs::write(self.root.join("log"), self.compose(&["logs", "--no-color", "--timestamps"])?)?;
        self.compose(&["stop"])?;
        self.compose(&["rm", "--force", "--stop", "-v"])?;
        docker(&["network", "rm", &format!("{}_default", self.project)])?;
        let wall = before_asking + start.elapsed();
        // Not every Compose removes what `run` made.
        docker(&["rm", "--force", &fuzzer]).ok();
        Ok(wall.as_secs_f64() - fuzzing.as_secs_f64())
    }
}
