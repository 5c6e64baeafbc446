//! Which success makes up for which failure.
//!
//! A success reaches some operations, and a failure is made up for by some. The histories, the excuses and the thinning of
//! segments all take the operations from here, so they agree.

use std::net::{IpAddr, SocketAddr};

use proxytrace_core::{
    event::{Answer, Connection, Lookup, Outcome, Protocol, Request},
    target::{Host, Target, is_link_local, is_private},
};

/// A port of a host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Endpoint<'a> {
    Address(SocketAddr),
    Name(&'a str, u16),
}

impl<'a> Endpoint<'a> {
    fn new(host: &'a Host, port: u16) -> Self {
        match host {
            Host::Address(address) => Self::Address(SocketAddr::new(*address, port)),
            Host::Name(name) => Self::Name(name, port),
        }
    }

    fn of(target: &'a Target) -> Self {
        Self::new(&target.host, target.port.unwrap_or(0))
    }
}

/// How far away an address is. The two addresses of one host are equally far.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    Loopback,
    Private,
    Public,
}

impl Scope {
    fn of(address: IpAddr) -> Self {
        if address.is_loopback() || address.is_unspecified() {
            return Self::Loopback;
        }
        if is_private(address) || is_link_local(address) { Self::Private } else { Self::Public }
    }
}

