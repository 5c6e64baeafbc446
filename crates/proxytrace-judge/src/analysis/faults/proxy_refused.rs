//! `proxy-refused`: the proxy denied a request, could not reach its target, hung up, or gave no answer.
//!
//! The client cannot reach the target, although its settings may be right. The cure is mostly at the proxy.
//!
//! Example: containerd sends `CONNECT registry.k8s.io:443`, and the proxy's policy answers 403.

use proxytrace_core::event::{Outcome, ProcessId, Protocol};

use super::fault::{Refusal, Symptom, severity_by_actor};
use crate::analysis::{
    actors::Actor,
    attempts::{Attempt, Status},
    context::Context,
    verdict::Severity,
};

/// The statuses with which a sidecar says that it has no route. A proxy that cannot reach a host uses others.
const SIDECAR_STATUSES: [u16; 2] = [404, 426];

/// Accuses a request that the proxy denied, hung up on or left unanswered.
pub fn accuse(context: &Context, attempt: &Attempt) -> Option<(Symptom, Severity)> {
    if attempt.proxy.is_none() || !matches!(attempt.status, Status::Failed | Status::Silent) {
        return None;
    }
    // A proxy is right to refuse a target that is not a host.
    if attempt.has_unreadable_target() {
        return None;
    }
    let is_policy = attempt.reply().is_some_and(|reply| reply.is_policy_refusal());
    let refusal = match attempt.outcome()? {
        Outcome::Denied | Outcome::Closed if was_answered_by_sidecar(context, attempt) => Refusal::Sidecar,
        Outcome::Denied if is_policy => Refusal::Policy,
        Outcome::Denied => Refusal::Upstream,
        Outcome::Closed | Outcome::WrongProtocol => Refusal::HangUp,
        Outcome::Stalled => Refusal::Silence,
        Outcome::TlsStalled => Refusal::SilentTunnel,
        _ => return None,
    };
    // A client may give up on a plain request because the origin is slow.
    let may_be_origin = refusal == Refusal::Silence && attempt.protocol == Some(Protocol::Http);
    let severity =
        if attempt.status == Status::Silent || may_be_origin { Severity::Note } else { severity_by_actor(attempt) };
    Some((Symptom::ProxyRefused(refusal), severity))
}

/// Whether something in the pod took the request, and nothing shows that the proxy got it.
fn was_answered_by_sidecar(context: &Context, attempt: &Attempt) -> bool {
    let reply = attempt.reply();
    if reply.is_some_and(|reply| reply.error.is_some()) {
        return false;
    }
    let has_no_route = reply.is_some_and(|reply| SIDECAR_STATUSES.contains(&reply.status));
    match attempt.taken_by {
        Some(sidecar) => has_no_route || !has_sidecar_dialled_proxy(context, attempt, sidecar),
        None => has_no_route && context.sidecar_of(attempt.actor).is_some(),
    }
}

/// Whether the program named `sidecar`, in the attempt's own tenant, was seen to dial the attempt's proxy.
fn has_sidecar_dialled_proxy(context: &Context, attempt: &Attempt, sidecar: &str) -> bool {
    let is_sidecar =
        |other: &&Actor| other.is_running() && other.tenant == attempt.actor.tenant && other.name() == sidecar;
    let processes: Vec<ProcessId> = context.actors.iter().filter(is_sidecar).map(|other| other.process.id).collect();
    let mut dials = context.model.connections.iter().filter(|(_, tally)| tally.taken_by.is_none());
    dials.any(|(key, _)| processes.contains(&key.process) && Some(key.peer) == attempt.peer())
}
