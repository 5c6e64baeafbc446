//! The readiness check of `fix --restart`.

use std::{
    io::BufReader,
    net::{SocketAddr, TcpStream},
    time::Duration,
};

use proxytrace_core::target::{Host, Scheme};

use super::{
    http::{self, Head},
    tls, wire,
};

const PATIENCE: Duration = Duration::from_secs(3);

/// Asks a server of this node, whatever its certificate.
pub fn status_of(scheme: Scheme, address: SocketAddr, path: &str) -> Option<u16> {
    let socket = TcpStream::connect_timeout(&address, PATIENCE).ok()?;
    let (mut stream, _) = wire::metered(socket, PATIENCE);
    if scheme == Scheme::Https {
        let (_, secured) = tls::handshake(stream, &Host::Address(address.ip()));
        stream = secured.ok()?;
    }
    http::send(&mut stream, "GET", path, &address.to_string(), &[]).ok()?;
    Some(Head::read(&mut BufReader::new(stream)).ok()?.status)
}
