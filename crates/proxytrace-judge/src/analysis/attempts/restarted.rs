//! Predicts the routes that work today, and that a process would lose at its next start.
//!
//! A bad edit does no harm until the restart, when nobody remembers it. For example, containerd pulls through the
//! proxy, but its drop-in has since been deleted, so it will dial the registry directly.

use proxytrace_core::dialect::{ClientRoute, Decision};

use super::{
    attempt::{Attempt, Evidence},
    observed,
};
use crate::analysis::{actors::Actor, cluster::Confidence, context::Context};

/// A prediction for each attempt that worked, and that its actor's files would now send the wrong way.
pub fn attempts<'a>(context: &Context<'a>, observed: &[Attempt<'a>]) -> Vec<Attempt<'a>> {
    let mut attempts = Vec::new();
    for attempt in observed.iter().filter(|attempt| attempt.worked()) {
        if let Some(next) = &attempt.actor.next_start {
            attempts.extend(misrouted(context, attempt, next));
        }
    }
    attempts
}

fn misrouted<'a>(context: &Context, attempt: &Attempt<'a>, next: &'a Actor<'a>) -> Option<Attempt<'a>> {
    let follows_variables =
        attempt.likely_route_with(&context.effective_variables(attempt.actor)) == Some(attempt.route());
    if !follows_variables || attempt.has_unnamed_proxy || attempt.non_http_service().is_some() {
        return None;
    }
    let mut replayed = Attempt {
        target: attempt.target.clone(),
        protocol: attempt.protocol,
        client: attempt.client,
        internal: observed::classify(context, attempt),
        ..Attempt::new(next, Evidence::Replayed)
    };
    let variables = context.effective_variables(next);
    let decision = attempt.client?.decide(&variables, &attempt.url()?)?;
    let is_surely_inside = replayed.confidence() >= Some(Confidence::Listed);
    match (attempt.route(), decision) {
        (ClientRoute::Direct, Decision::Proxied { proxy, .. }) if is_surely_inside => {
            replayed.proxy = Some(proxy.url()?.target?);
            Some(replayed)
        }
        // A new entry for an outside host is assumed to be deliberate, but a missing proxy is not.
        (ClientRoute::Proxy, Decision::NoProxy) if replayed.internal.is_none() => Some(replayed),
        _ => None,
    }
}
