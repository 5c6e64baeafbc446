//! The attempts that worked, which no fix may reroute.

use foldhash::HashSet;
use indexmap::IndexMap;

use super::request::Request;
use crate::analysis::{actors::Actor, attempts::Attempt, faults::Fault, verdict::Severity};

/// The attempts that worked and that no error or warning is or was about, by actor.
pub struct Traffic<'a>(Vec<(&'a Actor<'a>, Vec<&'a Attempt<'a>>)>);

impl<'a> Traffic<'a> {
    /// Picks the working attempts out of all.
    pub fn new(attempts: &'a [Attempt<'a>], faults: &[Fault<'a>]) -> Self {
        let grave = faults.iter().filter(|fault| fault.severity > Severity::Note || fault.resolution.is_some());
        let accused: HashSet<*const Attempt> = grave.map(|fault| std::ptr::from_ref(fault.attempt)).collect();
        let mut by_actor = IndexMap::new();
        for attempt in attempts.iter().filter(|attempt| attempt.worked() && attempt.target.is_some()) {
            // No variable routes these.
            let is_beyond_variables =
                attempt.has_unnamed_proxy || (attempt.proxy.is_none() && attempt.beyond_a_proxy().is_some());
            if !is_beyond_variables && !accused.contains(&std::ptr::from_ref(attempt)) {
                by_actor.entry(attempt.actor.process.id).or_insert((attempt.actor, Vec::new())).1.push(attempt);
            }
        }
        Self(by_actor.into_values().collect())
    }

    /// Each actor that would get new values, with the requests that reach it and its working attempts.
    pub fn reached_by<'b>(&'b self, requests: &[&'b Request<'a>]) -> Vec<Reached<'a, 'b>> {
        let mut reached = Vec::new();
        for (actor, attempts) in &self.0 {
            let requests: Vec<&Request> = requests.iter().copied().filter(|request| request.reaches(actor)).collect();
            if !requests.is_empty() {
                reached.push(Reached { actor, requests, attempts });
            }
        }
        reached
    }
}

/// An actor that a fix would reach.
pub struct Reached<'a, 'b> {
    pub actor: &'a Actor<'a>,
    pub requests: Vec<&'b Request<'a>>,
    pub attempts: &'b [&'a Attempt<'a>],
}
