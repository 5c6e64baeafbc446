use std::net::{IpAddr, SocketAddr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    basics::{Micros, is_default},
    process::ProcessId,
};
use crate::{
    dialect::Client,
    target::{Host, Target},
};

/// A TCP connection and what came of it, or news about one that was reported before.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Connection {
    /// When the dial or the request began.
    pub time: Micros,
    /// How long it took until the outcome.
    pub elapsed: Micros,
    pub process: ProcessId,
    pub pid: u32,
    /// What was dialled.
    pub peer: SocketAddr,
    /// The peer's name, from the TLS hello, a DNS answer or `/etc/hosts`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: Option<Host>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub request: Option<Request>,
    pub outcome: Outcome,
    /// The request carried credentials for the proxy.
    #[serde(default, skip_serializing_if = "is_default")]
    pub credentials: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reply: Option<Reply>,
    /// The connection was counted by an earlier event.
    #[serde(default, skip_serializing_if = "is_default")]
    pub counted: bool,
    /// The outcome that an earlier event gave for the same dial or request.
    #[serde(default, skip_serializing_if = "is_default")]
    pub replaces: Option<Outcome>,
    /// A redirect handed the request to this program, which listens in the client's own network namespace.
    #[serde(default, skip_serializing_if = "is_default")]
    pub taken_by: Option<String>,
    /// In a segment: it is the latest of so many healthy ones that only `counted` events have told of.
    #[serde(default, skip_serializing_if = "is_default")]
    pub repeats: u32,
}

impl Connection {
    /// Whether it is a plain request that was answered with what may be a block page.
    pub fn has_unclear_answer(&self) -> bool {
        let is_plain = self.request.as_ref().is_some_and(|request| request.protocol == Protocol::Http);
        is_plain && self.outcome == Outcome::Served && self.reply.as_ref().is_some_and(Reply::may_be_block_page)
    }

