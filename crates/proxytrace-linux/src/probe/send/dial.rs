//! One route, as far as the server's first answer. Nothing is sent inside a tunnel but the TLS handshake and `HEAD /`.

use std::{
    io::{self, ErrorKind, Read, Write},
    net::{IpAddr, SocketAddr, TcpStream},
    time::{Duration, Instant},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use proxytrace_core::{
    event::{Connection, LONG_STALL, Micros, Outcome, Protocol, Reply, Request},
    proxy::ProxyScheme,
    target::{Host, Scheme},
    wire::{self, Verdict},
};

use super::{
    http::{self, AGENT},
    socks,
    tls::{self, Chain, Stream},
};
use crate::probe::{
    dns::{LookupFailure, Resolver},
    route::{Login, Proxy, Route},
};

const DIAL_PATIENCE: Duration = Duration::from_secs(3);
/// A proxy that is silent for less may only be slow.
const ANSWER_PATIENCE: Duration = Duration::from_micros(LONG_STALL);
const MAX_ADDRESSES: usize = 2;
const LONGEST_HEAD: usize = 16 << 10;

pub struct Attempt {
    pub elapsed: Micros,
    pub ending: Result<Ending, LookupFailure>,
}

pub struct Ending {
    /// Without its process and its times.
    pub connection: Connection,
    /// The target's certificates, if the handshake got that far.
    pub chain: Chain,
}

/// Says what is wrong with a proxy's own certificates, if anything.
pub type CertificateCheck<'a> = &'a (dyn Fn(&Chain, &Host) -> Option<String> + Sync);

/// A socket whose reads all end at one time, however slowly the peer sends.
struct DeadlineSocket {
    socket: TcpStream,
    deadline: Instant,
}

impl Read for DeadlineSocket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.deadline.checked_duration_since(Instant::now()).ok_or(ErrorKind::TimedOut)?;
        self.socket.set_read_timeout(Some(left + Duration::from_millis(20)))?;
        self.socket.read(buffer)
    }
}

impl Write for DeadlineSocket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.socket.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.socket.flush()
    }
}

pub fn attempt(route: &Route, resolver: &Resolver, check: CertificateCheck) -> Attempt {
    let began = Instant::now();
    let ending = try_route(route, resolver, check);
    Attempt { elapsed: began.elapsed().as_micros() as Micros, ending }
}

fn try_route(route: &Route, resolver: &Resolver, check: CertificateCheck) -> Result<Ending, LookupFailure> {
    let first_hop = route.proxy.as_ref().map_or(route.target(), |proxy| proxy.target.clone());
    let addresses = resolver.resolve(&first_hop.host)?;
    let (peer, socket) = connect(&addresses, first_hop.port.unwrap_or_default());
    let mut ending = Ending { connection: new_connection(peer, &first_hop.host), chain: Chain::new() };
    match socket {
        Ok(socket) => {
            let stream = DeadlineSocket { socket, deadline: Instant::now() + ANSWER_PATIENCE };
            exchange(route, Box::new(stream), check, &mut ending);
        }
        Err(error) => ending.connection.outcome = failed_dial(&error),
    }
    Ok(ending)
}

/// The first address that answers, or else the first one's failure.
fn connect(addresses: &[IpAddr], port: u16) -> (SocketAddr, io::Result<TcpStream>) {
    let mut first_failure = None;
    for address in addresses.iter().take(MAX_ADDRESSES) {
        let peer = SocketAddr::new(*address, port);
        match TcpStream::connect_timeout(&peer, DIAL_PATIENCE) {
            Ok(socket) => return (peer, Ok(socket)),
            Err(error) if first_failure.is_none() => first_failure = Some((peer, Err(error))),
            Err(_) => {}
        }
    }
    first_failure.unwrap_or((([0; 4], 0).into(), Err(ErrorKind::NetworkUnreachable.into())))
}

fn new_connection(peer: SocketAddr, host: &Host) -> Connection {
    Connection {
        time: 0,
        elapsed: 0,
        process: 0,
        pid: 0,
        peer,
        name: host.name().map(Host::new),
        request: None,
        outcome: Outcome::Connected,
        credentials: false,
        reply: None,
        counted: false,
        replaces: None,
        taken_by: None,
        repeats: 0,
        course: None,
    }
}

fn failed_dial(error: &io::Error) -> Outcome {
    match error.kind() {
        ErrorKind::ConnectionRefused => Outcome::Refused,
        ErrorKind::HostUnreachable => Outcome::Unreachable,
        ErrorKind::NetworkUnreachable => Outcome::NoRoute,
        ErrorKind::PermissionDenied => Outcome::Blocked,
        _ => Outcome::Unanswered,
    }
}

