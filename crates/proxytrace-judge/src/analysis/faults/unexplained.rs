//! `unexplained-failure`: an attempt failed, and no other rule accuses or excuses it.
//!
//! The proxy may have a part in the failure, so the report must not give an all-clear.
//!
//! Example: a client sends `CONNECT a:b`, which names no host, and the proxy refuses it.

use proxytrace_core::{
    catalog::{filters::PROXY_HOST_NAMES, ports},
    event::Outcome,
    proxy::Tool,
    target::{Host, Scheme, Target},
};

use super::fault::{MissingFact, Symptom, Verdict};
use crate::analysis::{
    actors::Actor, attempts::Attempt, cluster::InternalEvidence, context::Context, proxies::may_be_proxy_port,
    verdict::Severity,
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
    if attempt.proxy.is_some() {
        return None;
    }
    if may_be_proxy_in_arguments(context, attempt) {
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
    if attempt.outcome().is_some_and(Outcome::is_failed_dial) && looks_like_proxy(context, actor, target) {
        return Some(MissingFact::Purpose);
    }
    None
}

/// Whether the failed dial or look-up may have been for a proxy that the program was given as an argument.
fn may_be_proxy_in_arguments(context: &Context, attempt: &Attempt) -> bool {
    let Some(target) = &attempt.target else { return false };
    let is_other_port = |port| port == Scheme::Https.default_port() || !may_be_proxy_port(port);
    if target.port.is_some_and(is_other_port) {
        return false;
    }
    let takes_argument = attempt.actor.program.tool.is_some_and(Tool::takes_proxy_argument);
    // Another program's arguments may be for someone else, as in `helm --set proxy=`, and a look-up has no port to go by.
    let is_lookup_of_tool = attempt.answer().is_some() && takes_argument;
    if !is_lookup_of_tool && !attempt.outcome().is_some_and(Outcome::is_failed_dial) {
        return false;
    }
    let options = &context.model.options;
    let process = &attempt.actor.process;
    let is_command_itself = process.command && options.command.as_ref() == Some(&process.name);
    match options.proxy_in_arguments {
        Some(is_given) if is_command_itself => is_given,
        Some(true) if process.command => takes_argument,
        // The arguments are not known, as in a script. A health check on the node or in the cluster has such ports too.
        _ => {
            let evidence = attempt.internal.as_ref().map(|internal| &internal.evidence);
            let is_outside_cluster = matches!(evidence, None | Some(InternalEvidence::Listed(_)));
            takes_argument && is_outside_cluster && target.port.is_some_and(ports::is_usual_for_proxy)
        }
    }
}

/// Whether the target's port or name is a proxy's, whichever program dials it.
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
