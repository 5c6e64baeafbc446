//! `external-direct`: a process tried to reach an outside host without the proxy, and failed or would fail.
//!
//! A node behind a proxy has no other way out, so the look-up fails or the dial hangs.
//!
//! Example: `curl` works in the shell, but image pulls hang, because systemd starts containerd without the shell's
//! `HTTPS_PROXY`.

use proxytrace_core::{
    catalog::{ProgramRole, ports},
    dialect::Decision,
    event::{Answer, Micros, Outcome, Request},
    proxy::{Tool, Variable},
    target::{Scheme, Url, is_private},
};

use super::{
    fault::{MissingFact, Symptom, severity_by_actor},
    unexplained,
};
use crate::analysis::{
    attempts::{Attempt, Trend},
    context::Context,
    verdict::Severity,
};

/// One look-up, with its two families and its search list, takes less than this.
const RETRYING_FOR: Micros = 2_000_000;

/// Accuses a direct attempt on an outside target that failed, or would fail, because it did not use the proxy.
pub fn accuse(context: &Context, attempt: &Attempt) -> Option<(Symptom, Severity)> {
    let is_direct_outside = attempt.target.is_some() && attempt.proxy.is_none() && attempt.internal.is_none();
    if !is_direct_outside || !(attempt.has_failed() || attempt.is_predicted()) {
        return None;
    }
    if attempt.failed_course().is_some() {
        return None;
    }
    if attempt.non_http_service().is_some() || unexplained::missing_fact(context, attempt).is_some() {
        return None;
    }
    let works_at_times = matches!(attempt.trend, Trend::Intermittent { .. });
    if works_at_times || is_resolvers_fault(context, attempt) || is_reachable_directly(context, attempt) {
        return None;
    }
    if !is_unclear_if_proxy_helps(context, attempt) {
        return Some((Symptom::ExternalDirect, severity_by_actor(attempt)));
    }
    // The dial worked, so something on the way may have taken it. A probe's exchange shows who answered.
    if attempt.is_direct_handshake()
        && attempt.exchange.is_none()
        && attempt.actor.program.role != ProgramRole::NetworkTool
    {
        return Some((Symptom::Unexplained(MissingFact::Responder), Severity::Warning));
    }
    Some((Symptom::ExternalDirect, Severity::Note))
}

/// Whether the actor surely has no proxy, on a node that has one.
fn lacks_known_proxy(context: &Context, attempt: &Attempt) -> bool {
    let actor = attempt.actor;
    !actor.has_proxy() && actor.knows_its_variables() && context.proxies.for_use_by(actor).is_some()
}

/// Whether the attempt is a look-up whose failure is blamed on the resolver, and not on a missing proxy.
fn is_resolvers_fault(context: &Context, attempt: &Attempt) -> bool {
    match attempt.answer() {
        Some(Answer::NoRoute) => true,
        Some(Answer::Unanswered) => !lacks_known_proxy(context, attempt),
        Some(Answer::Refused) => !attempt.actor.has_proxy() && context.proxies.for_use_by(attempt.actor).is_none(),
        _ => false,
    }
}

/// Whether the host needs no proxy: it is on the node's link, or it has a private address and answered.
fn is_reachable_directly(context: &Context, attempt: &Attempt) -> bool {
    let Some(peer) = attempt.peer() else { return false };
    let has_answered =
        attempt.outcome().is_some_and(|outcome| outcome == Outcome::Refused || !outcome.is_failed_dial());
    (has_answered && is_private(peer.ip())) || context.cluster.route_to(peer.ip()).is_some()
}

/// Whether it is unclear that a proxy setting would help.
fn is_unclear_if_proxy_helps(context: &Context, attempt: &Attempt) -> bool {
    let actor = attempt.actor;
    if actor.program.role == ProgramRole::NetworkTool {
        return true;
    }
    // Inside a company's network, an unusual port may carry any protocol. A runtime only ever speaks HTTP.
    let is_unusual = attempt.peer().is_some_and(|peer| is_private(peer.ip()) && !ports::is_web(peer.port()));
    if is_unusual && !actor.program.is_runtime() {
        return true;
    }
    if is_known_to_ignore_its_proxy(attempt) || has_lost_its_proxy(attempt) {
        return false;
    }
    if actor.has_proxy() { may_be_incidental_lookup(context, attempt) } else { !lacks_known_proxy(context, attempt) }
}

/// Whether the program has a proxy for this target, in a form that it is known to ignore.
fn is_known_to_ignore_its_proxy(attempt: &Attempt) -> bool {
    let actor = attempt.actor;
    let is_for_target =
        |key: &Variable| attempt.target.as_ref().is_some_and(|target| key.is_scoped_to_host(&target.host));
    let in_kubeconfig = actor.variables.iter().any(|key| key.tool() == Some(Tool::Kubeconfig) && is_for_target(key));
    in_kubeconfig || (actor.has_proxy() && actor.add_on().is_some())
}

/// Whether an ancestor has a proxy, and started the program without it.
fn has_lost_its_proxy(attempt: &Attempt) -> bool {
    !attempt.actor.has_proxy() && attempt.lost_proxy().is_some()
}

/// Whether the program keeps asking for the name, and was never seen to use a proxy.
fn keeps_asking(context: &Context, attempt: &Attempt) -> bool {
    let process = attempt.actor.process.id;
    let is_repeated = attempt.last_start.saturating_sub(attempt.first_start) >= RETRYING_FOR;
    let has_asked_proxy = || {
        let mut own = context.model.connections.keys().filter(|key| key.process == process);
        own.any(|key| key.request.as_ref().is_some_and(Request::is_for_proxy))
    };
    is_repeated && !context.model.existing.iter().any(|open| open.process == process) && !has_asked_proxy()
}

/// Whether the attempt is only a look-up that the program may have made for a log line, before it uses its proxy.
fn may_be_incidental_lookup(context: &Context, attempt: &Attempt) -> bool {
    if attempt.answer().is_none() || keeps_asking(context, attempt) {
        return false;
    }
    let (Some(url), Some(client)) = (attempt.url(), attempt.client) else { return true };
    [Scheme::Https, Scheme::Http].into_iter().all(|scheme| {
        let decision = client.decide(&attempt.actor.variables, &Url { scheme, ..url.clone() });
        matches!(decision, Some(Decision::Proxied { .. } | Decision::Exempt { .. }) | None)
    })
}