fn failed_exchange(error: &io::Error) -> Outcome {
    match error.kind() {
        ErrorKind::TimedOut | ErrorKind::WouldBlock => Outcome::Stalled,
        ErrorKind::InvalidData => Outcome::WrongProtocol,
        _ => Outcome::Closed,
    }
}

fn exchange(route: &Route, mut stream: Stream, check: CertificateCheck, ending: &mut Ending) {
    let connection = &mut ending.connection;
    if let Some(proxy) = &route.proxy {
        match open_tunnel(route, proxy, stream, check, connection) {
            Ok(tunnel) => stream = tunnel,
            Err(error) => {
                connection.outcome = failed_exchange(&error);
                return;
            }
        }
    }
    if !connection.outcome.is_success() {
        return;
    }
    if route.url.scheme == Scheme::Http {
        // Many proxies do not sign their error pages.
        let is_doubtful = |reply: &Reply| matches!(reply.status, 403 | 451 | 500..600) || reply.may_be_block_page();
        if connection.reply.as_ref().is_some_and(is_doubtful) {
            connection.outcome = Outcome::Unknown;
        }
        return;
    }
    let (chain, secured) = tls::handshake(stream, &route.url.target.host);
    // Under TLS 1.3 the client finishes the handshake alone, so only an answer shows that the tunnel stays open.
    let answer = secured.and_then(|stream| http::first_line(stream, "HEAD", &route.target(), "/"));
    let has_answered = match &answer {
        Ok(_) => true,
        Err(error) => tls::wants_client_certificate(error),
    };
    if chain.is_empty() || !has_answered {
        connection.outcome = Outcome::Unknown;
    }
    ending.chain = chain;
}

/// Asks the proxy for the target, and notes its answer.
fn open_tunnel(
    route: &Route,
    proxy: &Proxy,
    mut stream: Stream,
    check: CertificateCheck,
    connection: &mut Connection,
) -> io::Result<Stream> {
    let request = |protocol, target| Some(Request { protocol, target, client: None });
    if proxy.scheme == ProxyScheme::Https {
        connection.request = request(Protocol::Tls, None);
        let (chain, secured) = tls::handshake(stream, &proxy.target.host);
        stream = secured?;
        // No password goes to a proxy that may be an impostor.
        if let Some(flaw) = check(&chain, &proxy.target.host) {
            tls::reject(connection, flaw);
            return Ok(stream);
        }
    }
    let protocol = match (proxy.scheme, route.url.scheme) {
        (ProxyScheme::Socks(_), _) => Protocol::Socks,
        (_, Scheme::Http) => Protocol::Http,
        (_, Scheme::Https) => Protocol::Connect,
    };
    connection.request = request(protocol, Some(route.target()));
    connection.credentials = proxy.login.is_some();
    let verdict = match protocol {
        Protocol::Socks => socks::ask(&mut stream, &route.target(), proxy.login.as_ref())?,
        _ => ask_http_proxy(&mut stream, route, protocol, proxy.login.as_ref())?,
    };
    connection.outcome = verdict.outcome;
    connection.reply = verdict.reply;
    Ok(stream)
}

fn ask_http_proxy(
    stream: &mut Stream,
    route: &Route,
    protocol: Protocol,
    login: Option<&Login>,
) -> io::Result<Verdict> {
    let target = route.target();
    let mut request =
        if protocol == Protocol::Http { format!("HEAD {}/", route.url) } else { format!("CONNECT {target}") };
    request += &format!(" HTTP/1.1\r\nHost: {target}\r\nUser-Agent: {AGENT}\r\n");
    if let Some(Login { user, password }) = login {
        request += &format!("Proxy-Authorization: Basic {}\r\n", STANDARD.encode([user, &b":"[..], password].concat()));
    }
    stream.write_all(format!("{request}\r\n").as_bytes())?;
    stream.flush()?;
    // One byte at a time, because the tunnel starts right after the head.
    let mut head = Vec::new();
    loop {
        let mut byte = [0];
        let has_ended = stream.read(&mut byte)? == 0;
        if has_ended && wire::http::is_unfinished(&head) {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        let is_complete = has_ended || head.len() == LONGEST_HEAD;
        if !is_complete {
            head.push(byte[0]);
        }
        let verdict = match protocol {
            Protocol::Http => wire::http::reply_to_plain(&head, Some(&target), is_complete),
            _ => wire::http::reply(&head, protocol, is_complete),
        };
        if let Some(verdict) = verdict {
            return Ok(verdict);
        }
        if is_complete {
            return Err(ErrorKind::UnexpectedEof.into());
        }
    }
}
