//! A service that brings its own JaCoCo agent, with `output=tcpserver`. We ask the agent for its
//! data every second, and leave the same files as the sampler of the JVM's kit does.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::sync::Mutex;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::probes::{PROGRAM, SAMPLES};
use super::shared::SharedFolder;
use crate::docker::engine;

const INTERVAL: Duration = Duration::from_secs(1);
/// The agent serves one client at a time, and the service's image may have a client of its own.
const PATIENCE: Duration = Duration::from_secs(20);
const MAX_DUMP_BYTES: u64 = 128 << 20;

/// The blocks of JaCoCo's format, by their first byte.
const HEADER: u8 = 0x01;
const SESSION: u8 = 0x10;
const CLASS: u8 = 0x11;
const DONE: u8 = 0x20;
const DUMP: u8 = 0x40;
/// The magic number and the version, which has been the same since JaCoCo 0.7.5.
const FORMAT: [u8; 4] = [0xc0, 0xc0, 0x10, 0x07];

/// Where a service's own agent listens, and where its image has the class files that count.
#[derive(Clone, Copy, Debug)]
pub struct OwnAgent {
    pub port: u16,
    pub classes: &'static str,
}

pub struct JacocoPort {
    sampler: Arc<Mutex<Sampler>>,
    _sampling: AbortOnDropHandle<()>,
}

struct Sampler {
    agent: OwnAgent,
    /// Compose's names of the project and of the measured service.
    project: String,
    service: String,
    folder: SharedFolder,
    /// The latest block of each class, by the class's id.
    blocks: HashMap<i64, Vec<u8>>,
    has_begun: bool,
    failure: Option<String>,
}

impl JacocoPort {
    pub fn watch(agent: OwnAgent, project: &str, service: &str, folder: SharedFolder) -> Self {
        let sampler = Arc::new(Mutex::new(Sampler {
            agent,
            project: project.into(),
            service: service.into(),
            folder,
            blocks: HashMap::new(),
            has_begun: false,
            failure: None,
        }));
        let its_sampler = sampler.clone();
        let sampling = tokio::spawn(async move {
            loop {
                tokio::time::sleep(INTERVAL).await;
                let mut sampler = its_sampler.lock().await;
                if sampler.has_begun && sampler.failure.is_none() {
                    // The data is never reset, so the next sample makes up for one that fails.
                    sampler.sample().await.ok();
                }
            }
        });
        Self { sampler, _sampling: AbortOnDropHandle::new(sampling) }
    }

    /// Takes a sample that the result needs: the one before the fuzzer starts, or the last.
    pub async fn settle(&self) {
        let mut sampler = self.sampler.lock().await;
        let is_first = !std::mem::replace(&mut sampler.has_begun, true);
        match sampler.sample().await {
            Ok(()) => {}
            // If the service has died, it has run no code since the last sample.
            Err(error) if !is_first && error.kind() == ErrorKind::ConnectionRefused => {}
            Err(error) => {
                let port = sampler.agent.port;
                let reason = format!("JaCoCo's agent on port {port} gave no data: {error}");
                sampler.failure.get_or_insert(reason);
            }
        }
    }

    pub async fn failure(&self) -> Option<String> {
        self.sampler.lock().await.failure.clone()
    }
}

impl Sampler {
    async fn sample(&mut self) -> io::Result<()> {
        let address = self.address().await?;
        let dump = timeout(PATIENCE, ask_for_dump(address)).await??;
        let taken = Timestamp::now();
        // Most of a dump is the libraries' classes, which soon stop changing.
        let changed: Vec<_> =
            dump.into_iter().filter(|(id, block)| self.blocks.get(id) != Some(block)).collect();
        if !changed.is_empty() {
            self.write_down(taken, changed.iter().flat_map(|(_, block)| block))?;
            self.blocks.extend(changed);
        }
        Ok(())
    }

