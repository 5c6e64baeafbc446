//! Resolves a name by the node's own files, and tells who failed and how. In a pod, the C library would use the pod's.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket},
    time::Duration,
};

use proxytrace_core::{
    event::{Answer, Node},
    target::Host,
    wire,
};
use simple_dns::{CLASS, Name, Packet, PacketFlag, Question, TYPE};

const PATIENCE: Duration = Duration::from_secs(2);
const PORT: u16 = 53;
/// The C library asks no more.
const MAX_RESOLVERS: usize = 3;

pub struct Resolver {
    hosts: Vec<(IpAddr, Vec<Host>)>,
    servers: Vec<IpAddr>,
    search_domains: Vec<Host>,
}

pub struct Failure {
    pub name: Host,
    pub resolver: IpAddr,
    pub answer: Answer,
}

impl Resolver {
    pub fn new(node: &Node, hosts: Vec<(IpAddr, Vec<Host>)>) -> Self {
        let mut servers: Vec<IpAddr> = node.resolvers.iter().copied().take(MAX_RESOLVERS).collect();
        if servers.is_empty() {
            servers.push(Ipv4Addr::LOCALHOST.into());
        }
        Self { hosts, servers, search_domains: node.search_domains.clone() }
    }

    /// At least one address, those of IPv4 first.
    pub fn resolve(&self, host: &Host) -> Result<Vec<IpAddr>, Failure> {
        let Some(name) = host.name() else { return Ok(host.address().into_iter().collect()) };
        let listed = self.hosts.iter().filter(|(_, names)| names.iter().any(|listed| listed.name() == Some(name)));
        let mut addresses: Vec<IpAddr> = listed.map(|(address, _)| *address).collect();
        addresses.sort();
        if !addresses.is_empty() {
            return Ok(addresses);
        }
        let mut names: Vec<String> = self.search_domains.iter().map(|domain| format!("{name}.{domain}")).collect();
        names.insert(if name.contains('.') { 0 } else { names.len() }, name.to_owned());
        let mut failure = Failure { name: host.clone(), resolver: self.servers[0], answer: Answer::NoSuchName };
        for name in names {
            let (resolver, answer, addresses) = self.ask_all(&name);
            if !addresses.is_empty() {
                return Ok(addresses);
            }
            if !matches!(answer, Answer::NoSuchName | Answer::Empty | Answer::Resolved) {
                failure = Failure { resolver, answer, ..failure };
                break;
            }
        }
        Err(failure)
    }

    /// The first server's word that is final, or else the last one's failure.
    fn ask_all(&self, name: &str) -> (IpAddr, Answer, Vec<IpAddr>) {
        let mut last = (self.servers[0], Answer::Unanswered, Vec::new());
        // A datagram may be lost, so a lone server is asked twice.
        for server in self.servers.iter().cycle().take(self.servers.len().max(2)) {
            let (answer, addresses) = match ask(*server, name, TYPE::A) {
                (Answer::Empty, _) => ask(*server, name, TYPE::AAAA),
                other => other,
            };
            last = (*server, answer, addresses);
            if matches!(answer, Answer::Resolved | Answer::Empty | Answer::NoSuchName) {
                break;
            }
        }
        last
    }
}

fn ask(server: IpAddr, name: &str, kind: TYPE) -> (Answer, Vec<IpAddr>) {
    exchange(server, name, kind).unwrap_or_else(|error| match error.kind() {
        io::ErrorKind::NetworkUnreachable => (Answer::NoRoute, Vec::new()),
        io::ErrorKind::InvalidInput => (Answer::NoSuchName, Vec::new()),
        _ => (Answer::Unanswered, Vec::new()),
    })
}

fn exchange(server: IpAddr, name: &str, kind: TYPE) -> io::Result<(Answer, Vec<IpAddr>)> {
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
    let answer = wire::dns::answer(&datagram[..length]).filter(|(answered, ..)| *answered == id);
    Ok(answer.map_or((Answer::ServerFailure, Vec::new()), |(_, answer, addresses)| (answer, addresses)))
}
