//! Mutual TLS 1.3 with raw public keys (RFC 7250), each pinned by its fingerprint.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{AlwaysResolvesClientRawPublicKeys, Resumption};
use rustls::crypto::{CryptoProvider, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, ServerName, SubjectPublicKeyInfoDer, UnixTime};
use rustls::server::AlwaysResolvesServerRawPublicKeys;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::sign::CertifiedKey;
use rustls::{
    AlertDescription, CertificateError, ClientConfig, ClientConnection, DigitallySignedStruct,
    DistinguishedName, ServerConfig, ServerConnection, SignatureScheme,
};

use crate::fingerprint::Fingerprint;
use crate::io_threads::Connection;
use crate::key::Key;

/// This party's key, in the form that TLS takes.
#[derive(Clone)]
pub(super) struct Identity(Arc<CertifiedKey>);

/// A connection whose handshake is done.
pub(super) struct TlsConnection {
    pub peer: Fingerprint,
    pub reader: Reader,
    pub writer: Writer,
}

pub(super) struct Reader {
    session: Session,
    socket: Arc<TcpStream>,
    records: Vec<u8>,
    unread: std::ops::Range<usize>,
    timeout: Duration,
}

pub(super) struct Writer {
    session: Session,
    socket: Arc<TcpStream>,
    records: Vec<u8>,
}

/// The ways in which a handshake can fail that trying again will not cure.
pub(super) enum Mismatch {
    TheirKey,
    OurKey,
}

impl Identity {
    pub fn new(key: &Key) -> Self {
        Self(Arc::new(CertifiedKey::new(vec![key.public_key().into()], key.signer())))
    }

    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint::of(&self.0.cert[0])
    }

    pub fn dial(&self, socket: TcpStream, peer: Fingerprint, timeout: Duration) -> io::Result<TlsConnection> {
        let pins = Pins::new(vec![peer]);
        let mut config = ClientConfig::builder_with_provider(pins.provider.clone())
            .with_protocol_versions(&[&rustls::version::TLS13])
            .map_err(io::Error::other)?
            .dangerous()
            .with_custom_certificate_verifier(pins)
            .with_client_cert_resolver(Arc::new(AlwaysResolvesClientRawPublicKeys::new(self.0.clone())));
        config.resumption = Resumption::disabled();
        let name = ServerName::from(socket.peer_addr()?.ip());
        complete_handshake(
            ClientConnection::new(config.into(), name).map_err(io::Error::other)?.into(),
            socket,
            timeout,
        )
    }

    pub fn accept(
        &self,
        socket: TcpStream,
        peers: Vec<Fingerprint>,
        timeout: Duration,
    ) -> io::Result<TlsConnection> {
        let pins = Pins::new(peers);
        let mut config = ServerConfig::builder_with_provider(pins.provider.clone())
            .with_protocol_versions(&[&rustls::version::TLS13])
            .map_err(io::Error::other)?
            .with_client_cert_verifier(pins)
            .with_cert_resolver(Arc::new(AlwaysResolvesServerRawPublicKeys::new(self.0.clone())));
        config.send_tls13_tickets = 0;
        complete_handshake(
            ServerConnection::new(config.into()).map_err(io::Error::other)?.into(),
            socket,
            timeout,
        )
    }
}

impl TlsConnection {
    /// Sets the silence after which a read fails.
    pub fn set_timeout(&mut self, timeout: Duration) -> io::Result<()> {
        self.reader.timeout = timeout;
        self.reader.socket.set_read_timeout(Some(timeout))
    }
}

impl Mismatch {
    pub fn of(error: &io::Error) -> Option<Self> {
        match error.get_ref()?.downcast_ref()? {
            rustls::Error::InvalidCertificate(_) => Some(Self::TheirKey),
            rustls::Error::AlertReceived(AlertDescription::AccessDenied) => Some(Self::OurKey),
            _ => None,
        }
    }
}

impl From<TlsConnection> for Connection {
    fn from(TlsConnection { reader, writer, .. }: TlsConnection) -> Self {
        let socket = writer.socket.clone();
        let shut_down = Box::new(move || drop(socket.shutdown(Shutdown::Both)));
        Self { reader: Box::new(reader), writer: Box::new(writer), shut_down }
    }
}

