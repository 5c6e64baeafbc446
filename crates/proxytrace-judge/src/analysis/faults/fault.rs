//! The types in which a rule gives its verdict on an attempt.

use proxytrace_core::{event::RequestFlaw, proxy::ProxyScheme};

use crate::{
    analysis::{
        attempts::{Attempt, Excuse},
        verdict::{Basis, Code, Severity},
    },
    model::Resolution,
};

/// An attempt that a rule accuses.
#[derive(Clone, Copy)]
pub struct Fault<'a> {
    pub attempt: &'a Attempt<'a>,
    pub symptom: Symptom,
    pub severity: Severity,
    pub basis: Basis,
    /// Events were lost afterwards, and a success that would excuse the failure may be among them.
    pub may_be_excused: bool,
    /// How the fault ended. A resolved fault is a note.
    pub resolution: Option<Resolution>,
    pub neighbour: Option<Neighbour<'a>>,
}

/// Another actor's attempt that reached the same target or proxy.
#[derive(Clone, Copy)]
pub struct Neighbour<'a> {
    pub attempt: &'a Attempt<'a>,
    /// It worked after the failures had begun, so no outage explains both.
    pub is_later: bool,
}

/// A way in which a failure differs from its neighbour.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Difference {
    /// One went direct, or the two had different proxies.
    Route,
    TrustStore,
    /// Only one of the two sent a login.
    Login,
    /// One asked for the name, and the other for its address.
    NameAgainstAddress,
    /// The same name led the two to different addresses.
    PeerAddress,
    /// The two are in different network namespaces.
    Network,
    User,
    Variables,
    Library,
}

/// The result of judging one attempt. Every failure gets one of these, so none is dropped silently.
pub enum Verdict {
    Accused(Symptom, Severity),
    Excused(Excuse),
    /// The reply may be the proxy's block page. That is reported as a gap.
    Unclear,
    /// The attempt cannot be judged until the watch ends.
    Pending,
    /// The attempt worked, has not ended, or has not been made.
    NoFailure,
}

/// What went wrong, with the details that only the accusing rule knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Symptom {
    InternalViaProxy,
    ExternalDirect,
    ProxyUnreachable(Obstacle),
    ProxyRefused(Refusal),
    ProxyAuth,
    /// The proxy offers no login scheme that a password in its URL would satisfy.
    LoginScheme,
    ProxyScheme {
        /// The scheme that the client spoke.
        spoken: ProxyScheme,
        /// The scheme in which the proxy has answered others.
        understood: Option<ProxyScheme>,
        /// The proxy answered this very attempt in another protocol.
        was_answered: bool,
    },
    ClientDefect(RequestFlaw),
    TlsRejected,
    /// The client closed its TLS connections unused, and nothing else suggests that it rejects the certificate.
    TlsUnused,
    TunnelCut,
    NotTheProxy,
    MalformedSetting,
    StaleSetting,
    UnexpectedProxy,
    UnknownSetting,
    /// The attempt failed, and no rule says why.
    Unexplained(MissingFact),
}

/// What is not known of a failure that no rule explains.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MissingFact {
    /// Which target the client asked the proxy for.
    Target,
    /// Whether the peer is the proxy.
    Peer,
    /// Whether the program meant the peer as a proxy, which only its arguments would show.
    Purpose,
    /// Which client a service mesh dialled for.
    Client,
    /// Whether the server took the connection, or a transparent proxy.
    Responder,
    /// Why the attempt failed. Everything else is known.
    Cause,
}

/// What keeps a client from its proxy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Obstacle {
    /// The client cannot use the URL.
    Url,
    /// The proxy's name does not resolve.
    Name,
    /// The proxy's address is a loopback one, and the client has a network of its own.
    ContainerLoopback,
    /// The node routes the proxy's address into a container network.
    Bridge,
    /// The proxy is a Service, and the address that failed is taken for that of its pod.
    BehindService,
    /// The dial failed for any other reason.
    Network,
}

/// How a proxy failed a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Refusal {
    /// The proxy's policy forbids the target.
    Policy,
    /// The proxy could not reach the target.
    Upstream,
    /// The proxy closed the connection, or sent something that is not a reply.
    HangUp,
    /// The proxy gave no answer.
    Silence,
    /// The proxy opened the tunnel, and the TLS hello inside it got no answer.
    SilentTunnel,
    /// The body is over the proxy's limit.
    Size,
    /// A request for a WebSocket was answered as if it had lost its `Upgrade` header.
    Upgrade,
    /// A sidecar took the connection, and answered in the proxy's place.
    Sidecar,
}

impl Symptom {
    /// The code of the findings with this symptom.
    pub fn code(self) -> Code {
        match self {
            Self::InternalViaProxy => Code::InternalViaProxy,
            Self::ExternalDirect => Code::ExternalDirect,
            Self::ProxyUnreachable(_) => Code::ProxyUnreachable,
            Self::ProxyRefused(_) => Code::ProxyRefused,
            Self::ProxyAuth | Self::LoginScheme => Code::ProxyAuth,
            Self::ProxyScheme { .. } => Code::ProxyScheme,
            Self::TlsRejected | Self::TlsUnused => Code::TlsRejected,
            Self::ClientDefect(_) => Code::ClientDefect,
            Self::TunnelCut => Code::TunnelCut,
            Self::NotTheProxy => Code::NotTheProxy,
            Self::MalformedSetting => Code::MalformedSetting,
            Self::StaleSetting => Code::StaleSetting,
            Self::UnexpectedProxy => Code::UnexpectedProxy,
            Self::UnknownSetting => Code::UnknownSetting,
            Self::Unexplained(_) => Code::UnexplainedFailure,
        }
    }

    /// Whether the symptom is only the likeliest meaning of what was seen.
    pub fn is_inferred(self) -> bool {
        matches!(
            self,
            Self::TlsRejected
                | Self::TlsUnused
                | Self::ProxyUnreachable(Obstacle::BehindService)
                | Self::ProxyRefused(Refusal::Sidecar | Refusal::Upgrade)
                | Self::ProxyScheme { was_answered: false, .. }
        )
    }
}

/// An error for an actor that the node cannot be built without, and a warning for any other.
pub fn severity_by_actor(attempt: &Attempt) -> Severity {
    if attempt.actor.is_critical() { Severity::Error } else { Severity::Warning }
}
