//! The course of a tunnel or of a direct TLS connection: sizes, times and who ended it, but no contents.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    basics::{Micros, is_default},
    trust::TrustStore,
};

/// What became of a tunnel or of a direct TLS connection, from the client's first byte in it to its end.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Course {
    /// The version that the server chose. It is absent if no server's hello was seen.
    #[serde(skip_serializing_if = "is_default")]
    pub tls: Option<TlsVersion>,
    pub progress: Progress,
    /// Who issued the server's certificate. TLS 1.3 encrypts that, and it is kept only where something went wrong.
    #[serde(skip_serializing_if = "is_default")]
    pub issuer: Option<String>,
    /// The number of the alert that the client sent unencrypted, such as 48 for an unknown authority.
    #[serde(skip_serializing_if = "is_default")]
    pub client_alert: Option<u8>,
    /// The number of the alert that the far side sent unencrypted.
    #[serde(skip_serializing_if = "is_default")]
    pub server_alert: Option<u8>,
    /// The bytes that the client sent, without its request to the proxy.
    pub sent: u64,
    /// The bytes that the client received, without the proxy's answer.
    pub received: u64,
    /// The time from the request for the tunnel, or from a direct hello, to the end, in microseconds.
    pub lasted: Micros,
    /// For how many microseconds before the end nothing had passed, apart from the messages that announce an end.
    pub quiet: Micros,
    pub ending: Ending,
    /// The side that ended it sent a TLS alert first, whether encrypted or not.
    #[serde(skip_serializing_if = "is_default")]
    pub announced: bool,
    /// What the client was still waiting for at the end.
    #[serde(skip_serializing_if = "is_default")]
    pub awaited: Option<Awaited>,
    /// The process exited with an error just as the connection ended.
    #[serde(skip_serializing_if = "is_default")]
    pub process_failed: bool,
    /// The trust stores that the process reads, if it may have rejected the certificate. Python can have two.
    #[serde(skip_serializing_if = "is_default")]
    pub stores: Vec<TrustStore>,
    /// An earlier process of the same kind rejected a certificate, and this one may have had other options for trust, such
    /// as curl's `-k`.
    #[serde(skip_serializing_if = "is_default")]
    pub other_trust: bool,
}

impl Course {
    /// Whether it shows that the program, as it is usually started, can make a request over TLS.
    pub fn shows_use(&self) -> bool {
        self.progress == Progress::Used && !self.other_trust
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum TlsVersion {
    /// The version is 1.2 or an older one.
    #[serde(rename = "1.2")]
    V1_2,
    #[serde(rename = "1.3")]
    V1_3,
}

/// How far a connection came. Each value follows the one before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Progress {
    /// The tunnel was open, and the client had sent nothing through it.
    #[default]
    Opened,
    /// The client had sent its TLS hello.
    Hello,
    /// The server had begun its answer, and the client had not read a certificate.
    ServerHello,
    /// The client had the server's certificate, and had not finished the handshake.
    Certificate,
    /// The client had finished the handshake, and had sent no request.
    Finished,
    /// The client had sent a request inside TLS, or any bytes through a tunnel that carries no TLS.
    Used,
}

/// Who ended a connection, and how. The far side is the proxy or the server: the wire does not tell which.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    /// The connection was still open when the watch ended.
    #[default]
    Open,
    /// The client closed or reset it.
    ByClient,
    /// The far side closed it, with a FIN or with TLS's closing alert.
    Closed,
    /// The far side reset it.
    Reset,
    /// The far side acknowledged nothing any more, and the kernel gave up.
    TimedOut,
}

impl Ending {
    pub fn is_by_far_side(self) -> bool {
        matches!(self, Self::Closed | Self::Reset | Self::TimedOut)
    }
}

/// What a client was waiting for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Awaited {
    /// The server had not done its part of the handshake.
    Handshake,
    /// Nothing had answered the client's last request.
    Answer,
    /// An answer was still arriving.
    Transfer,
}
