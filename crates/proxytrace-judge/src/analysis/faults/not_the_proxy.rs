//! `not-the-proxy`: a direct attempt failed, and no proxy setting would change that.

use std::net::SocketAddr;

use proxytrace_core::{
    catalog::ports,
    event::{Answer, Outcome},
    target::{Host, is_link_local},
};

use super::{
    fault::{Symptom, Verdict},
    unexplained,
};
use crate::analysis::{
    attempts::{Attempt, Evidence, Excuse},
    cluster::Sign,
    context::{Context, Moment},
    mentions::Standing,
    verdict::Severity,
};

const SQUID_PORT: u16 = 3128;

/// Judges a failure that no earlier rule has blamed on a setting. `None` where the proxy may have a part in it.
pub fn judge(context: &Context, attempt: &Attempt) -> Option<Verdict> {
    if attempt.proxy.is_some() || unexplained::doubt(context, attempt).is_some() {
        return None;
    }
    match attempt.evidence {
        Evidence::Lookup { answer, .. } => match of_lookup(context, attempt, answer) {
            Verdict::Excused(Excuse::UnknownLocalName) if has_name_of_proxy(attempt) => None,
            verdict => Some(verdict),
        },
        Evidence::Connection { peer, outcome: Outcome::Refused, .. } => match of_refusal(context, attempt, peer) {
            Verdict::Excused(Excuse::ClosedPort) if is_port_of_proxy(context, peer.port()) => None,
            verdict => Some(verdict),
        },
        // Programs try the metadata address to learn whether they are in a cloud.
        Evidence::Connection { peer, .. } if is_link_local(peer.ip()) => Some(innocent(Severity::Note)),
        Evidence::Connection { outcome, .. } if outcome.is_failed_dial() => {
            Some(innocent(of_lost_dial(context, attempt)))
        }
        Evidence::Connection { peer, .. } if attempt.is_direct_handshake() => {
            Some(of_handshake(context, attempt, peer))
        }
        Evidence::Connection { .. } | Evidence::Predicted { .. } | Evidence::Replayed | Evidence::Setting(_) => None,
    }
}

/// A program may be given its proxy as an argument, as with `curl -x`, and arguments are not recorded.
fn has_name_of_proxy(attempt: &Attempt) -> bool {
    attempt.target.as_ref().is_some_and(|target| target.host.first_label() == "proxy")
}

/// A web port has too many other uses to tell.
fn is_port_of_proxy(context: &Context, port: u16) -> bool {
    let mut of_node = context.proxies.known.iter().filter(|known| known.standing == Standing::Node);
    let is_known = of_node.any(|known| known.url.ports().contains(&port));
    port == SQUID_PORT || (is_known && !ports::is_web(port))
}

fn innocent(severity: Severity) -> Verdict {
    Verdict::Accused(Symptom::NotTheProxy, severity)
}

fn of_lookup(context: &Context, attempt: &Attempt, answer: Answer) -> Verdict {
    let is_outside = attempt.internal.is_none();
    // A program that cannot use the proxy needs the name itself.
    if attempt.actor.program.speaks.is_some() && is_outside && !is_air_gapped(context) {
        return innocent(Severity::Warning);
    }
    if answer.is_silence() || (answer == Answer::Refused && is_outside) {
        let may_be_update_check = (is_outside || answer == Answer::NoRoute) && !attempt.actor.program.is_runtime();
        return innocent(if may_be_update_check && is_air_gapped(context) {
            Severity::Note
        } else {
            Severity::Warning
        });
    }
    if may_not_exist(attempt, answer) && !has_failed_command(context, attempt) {
        return Verdict::Excused(Excuse::UnknownLocalName);
    }
    innocent(if is_outside { Severity::Note } else { Severity::Warning })
}

/// Whether programs ask for such a name to see if it is there, as for their own or for that of a peer's Service.
fn may_not_exist(attempt: &Attempt, answer: Answer) -> bool {
    match attempt.internal.as_ref().map(|internal| &internal.sign) {
        // Resolvers answer in any way for a name that has no real domain.
        Some(Sign::OneLabel | Sign::ServiceAndNamespace | Sign::OwnName | Sign::Loopback) => true,
        Some(Sign::ServiceName | Sign::ClusterDomain(_)) => answer == Answer::NoSuchName,
        _ => false,
    }
}

/// Installers poll a port until it listens, so only the end can tell.
fn of_refusal(context: &Context, attempt: &Attempt, peer: SocketAddr) -> Verdict {
    if context.moment != Moment::Final {
        return Verdict::Pending;
    }
    if context.installer_succeeded() {
        return Verdict::Excused(Excuse::InstallerSucceeded);
    }
    let is_cluster_port = ports::is_cluster(peer.port()) || ports::is_health(peer.port());
    let is_in_range = context.cluster.range_of(&Host::Address(peer.ip())).is_some();
    if is_cluster_port || is_in_range || attempt.actor.process.command {
        return innocent(Severity::Warning);
    }
    if is_near(context, attempt) { Verdict::Excused(Excuse::ClosedPort) } else { innocent(Severity::Note) }
}

fn of_handshake(context: &Context, attempt: &Attempt, peer: SocketAddr) -> Verdict {
    if peer.ip().is_loopback() || context.model.node.addresses.contains(&peer.ip()) {
        return Verdict::Excused(Excuse::OwnServer);
    }
    if context.installer_succeeded() {
        return Verdict::Excused(Excuse::InstallerSucceeded);
    }
    innocent(if has_failed_command(context, attempt) { Severity::Warning } else { Severity::Note })
}

/// Whether it is an attempt of COMMAND's, and COMMAND failed.
fn has_failed_command(context: &Context, attempt: &Attempt) -> bool {
    let status = context.model.end.and_then(|end| end.status);
    attempt.actor.process.command && status.is_some_and(|status| status != 0)
}

fn of_lost_dial(context: &Context, attempt: &Attempt) -> Severity {
    if is_air_gapped(context) && !is_near(context, attempt) { Severity::Note } else { Severity::Warning }
}

/// Whether the target is in the cluster or on the node's link.
fn is_near(context: &Context, attempt: &Attempt) -> bool {
    attempt.internal.is_some() || attempt.peer().is_some_and(|peer| context.cluster.route_to(peer.ip()).is_some())
}

/// Whether nothing on the node names a proxy. Whatever goes outside may then be meant to fail.
fn is_air_gapped(context: &Context) -> bool {
    context.proxies.known.is_empty()
}
