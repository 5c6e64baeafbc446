//! What a rule says of an attempt.

use proxytrace_core::proxy::ProxyScheme;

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
    /// Events were lost afterwards, and the success that would excuse it may be among them.
    pub may_be_excused: bool,
    /// Set once it is over. It is then a note.
    pub resolution: Option<Resolution>,
}

/// What becomes of an attempt. A failure has no other way out of the analysis than these.
pub enum Verdict {
    Accused(Symptom, Severity),
    Excused(Excuse),
    /// It may be a block page, which is a gap.
    Unclear,
    /// Only the end of the watch can tell.
    Pending,
    /// It worked, has not ended, or has not been made.
    NoFailure,
}

/// What went wrong, with what only its rule knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Symptom {
    InternalViaProxy,
    ExternalDirect,
    ProxyUnreachable(Obstacle),
    ProxyRefused(Refusal),
    ProxyAuth,
    ProxyScheme {
        spoken: ProxyScheme,
        /// The scheme in which the proxy has answered others.
        understood: Option<ProxyScheme>,
        /// The proxy answered this very attempt in another protocol.
        was_answered: bool,
    },
    TlsRejected,
    NotTheProxy,
    MalformedSetting,
    StaleSetting,
    UnknownSetting,
    /// It failed, and no rule says why.
    Unexplained(Doubt),
}

/// What is not known of a failure that no rule explains.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Doubt {
    /// What the client asked the proxy for.
    Target,
    /// Whether the peer is the proxy.
    Peer,
    /// For whom a mesh dialled.
    Client,
    /// Only why it failed.
    Cause,
}

/// What keeps a client from its proxy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Obstacle {
    /// The client cannot use the URL.
    Url,
    Name,
    /// The proxy's address is a loopback one, and the client has a network of its own.
    ContainerLoopback,
    /// The node routes the proxy's address into a container network.
    Bridge,
    /// The proxy is a Service, and the address that failed is taken for that of its pod.
    BehindService,
    Network,
}

/// How a proxy failed a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Refusal {
    Policy,
    /// It could not reach the target.
    Upstream,
    /// It hung up, or answered with something that is no reply.
    HangUp,
    Silence,
    /// A sidecar took the connection, and it is that which answered.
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
            Self::ProxyAuth => Code::ProxyAuth,
            Self::ProxyScheme { .. } => Code::ProxyScheme,
            Self::TlsRejected => Code::TlsRejected,
            Self::NotTheProxy => Code::NotTheProxy,
            Self::MalformedSetting => Code::MalformedSetting,
            Self::StaleSetting => Code::StaleSetting,
            Self::UnknownSetting => Code::UnknownSetting,
            Self::Unexplained(_) => Code::UnexplainedFailure,
        }
    }

    /// Whether it is only the likeliest meaning of what was seen.
    pub fn is_inferred(self) -> bool {
        matches!(
            self,
            Self::TlsRejected
                | Self::ProxyUnreachable(Obstacle::BehindService)
                | Self::ProxyRefused(Refusal::Sidecar)
                | Self::ProxyScheme { was_answered: false, .. }
        )
    }
}

/// An error for what the node cannot be built without, and a warning for the rest.
pub fn by_importance(attempt: &Attempt) -> Severity {
    if attempt.actor.is_critical() { Severity::Error } else { Severity::Warning }
}
