//! `unexplained-failure`: an attempt failed, and no other rule accuses or excuses it.
//!
//! The proxy may have a part in the failure, so the report must not give an all-clear.
//!
//! Example: a client sends `CONNECT a:b`, which names no host, and the proxy refuses it.

use super::{
    fault::{MissingFact, Symptom, Verdict},
    proxy_argument,
};
use crate::analysis::{attempts::Attempt, context::Context, verdict::Severity};

/// Reports the failure without blaming anything. Its gap rules out an all-clear.
pub fn accuse(context: &Context, attempt: &Attempt) -> Verdict {
    let otherwise =
        if proxy_argument::is_possible(context, attempt) { MissingFact::Purpose } else { MissingFact::Cause };
    let missing_fact = missing_fact(context, attempt).unwrap_or(otherwise);
    Verdict::Accused(Symptom::Unexplained(missing_fact), Severity::Warning)
}

/// What would have to be known before the proxy could be blamed or cleared.
pub fn missing_fact(context: &Context, attempt: &Attempt) -> Option<MissingFact> {
    if attempt.has_unreadable_target() {
        return Some(MissingFact::Target);
    }
    if attempt.proxy.is_some() {
        return None;
    }
    if proxy_argument::is_named(context, attempt) {
        return Some(MissingFact::Purpose);
    }
    let actor = attempt.actor;
    let target = attempt.target.as_ref().filter(|_| attempt.peer().is_some())?;
    let is_outside = attempt.internal.is_none();
    if is_outside && actor.program.is_relay() && attempt.non_http_service().is_none() {
        return Some(MissingFact::Client);
    }
    let may_be_proxy_itself = is_outside && context.proxies.may_be_proxy(actor, target);
    if may_be_proxy_itself || context.proxies.may_be_behind_service(&context.cluster, actor, target) {
        return Some(MissingFact::Peer);
    }
    if proxy_argument::is_likely(context, attempt) {
        return Some(MissingFact::Purpose);
    }
    None
}
