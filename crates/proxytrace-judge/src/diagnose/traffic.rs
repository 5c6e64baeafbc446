//! Sums up which program reached which target by which route, for the diagram.

use std::cmp::Reverse;

use foldhash::HashSet;
use indexmap::IndexMap;

use super::phrases;
use crate::analysis::{Analysis, attempts::Attempt, verdict::Severity};

const MAX_FLOWS: usize = 64;

/// All the attempts of one program to reach one target by one route.
#[derive(Clone, Debug, PartialEq)]
pub struct Flow {
    pub process: String,
    /// `None` for a direct route.
    pub proxy: Option<String>,
    /// `None` where the attempts got no further than the proxy.
    pub target: Option<String>,
    /// How the attempts ended, in words.
    pub result: String,
    pub count: u64,
    /// An error or a warning is about one of the attempts.
    pub is_wrong: bool,
}

/// The flows of a node: the wrong ones first, then the proxied ones, then the busiest.
pub(super) fn flows(analysis: &Analysis) -> Vec<Flow> {
    let groups = analysis.mistakes.iter().flat_map(|(mistake, _)| &mistake.groups);
    let errors_and_warnings = groups.flat_map(|group| &group.faults).filter(|fault| fault.severity > Severity::Note);
    let wrong_attempts: HashSet<*const Attempt> =
        errors_and_warnings.map(|fault| std::ptr::from_ref(fault.attempt)).collect();

    let mut flows = IndexMap::<_, Flow>::new();
    for attempt in analysis.attempts.iter().filter(|attempt| !attempt.is_predicted()) {
        let is_wrong = wrong_attempts.contains(&std::ptr::from_ref(attempt));
        let is_excused_dial = attempt.proxy.is_none() && !attempt.worked() && !attempt.has_failed();
        let is_connection = attempt.outcome().is_some();
        let is_worth_drawing = is_wrong || (is_connection && !is_excused_dial && !attempt.actor.program.is_relay());
        if !is_worth_drawing {
            continue;
        }
        let flow = flows.entry((attempt.actor.name(), &attempt.proxy, &attempt.target)).or_insert_with(|| Flow {
            process: attempt.actor.name().to_owned(),
            proxy: attempt.proxy.as_ref().map(ToString::to_string),
            target: attempt.target.as_ref().map(ToString::to_string),
            result: phrases::short_result(attempt),
            count: 0,
            is_wrong,
        });
        // The result shown is that of the first wrong attempt, or else of the last that worked.
        if !flow.is_wrong && (is_wrong || attempt.worked()) {
            flow.result = phrases::short_result(attempt);
        }
        if !attempt.is_end_of_direct() {
            flow.count += attempt.count;
        }
        flow.is_wrong |= is_wrong;
    }
    let mut flows: Vec<Flow> = flows.into_values().collect();
    flows.sort_by_key(|flow| Reverse((flow.is_wrong, flow.proxy.is_some(), flow.count)));
    flows.truncate(MAX_FLOWS);
    flows
}
