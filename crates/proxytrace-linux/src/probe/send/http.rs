//! One HTTP request without a login or a body, for the status of its answer.

use std::{
    io::{self, BufRead, BufReader, ErrorKind, Read, Write},
    net::{SocketAddr, TcpStream},
    time::Duration,
};

use proxytrace_core::target::{Host, Scheme, Target};

use super::tls::{self, Stream};

pub const AGENT: &str = concat!("proxytrace/", env!("CARGO_PKG_VERSION"));
const LOCAL_PATIENCE: Duration = Duration::from_secs(3);
const LONGEST_LINE: u64 = 1 << 10;

/// Asks a server of this node, whatever its certificate.
pub fn status_of(scheme: Scheme, address: SocketAddr, path: &str) -> Option<u16> {
    let socket = TcpStream::connect_timeout(&address, LOCAL_PATIENCE).ok()?;
    socket.set_read_timeout(Some(LOCAL_PATIENCE)).ok()?;
    let mut stream: Stream = Box::new(socket);
    if scheme == Scheme::Https {
        let (_, secured) = tls::handshake(stream, &Host::Address(address.ip()));
        stream = secured.ok()?;
    }
    let status_line = first_line(stream, "GET", &address.into(), path).ok()?;
    status_line.split(' ').nth(1)?.trim().parse().ok()
}

/// The first line of the answer.
pub fn first_line(mut stream: Stream, method: &str, target: &Target, path: &str) -> io::Result<String> {
    let request =
        format!("{method} {path} HTTP/1.1\r\nHost: {target}\r\nUser-Agent: {AGENT}\r\nConnection: close\r\n\r\n");
    stream.write_all(request.as_bytes())?;
    stream.flush()?;
    let mut line = Vec::new();
    if BufReader::new(stream.take(LONGEST_LINE)).read_until(b'\n', &mut line)? == 0 {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    Ok(String::from_utf8_lossy(&line).into_owned())
}
