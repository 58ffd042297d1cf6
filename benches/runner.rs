//! The rate of a client in a run, beside its rate without wafp, on a target with 20 ms answers.
//!
//! `cargo bench --bench runner` needs Docker. Both sides use the same two containers' programs,
//! which are in `benches/rate`. Without wafp nothing is recorded and the target sends no events.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use serde_json::json;

const CONNECTIONS: [&str; 3] = ["1", "32", "128"];
/// A name, the percentage of requests that fail, and the path that makes them.
const LOADS: [(&str, &str, &str); 4] = [
    ("no 500s", "0", "/500"),
    ("10% 500s", "10", "/500"),
    ("10% 500s with events", "10", "/500/event"),
    ("only 500s", "100", "/500"),
];
const PROGRAMS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/rate:/rate:ro");

fn main() -> Result<()> {
    let image = std::env::var("WAFP_BASE_IMAGE").unwrap_or("python:3.11.13-slim-bookworm".into());
    let root = tempfile::tempdir()?;
    write_catalog(root.path(), &image)?;
    let service = Service::start(&image)?;
    println!("{:22} {:>11} {:>8} {:>8} {:>6}", "", "connections", "direct", "in a run", "ratio");
    for (name, percent, path) in LOADS {
        for connections in CONNECTIONS {
            let args = [connections, percent, path];
            let (direct, in_run) = (service.rate(&image, args)?, rate_in_run(root.path(), args)?);
            let ratio = in_run / direct;
            println!("{name:22} {connections:>11} {direct:8.0} {in_run:8.0} {ratio:6.2}");
        }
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

fn write_catalog(root: &Path, image: &str) -> Result<()> {
    let (target, fuzzer) = (root.join("targets/steady"), root.join("fuzzers/client"));
    fs::create_dir_all(&target).and(fs::create_dir_all(&fuzzer))?;
    let web = json!({
        "image": image,
        "init": true,
        "command": "python /rate/service.py",
        "environment": ["SENTRY_DSN"],
        "volumes": [PROGRAMS],
        "ports": ["${PORT}:8000"],
    });
    fs::write(target.join("docker-compose.yml"), json!({"services": {"web": web}}).to_string())?;
    fs::write(target.join("schema.json"), r#"{"openapi": "3.0.3", "paths": {}}"#)?;
    let manifest = "base_url = 'http://127.0.0.1:${PORT}/'\nschema = 'schema.json'";
    fs::write(target.join("target.toml"), manifest)?;
    let services = json!({"services": {"fuzzer": {"image": image, "volumes": [PROGRAMS]}}});
    Ok(fs::write(fuzzer.join("docker-compose.yml"), services.to_string())?)
}

fn rate_in_run(root: &Path, args: [&str; 3]) -> Result<f64> {
    let command = json!([["python", "/rate/client.py", "${BASE_URL}"], args].concat());
    fs::write(root.join("fuzzers/client/fuzzer.toml"), format!("command = {command}"))?;
    let mut wafp = Command::new(env!("CARGO_BIN_EXE_wafp"));
    output(wafp.current_dir(root).args(["run", "client", "steady", "--catalog=.", "-o", "run"]))?;
    let printed = fs::read_to_string(root.join("run/fuzzer/stdout.txt"))?;
    fs::remove_dir_all(root.join("run"))?;
    printed.trim().parse().context(printed.clone())
}

/// The target without wafp, published on loopback as it is in a run.
struct Service {
    id: String,
    address: String,
}

impl Service {
    fn start(image: &str) -> Result<Self> {
        let options = ["run", "--detach", "--publish=127.0.0.1::8000", "--volume", PROGRAMS];
        let id = docker(&[&options[..], &[image, "python", "/rate/service.py"]].concat())?;
        let service = Self { address: docker(&["port", &id, "8000"])?, id };
        let start = Instant::now();
        while !service.answers().unwrap_or(false) {
            ensure!(start.elapsed().as_secs() < 60, "the target did not get ready");
            thread::sleep(Duration::from_millis(100));
        }
        Ok(service)
    }

    fn answers(&self) -> std::io::Result<bool> {
        let mut stream = TcpStream::connect(&self.address)?;
        stream.write_all(b"GET /200 HTTP/1.1\r\n\r\n")?;
        Ok(stream.read(&mut [0])? > 0)
    }

    fn rate(&self, image: &str, args: [&str; 3]) -> Result<f64> {
        let url = format!("http://{}", self.address);
        let options = ["run", "--rm", "--network=host", "--volume", PROGRAMS, image];
        Ok(docker(&[&options[..], &["python", "/rate/client.py", &url], &args].concat())?
            .parse()?)
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        docker(&["rm", "--force", &self.id]).ok();
    }
}
