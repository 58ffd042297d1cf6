//! The connection to a target, plain or over TLS.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, SignatureScheme};
use rustls_platform_verifier::Verifier;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use url::{Position, Url};
use wafp_formats::{ExchangeError, ResponseStart};

use crate::framer::Framer;
use crate::message::RequestLine;
use crate::record::response_start;
use crate::tracker::last_response;

const CONNECT_PATIENCE: Duration = Duration::from_secs(30);
/// More than a record keeps, since the caller may need a field of it.
const ANSWER_BODY_BYTES: usize = 16 << 10;

#[derive(Debug, thiserror::Error)]
pub enum UpstreamError {
    #[error("the target's URL must look like http://HOST:PORT or https://HOST:PORT")]
    Url,
    #[error("cannot set up TLS: {0}")]
    Tls(#[from] rustls::Error),
}

#[derive(Clone)]
pub struct Upstream {
    host: String,
    port: u16,
    authority: String,
    tls: Option<(TlsConnector, ServerName<'static>)>,
}

/// What a target made of one request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Answer {
    pub status: Option<u16>,
    pub response: ResponseStart,
    /// Why the answer is missing or incomplete. `Abandoned` is a timeout.
    pub error: Option<ExchangeError>,
}

pub(crate) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {
    fn tcp(&self) -> &TcpStream;
}

impl Stream for TcpStream {
    fn tcp(&self) -> &TcpStream {
        self
    }
}

impl Stream for TlsStream<TcpStream> {
    fn tcp(&self) -> &TcpStream {
        self.get_ref().0
    }
}

impl Upstream {
    /// Only the URL's scheme, host and port count.
    pub fn new(url: &str, verify_certificate: bool) -> Result<Self, UpstreamError> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or(UpstreamError::Url)?;
        let host = url.host_str().ok_or(UpstreamError::Url)?.trim_matches(['[', ']']).to_owned();
        let tls = if url.scheme() == "https" {
            let name = ServerName::try_from(host.clone()).map_err(|_| UpstreamError::Url)?;
            Some((connector(verify_certificate)?, name))
        } else {
            None
        };
        let port = url.port_or_known_default().ok_or(UpstreamError::Url)?;
        let authority = url[Position::BeforeHost..Position::AfterPort].to_owned();
        Ok(Self { host, port, authority, tls })
    }

    /// The `Host` header that a client would send to this URL.
    pub fn authority(&self) -> &str {
        &self.authority
    }

    pub(crate) async fn connect(&self) -> io::Result<Box<dyn Stream>> {
        let connect = async {
            let tcp = TcpStream::connect((self.host.as_str(), self.port)).await?;
            tcp.set_nodelay(true)?;
            Ok(match &self.tls {
                Some((connector, name)) => Box::new(connector.connect(name.clone(), tcp).await?),
                None => Box::new(tcp) as Box<dyn Stream>,
            })
        };
        timeout(CONNECT_PATIENCE, connect).await?
    }

    /// Sends these bytes on a new connection and reads the answer. Fails only if it cannot connect.
    pub async fn send(&self, request: &[u8], patience: Duration) -> io::Result<Answer> {
        let (mut from_target, mut to_target) = tokio::io::split(self.connect().await?);
        let method = RequestLine::parse(request).map_or(&[][..], |line| line.method);
        let mut framer = Framer::for_responses(ANSWER_BODY_BYTES);
        let write = async {
            // A target may answer and close before it has read everything.
            to_target.write_all(request).await.ok();
            to_target.flush().await.ok();
            std::future::pending().await
        };
        let read = async {
            let mut buffer = Vec::with_capacity(16 << 10);
            loop {
                read_target(&mut from_target, &mut buffer).await?;
                if let Some(response) = framer.next_response(&mut &buffer[..], method) {
                    return Ok(response);
                }
            }
        };
        let read = tokio::select! {
            read = timeout(patience, read) => read.unwrap_or(Err(ExchangeError::Abandoned)),
            never = write => never,
        };
        let (response, error) = match read {
            Ok(response) => (response, None),
            Err(reason) => last_response(&mut framer, reason),
        };
        Ok(Answer { status: response.status(), response: response_start(&response), error })
    }
}

/// Fills `buffer` anew, or tells how the target ended the connection.
pub(crate) async fn read_target(
    target: &mut (impl AsyncRead + Unpin),
    buffer: &mut Vec<u8>,
) -> Result<(), ExchangeError> {
    buffer.clear();
    match target.read_buf(buffer).await {
        Ok(0) => Err(ExchangeError::Closed),
        Ok(_) => Ok(()),
        // Many servers close without telling TLS.
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => Err(ExchangeError::Closed),
        Err(_) => Err(ExchangeError::Reset),
    }
}

fn connector(verify_certificate: bool) -> Result<TlsConnector, rustls::Error> {
    #[expect(deprecated, reason = "ring is not post-quantum, but aws-lc is slow to build")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let verifier: Arc<dyn ServerCertVerifier> = if verify_certificate {
        Arc::new(Verifier::new(provider.clone())?)
    } else {
        Arc::new(AcceptAny(provider.signature_verification_algorithms.supported_schemes()))
    };
    let config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(verifier)
        .with_no_client_auth();
    Ok(Arc::new(config).into())
}

#[derive(Debug)]
struct AcceptAny(Vec<SignatureScheme>);

impl ServerCertVerifier for AcceptAny {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.clone()
    }
}
