//! Docker publishes no port of a container on an internal network, so this process does.

use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use super::Container;
use crate::Error;

/// Passes the connections to one port of loopback on to a container, until it is dropped.
pub struct Forwarder {
    _task: AbortOnDropHandle<()>,
}

impl Forwarder {
    /// One for each port that the Compose file publishes for this container.
    pub async fn for_ports_of(container: &Container) -> Result<Vec<Self>, Error> {
        let mut forwarders = Vec::new();
        for (outer, inner_port) in container.tcp_ports() {
            let unusable = |cause| Error::Port { port: outer.port(), cause };
            let listener = TcpListener::bind(outer).await.map_err(unusable)?;
            let destination = Destination {
                container: container.clone(),
                address: Mutex::new(container.address()),
                port: inner_port,
            };
            let task = tokio::spawn(forward(listener, Arc::new(destination)));
            forwarders.push(Self { _task: AbortOnDropHandle::new(task) });
        }
        Ok(forwarders)
    }
}

struct Destination {
    container: Container,
    /// Where the container was last seen.
    address: Mutex<Option<Ipv4Addr>>,
    port: u16,
}

impl Destination {
    async fn connect(&self) -> Option<TcpStream> {
        let known = *self.address.lock().expect("no holder panics");
        if let Some(address) = known
            && let Ok(stream) = TcpStream::connect((address, self.port)).await
        {
            return Some(stream);
        }
        // A container that was restarted may have another address.
        let current = self.container.refreshed().await.ok()?.address();
        *self.address.lock().expect("no holder panics") = current;
        let new_address = current.filter(|_| current != known)?;
        TcpStream::connect((new_address, self.port)).await.ok()
    }
}

async fn forward(listener: TcpListener, destination: Arc<Destination>) {
    let mut connections = JoinSet::new();
    loop {
        while connections.try_join_next().is_some() {}
        match listener.accept().await {
            Ok((client, _)) => drop(connections.spawn(pass_on(client, destination.clone()))),
            // Out of file descriptors, most likely. Some are free once a connection ends.
            Err(_) => tokio::time::sleep(Duration::from_millis(10)).await,
        }
    }
}

/// As with Docker's own proxy, a failure on either side closes the other.
async fn pass_on(mut client: TcpStream, destination: Arc<Destination>) {
    let Some(mut service) = destination.connect().await else { return };
    // Otherwise the second piece of a request or an answer would wait for an acknowledgement.
    client.set_nodelay(true).ok();
    service.set_nodelay(true).ok();
    tokio::io::copy_bidirectional(&mut client, &mut service).await.ok();
}
