//! `not-the-proxy`: a direct attempt failed, and no proxy setting would change that.
//!
//! Such a failure is easily blamed on the proxy, while its cause is a firewall, the resolver or a server that is down.
//! This rule also excuses the direct failures that are routine, such as an installer's polling of a port.
//!
//! Example: the kubelet dials the API server directly, as it should, and a firewall drops the SYN.

use std::net::SocketAddr;

use proxytrace_core::{
    catalog::ports,
    event::{Answer, Outcome},
    target::{Host, is_link_local},
};

use super::{
    fault::{Symptom, Verdict},
    proxy_argument, unexplained,
};
use crate::analysis::{
    attempts::{Attempt, Evidence, Excuse},
    cluster::InternalEvidence,
    context::{Context, Moment},
    mentions::ProxyConfidence,
    verdict::Severity,
};

/// Judges a failure that no earlier rule has blamed on a setting. `None` where the proxy may have a part in it.
pub fn judge(context: &Context, attempt: &Attempt) -> Option<Verdict> {
    if attempt.failed_course().is_some() {
        return judge_course(context, attempt);
    }
    if attempt.proxy.is_some() || unexplained::missing_fact(context, attempt).is_some() {
        return None;
    }
    match judge_evidence(context, attempt)? {
        Verdict::Accused(..) if proxy_argument::is_possible(context, attempt) => None,
        verdict => Some(verdict),
    }
}

fn judge_evidence(context: &Context, attempt: &Attempt) -> Option<Verdict> {
    match attempt.evidence {
        Evidence::Lookup { answer, .. } => match judge_lookup(context, attempt, answer) {
            Verdict::Excused(Excuse::UnknownLocalName) if has_name_of_proxy(attempt) => None,
            verdict => Some(verdict),
        },
        Evidence::Connection { peer, outcome: Outcome::Refused, .. } => {
            match judge_refused_dial(context, attempt, peer) {
                Verdict::Excused(Excuse::ClosedPort) if is_port_of_proxy(context, peer.port()) => None,
                verdict => Some(verdict),
            }
        }
        // Programs try the metadata address to learn whether they are in a cloud.
        Evidence::Connection { peer, .. } if is_link_local(peer.ip()) => Some(not_the_proxy(Severity::Note)),
        Evidence::Connection { outcome, .. } if outcome.is_failed_dial() => {
            Some(not_the_proxy(severity_of_failed_dial(context, attempt)))
        }
        Evidence::Connection { peer, .. } if attempt.is_direct_handshake() => {
            Some(judge_handshake(context, attempt, peer))
        }
        Evidence::Connection { .. }
        | Evidence::Predicted { .. }
        | Evidence::Named(_)
        | Evidence::Replayed
        | Evidence::Setting(_) => None,
    }
}

/// Whether the failed name looks like a proxy's.
/// A program may be given its proxy as an argument, as with `curl -x`, and arguments are not recorded.
fn has_name_of_proxy(attempt: &Attempt) -> bool {
    attempt.target.as_ref().is_some_and(|target| proxy_argument::has_name_of_proxy(&target.host))
}

/// Whether the port is likely a proxy's. A web port has too many other uses to count.
fn is_port_of_proxy(context: &Context, port: u16) -> bool {
    let mut node_proxies = context.proxies.known.iter().filter(|known| known.confidence == ProxyConfidence::Node);
    let is_known = node_proxies.any(|known| known.url.ports().contains(&port));
    port == ports::SQUID || (is_known && !ports::is_web(port))
}

fn not_the_proxy(severity: Severity) -> Verdict {
    Verdict::Accused(Symptom::NotTheProxy, severity)
}

