//! The relay between real sockets on loopback.

mod budget;
mod credentials;
mod mutation;
mod properties;
mod protocol;
mod record;
mod rig;
mod tls;
