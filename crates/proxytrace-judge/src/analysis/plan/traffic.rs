//! The attempts that worked, which no fix may reroute.

use foldhash::HashSet;
use indexmap::IndexMap;
use proxytrace_core::{event::Outcome, target::Target};

use super::request::Request;
use crate::analysis::{actors::Actor, attempts::Attempt, faults::Fault, verdict::Severity};

/// The attempts that worked and that no error or warning is or was about, by actor.
pub struct Traffic<'a> {
    working: Vec<(&'a Actor<'a>, Vec<&'a Attempt<'a>>)>,
    /// Every attempt that was seen to go to a proxy, however it ended.
    proxied: Vec<&'a Attempt<'a>>,
}

/// What the traffic shows of a proxy that a fix would set.
pub enum Record {
    Serves,
    Unseen,
    WantsLogin,
    /// It was never reached, or it refused every target that the fix is for.
    Fails,
}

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
        let proxied = attempts.iter().filter(|attempt| attempt.proxy.is_some() && !attempt.is_predicted());
        Self { working: by_actor.into_values().collect(), proxied: proxied.collect() }
    }

    /// How this proxy has treated others, as far as that bears on the request.
    pub fn record_of(&self, proxy: &Target, request: &Request) -> Record {
        let is_at_proxy = |attempt: &&Attempt| {
            let has_sound_url = attempt.naming().is_none_or(|(_, url)| url.flaws.is_empty());
            has_sound_url
                && attempt
                    .proxy
                    .as_ref()
                    .is_some_and(|own| own.host == proxy.host && own.port.is_none_or(|port| Some(port) == proxy.port))
        };
        let seen: Vec<&Attempt> = self.proxied.iter().copied().filter(is_at_proxy).collect();
        let is_refused = |accused: &Attempt| {
            let is_for_same = |attempt: &&&Attempt| attempt.target.is_some() && attempt.target == accused.target;
            let outcomes: Vec<_> = seen.iter().filter(is_for_same).map(|attempt| attempt.outcome()).collect();
            !outcomes.is_empty() && outcomes.iter().all(|outcome| *outcome == Some(Outcome::Denied))
        };
        if request.was_observed() && request.accused().all(is_refused) {
            return Record::Fails;
        }
        if seen.iter().any(|attempt| attempt.worked()) {
            return Record::Serves;
        }
        if seen.iter().any(|attempt| attempt.outcome() == Some(Outcome::AuthRequired)) {
            return Record::WantsLogin;
        }
        // A pod has routes and a resolver of its own.
        let mut of_node = seen.iter().filter(|attempt| !attempt.actor.process.own_network).peekable();
        let is_unreached =
            |attempt: &&Attempt| attempt.has_failed() && attempt.outcome().is_none_or(Outcome::is_failed_dial);
        if of_node.peek().is_some() && of_node.all(is_unreached) { Record::Fails } else { Record::Unseen }
    }

    /// Each actor that would get new values, with the requests that reach it and its working attempts.
    pub fn reached_by<'b>(&'b self, requests: &[&'b Request<'a>]) -> Vec<Reached<'a, 'b>> {
        let mut reached = Vec::new();
        for (actor, attempts) in &self.working {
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
