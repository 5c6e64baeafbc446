//! What a fix would have done to the recorded attempts.

use proxytrace_core::proxy::{Variable, Variables};

use super::{edits::PROXY_NAMES, fix::Withheld, keys, request::Request, traffic::Traffic};
use crate::analysis::{actors::Actor, attempts::Attempt, causes::Remedy, context::Context, verdict::Replay};

/// How many bytes of lists one replay may match. Attempts past that count as unknown.
const MAX_WORK: usize = 4 << 20;

/// The result of a replay.
#[derive(Default)]
pub struct Outcome {
    replay: Replay,
    /// Some recorded attempt took the wrong route, so there was something to repair.
    has_accused: bool,
    work: usize,
}

impl Outcome {
    /// Why the fix must not be offered.
    pub fn objection(&self) -> Option<Withheld> {
        if self.replay.rerouted > 0 {
            return Some(Withheld::Reroutes(self.replay.rerouted));
        }
        if self.has_accused && self.replay.repaired == 0 && self.replay.unknown == 0 {
            return Some(Withheld::RepairsNothing);
        }
        None
    }

    /// The figures, if a route was what went wrong.
    pub fn shown(&self) -> Option<Replay> {
        if self.has_accused { Some(self.replay) } else { None }
    }

    /// Whether the attempt would take another route, or `None` if that cannot be told.
    fn would_change(&mut self, attempt: &Attempt, before: &Variables, after: &Variables) -> Option<bool> {
        self.work += before.bytes() + after.bytes();
        // A client that has defied its dialect once cannot be predicted.
        if self.work > MAX_WORK || attempt.route_with(before)? != attempt.route() {
            return None;
        }
        Some(attempt.route_with(after)? != attempt.route())
    }
}

/// Tries the requests on the attempts that they accuse, and on those that worked.
pub fn replay<'a>(context: &Context, requests: &[Request<'a>], list: Option<&str>, traffic: &Traffic<'a>) -> Outcome {
    let mut outcome = Outcome::default();
    let mut accused = foldhash::HashSet::default();
    for request in requests.iter().filter(|request| request.was_observed()) {
        // A question that led to a dial is part of that dial.
        let has_dials = request.accused().any(|attempt| attempt.outcome().is_some());
        for attempt in request.accused().filter(|attempt| took_wrong_route(attempt)) {
            accused.insert(std::ptr::from_ref(attempt));
            if has_dials && attempt.outcome().is_none() {
                continue;
            }
            outcome.has_accused = true;
            let before = context.acted_on(attempt.actor);
            let after = if outcome.work > MAX_WORK {
                Variables::default()
            } else {
                fixed(context, attempt.actor, &before, &[request], list)
            };
            match outcome.would_change(attempt, &before, &after) {
                Some(true) => outcome.replay.repaired += attempt.count,
                Some(false) => {}
                None => outcome.replay.unknown += attempt.count,
            }
        }
    }
    // A restart reroutes only what the files exempt, as the next start would anyway.
    let edits: Vec<&Request> = requests.iter().filter(|request| !matches!(request.remedy, Remedy::Restart)).collect();
    for reached in traffic.reached_by(&edits) {
        let before = context.acted_on(reached.actor);
        let after = fixed(context, reached.actor, &before, &reached.requests, list);
        for attempt in reached.attempts.iter().filter(|attempt| !accused.contains(&std::ptr::from_ref(**attempt))) {
            if outcome.would_change(attempt, &before, &after) == Some(true) {
                outcome.replay.rerouted += attempt.count;
            }
        }
    }
    outcome
}

/// Whether the request would send the proxy an attempt that works direct.
pub fn would_proxy_what_works<'a>(context: &Context, request: &Request<'a>, traffic: &Traffic<'a>) -> bool {
    let mut outcome = Outcome::default();
    traffic.reached_by(&[request]).iter().any(|reached| {
        let before = context.acted_on(reached.actor);
        let after = fixed(context, reached.actor, &before, &[request], None);
        let mut direct = reached.attempts.iter().filter(|attempt| attempt.proxy.is_none());
        direct.any(|attempt| outcome.would_change(attempt, &before, &after) == Some(true))
    })
}

/// The variables that the request's own actor would have.
pub fn variables_after(context: &Context, request: &Request, list: Option<&str>) -> Variables {
    fixed(context, request.actor, &context.acted_on(request.actor), &[request], list)
}

/// Whether the route is what is wrong with an accused attempt, and not the proxy's own conduct.
fn took_wrong_route(attempt: &Attempt) -> bool {
    attempt.target.is_some() && (attempt.proxy.is_none() || attempt.internal.is_some())
}

/// The variables that the actor would have after these requests.
fn fixed(context: &Context, actor: &Actor, before: &Variables, requests: &[&Request], list: Option<&str>) -> Variables {
    let mut variables = before.clone();
    for request in requests {
        match &request.remedy {
            Remedy::Restart => variables = context.after_restart(actor),
            Remedy::AddProxy(url) => {
                let value = url.tidy(None).unwrap_or_default();
                for name in PROXY_NAMES.into_iter().flatten() {
                    if variables.first_of(&[name]).is_none() {
                        Variable::new(name, &value).into_iter().for_each(|proxy| variables.set(proxy));
                    }
                }
            }
            Remedy::Rewrite { old, new, .. } => {
                let value = new.tidy(None).unwrap_or_default();
                for own in before.iter().chain([*old]).filter(|own| own.has_same_value(old)) {
                    variables.set(own.rewritten(&value));
                }
            }
            Remedy::SetKeys { .. } => keys::values(request, list).into_iter().for_each(|key| variables.set(key)),
            Remedy::None | Remedy::Exempt | Remedy::Unexempt(_) => {}
        }
    }
    match list {
        Some(list) if requests.iter().any(|request| request.sets_list()) => variables.with_exemptions(list),
        _ => variables,
    }
}
