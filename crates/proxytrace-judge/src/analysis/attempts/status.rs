//! What an attempt amounts to, and the only reasons for which a failure is no finding.

use serde::Serialize;

/// What an attempt amounts to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    Worked,
    /// It failed, and nothing that belongs to it succeeded afterwards.
    Failed,
    /// A proxy left it unanswered for some seconds, as a slow one does too.
    Silent,
    /// It was answered with what may be a block page.
    Unclear,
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
    Scan,
    /// The node probed a pod that was starting or stopping.
    PodProbe,
    /// The port refused, and later accepted someone.
    PortOpened,
    /// A port of this node or its link refused, and neither the cluster nor COMMAND needs it.
    ClosedPort,
    /// A server on this node accepted the dial and not the TLS hello, as one does that is starting.
    OwnServer,
    /// An installer polls ports until they listen, and it succeeded.
    InstallerSucceeded,
    /// A name that only the node or the cluster could have does not exist.
    UnknownLocalName,
    /// It is over, and was no finding while it lasted.
    Recovered,
    /// A relay failed for a client, which is told and is judged itself.
    Relayed,
    /// A mesh's dial failed, and is counted as that of the pod that it dialled for.
    ChargedToPod,
    /// The peer accepted the dial and is no proxy, so its answer is its own business.
    NotAProxy,
    /// The status could be a block page's, but other answers show that requests get through.
    OriginsAnswer,
    /// It was excused before the rows that show why were forgotten.
    ExcusedEarlier,
}
