//! Opens one route: the dial, and the proxy's tunnel if the route has one.

use std::{
    io::{self, ErrorKind, Read},
    net::{IpAddr, SocketAddr, TcpStream},
    rc::Rc,
    time::{Duration, Instant},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use proxytrace_core::{
    event::{Connection, LONG_STALL, Micros, Outcome, Protocol, Request},
    proxy::ProxyScheme,
    target::{Host, Scheme},
    wire::{self, Verdict},
};

use super::{
    http::{self, Headers},
    job::Job,
    socks,
    tls::{self, Chain},
    wire::{Meter, Stream, is_timeout, metered, micros_since},
};
use crate::probe::{
    dns::{LookupFailure, Resolver},
    route::{Login, Proxy, Route},
};

const DIAL_PATIENCE: Duration = Duration::from_secs(3);
/// A proxy that is silent for less may only be slow.
pub const ANSWER_PATIENCE: Duration = Duration::from_micros(LONG_STALL);
const MAX_ADDRESSES: usize = 2;
const LONGEST_HEAD: usize = 16 << 10;

/// The first hop's name was not resolved.
pub struct Unresolved {
    pub failure: LookupFailure,
    pub elapsed: Micros,
}

pub struct Dialled {
    /// Without its process.
    pub connection: Connection,
    /// The certificates of an `https://` proxy.
    pub proxy_chain: Chain,
    /// It leads to the target, or to a proxy that takes plain requests. It is absent if the route has failed.
    pub stream: Option<(Stream, Rc<Meter>)>,
}

/// `jobs` are the consumers that share the route.
pub fn open(route: &Route, jobs: &[&Job], resolver: &Resolver) -> Result<Dialled, Unresolved> {
    let began = Instant::now();
    let first_hop = route.proxy.as_ref().map_or(route.target(), |proxy| proxy.target.clone());
    let addresses =
        resolver.resolve(&first_hop.host).map_err(|failure| Unresolved { failure, elapsed: micros_since(began) })?;
    let (peer, socket) = connect(&addresses, first_hop.port.unwrap_or_default());
    let mut dialled =
        Dialled { connection: new_connection(peer, &first_hop.host), proxy_chain: Chain::new(), stream: None };
    match (socket, &route.proxy) {
        (Err(error), _) => dialled.connection.outcome = failed_dial(&error),
        (Ok(socket), None) => dialled.stream = Some(metered(socket, ANSWER_PATIENCE)),
        (Ok(socket), Some(proxy)) => {
            let (stream, meter) = metered(socket, ANSWER_PATIENCE);
            match open_tunnel(route, proxy, stream, jobs, &mut dialled) {
                Ok(tunnel) if dialled.connection.outcome.is_success() => dialled.stream = Some((tunnel, meter)),
                Ok(_) => {}
                Err(error) => dialled.connection.outcome = failed_request(&error),
            }
        }
    }
    dialled.connection.elapsed = micros_since(began);
    Ok(dialled)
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
        exchange: None,
        target_name: None,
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

/// The outcome of a request that the proxy itself has not answered.
pub fn failed_request(error: &io::Error) -> Outcome {
    match error.kind() {
        _ if is_timeout(error) => Outcome::Stalled,
        ErrorKind::InvalidData => Outcome::WrongProtocol,
        _ => Outcome::Closed,
    }
}

pub fn login_headers(proxy: &Proxy) -> Headers {
    let Some(Login { user, password }) = &proxy.login else { return Headers::new() };
    vec![("Proxy-Authorization", format!("Basic {}", STANDARD.encode([user, &b":"[..], password].concat())))]
}

/// Asks the proxy for the target, and notes its answer. A plain request needs no tunnel.
fn open_tunnel(
    route: &Route,
    proxy: &Proxy,
    mut stream: Stream,
    jobs: &[&Job],
    dialled: &mut Dialled,
) -> io::Result<Stream> {
    let connection = &mut dialled.connection;
    let request = |protocol, target| Some(Request::new(protocol, target));
    if proxy.scheme == ProxyScheme::Https {
        connection.request = request(Protocol::Tls, None);
        let (handshake, secured) = tls::handshake(stream, &proxy.target.host);
        stream = secured?;
        dialled.proxy_chain = handshake.chain;
        // No password goes to a proxy that may be an impostor.
        if jobs.iter().all(|job| job.trust.flaw(&dialled.proxy_chain, &proxy.target.host).is_some()) {
            connection.outcome = Outcome::TlsAborted;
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
        Protocol::Connect => ask_http_proxy(&mut stream, route, proxy)?,
        _ => Verdict { outcome: Outcome::Served, reply: None },
    };
    connection.outcome = verdict.outcome;
    connection.reply = verdict.reply;
    Ok(stream)
}

fn ask_http_proxy(stream: &mut Stream, route: &Route, proxy: &Proxy) -> io::Result<Verdict> {
    let target = route.target().to_string();
    http::send(stream, "CONNECT", &target, &target, &login_headers(proxy))?;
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
        if let Some(verdict) = wire::http::reply(&head, Protocol::Connect, is_complete) {
            return Ok(verdict);
        }
        if is_complete {
            return Err(ErrorKind::UnexpectedEof.into());
        }
    }
}
