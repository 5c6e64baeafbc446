//! Who reached what by which route, for a diagram.

use std::cmp::Reverse;

use foldhash::HashSet;
use indexmap::IndexMap;

use super::words;
use crate::analysis::{Analysis, attempts::Attempt, verdict::Severity};

const MAX_EDGES: usize = 64;

/// All the attempts of one program to reach one target by one route.
#[derive(Clone, Debug, PartialEq)]
pub struct Edge {
    pub process: String,
    /// `None` for a direct one.
    pub proxy: Option<String>,
    /// `None` where it got no further than the proxy.
    pub target: Option<String>,
    /// How it ended, in words.
    pub result: String,
    pub count: u64,
    /// An error or a warning is about it.
    pub is_wrong: bool,
}

/// The wrong ones first, then the busiest.
pub(super) fn of(analysis: &Analysis) -> Vec<Edge> {
    let accusations = analysis.mistakes.iter().flat_map(|(mistake, _)| &mistake.accusations);
    let grave = accusations.flat_map(|accusation| &accusation.faults).filter(|fault| fault.severity > Severity::Note);
    let wrong: HashSet<*const Attempt> = grave.map(|fault| std::ptr::from_ref(fault.attempt)).collect();

    let mut edges = IndexMap::<_, Edge>::new();
    for attempt in analysis.attempts.iter().filter(|attempt| !attempt.is_predicted()) {
        let is_wrong = wrong.contains(&std::ptr::from_ref(attempt));
        let is_excused_dial = attempt.proxy.is_none() && !attempt.worked() && !attempt.has_failed();
        if !is_wrong && (attempt.outcome().is_none() || is_excused_dial || attempt.actor.program.is_relay()) {
            continue;
        }
        let edge = edges.entry((attempt.actor.name(), &attempt.proxy, &attempt.target)).or_insert_with(|| Edge {
            process: attempt.actor.name().to_owned(),
            proxy: attempt.proxy.as_ref().map(ToString::to_string),
            target: attempt.target.as_ref().map(ToString::to_string),
            result: words::short_result(attempt),
            count: 0,
            is_wrong,
        });
        if !edge.is_wrong && (is_wrong || attempt.worked()) {
            edge.result = words::short_result(attempt);
        }
        edge.count += attempt.count;
        edge.is_wrong |= is_wrong;
    }
    let mut edges: Vec<Edge> = edges.into_values().collect();
    edges.sort_by_key(|edge| Reverse((edge.is_wrong, edge.proxy.is_some(), edge.count)));
    edges.truncate(MAX_EDGES);
    edges
}
