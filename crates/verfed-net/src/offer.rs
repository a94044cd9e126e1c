//! Dialling a peer, and the byte by which a connection is offered.

use std::io::{self, ErrorKind, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use crate::fingerprint::Fingerprint;
use crate::tls::{Identity, TlsConnection};

/// The byte by which a party offers a connection, and by which the coordinator says that it keeps one.
pub(crate) const OFFER: u8 = 1;
/// The byte by which a node offers a connection.
pub(crate) const NODE_OFFER: u8 = 2;

pub(crate) fn dial(
    identity: &Identity,
    address: &str,
    peer: Fingerprint,
    timeout: Duration,
) -> io::Result<TlsConnection> {
    let mut socket = Err(ErrorKind::NotFound.into());
    for resolved in address.to_socket_addrs()? {
        socket = socket.or_else(|_| TcpStream::connect_timeout(&resolved, timeout));
    }
    identity.dial(socket?, peer, timeout)
}

pub(crate) fn send_byte(connection: &mut TlsConnection, byte: u8) -> io::Result<()> {
    connection.writer.write_all(&[byte])?;
    connection.writer.flush()
}
