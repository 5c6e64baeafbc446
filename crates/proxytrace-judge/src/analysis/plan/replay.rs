//! Works out which routes the recorded attempts would have taken after a fix. It sends nothing.

use proxytrace_core::proxy::{Variable, Variables};

use super::{edits::PROXY_NAMES, fix::WithholdReason, keys, request::FixRequest, traffic::Traffic};
use crate::analysis::{actors::Actor, attempts::Attempt, causes::Remedy, context::Context, verdict::Replay};

/// How many bytes of lists one replay may match. Attempts past that count as unknown.
const MAX_MATCHED_BYTES: usize = 4 << 20;

/// Compares routes under two sets of variables, until `MAX_MATCHED_BYTES` are used up.
#[derive(Default)]
struct RouteComparer {
    matched_bytes: usize,
}

impl RouteComparer {
    fn is_exhausted(&self) -> bool {
        self.matched_bytes > MAX_MATCHED_BYTES
    }

    /// Whether the attempt would take another route, or `None` if that cannot be told.
    fn would_change(&mut self, attempt: &Attempt, before: &Variables, after: &Variables) -> Option<bool> {
        self.matched_bytes += before.bytes() + after.bytes();
        // A client that did not follow its dialect's rules in this attempt cannot be predicted.
        if self.is_exhausted() || attempt.route_with(before)? != attempt.route() {
            return None;
        }
        Some(attempt.route_with(after)? != attempt.route())
    }
}

/// Replays the attempts that the requests accuse, and those that worked.
///
/// Fails if the fix would reroute what works, or would repair nothing. Gives `None` if no wrong route was recorded.
pub fn check<'a>(
    context: &Context,
    requests: &[FixRequest<'a>],
    list: Option<&str>,
    traffic: &Traffic<'a>,
) -> Result<Option<Replay>, WithholdReason> {
    let mut comparer = RouteComparer::default();
    let mut replay = Replay::default();
    let mut has_wrong_route = false;
    let mut accused = foldhash::HashSet::default();
    for request in requests.iter().filter(|request| request.was_observed()) {
        let has_dials = request.accused().any(|attempt| attempt.outcome().is_some());
        for attempt in request.accused().filter(|attempt| took_wrong_route(attempt)) {
            accused.insert(std::ptr::from_ref(attempt));
            // A look-up that led to a dial is counted with that dial.
            if has_dials && attempt.outcome().is_none() {
                continue;
            }
            has_wrong_route = true;
            if comparer.is_exhausted() {
                replay.unknown += attempt.count;
                continue;
            }
            let before = context.effective_variables(attempt.actor);
            let after = apply(context, attempt.actor, &before, &[request], list);
            match comparer.would_change(attempt, &before, &after) {
                Some(true) => replay.repaired += attempt.count,
                Some(false) => {}
                None => replay.unknown += attempt.count,
            }
        }
    }
    // A restart reroutes only what the files exempt, as the next start would anyway.
    let edits: Vec<&FixRequest> =
        requests.iter().filter(|request| !matches!(request.remedy, Remedy::Restart)).collect();
    for affected in traffic.affected_by(&edits) {
        let before = context.effective_variables(affected.actor);
        let after = apply(context, affected.actor, &before, &affected.requests, list);
        for attempt in affected.attempts.iter().filter(|attempt| !accused.contains(&std::ptr::from_ref(**attempt))) {
            if comparer.would_change(attempt, &before, &after) == Some(true) {
                replay.rerouted += attempt.count;
            }
        }
    }
    if replay.rerouted > 0 {
        return Err(WithholdReason::Reroutes(replay.rerouted));
    }
    if !has_wrong_route {
        return Ok(None);
    }
    if replay.repaired == 0 && replay.unknown == 0 {
        return Err(WithholdReason::RepairsNothing);
    }
    Ok(Some(replay))
}

/// Whether the request would send the proxy an attempt that works direct.
pub fn would_proxy_what_works<'a>(context: &Context, request: &FixRequest<'a>, traffic: &Traffic<'a>) -> bool {
    let mut comparer = RouteComparer::default();
    traffic.affected_by(&[request]).iter().any(|affected| {
        let before = context.effective_variables(affected.actor);
        let after = apply(context, affected.actor, &before, &[request], None);
        let mut direct = affected.attempts.iter().filter(|attempt| attempt.proxy.is_none());
        direct.any(|attempt| comparer.would_change(attempt, &before, &after) == Some(true))
    })
}

/// The variables that the request's own actor would have after it.
pub fn variables_after(context: &Context, request: &FixRequest, list: Option<&str>) -> Variables {
    apply(context, request.actor, &context.effective_variables(request.actor), &[request], list)
}

/// Whether an accused attempt took the wrong route, as opposed to failing at the proxy on the right one.
fn took_wrong_route(attempt: &Attempt) -> bool {
    attempt.target.is_some() && (attempt.proxy.is_none() || attempt.internal.is_some())
}

/// The variables that the actor would have after these requests.
fn apply(
    context: &Context,
    actor: &Actor,
    before: &Variables,
    requests: &[&FixRequest],
    list: Option<&str>,
) -> Variables {
    let mut variables = before.clone();
    for request in requests {
        match &request.remedy {
            Remedy::Restart => variables = context.after_restart(actor),
            Remedy::AddProxy(url) => {
                let value = url.corrected(None).unwrap_or_default();
                for name in PROXY_NAMES.into_iter().flatten() {
                    if variables.first_of(&[name]).is_none()
                        && let Some(proxy) = Variable::new(name, &value)
                    {
                        variables.set(proxy);
                    }
                }
            }
            Remedy::Rewrite { old, new, .. } => {
                let value = new.corrected(None).unwrap_or_default();
                for own in before.iter().chain([*old]).filter(|own| own.has_same_value(old)) {
                    variables.set(own.rewritten(&value));
                }
            }
            Remedy::SetKeys { .. } => {
                for key in keys::values(request, list) {
                    variables.set(key);
                }
            }
            Remedy::None | Remedy::Exempt | Remedy::Unexempt(_) => {}
        }
    }
    match list {
        Some(list) if requests.iter().any(|request| request.sets_list()) => variables.with_exemptions(list),
        _ => variables,
    }
}
