//! `not-the-proxy`: a direct attempt failed, and no proxy setting would change that.

use super::fault::Symptom;
use crate::{
    analysis::{
        attempts::{Attempt, Evidence},
        context::{Context, Moment},
        verdict::Severity,
    },
    catalog::ports,
    event::{Answer, Outcome},
    target::{Host, is_link_local},
};

/// Names a direct failure that no earlier rule has blamed on a setting.
pub fn accuse(context: &Context, attempt: &Attempt) -> Option<(Symptom, Severity)> {
    let target = attempt.target.as_ref()?;
    if attempt.proxy.is_some() || !attempt.has_failed() {
        return None;
    }
    if attempt.internal.is_none() && context.proxies.may_be_proxy(attempt.actor, target) {
        return None;
    }
    let severity = match attempt.evidence {
        Evidence::Lookup { answer, .. } => of_lookup(context, attempt, answer)?,
        Evidence::Connection { peer, outcome: Outcome::Refused, .. } => of_refusal(context, attempt, peer)?,
        // Programs try the metadata address to learn whether they are in a cloud.
        Evidence::Connection { peer, .. } if is_link_local(peer.ip()) => Severity::Note,
        Evidence::Connection { outcome, .. } if outcome.is_failed_dial() => of_lost_dial(context, attempt),
        _ => return None,
    };
    Some((Symptom::NotTheProxy, severity))
}

fn of_lookup(context: &Context, attempt: &Attempt, answer: Answer) -> Option<Severity> {
    let is_outside = attempt.internal.is_none();
    let is_resolvers_fault = answer.is_silence() || (answer == Answer::Refused && is_outside);
    // A program that cannot use the proxy needs the name itself.
    if attempt.actor.program.speaks.is_some() && is_outside && !is_air_gapped(context) {
        return Some(Severity::Warning);
    }
    if !is_resolvers_fault {
        return None;
    }
    let may_be_update_check = (is_outside || answer == Answer::NoRoute) && !attempt.actor.program.is_runtime();
    Some(if may_be_update_check && is_air_gapped(context) { Severity::Note } else { Severity::Warning })
}

/// Installers poll a port until it listens, so only the end can tell.
fn of_refusal(context: &Context, attempt: &Attempt, peer: std::net::SocketAddr) -> Option<Severity> {
    if context.moment != Moment::Final || context.installer_succeeded() {
        return None;
    }
    let is_cluster_port = ports::is_cluster(peer.port()) || ports::is_health(peer.port());
    let is_in_range = context.cluster.range_of(&Host::Address(peer.ip())).is_some();
    if is_cluster_port || is_in_range || attempt.actor.process.command {
        return Some(Severity::Warning);
    }
    if is_near(context, attempt) { None } else { Some(Severity::Note) }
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
