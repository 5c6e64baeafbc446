//! `proxy-refused`.

use proxytrace_core::event::{Outcome, ProcessId, Protocol};

use super::fault::{Refusal, Symptom, by_importance};
use crate::analysis::{
    actors::Actor,
    attempts::{Attempt, Status},
    context::Context,
    proxy_use,
    verdict::Severity,
};

/// What a sidecar says where it has no route. A proxy that cannot reach a host says something else.
const SIDECAR_STATUSES: [u16; 2] = [404, 426];

/// Accuses a request that the proxy denied, hung up on or left unanswered.
pub fn accuse(context: &Context, attempt: &Attempt) -> Option<(Symptom, Severity)> {
    if attempt.proxy.is_none() || !matches!(attempt.status, Status::Failed | Status::Silent) {
        return None;
    }
    // A proxy is right to refuse what is no host.
    if attempt.has_unreadable_target() {
        return None;
    }
    let is_policy = attempt.reply().is_some_and(proxy_use::is_policy_refusal);
    let refusal = match attempt.outcome()? {
        Outcome::Denied | Outcome::Closed if was_answered_by_sidecar(context, attempt) => Refusal::Sidecar,
        Outcome::Denied if is_policy => Refusal::Policy,
        Outcome::Denied => Refusal::Upstream,
        Outcome::Closed | Outcome::WrongProtocol => Refusal::HangUp,
        Outcome::Stalled => Refusal::Silence,
        _ => return None,
    };
    // A client may give up on a plain request because the origin is slow.
    let may_be_origin = refusal == Refusal::Silence && attempt.protocol == Some(Protocol::Http);
    let severity =
        if attempt.status == Status::Silent || may_be_origin { Severity::Note } else { by_importance(attempt) };
    Some((Symptom::ProxyRefused(refusal), severity))
}

/// Whether something in the pod took the request, and nothing shows that the proxy got it.
fn was_answered_by_sidecar(context: &Context, attempt: &Attempt) -> bool {
    let (actor, reply) = (attempt.actor, attempt.reply());
    if reply.is_some_and(|reply| reply.error.is_some()) {
        return false;
    }
    let has_no_route = reply.is_some_and(|reply| SIDECAR_STATUSES.contains(&reply.status));
    let Some(taker) = attempt.taken_by else { return has_no_route && context.sidecar_of(actor).is_some() };
    let is_taker = |other: &&Actor| other.is_running() && other.tenant == actor.tenant && other.name() == taker;
    let takers: Vec<ProcessId> = context.actors.iter().filter(is_taker).map(|other| other.process.id).collect();
    let mut dials = context.model.connections.iter().filter(|(_, tally)| tally.taken_by.is_none());
    has_no_route || !dials.any(|(key, _)| takers.contains(&key.process) && Some(key.peer) == attempt.peer())
}
