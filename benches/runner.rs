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

const ROUNDS: usize = 5;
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
    let mut overheads = [const { Vec::new() }; 4];
    // The first round builds the images.
    for round in 0..=ROUNDS {
        let alone = format!("short shop --seed 1 -o alone-{round}/short-shop-1");
        let suite =
            format!("suite -f short:Default -t shop:Default -n {SUITE_RUNS} -o suite-{round}");
        let taken = [
            script.overhead()?,
            overhead(root, &alone, &format!("alone-{round}"))?,
            overhead(root, &suite, &format!("suite-{round}"))?,
            script.target_alone()?,
        ];
        eprintln!("round {round}: {taken:.2?}");
        overheads.iter_mut().zip(taken).filter(|_| round > 0).for_each(|(all, one)| all.push(one));
    }
    script.compose(&["down", "--rmi=local"])?;
    let medians = overheads.map(|mut seconds| {
        seconds.sort_by(f64::total_cmp);
        seconds[ROUNDS / 2]
    });
    println!("{}; overhead of a run, median of {ROUNDS}", script.compose(&["version", "--short"])?);
    for (name, seconds) in ["script", "wafp run", "wafp suite", "floor"].into_iter().zip(medians) {
        println!("{name:<10} {seconds:5.2} s  {:4.2} of the script's", seconds / medians[0]);
    }
    Ok(())
}

fn output(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("{command:?}"))?;
    ensure!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}

fn docker(args: &[&str]) -> Result<String> {
    output(Command::new("docker").args(args))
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
        let has_plugin = docker(&["compose", "version"]).is_ok();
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

    fn start_target(&self) -> Result<()> {
        self.compose(&["up", "-d", "web"])?;
        let start = Instant::now();
        while !self.is_ready().unwrap_or(false) {
            ensure!(start.elapsed().as_secs() < 600, "the target did not get ready");
            thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }

    /// What no lone run can do without: Compose starts the target, and Docker stops it.
    fn target_alone(&self) -> Result<f64> {
        let start = Instant::now();
        self.start_target()?;
        let label = format!("--filter=label=com.docker.compose.project={}", self.project);
        docker(&["stop", &docker(&["ps", "--quiet", &label])?])?;
        let seconds = start.elapsed().as_secs_f64();
        self.compose(&["down"]).map(|_| seconds)
    }

    fn overhead(&self) -> Result<f64> {
        let fuzzer = format!("{}-fuzzer", self.project);
        let start = Instant::now();
        self.start_target()?;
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
