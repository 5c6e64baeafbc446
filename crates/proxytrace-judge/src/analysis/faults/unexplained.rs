//! `unexplained-failure`: what remains of a failure that no rule accuses or excuses.

use super::fault::{Doubt, Symptom, Verdict};
use crate::analysis::{attempts::Attempt, context::Context, verdict::Severity};

/// The finding with the plain facts. It blames nobody, and its gap rules out an all-clear.
pub fn accuse(context: &Context, attempt: &Attempt) -> Verdict {
    Verdict::Accused(Symptom::Unexplained(doubt(context, attempt).unwrap_or(Doubt::Cause)), Severity::Warning)
}

/// What would have to be known before the proxy could be blamed or acquitted.
pub fn doubt(context: &Context, attempt: &Attempt) -> Option<Doubt> {
    if attempt.has_unreadable_target() {
        return Some(Doubt::Target);
    }
    if attempt.proxy.is_some() || attempt.peer().is_none() {
        return None;
    }
    let actor = attempt.actor;
    let target = attempt.target.as_ref()?;
    let is_outside = attempt.internal.is_none();
    if is_outside && actor.program.is_relay() && attempt.beyond_a_proxy().is_none() {
        return Some(Doubt::Client);
    }
    let may_be_unlocated = is_outside && context.proxies.may_be_proxy(actor, target);
    if may_be_unlocated || context.proxies.may_be_behind_service(&context.cluster, actor, target) {
        return Some(Doubt::Peer);
    }
    None
}
