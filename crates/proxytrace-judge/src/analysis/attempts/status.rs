//! What an attempt amounts to, and the only reasons for which a failure is no finding.

use serde::Serialize;

/// What an attempt amounts to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    Worked,
    /// It failed, and no later success makes up for that.
    Failed,
    /// A proxy left it unanswered for some seconds, which may only mean that the proxy is slow.
    Silent,
    /// It was answered with what may be a block page.
    Unclear,
    /// It was closed after its TLS handshake with no request, and nothing else suggests a failure.
    Unused,
    Excused(Excuse),
    /// It failed a moment ago, and the watch goes on. A final report has none of these.
    Pending,
    /// Its end was not seen.
    Unfinished,
    /// It has not been made.
    Predicted,
}

/// Why a failure is no finding. `docs/findings.md` lists these under the names that reports give them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Excuse {
    /// The same actor then reached the same target or proxy.
    LaterSuccess,
    /// The other half of Happy Eyeballs worked.
    OtherFamily,
    /// The proxy's challenge was the first half of a login.
    LoginRound,
    /// The name was a search list's guess.
    SearchList,
    /// Clients sort addresses by connecting a UDP socket to each, some on port 53. Nothing is sent.
    AddressSorting,
    /// The client gave up too soon to say anything about its peer.
    Cancelled,
    /// The dial was one of many in a scan of ports or hosts.
    Scan,
    /// The node probed a pod that was starting or stopping.
    PodProbe,
    /// The port refused, and later accepted someone.
    PortOpened,
    /// A port of this node or its link refused, and neither the cluster nor COMMAND needs it.
    ClosedPort,
    /// A server on this node accepted the dial but failed the TLS handshake, as a server does while it starts.
    OwnServer,
    /// An installer polls ports until they listen, and it succeeded.
    InstallerSucceeded,
    /// A name that only the node or the cluster could have does not exist.
    UnknownLocalName,
    /// It is over, and was no finding while it lasted.
    Recovered,
    /// A relay failed on behalf of a client. The client is told of the failure, and is judged itself.
    Relayed,
    /// A mesh's dial failed, and is counted as that of the pod that it dialled for.
    ChargedToPod,
    /// The peer accepted the dial and is not a proxy, so its answer is not judged.
    NotAProxy,
    /// The status could be a block page's, but other answers show that requests get through.
    OriginsAnswer,
    /// The client dropped a TLS connection while it used another to the same target.
    SpareConnection,
    /// A direct TLS connection inside the network was cut or left unused, and COMMAND did not fail with it.
    DirectInside,
    /// It was excused before the rows that show why were forgotten.
    ExcusedEarlier,
}