    /// Appends a time, a length and a dump, which is what `WafpTranslate` reads.
    fn write_down<'a>(
        &self,
        taken: Timestamp,
        blocks: impl Iterator<Item = &'a u8>,
    ) -> io::Result<()> {
        let folder = self.folder.path();
        if self.blocks.is_empty() {
            fs::write(folder.join(SAMPLES), self.agent.classes)?;
            fs::write(folder.join(PROGRAM), "java")?;
        }
        let mut dump = [&[HEADER][..], &FORMAT].concat();
        dump.extend(blocks);
        let length = (dump.len() as u32).to_be_bytes();
        let record = [&taken.as_millisecond().to_be_bytes()[..], &length, &dump].concat();
        let path = folder.join("agent.dumps");
        File::options().create(true).append(true).open(path)?.write_all(&record)
    }

    /// The port is not published, since this machine can reach the container itself.
    async fn address(&self) -> io::Result<SocketAddr> {
        let label = format!("com.docker.compose.project={}", self.project);
        let containers = engine::list("containers", &label).await.map_err(io::Error::other)?;
        let address = containers
            .iter()
            .filter(|it| it["Labels"]["com.docker.compose.service"] == *self.service)
            .filter_map(|it| it["NetworkSettings"]["Networks"].as_object())
            .flat_map(|networks| networks.values())
            .find_map(|network| network["IPAddress"].as_str()?.parse().ok());
        let stopped = || io::Error::new(ErrorKind::ConnectionRefused, "its container has stopped");
        Ok(SocketAddr::new(address.ok_or_else(stopped)?, self.agent.port))
    }
}

async fn ask_for_dump(address: SocketAddr) -> io::Result<Vec<(i64, Vec<u8>)>> {
    let mut agent = TcpStream::connect(address).await?;
    let (send_data, reset) = (1, 0);
    agent.write_all(&[&[HEADER][..], &FORMAT, &[DUMP, send_data, reset]].concat()).await?;
    read_classes(&mut BufReader::new(agent.take(MAX_DUMP_BYTES))).await
}

/// The id and the whole block of each class in the agent's answer.
async fn read_classes(answer: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<(i64, Vec<u8>)>> {
    let foreign = || io::Error::other("its answer is not in the format of JaCoCo 0.7.5 or later");
    let mut classes = Vec::new();
    loop {
        match answer.read_u8().await? {
            HEADER if answer.read_u32().await?.to_be_bytes() == FORMAT => {}
            SESSION => {
                let (name_length, two_times) = (answer.read_u16().await?, 16);
                copy(answer, u64::from(name_length) + two_times, &mut Vec::new()).await?;
            }
            CLASS => {
                let (id, name_length) = (answer.read_i64().await?, answer.read_u16().await?);
                let mut block =
                    [&[CLASS][..], &id.to_be_bytes(), &name_length.to_be_bytes()].concat();
                copy(answer, name_length.into(), &mut block).await?;
                // The number of probes has seven bits in a byte, and then each probe has a bit.
                let mut probes = 0;
                for shift in (0..35).step_by(7) {
                    let byte = answer.read_u8().await?;
                    block.push(byte);
                    probes |= u64::from(byte & 0x7f) << shift;
                    if byte < 0x80 {
                        break;
                    }
                }
                copy(answer, probes.div_ceil(8), &mut block).await?;
                classes.push((id, block));
            }
            DONE => return Ok(classes),
            _ => return Err(foreign()),
        }
    }
}

/// An answer that ends early fails at the next block.
async fn copy(from: &mut (impl AsyncRead + Unpin), bytes: u64, to: &mut Vec<u8>) -> io::Result<()> {
    from.take(bytes).read_to_end(to).await.map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_a_whole_answer_gives_classes() {
        // It has 130 probes, whose number takes two bytes.
        let class = [&b"\x11\0\0\0\0\0\0\0\x07\0\x03a/B\x82\x01"[..], &[DONE; 17]].concat();
        let start = b"\x01\xc0\xc0\x10\x07\x10\0\x02id";
        let answer = [&start[..], &[0; 16], &class, &[DONE]].concat();
        assert_eq!(read_classes(&mut &answer[..]).await.unwrap(), [(7, class)]);
        for length in 0..answer.len() {
            assert!(read_classes(&mut &answer[..length]).await.is_err(), "{length}");
        }
        assert!(read_classes(&mut &b"HTTP/1.1 400 Bad Request"[..]).await.is_err());
    }
}
