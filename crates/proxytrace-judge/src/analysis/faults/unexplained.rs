//! `unexplained-failure`: an attempt failed, and no other rule accuses or excuses it.
//!
//! The proxy may have a part in the failure, so the report must not give an all-clear.
//!
//! Example: a client sends `CONNECT unix:`, which names no host, and the proxy refuses it.

use super::fault::{Doubt, Symptom, Verdict};
use crate::analysis::{attempts::Attempt, context::Context, verdict::Severity};

/// Reports the failure without blaming anything. Its gap rules out an all-clear.
pub fn accuse(context: &Context, attempt: &Attempt) -> Verdict {
    let doubt = doubt(context, attempt).unwrap_or(Doubt::Cause);
    Verdict::Accused(Symptom::Unexplained(doubt), Severity::Warning)
}

/// What would have to be known before the proxy could be blamed or cleared.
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
    let may_be_proxy_itself = is_outside && context.proxies.may_be_proxy(actor, target);
    if may_be_proxy_itself || context.proxies.may_be_behind_service(&context.cluster, actor, target) {
        return Some(Doubt::Peer);
    }
    None
}