    /// How many dials it is the first word on.
    pub fn dials(&self) -> u64 {
        if self.repeats > 0 && self.outcome == Outcome::Connected {
            self.repeats.into()
        } else {
            (!self.counted).into()
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Request {
    pub protocol: Protocol,
    /// What the peer was asked to reach. A greeting has none, and nor has a request whose target could not be read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub target: Option<Target>,
    /// As recognised from the `User-Agent`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub client: Option<Client>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Protocol {
    Connect,
    /// A request for an absolute URI, such as an `http://` or `ftp://` one.
    Http,
    Socks,
    Tls,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Connected,
    Refused,
    /// An ICMP error, or no answer to ARP.
    Unreachable,
    NoRoute,
    /// No SYN passed the firewall of the socket's network namespace.
    Blocked,
    /// The SYN left, and nothing came back within 3 s or before the client gave up.
    Unanswered,
    /// The request is out, and it is too early to call it stalled.
    Waiting,
    /// The proxy opened the tunnel or passed on the origin's answer.
    Served,
    /// The proxy itself answered with an error.
    Denied,
    AuthRequired,
    /// The request got no answer within 3 s or before the client gave up.
    Stalled,
    /// The peer hung up without an answer.
    Closed,
    /// The peer answered in another protocol.
    WrongProtocol,
    /// Inside the tunnel, the client answered the server's hello with an alert.
    TlsAborted,
    /// The watch ended first, records were lost, or only an interim answer was seen.
    Unknown,
}

impl Outcome {
    pub fn is_success(self) -> bool {
        matches!(self, Self::Connected | Self::Served)
    }

    pub fn is_failure(self) -> bool {
        !self.is_success() && !matches!(self, Self::Waiting | Self::Unknown)
    }

    pub fn is_failed_dial(self) -> bool {
        matches!(self, Self::Refused | Self::Unreachable | Self::NoRoute | Self::Blocked | Self::Unanswered)
    }

    pub fn describe(self, reply: Option<&Reply>) -> String {
        let words = match self {
            Self::Served | Self::Denied | Self::AuthRequired if let Some(reply) = reply => {
                return format!("answered {reply}");
            }
            Self::Connected => "connected",
            Self::Refused => "refused",
            Self::Unreachable => "host unreachable",
            Self::NoRoute => "no route",
            Self::Blocked => "blocked before it left",
            Self::Unanswered => "never answered",
            Self::Waiting => "no answer yet",
            Self::Served => "served",
            Self::Denied => "denied",
            Self::AuthRequired => "asked for credentials",
            Self::Stalled => "left without an answer",
            Self::Closed => "closed without an answer",
            Self::WrongProtocol => "answered in another protocol",
            Self::TlsAborted => "TLS handshake aborted by the client",
            Self::Unknown => "outcome not seen",
        };
        words.to_owned()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Reply {
    /// The HTTP status, or the SOCKS reply code.
    pub status: u16,
    /// Only of the proxy's own errors.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: Option<String>,
    /// Such as Squid's `ERR_ACCESS_DENIED`. After a probe's handshake, what is wrong with the certificate.
    #[serde(default, skip_serializing_if = "is_default")]
    pub error: Option<String>,
    /// The status is one that block pages have too, but the proxy says that it passed the answer on, or the answer
    /// redirects within the site that was asked.
    #[serde(default, skip_serializing_if = "is_default")]
    pub from_origin: bool,
    /// It is a permanent redirect to another site than the one that was asked.
    #[serde(default, skip_serializing_if = "is_default")]
    pub leaves_site: bool,
}

impl Reply {
    /// Whether a filter may have given this answer to a plain request, in the origin's place.
    pub fn may_be_block_page(&self) -> bool {
        !self.from_origin && (self.is_doubtful_redirect() || matches!(self.status, 403 | 451 | 500..600))
    }

    /// Whether it is a redirect such as a login page or a filter sends.
    pub fn is_doubtful_redirect(&self) -> bool {
        self.is_temporary_redirect() || self.leaves_site
    }

    /// Whether another status follows this one. After 101, the connection speaks another protocol.
    pub fn is_interim(&self) -> bool {
        matches!(self.status, 100 | 102..200)
    }

    pub fn is_temporary_redirect(&self) -> bool {
        matches!(self.status, 302 | 303 | 307)
    }
}

impl std::fmt::Display for Reply {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{}", self.status)?;
        self.reason.iter().try_for_each(|reason| write!(formatter, " {reason}"))?;
        self.error.iter().try_for_each(|error| write!(formatter, " ({error})"))
    }
}

/// A DNS question.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Lookup {
    pub time: Micros,
    pub elapsed: Micros,
    pub process: ProcessId,
    pub pid: u32,
    pub name: Host,
    pub resolver: IpAddr,
    pub answer: Answer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Answer {
    Resolved,
    /// The name exists, without an address of the family asked for.
    Empty,
    NoSuchName,
    ServerFailure,
    Refused,
    Unanswered,
    /// There is no route to the resolver, so the name was never sent.
    NoRoute,
    /// A question for another record than an address got some answer.
    OtherAnswered,
    /// A question for another record than an address got none.
    OtherUnanswered,
}

impl Answer {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Resolved => "resolved",
            Self::Empty => "answered with no address",
            Self::NoSuchName => "answered NXDOMAIN",
            Self::ServerFailure => "answered SERVFAIL",
            Self::Refused => "answered REFUSED",
            Self::OtherAnswered => "answered",
            Self::Unanswered | Self::OtherUnanswered => "never answered",
            Self::NoRoute => "no route",
        }
    }

    pub fn is_silence(self) -> bool {
        matches!(self, Self::Unanswered | Self::NoRoute | Self::OtherUnanswered)
    }

    pub fn is_failure(self) -> bool {
        !matches!(self, Self::Resolved | Self::Empty | Self::OtherAnswered)
    }
}

/// Connections to a proxy's port that were open before the watch. Their targets cannot be seen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Existing {
    pub process: ProcessId,
    pub pid: u32,
    pub peer: SocketAddr,
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: Option<Host>,
    pub count: u32,
}
