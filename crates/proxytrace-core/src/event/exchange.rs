//! What a probe asked of a server, and what it learnt. No path, query, token or body is kept.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    basics::{Micros, is_default},
    trust::TrustStore,
};

/// What a probe asked on one route, and what came of its last request.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Exchange {
    /// The steps that were made, in order. The other fields describe the last one.
    pub steps: Vec<Step>,
    /// The HTTP status of the answer.
    #[serde(skip_serializing_if = "is_default")]
    pub status: Option<u16>,
    /// The number of the TLS alert with which the far side ended the connection.
    #[serde(skip_serializing_if = "is_default")]
    pub alert: Option<u8>,
    pub author: Author,
    /// The proxy or web filter whose marks the answer has, such as `Squid`.
    #[serde(skip_serializing_if = "is_default")]
    pub product: Option<String>,
    /// Who issued the server's certificate.
    #[serde(skip_serializing_if = "is_default")]
    pub issuer: Option<String>,
    pub inspection: Inspection,
    /// The faults of the handshake that no authority cures, whether or not this consumer minds them.
    #[serde(skip_serializing_if = "is_default")]
    pub flaws: Vec<TlsFlaw>,
    /// The consumer would break off because of this fault, and not for lack of an authority.
    #[serde(skip_serializing_if = "is_default")]
    pub fatal_flaw: Option<TlsFlaw>,
    /// Why the step is not proven to work, although no fault was seen.
    #[serde(skip_serializing_if = "is_default")]
    pub doubt: Option<Doubt>,
    /// The bytes of the body that were read.
    #[serde(skip_serializing_if = "is_default")]
    pub received: u64,
    /// The length that the answer gave for its body.
    #[serde(skip_serializing_if = "is_default")]
    pub length: Option<u64>,
    /// For how many microseconds the connection stayed open while the probe kept it quiet.
    #[serde(skip_serializing_if = "is_default")]
    pub quiet: Micros,
    /// The trust stores that the consumer reads, if it would reject the certificate. Python can have two.
    #[serde(skip_serializing_if = "is_default")]
    pub stores: Vec<TrustStore>,
}

impl Exchange {
    /// Takes over what the earlier steps on the same route have shown.
    pub fn follow(&mut self, earlier: &Self) {
        self.steps.splice(..0, earlier.steps.iter().copied());
        self.steps.dedup();
        if self.issuer == earlier.issuer && earlier.inspection == Inspection::Seen {
            self.inspection = Inspection::Seen;
            self.product = self.product.take().or(earlier.product.clone());
        }
    }

    pub fn last_step(&self) -> Step {
        self.steps.last().copied().unwrap_or(Step::Request)
    }
}

/// One thing that a probe tries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Step {
    /// One request, and the start of its answer.
    Request,
    /// A whole body.
    Download,
    /// A connection that is left quiet, and then used.
    Idle,
    /// An upgrade to a WebSocket.
    Upgrade,
    /// An image's manifest or index.
    Manifest,
    /// The token for an anonymous pull.
    Token,
    /// An image's configuration, or the start of a layer.
    Blob,
}

/// Who wrote an answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Author {
    #[default]
    Unknown,
    Server,
    /// A proxy or a web filter answered in the server's place.
    Proxy,
}

/// Whether something on the way opens the TLS of a host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Inspection {
    /// There was no certificate, or its authority is a private one, which a server and a proxy may both have.
    #[default]
    Unknown,
    /// The certificate leads to a public authority, so it is the server's own.
    Absent,
    /// The issuer has the name of a product that inspects, or says that it does.
    Likely,
    /// The answer inside TLS has a proxy's marks.
    Seen,
}

/// A fault of a handshake that trusting the root authority does not cure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum TlsFlaw {
    NegativeSerial,
    /// A certificate below the root is signed with SHA-1.
    Sha1Signature,
    /// The server speaks TLS 1.2 without the extension of RFC 5746.
    LegacyRenegotiation,
    /// A certificate below the root has no Authority Key Identifier.
    NoAuthorityKeyId,
    /// An authority's certificate has no key usage.
    NoKeyUsage,
    /// The certificate came alone and its issuer is not trusted, so an intermediate one may be missing.
    IssuerNotSent,
    /// The host is inspected, and its clients trust only an authority of their own, as those of a kubeconfig do.
    OwnAuthority,
    /// The server ended the connection because the probe has no certificate.
    ClientCertificate,
    /// The certificate is from a trusted authority, and for other hosts.
    WrongName,
    /// A certificate of the chain has expired, or is not valid yet.
    OutOfDate,
}

/// Why a step is not proven to work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Doubt {
    /// The far side refused the hello, or speaks no TLS that the probe does.
    NoHandshake,
    /// Whether the consumer accepts a fault of the handshake depends on its version.
    DependsOnVersion,
    /// The consumer's trust store could not be read whole, or it has two that disagree.
    UnknownStore,
    /// No answer came in time, or a body stopped coming.
    Silence,
    /// The answer is not HTTP.
    NotHttp,
    /// The answer may be a block page.
    UnclearAnswer,
    /// The server's status is not the one that the step needs.
    Declined,
    /// The registry wants a login.
    NeedsLogin,
    /// The answer is not the manifest, the token or the blob that was asked for.
    WrongContent,
    /// The image has no manifest for this node's platform.
    OtherPlatform,
    /// A redirect or a token's address was not followed.
    NotFollowed,
    /// The body has no length and no marked end, so it may have been cut.
    UnmarkedEnd,
    /// The body is larger or slower than the probe's limits.
    TooLong,
    /// The quiet connection was closed in good order.
    ClosedInOrder,
    /// The server kept sending, so the connection was never quiet for long enough.
    NeverQuiet,
    /// The route works, and the consumer may take another.
    AssumedRoute,
}