fn judge_lookup(context: &Context, attempt: &Attempt, answer: Answer) -> Verdict {
    let is_outside = attempt.internal.is_none();
    // A program that cannot use the proxy needs the name itself.
    if attempt.actor.program.speaks.is_some() && is_outside && !is_air_gapped(context) {
        return not_the_proxy(Severity::Warning);
    }
    if answer.is_silence() || (answer == Answer::Refused && is_outside) {
        let may_be_update_check = (is_outside || answer == Answer::NoRoute) && !attempt.actor.program.is_runtime();
        let is_expected = may_be_update_check && is_air_gapped(context);
        return not_the_proxy(if is_expected { Severity::Note } else { Severity::Warning });
    }
    if may_be_existence_check(attempt, answer) && !has_failed_command(context, attempt) {
        return Verdict::Excused(Excuse::UnknownLocalName);
    }
    not_the_proxy(if is_outside { Severity::Note } else { Severity::Warning })
}

/// Whether programs look up such a name only to see if it exists, as they do with their own or a peer Service's.
fn may_be_existence_check(attempt: &Attempt, answer: Answer) -> bool {
    match attempt.internal.as_ref().map(|internal| &internal.evidence) {
        // Resolvers answer in any way for a name that has no real domain.
        Some(
            InternalEvidence::OneLabel
            | InternalEvidence::ServiceAndNamespace
            | InternalEvidence::OwnName
            | InternalEvidence::Loopback,
        ) => true,
        Some(InternalEvidence::ServiceName | InternalEvidence::ClusterDomain(_)) => answer == Answer::NoSuchName,
        _ => false,
    }
}

/// Installers poll a port until it listens, so a refusal is judged only when the watch ends.
fn judge_refused_dial(context: &Context, attempt: &Attempt, peer: SocketAddr) -> Verdict {
    if context.moment != Moment::Final {
        return Verdict::Pending;
    }
    if context.installer_succeeded() {
        return Verdict::Excused(Excuse::InstallerSucceeded);
    }
    let is_cluster_port = ports::is_cluster(peer.port()) || ports::is_health(peer.port());
    let is_in_range = context.cluster.range_of(&Host::Address(peer.ip())).is_some();
    if is_cluster_port || is_in_range || attempt.actor.process.command {
        return not_the_proxy(Severity::Warning);
    }
    if is_internal_or_on_link(context, attempt) {
        Verdict::Excused(Excuse::ClosedPort)
    } else {
        not_the_proxy(Severity::Note)
    }
}

/// On the way to the outside, a proxy that no setting names may have a part in a course.
fn judge_course(context: &Context, attempt: &Attempt) -> Option<Verdict> {
    if !attempt.is_direct_inside() {
        return None;
    }
    // Servers and pods restart, and each time that cuts the watches and streams of their clients.
    if attempt.outcome() == Some(Outcome::Cut) && !has_failed_command(context, attempt) {
        return Some(Verdict::Excused(Excuse::DirectInside));
    }
    Some(judge_handshake(context, attempt, attempt.peer()?))
}

fn judge_handshake(context: &Context, attempt: &Attempt, peer: SocketAddr) -> Verdict {
    if peer.ip().is_loopback() || context.model.node.addresses.contains(&peer.ip()) {
        return Verdict::Excused(Excuse::OwnServer);
    }
    if context.installer_succeeded() {
        return Verdict::Excused(Excuse::InstallerSucceeded);
    }
    not_the_proxy(if has_failed_command(context, attempt) { Severity::Warning } else { Severity::Note })
}

/// Whether COMMAND made the attempt, and then exited with an error.
fn has_failed_command(context: &Context, attempt: &Attempt) -> bool {
    let status = context.model.end.and_then(|end| end.status);
    attempt.actor.process.command && status.is_some_and(|status| status != 0)
}

fn severity_of_failed_dial(context: &Context, attempt: &Attempt) -> Severity {
    if is_air_gapped(context) && !is_internal_or_on_link(context, attempt) { Severity::Note } else { Severity::Warning }
}

/// Whether the target is in the cluster or on the node's link.
fn is_internal_or_on_link(context: &Context, attempt: &Attempt) -> bool {
    attempt.internal.is_some() || attempt.peer().is_some_and(|peer| context.cluster.route_to(peer.ip()).is_some())
}

/// Whether nothing on the node names a proxy. Connections to the outside may then be meant to fail.
fn is_air_gapped(context: &Context) -> bool {
    context.proxies.known.is_empty()
}
