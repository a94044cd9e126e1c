//! The service's address, token, certificate and limits.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use verfed_core::{Error, Result, refuse};

use super::auth::Token;

/// The time within which a request must arrive and be answered.
pub const DEADLINE: Duration = Duration::from_secs(10);

/// Settings that have been read and checked. No port is open yet.
pub struct Settings {
    /// The addresses that the given one resolves to. The first that can be bound is used.
    pub(super) addresses: Vec<SocketAddr>,
    pub(super) token: Option<Token>,
    pub(super) tls: Option<Arc<ServerConfig>>,
    pub(super) limits: Limits,
}

/// The limits on what clients may take of the service's time and memory.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub deadline: Duration,
    /// How long a connection may wait for its next request. Load balancers reuse one for 60 s.
    pub keep_alive: Duration,
    pub connections: usize,
    /// The total size of the bodies that are still arriving.
    pub arriving_bytes: usize,
    /// The total size of the queries that wait for an answer.
    pub queued_bytes: usize,
}

impl Settings {
    /// Resolves `address`, and reads the token and the PEM files of a certificate and its key.
    pub fn read(address: &str, token_file: Option<&Path>, tls: Option<(&Path, &Path)>) -> Result<Self> {
        let addresses = address.to_socket_addrs();
        let settings = Self {
            addresses: addresses
                .map_err(|cause| Error::own(format!("cannot listen on {address}: {cause}")))?
                .collect(),
            token: token_file.map(Token::read).transpose()?,
            tls: tls.map(|(certificate, key)| read_tls(certificate, key)).transpose()?,
            limits: Limits {
                deadline: DEADLINE,
                keep_alive: Duration::from_secs(75),
                connections: 2048,
                arriving_bytes: 64 << 20,
                queued_bytes: 64 << 20,
            },
        };
        if settings.token.is_none() && !settings.is_loopback() {
            refuse!("{address} is not loopback, so the service needs a bearer token; set `token_file`");
        }
        Ok(settings)
    }

    /// Returns whether the token and the scores would cross a network in the clear.
    pub fn is_exposed(&self) -> bool {
        self.tls.is_none() && !self.is_loopback()
    }

    fn is_loopback(&self) -> bool {
        self.addresses.iter().all(|address| address.ip().is_loopback())
    }
}

fn read_tls(certificate: &Path, key: &Path) -> Result<Arc<ServerConfig>> {
    let read = || -> Result<_, Box<dyn std::error::Error>> {
        let chain = CertificateDer::pem_file_iter(certificate)?.collect::<Result<_, _>>()?;
        let provider = rustls::crypto::aws_lc_rs::default_provider();
        let mut config = ServerConfig::builder_with_provider(provider.into())
            .with_protocol_versions(&[&rustls::version::TLS13])?
            .with_no_client_auth()
            .with_single_cert(chain, PrivateKeyDer::from_pem_file(key)?)?;
        config.alpn_protocols = vec![b"http/1.1".into()];
        Ok(Arc::new(config))
    };
    read().map_err(|cause| {
        Error::own(format!("cannot use {} with {}: {cause}", certificate.display(), key.display()))
    })
}
