//! What a plan would have done to the recorded attempts.

use super::edits::Plan;
use crate::{
    diagnose::{Case, Replay, attempt::Attempt, beliefs::acted_on, group::Group, territory::Confidence, view::View},
    dialect::Route,
    proxy::Variables,
};

/// Bytes of lists that one finding may have matched. Attempts past it count as unknown.
const WORK: usize = 4 << 20;

/// `None` where the route is not what the fix is about.
pub fn replay(case: &Case, group: &Group, plan: &Plan) -> Option<Replay> {
    if group.lead().proxy.is_some() && group.lead().internal.is_none() {
        return None;
    }
    let is_affected = |view: &View| {
        view.owner == plan.by.owner
            || view.settings.is_some_and(|own| plan.consumers.iter().any(|edited| edited.consumer == own.consumer))
                && view.comes_from_files()
    };
    let accused: foldhash::HashSet<*const Attempt> =
        group.attempts.iter().map(|attempt| std::ptr::from_ref(*attempt)).collect();
    let others = group.all.iter().filter(|attempt| {
        !accused.contains(&std::ptr::from_ref(*attempt)) && attempt.worked() && is_affected(attempt.by)
    });
    let attempts = group.attempts.iter().map(|attempt| (*attempt, true)).chain(others.map(|attempt| (attempt, false)));

    let (mut replay, mut work) = (Replay::default(), 0);
    // A question that led to a dial is part of that dial.
    let has_dials = group.attempts.iter().any(|attempt| attempt.outcome().is_some());
    for (attempt, is_accused) in attempts.filter(|(attempt, _)| attempt.outcome().is_some() || !has_dials) {
        work += plan.changes.bytes() + attempt.by.variables.bytes();
        let taken = if attempt.proxy.is_some() { Route::Proxy } else { Route::Direct };
        let route = |variables: &Variables| Some(attempt.client?.decide(variables, &attempt.url()?)?.route());
        let before = acted_on(&case.territory, attempt.by);
        // A client that defied its dialect once cannot be predicted.
        let is_predictable = work < WORK && route(&before) == Some(taken);
        let after =
            is_predictable.then(|| route(&before.iter().chain(plan.changes.iter()).cloned().collect())).flatten();
        match after {
            Some(after) if after == taken => {}
            Some(_) if is_accused || attempt.confidence() == Some(Confidence::Certain) => {
                replay.repaired += attempt.count
            }
            Some(_) => replay.rerouted += attempt.count,
            None if is_accused => replay.unknown += attempt.count,
            None => {}
        }
    }
    Some(replay)
}