fn complete_handshake(
    mut session: rustls::Connection,
    socket: TcpStream,
    timeout: Duration,
) -> io::Result<TlsConnection> {
    socket.set_nonblocking(false)?;
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(timeout))?;
    session.set_buffer_limit(None);
    let (session, socket) = (Arc::new(Mutex::new(session)), Arc::new(socket));
    let mut writer = Writer { session: session.clone(), socket: socket.clone(), records: Vec::new() };
    let mut reader =
        Reader { session: session.clone(), socket, records: vec![0; 1 << 17], unread: 0..0, timeout };

    let start = Instant::now();
    while session.lock().is_handshaking() {
        writer.flush()?;
        if let Err(cause) = reader.advance(start) {
            // The flush sends the alert that tells the other side why.
            writer.flush().ok();
            return Err(cause);
        }
    }
    writer.flush()?;
    let peer = session.lock().peer_certificates().and_then(<[_]>::first).map(|key| Fingerprint::of(key));
    Ok(TlsConnection { peer: peer.ok_or(ErrorKind::PermissionDenied)?, reader, writer })
}

/// The TLS state that reading and writing share. Neither holds it while waiting on the socket.
type Session = Arc<Mutex<rustls::Connection>>;

impl Reader {
    /// Gives the session more bytes. A trickle that never completes a record counts as silence.
    fn advance(&mut self, since: Instant) -> io::Result<()> {
        if self.unread.is_empty() {
            if since.elapsed() > self.timeout {
                return Err(ErrorKind::TimedOut.into());
            }
            self.unread = 0..(&*self.socket).read(&mut self.records)?;
        }
        let mut session = self.session.lock();
        match session.read_tls(&mut &self.records[self.unread.clone()])? {
            0 => return Err(ErrorKind::UnexpectedEof.into()),
            taken => self.unread.start += taken,
        }
        session.process_new_packets().map(drop).map_err(io::Error::other)
    }
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let start = Instant::now();
        loop {
            let read = self.session.lock().reader().read(buffer);
            match read {
                Err(error) if error.kind() == ErrorKind::WouldBlock => self.advance(start)?,
                done => return done,
            }
        }
    }
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.session.lock().writer().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.records.clear();
        let mut session = self.session.lock();
        while session.wants_write() {
            session.write_tls(&mut self.records)?;
        }
        drop(session);
        (&*self.socket).write_all(&self.records)
    }
}

/// A verifier that accepts the listed keys, and no others.
#[derive(Debug)]
struct Pins {
    allowed: Vec<Fingerprint>,
    provider: Arc<CryptoProvider>,
}

impl Pins {
    fn new(allowed: Vec<Fingerprint>) -> Arc<Self> {
        Arc::new(Self { allowed, provider: rustls::crypto::aws_lc_rs::default_provider().into() })
    }

    fn check(&self, key: &CertificateDer) -> Result<(), rustls::Error> {
        let pinned = self.allowed.contains(&Fingerprint::of(key));
        pinned.then_some(()).ok_or(CertificateError::ApplicationVerificationFailure.into())
    }
}

/// Defines the methods that the client's and the server's verifier have in common.
macro_rules! verify_raw_ed25519 {
    () => {
        fn verify_tls12_signature(
            &self,
            _: &[u8],
            _: &CertificateDer,
            _: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, rustls::Error> {
            Err(rustls::PeerIncompatible::Tls12NotOffered.into())
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            key: &CertificateDer,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, rustls::Error> {
            let (key, algorithms) =
                (SubjectPublicKeyInfoDer::from(&key[..]), &self.provider.signature_verification_algorithms);
            verify_tls13_signature_with_raw_key(message, &key, signature, algorithms)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            vec![SignatureScheme::ED25519]
        }

        fn requires_raw_public_keys(&self) -> bool {
            true
        }
    };
}

impl ServerCertVerifier for Pins {
    fn verify_server_cert(
        &self,
        key: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        self.check(key).map(|()| ServerCertVerified::assertion())
    }

    verify_raw_ed25519!();
}

impl ClientCertVerifier for Pins {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        key: &CertificateDer,
        _: &[CertificateDer],
        _: UnixTime,
    ) -> Result<ClientCertVerified, rustls::Error> {
        self.check(key).map(|()| ClientCertVerified::assertion())
    }

    verify_raw_ed25519!();
}
