//! Moves the bytes of one connection in both directions, with its half-closes and resets.

use std::io;
use std::pin::pin;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::Notify;
use tokio::time::timeout;
use wafp_formats::ExchangeError;

use crate::Notice;
use crate::framer::{Framer, Step};
use crate::message::Message;
use crate::relay::Shared;
use crate::rewrite::Rewriter;
use crate::tracker::Tracker;
use crate::upstream::read_target;

const BUFFER_BYTES: usize = 32 << 10;
/// A request that is held for rewriting and pauses this long may never end, so it is passed on as
/// it is.
const HOLD_PATIENCE: Duration = Duration::from_secs(1);

/// The side that broke the connection.
enum Broken {
    Client,
    Target,
}

struct Connection<'a> {
    shared: &'a Shared,
    tracker: Mutex<Tracker<'a>>,
    target_spoke: Notify,
}

pub async fn serve(mut client: TcpStream, shared: &Shared) {
    client.set_nodelay(true).ok();
    // The target hears nothing of a client that only probes the port.
    let mut first = Vec::with_capacity(BUFFER_BYTES);
    if !matches!(client.read_buf(&mut first).await, Ok(1..)) {
        return;
    }
    if shared.admission.is_closed() {
        return drop(hold(&mut client).await);
    }
    let began = Instant::now();
    let connected = shared.upstream.connect().await;
    let was_down = shared.admission.note_connection(connected.is_err());
    let mut target = match connected {
        Ok(target) => target,
        Err(error) => {
            if !was_down {
                (shared.on_notice)(Notice::Unreachable(&error));
            }
            record_unreachable(shared, began, &first);
            return drop(client.set_zero_linger());
        }
    };
    let tracker = Mutex::new(Tracker::new(
        &shared.admission,
        shared.recorder.as_ref(),
        shared.credentials.as_deref(),
    ));
    let connection = Connection { shared, tracker, target_spoke: Notify::new() };
    let result = connection.run(&mut client, &mut target, first).await;
    // A reset is passed on as a reset.
    match result {
        Ok(()) => {}
        Err(Broken::Client) => {
            connection.tracker().end(ExchangeError::Abandoned);
            target.tcp().set_zero_linger().ok();
        }
        Err(Broken::Target) => drop(client.set_zero_linger()),
    }
}

impl<'a> Connection<'a> {
    async fn run(
        &self,
        client: &mut TcpStream,
        target: impl AsyncRead + AsyncWrite,
        first: Vec<u8>,
    ) -> Result<(), Broken> {
        let (from_client, to_client) = client.split();
        let (from_target, to_target) = tokio::io::split(target);
        let mut requests = pin!(self.pass_requests(from_client, to_target, first));
        let mut responses = pin!(self.pass_responses(from_target, to_client));
        tokio::select! {
            sent = &mut requests => match sent {
                Err(Broken::Client) => sent,
                // A target that stops reading has often answered first.
                _ => responses.await.and(sent),
            },
            received = &mut responses => {
                received?;
                requests.await
            }
        }
    }

    async fn pass_requests(
        &self,
        mut client: impl AsyncRead + Unpin,
        mut target: impl AsyncWrite + Unpin,
        mut buffer: Vec<u8>,
    ) -> Result<(), Broken> {
        let mut rewriter = Rewriter::new(self.shared);
        let mut is_open = true;
        loop {
            let (bytes, admitted) = self.inspect(&buffer, rewriter.as_mut());
            target.write_all(&bytes[..admitted]).await.map_err(|_| Broken::Target)?;
            target.flush().await.map_err(|_| Broken::Target)?;
            if admitted < bytes.len() {
                hold(&mut client).await.map_err(|_| Broken::Client)?;
                break;
            }
            if !is_open {
                break;
            }
            while self.tracker().is_full() {
                self.target_spoke.notified().await;
            }
            buffer.clear();
            let read = client.read_buf(&mut buffer);
            let count = if rewriter.as_ref().is_some_and(Rewriter::is_holding) {
                let Ok(count) = timeout(HOLD_PATIENCE, read).await else { continue };
                count
            } else {
                read.await
            };
            is_open = count.map_err(|_| Broken::Client)? > 0;
        }
        self.tracker().client_closed();
        // If this fails, reading from the target tells why.
        target.shutdown().await.ok();
        Ok(())
    }

    /// Returns what the target is to get for `bytes`, and how much of that may pass. No bytes
    /// mean that the client has paused or closed.
    fn inspect<'b>(
        &self,
        bytes: &'b [u8],
        rewriter: Option<&'b mut Rewriter>,
    ) -> (&'b [u8], usize) {
        let mut tracker = self.tracker();
        let restarts = tracker.resynchronise(bytes);
        let bytes = match rewriter {
            Some(rewriter) if tracker.is_over() || bytes.is_empty() => rewriter.release(bytes),
            Some(rewriter) => rewriter.rewrite(bytes, restarts),
            None => bytes,
        };
        (bytes, tracker.client_sent(bytes))
    }

    async fn pass_responses(
        &self,
        mut target: impl AsyncRead + Unpin,
        mut client: impl AsyncWrite + Unpin,
    ) -> Result<(), Broken> {
        let mut buffer = Vec::with_capacity(BUFFER_BYTES);
        let reason = loop {
            if let Err(reason) = read_target(&mut target, &mut buffer).await {
                break reason;
            }
            // The client need not wait for the parsing.
            let written = client.write_all(&buffer).await;
            self.tracker().target_sent(&buffer);
            self.target_spoke.notify_one();
            written.map_err(|_| Broken::Client)?;
        };
        self.tracker().end(reason);
        self.target_spoke.notify_one();
        if reason == ExchangeError::Reset {
            return Err(Broken::Target);
        }
        client.shutdown().await.map_err(|_| Broken::Client)
    }

    /// Both directions run in one task, so taking this lock never waits.
    fn tracker(&self) -> MutexGuard<'_, Tracker<'a>> {
        self.tracker.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Leaves a client that is past the budget waiting. An error or an answer of ours would be a
/// finding in its report.
async fn hold(client: &mut (impl AsyncRead + Unpin)) -> io::Result<u64> {
    tokio::io::copy(client, &mut tokio::io::sink()).await
}

fn record_unreachable(shared: &Shared, began: Instant, mut bytes: &[u8]) {
    let Some(recorder) = &shared.recorder else { return };
    let mut framer = Framer::for_requests(0);
    while framer.next(&mut bytes) == Some(Step::Begin) {}
    let (request, error) = (framer.take(), Some(ExchangeError::Unreachable));
    if !recorder.record(began, &request, &Message::default(), error) {
        shared.admission.close();
    }
}