/// What a success shows to be possible.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation<'a> {
    /// The endpoint accepted a connection.
    Dial(Endpoint<'a>),
    /// Some address of one family accepted a connection, which may be the other half of Happy Eyeballs.
    DialInFamily { port: u16, is_ipv4: bool, scope: Scope },
    /// The endpoint answered a TLS hello or a SOCKS greeting.
    Greet(Endpoint<'a>, Protocol),
    /// This peer served this target. Without one, it stands for any request.
    Ask(SocketAddr, Option<&'a Target>),
    /// This peer served a request whose target could not be read. Nothing shows two of those to be the same, so no
    /// success reaches it.
    AskUnreadable(SocketAddr),
    /// A tunnel or a TLS connection to this peer carried a request, and looked whole to its end. Without a target, it
    /// stands for a direct connection, or for any tunnel.
    Carry(SocketAddr, Option<&'a Target>),
    /// The target was reached, by any route.
    Reach(Endpoint<'a>),
    /// This proxy was sent a login with such a request, and did not ask for another.
    SendLogin(Endpoint<'a>, Protocol),
    /// This proxy accepted a login with such a request.
    LogIn(Endpoint<'a>, Protocol),
    /// This resolver had the record.
    ResolveAt(IpAddr, &'a Host),
    /// The name led somewhere.
    Resolve(&'a Host),
    /// Some name with this first label led somewhere, which is how a search list ends.
    ResolveLabel(&'a str),
    /// Some resolver said something of the name.
    HearAbout(&'a Host),
    /// This resolver answered some question.
    HearFromResolver(IpAddr),
}

/// A connection, or a row of them.
#[derive(Clone, Copy)]
pub struct ConnectionFacts<'a> {
    pub peer: SocketAddr,
    pub name: Option<&'a Host>,
    pub request: Option<&'a Request>,
    pub outcome: Outcome,
    pub credentials: bool,
    /// The request was served with what may be a block page.
    pub has_unclear_answer: bool,
}

impl<'a> ConnectionFacts<'a> {
    pub fn of(connection: &'a Connection) -> Self {
        Self {
            peer: connection.peer,
            name: connection.name.as_ref(),
            request: connection.request.as_ref(),
            outcome: connection.outcome,
            credentials: connection.credentials,
            has_unclear_answer: connection.has_unclear_answer(),
        }
    }

    /// The peer by its address, and by its name.
    fn endpoints(self) -> impl Iterator<Item = Endpoint<'a>> {
        let by_name = self.name.map(|name| Endpoint::new(name, self.peer.port()));
        [Endpoint::Address(self.peer)].into_iter().chain(by_name)
    }

    /// Exactly what was tried. A history is kept for this operation.
    pub fn operation(self) -> Operation<'a> {
        let peer = Endpoint::Address(self.peer);
        let Some(request) = self.request else { return Operation::Dial(peer) };
        if self.outcome.is_failed_dial() {
            return Operation::Dial(peer);
        }
        match (&request.target, request.protocol) {
            (Some(target), _) => Operation::Ask(self.peer, Some(target)),
            (None, Protocol::Tls) => Operation::Greet(peer, Protocol::Tls),
            (None, Protocol::Socks) if self.outcome != Outcome::Denied => Operation::Greet(peer, Protocol::Socks),
            (None, _) => Operation::AskUnreadable(self.peer),
        }
    }

    /// What was tried after the opening. The courses have a history of their own for this operation.
    pub fn course_operation(self) -> Operation<'a> {
        Operation::Carry(self.peer, self.request.and_then(|request| request.target.as_ref()))
    }

    /// The operations that the connection reached. A request that failed still shows that its dial worked.
    pub fn proven_operations(self) -> Vec<Operation<'a>> {
        let is_connected = self.outcome.is_success() || self.request.is_some();
        if !is_connected || self.outcome.is_failed_dial() {
            return Vec::new();
        }
        let peer = self.peer;
        let mut operations: Vec<Operation> = self.endpoints().map(Operation::Dial).collect();
        operations.push(Operation::DialInFamily {
            port: peer.port(),
            is_ipv4: peer.is_ipv4(),
            scope: Scope::of(peer.ip()),
        });
        operations.extend(self.name.map(Operation::Resolve));
        if self.outcome == Outcome::Connected {
            operations.extend(self.endpoints().map(Operation::Reach));
        }
        if let Some(request) = self.request {
            self.add_reached_at_peer(request, &mut operations);
            self.add_reached_target(request, &mut operations);
        }
        operations
    }

    fn add_reached_at_peer(self, request: &Request, operations: &mut Vec<Operation<'a>>) {
        let protocol = request.protocol;
        let was_greeted = match protocol {
            Protocol::Tls => self.outcome.is_success(),
            Protocol::Socks => request.target.is_some() && self.outcome != Outcome::Waiting,
            Protocol::Connect | Protocol::Http => false,
        };
        if was_greeted {
            operations.extend(self.endpoints().map(|peer| Operation::Greet(peer, protocol)));
        }
        if self.credentials && self.outcome != Outcome::AuthRequired {
            operations.extend(self.endpoints().map(|peer| Operation::SendLogin(peer, protocol)));
        }
        if self.credentials && matches!(self.outcome, Outcome::Served | Outcome::Denied | Outcome::TlsAborted) {
            operations.extend(self.endpoints().map(|peer| Operation::LogIn(peer, protocol)));
        }
    }

    fn add_reached_target(self, request: &'a Request, operations: &mut Vec<Operation<'a>>) {
        let Some(target) = &request.target else { return };
        if !self.outcome.is_success() || self.has_unclear_answer {
            return;
        }
        operations.push(Operation::Ask(self.peer, Some(target)));
        operations.push(Operation::Ask(self.peer, None));
        operations.push(Operation::Reach(Endpoint::of(target)));
        operations.push(Operation::Resolve(&target.host));
        if request.protocol != Protocol::Http {
            operations.push(Operation::Greet(Endpoint::of(target), Protocol::Tls));
        }
    }

    /// The operations of which any one makes up for this failure.
    pub fn excusing_operations(self) -> Vec<Operation<'a>> {
        let mut operations = vec![self.operation()];
        match self.operation() {
            Operation::Dial(_) => {
                operations.extend(self.endpoints().map(Operation::Dial));
                operations.extend(self.endpoints().map(Operation::Reach));
                operations.extend(self.in_other_family());
            }
            Operation::Greet(_, protocol) => {
                operations.extend(self.endpoints().map(|peer| Operation::Greet(peer, protocol)));
                // A client may try TLS first, and go on without it.
                if self.outcome == Outcome::WrongProtocol {
                    operations.extend(self.endpoints().map(Operation::Reach));
                }
            }
            Operation::Ask(_, Some(target)) => operations.push(Operation::Reach(Endpoint::of(target))),
            _ => {}
        }
        if let Some(request) = self.request
            && self.outcome == Outcome::AuthRequired
        {
            let login = if self.credentials { Operation::LogIn } else { Operation::SendLogin };
            operations.extend(self.endpoints().map(|peer| login(peer, request.protocol)));
        }
        operations
    }

    /// Without a name, only the port and the scope tie the two families together.
    fn in_other_family(self) -> Vec<Operation<'a>> {
        if self.name.is_some_and(|name| name.address().is_none() && !name.is_loopback()) {
            return Vec::new();
        }
        let mut scopes = vec![Scope::of(self.peer.ip())];
        // A company's host may have a global IPv6 address beside its private IPv4 one.
        if self.peer.is_ipv6() && scopes == [Scope::Public] {
            scopes.push(Scope::Private);
        }
        let operation =
            |scope| Operation::DialInFamily { port: self.peer.port(), is_ipv4: !self.peer.is_ipv4(), scope };
        scopes.into_iter().map(operation).collect()
    }
}

/// A DNS question, or a row of them.
#[derive(Clone, Copy)]
pub struct Question<'a> {
    pub name: &'a Host,
    pub resolver: IpAddr,
    pub answer: Answer,
}

impl<'a> Question<'a> {
    pub fn of(lookup: &'a Lookup) -> Self {
        Self { name: &lookup.name, resolver: lookup.resolver, answer: lookup.answer }
    }

    /// Exactly what was tried. A history is kept for this operation.
    pub fn operation(self) -> Operation<'a> {
        Operation::ResolveAt(self.resolver, self.name)
    }

    /// The operations that the question reached. A name that does not exist still shows that the resolver answers.
    pub fn proven_operations(self) -> Vec<Operation<'a>> {
        if self.answer.is_silence() {
            return Vec::new();
        }
        let mut operations = vec![Operation::HearAbout(self.name), Operation::HearFromResolver(self.resolver)];
        if matches!(self.answer, Answer::Resolved | Answer::OtherAnswered) {
            operations.push(self.operation());
        }
        if self.answer == Answer::Resolved {
            operations.push(Operation::Resolve(self.name));
            operations.push(Operation::ResolveLabel(self.name.first_label()));
        }
        operations
    }

    /// The operations of which any one makes up for this failure.
    pub fn excusing_operations(self) -> Vec<Operation<'a>> {
        let mut operations = vec![Operation::Resolve(self.name), Operation::ResolveLabel(self.name.first_label())];
        if self.answer.is_silence() {
            operations.push(self.operation());
            operations.push(Operation::HearAbout(self.name));
        }
        // A resolver may answer for the company's names and never for outside ones, so only these go by the resolver.
        if matches!(self.answer, Answer::NoRoute | Answer::OtherUnanswered) {
            operations.push(Operation::HearFromResolver(self.resolver));
        }
        operations
    }
}
