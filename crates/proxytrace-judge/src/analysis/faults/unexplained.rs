//! `unexplained-failure`: an attempt failed, and no other rule accuses or excuses it.
//!
//! The proxy may have a part in the failure, so the report must not give an all-clear.
//!
//! Example: a client sends `CONNECT a:b`, which names no host, and the proxy refuses it.

use proxytrace_core::{
    catalog::{filters::PROXY_HOST_NAMES, ports},
    event::Outcome,
    target::{Host, Scheme, Target},
};

use super::fault::{MissingFact, Symptom, Verdict};
use crate::analysis::{
    actors::Actor, attempts::Attempt, context::Context, proxies::may_be_proxy_port, verdict::Severity,
};

/// Reports the failure without blaming anything. Its gap rules out an all-clear.
pub fn accuse(context: &Context, attempt: &Attempt) -> Verdict {
    let missing_fact = missing_fact(context, attempt).unwrap_or(MissingFact::Cause);
    Verdict::Accused(Symptom::Unexplained(missing_fact), Severity::Warning)
}

/// What would have to be known before the proxy could be blamed or cleared.
pub fn missing_fact(context: &Context, attempt: &Attempt) -> Option<MissingFact> {
    if attempt.has_unreadable_target() {
        return Some(MissingFact::Target);
    }
    if attempt.proxy.is_some() || attempt.peer().is_none() {
        return None;
    }
    let actor = attempt.actor;
    let target = attempt.target.as_ref()?;
    let is_outside = attempt.internal.is_none();
    if is_outside && actor.program.is_relay() && attempt.non_http_service().is_none() {
        return Some(MissingFact::Client);
    }
    let may_be_proxy_itself = is_outside && context.proxies.may_be_proxy(actor, target);
    if may_be_proxy_itself || context.proxies.may_be_behind_service(&context.cluster, actor, target) {
        return Some(MissingFact::Peer);
    }
    if attempt.outcome().is_some_and(Outcome::is_failed_dial) && looks_like_proxy(context, actor, target) {
        return Some(MissingFact::Purpose);
    }
    None
}

/// Whether the target may be a proxy that was given as an argument, as with `curl -x`, and with a wrong port.
fn looks_like_proxy(context: &Context, actor: &Actor, target: &Target) -> bool {
    let Some(port) = target.port.filter(|port| may_be_proxy_port(*port)) else { return false };
    // Many a server on the usual ports has such a name, as proxy.golang.org does.
    if [Scheme::Http, Scheme::Https].iter().any(|scheme| scheme.default_port() == port) {
        return false;
    }
    let is_on_node = target.host.address().is_some_and(|address| context.model.node.addresses.contains(&address));
    let is_proxy_host = !is_on_node && context.proxies.is_proxy_host(actor, &target.host);
    port == ports::SQUID || is_proxy_host || has_name_of_proxy(&target.host)
}

pub fn has_name_of_proxy(host: &Host) -> bool {
    let word = host.first_label().trim_end_matches(|c: char| c.is_ascii_digit() || c == '-');
    PROXY_HOST_NAMES.contains(&word)
}
