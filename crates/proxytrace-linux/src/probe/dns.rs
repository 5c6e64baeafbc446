//! Resolves a name by the files of the node or of a process, and tells who failed and how. In a pod, the C library would use the pod's.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket},
    time::Duration,
};

use proxytrace_core::{
    event::{Answer, Problem},
    target::Host,
    wire,
};
use proxytrace_sources::node::{
    Root,
    network::{self, ResolverSettings},
};
use simple_dns::{CLASS, Name, Packet, PacketFlag, Question, TYPE};

const PATIENCE: Duration = Duration::from_secs(2);
const PORT: u16 = 53;
/// The C library asks no more.
const MAX_RESOLVERS: usize = 3;

#[derive(PartialEq)]
pub struct Resolver {
    hosts: Vec<(IpAddr, Vec<Host>)>,
    servers: Vec<IpAddr>,
    search_domains: Vec<Host>,
    ndots: usize,
}

#[derive(Clone)]
pub struct LookupFailure {
    pub name: Host,
    pub resolver: IpAddr,
    pub answer: Answer,
}

/// What one server said about one name.
struct Response {
    server: IpAddr,
    answer: Answer,
    addresses: Vec<IpAddr>,
}

impl Response {
    fn without_addresses(server: IpAddr, answer: Answer) -> Self {
        Self { server, answer, addresses: Vec::new() }
    }

    /// Whether another server would say the same.
    fn is_final(&self) -> bool {
        matches!(self.answer, Answer::Resolved | Answer::Empty | Answer::NoSuchName)
    }
}

impl Resolver {
    pub fn read(root: &Root, problems: &mut Vec<Problem>) -> Self {
        let ResolverSettings { mut servers, search_domains, ndots } = network::read_resolver(root, problems);
        servers.truncate(MAX_RESOLVERS);
        if servers.is_empty() {
            servers.push(Ipv4Addr::LOCALHOST.into());
        }
        Self { hosts: network::read_hosts(root, problems), servers, search_domains, ndots }
    }

    /// At least one address, those of IPv4 first.
    pub fn resolve(&self, host: &Host) -> Result<Vec<IpAddr>, LookupFailure> {
        let Some(name) = host.name() else { return Ok(host.address().into_iter().collect()) };
        let listed = self.hosts.iter().filter(|(_, names)| names.iter().any(|listed| listed.name() == Some(name)));
        let mut addresses: Vec<IpAddr> = listed.map(|(address, _)| *address).collect();
        addresses.sort();
        if !addresses.is_empty() {
            return Ok(addresses);
        }
        let mut names: Vec<String> = self.search_domains.iter().map(|domain| format!("{name}.{domain}")).collect();
        names.insert(if name.matches('.').count() >= self.ndots { 0 } else { names.len() }, name.to_owned());
        for name in names {
            let response = self.ask_all(&name);
            if !response.addresses.is_empty() {
                return Ok(response.addresses);
            }
            if !response.is_final() {
                return Err(LookupFailure { name: host.clone(), resolver: response.server, answer: response.answer });
            }
        }
        Err(LookupFailure { name: host.clone(), resolver: self.servers[0], answer: Answer::NoSuchName })
    }

    /// The first response that is final, or else the last server's failure.
    fn ask_all(&self, name: &str) -> Response {
        let mut response = Response::without_addresses(self.servers[0], Answer::Unanswered);
        // A datagram may be lost, so a lone server is asked twice.
        for server in self.servers.iter().cycle().take(self.servers.len().max(2)) {
            response = ask(*server, name, TYPE::A);
            if matches!(response.answer, Answer::Empty) {
                response = ask(*server, name, TYPE::AAAA);
            }
            if response.is_final() {
                break;
            }
        }
        response
    }
}

fn ask(server: IpAddr, name: &str, kind: TYPE) -> Response {
    exchange(server, name, kind).unwrap_or_else(|error| {
        let answer = match error.kind() {
            io::ErrorKind::NetworkUnreachable => Answer::NoRoute,
            io::ErrorKind::InvalidInput => Answer::NoSuchName,
            _ => Answer::Unanswered,
        };
        Response::without_addresses(server, answer)
    })
}

fn exchange(server: IpAddr, name: &str, kind: TYPE) -> io::Result<Response> {
    let any: IpAddr = if server.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::bind(SocketAddr::new(any, 0))?;
    socket.connect(SocketAddr::new(server, PORT))?;
    socket.set_read_timeout(Some(PATIENCE))?;
    // The kernel has chosen the port at random.
    let id = socket.local_addr()?.port().rotate_left(5);
    let mut packet = Packet::new_query(id);
    packet.set_flags(PacketFlag::RECURSION_DESIRED);
    let name = Name::new(name).map_err(|_| io::ErrorKind::InvalidInput)?;
    packet.questions.push(Question::new(name, kind.into(), CLASS::IN.into(), false));
    socket.send(&packet.build_bytes_vec().map_err(|_| io::ErrorKind::InvalidInput)?)?;
    let mut datagram = [0; 1500];
    let length = socket.recv(&mut datagram)?;
    match wire::dns::answer(&datagram[..length]) {
        Some((answered, answer, addresses)) if answered == id => Ok(Response { server, answer, addresses }),
        _ => Ok(Response::without_addresses(server, Answer::ServerFailure)),
    }
}
