//! Finds the failures that a success excuses: retries, the other address family, search lists and 407 rounds.
//!
//! Healthy clients fail all the time on their way to a success, and reporting that would bury the real faults. For
//! example, a dial over IPv6 has no route, and the dial over IPv4 that follows it works.

use std::{
    hash::BuildHasher,
    net::{IpAddr, SocketAddr},
};

use foldhash::{HashMap, quality::RandomState};
use proxytrace_core::{
    event::{Answer, EXCUSE_WAIT, LONG_STALL, LoginOffer, Micros, Outcome, Protocol},
    target::Target,
};

use super::{
    attempt::Attempt,
    status::{Excuse, Status},
    trends::RelatedSuccesses,
};
use crate::{
    analysis::context::Moment,
    model::{
        ConnectionKey, Tally,
        operations::{ConnectionFacts, Operation, Question},
    },
};

/// How long a resolver may take over one search list.
pub const SEARCH_DURATION: Micros = 10_000_000;
/// How long after one address family has failed a client may take to try the other.
const FALLBACK_DURATION: Micros = 10_000_000;
/// A client that gives up sooner has cancelled its request, and says nothing about the proxy.
const SHORT_WAIT: Micros = 3_000_000;
/// If a client gives up on this many requests, that is a failure too.
pub const MANY_SILENCES: u64 = 3;
/// How many 407 challenges are normal for a client that does send its login at other times.
const CHALLENGES_IN_ROUND: u64 = 2;
/// The key under which any actor's dials are noted. A port that refused one actor and later accepts another is up.
const ANY_ACTOR: u64 = 0;

/// The time from the first to the last success at one operation.
#[derive(Clone, Copy)]
struct SuccessPeriod {
    first_start: Micros,
    last_end: Micros,
    /// The process that had the last success.
    pid: u32,
}

/// The failures that began no later than `until` have this excuse.
#[derive(Clone, Copy)]
struct ExcuseWindow {
    until: Micros,
    excuse: Excuse,
}

impl ExcuseWindow {
    /// Whether it excuses even the row's latest failure.
    fn includes(self, tally: &Tally) -> bool {
        self.until >= tally.last_start
    }
}

/// When each actor reached each operation.
#[derive(Default)]
pub struct Successes {
    /// By the hash of an actor and an operation, so that no name is copied.
    periods: HashMap<u64, SuccessPeriod>,
    /// The addresses at which each actor has reached each host and port.
    peers: HashMap<(u64, Target), Vec<SocketAddr>>,
    /// The node's resolvers. An answer from any of them makes up for the others.
    resolvers: Vec<IpAddr>,
    hasher: RandomState,
}

impl Successes {
    pub fn new(resolvers: &[IpAddr]) -> Self {
        Self { resolvers: resolvers.to_vec(), ..Self::default() }
    }

    fn note(&mut self, actor: u64, operation: Operation, tally: &Tally) {
        let own = SuccessPeriod { first_start: tally.first_start, last_end: tally.last_end, pid: tally.pid };
        self.note_period(actor, operation, own);
    }

    fn note_period(&mut self, actor: u64, operation: Operation, own: SuccessPeriod) {
        let period = self.periods.entry(self.hasher.hash_one((actor, operation))).or_insert(own);
        period.first_start = period.first_start.min(own.first_start);
        if own.last_end >= period.last_end {
            period.last_end = own.last_end;
            period.pid = own.pid;
        }
    }

    fn period(&self, actor: u64, operation: Operation) -> Option<SuccessPeriod> {
        self.periods.get(&self.hasher.hash_one((actor, operation))).copied()
    }

    /// Notes what this row of connections has shown to work.
    pub fn note_connection(&mut self, attempt: &Attempt, key: &ConnectionKey, tally: &Tally) {
        if attempt.failed_course().is_some() {
            return self.note_opening(attempt, key, tally);
        }
        let operations = contact(attempt, key, tally).proven_operations();
        let Some(dialled) = dialled(attempt) else { return };
        if operations.is_empty() {
            return;
        }
        let is_direct_from_node = attempt.proxy.is_none() && !attempt.actor.process.own_network;
        for operation in operations {
            self.note(attempt.actor.key, operation, tally);
            if matches!(operation, Operation::Dial(_)) && is_direct_from_node {
                self.note(ANY_ACTOR, operation, tally);
            }
        }
        let peers = self.peers.entry((attempt.actor.key, dialled.clone())).or_default();
        // Two are enough to tell whether there is another.
        if peers.len() < 2 && !peers.contains(&key.peer) {
            peers.push(key.peer);
        }
    }

    /// Notes that the proxy served the requests for these tunnels, although the tunnels then failed.
    fn note_opening(&mut self, attempt: &Attempt, key: &ConnectionKey, tally: &Tally) {
        let Some(start) = tally.last_ended_start else { return };
        if attempt.is_end_of_direct() {
            return;
        }
        let period = SuccessPeriod { first_start: tally.first_start.min(start), last_end: start, pid: tally.pid };
        let opening = ConnectionFacts { outcome: Outcome::Served, ..contact(attempt, key, tally) };
        for operation in opening.proven_operations() {
            self.note_period(attempt.actor.key, operation, period);
        }
    }

    /// Notes what a resolver's answers have shown to work.
    pub fn note_question(&mut self, actor: u64, question: Question, tally: &Tally) {
        for operation in question.proven_operations() {
            self.note(actor, operation, tally);
        }
    }

    /// What a row of connections amounts to, before its trend is known.
    pub fn judge_connection(
        &self,
        attempt: &Attempt,
        key: &ConnectionKey,
        tally: &Tally,
        moment: Moment,
    ) -> (Status, RelatedSuccesses) {
        let contact = contact(attempt, key, tally);
        let outcome = contact.outcome;
        if outcome.is_success() {
            return (Status::Worked, RelatedSuccesses::NONE);
        }
        if !outcome.is_failure() {
            return (Status::Unfinished, RelatedSuccesses::NONE);
        }
        let windows = self.windows_of_connection(attempt, contact, tally);
        let mut status = status_of_failure(tally, &windows, moment);
        if status == Status::Failed && outcome == Outcome::Stalled {
            status = status_of_silence(attempt, tally, moment);
        }
        let peers = dialled(attempt).and_then(|dialled| self.peers.get(&(attempt.actor.key, dialled.clone())));
        let peers = peers.map_or(&[][..], Vec::as_slice);
        let related = RelatedSuccesses {
            is_later: windows.iter().any(|window| window.includes(tally)),
            has_other_address: outcome.is_failed_dial() && peers.iter().any(|other| *other != key.peer),
            has_ever_worked: peers.contains(&key.peer),
        };
        (status, related)
    }

    fn windows_of_connection(&self, attempt: &Attempt, contact: ConnectionFacts, tally: &Tally) -> Vec<ExcuseWindow> {
        let mut windows = Vec::new();
        let is_own_loopback = attempt.actor.process.own_network && contact.peer.ip().is_loopback();
        let may_open = contact.outcome == Outcome::Refused && attempt.proxy.is_none() && !is_own_loopback;
        for operation in contact.excusing_operations() {
            if let Some(period) = self.period(attempt.actor.key, operation) {
                windows.extend(window_of_connection(attempt, contact, tally, operation, period));
            }
            if may_open && let Some(period) = self.period(ANY_ACTOR, operation) {
                windows.push(ExcuseWindow { until: period.last_end, excuse: Excuse::PortOpened });
            }
        }
        windows
    }

    /// What a row of failed DNS questions amounts to, before its trend is known.
    pub fn judge_question(
        &self,
        actor: u64,
        question: Question,
        tally: &Tally,
        may_be_guess: bool,
        moment: Moment,
    ) -> (Status, RelatedSuccesses) {
        let has_own_server = question.answer == Answer::OtherUnanswered && !self.resolvers.contains(&question.resolver);
        let mut windows = Vec::new();
        for operation in question.excusing_operations() {
            let Some(SuccessPeriod { last_end, .. }) = self.period(actor, operation) else { continue };
            let is_in_same_search = last_end.saturating_sub(SEARCH_DURATION) <= tally.last_start;
            windows.push(match operation {
                Operation::HearFromResolver(_) => ExcuseWindow { until: last_end, excuse: Excuse::LaterSuccess },
                // What another resolver says is no help to a program that needs this one.
                _ if has_own_server => continue,
                Operation::ResolveLabel(_) if !may_be_guess || !is_in_same_search => continue,
                Operation::ResolveLabel(_) => ExcuseWindow { until: last_end, excuse: Excuse::SearchList },
                // A and AAAA are asked together, so either may be answered first.
                Operation::Resolve(_) => {
                    ExcuseWindow { until: last_end.saturating_add(EXCUSE_WAIT), excuse: Excuse::LaterSuccess }
                }
                _ => ExcuseWindow { until: last_end, excuse: Excuse::LaterSuccess },
            });
        }
        let is_later = windows.iter().any(|window| window.includes(tally));
        (status_of_failure(tally, &windows, moment), RelatedSuccesses { is_later, ..RelatedSuccesses::NONE })
    }
}

/// The proxy or, without one, the target.
fn dialled<'a>(attempt: &'a Attempt) -> Option<&'a Target> {
    attempt.proxy.as_ref().or(attempt.target.as_ref())
}

/// The row as the analysis reads it: it has the proxy's name, and has no request if the peer is not a proxy.
fn contact<'a>(attempt: &'a Attempt, key: &'a ConnectionKey, tally: &Tally) -> ConnectionFacts<'a> {
    ConnectionFacts {
        peer: key.peer,
        name: dialled(attempt).map(|dialled| &dialled.host),
        request: if attempt.protocol.is_some() { key.request.as_ref() } else { None },
        outcome: attempt.outcome().unwrap_or(key.outcome),
        credentials: tally.credentials,
        has_unclear_answer: attempt.protocol == Some(Protocol::Http) && !tally.has_clear_answer,
    }
}

/// How far the actor's own success at this operation excuses the row.
fn window_of_connection(
    attempt: &Attempt,
    contact: ConnectionFacts,
    tally: &Tally,
    operation: Operation,
    period: SuccessPeriod,
) -> Option<ExcuseWindow> {
    // A family without a route fails at every dial, also after the last that worked.
    if contact.outcome == Outcome::NoRoute && contact.peer.is_ipv6() {
        return Some(ExcuseWindow { until: Micros::MAX, excuse: Excuse::OtherFamily });
    }
    let until = period.last_end;
    // Each run of a program has its own options, and those decide whether it speaks another scheme than Basic.
    let is_other_run = attempt.login_offer().is_some_and(LoginOffer::lacks_basic) && period.pid != tally.pid;
    match operation {
        Operation::SendLogin(..) | Operation::LogIn(..) if is_other_run => None,
        Operation::DialInFamily { .. } if period.first_start > tally.last_end.saturating_add(FALLBACK_DURATION) => None,
        Operation::DialInFamily { .. } => Some(ExcuseWindow { until, excuse: Excuse::OtherFamily }),
        Operation::SendLogin(..) if tally.count <= CHALLENGES_IN_ROUND => {
            Some(ExcuseWindow { until: Micros::MAX, excuse: Excuse::LoginRound })
        }
        Operation::SendLogin(..) | Operation::LogIn(..) => Some(ExcuseWindow { until, excuse: Excuse::LoginRound }),
        // A proxy that only accepts a dial has served nothing.
        Operation::Reach(_) if attempt.target.is_none() => None,
        _ => Some(ExcuseWindow { until, excuse: Excuse::LaterSuccess }),
    }
}

/// What a row of failures amounts to if no success makes up for any of them.
pub fn status_without_window(tally: &Tally, moment: Moment) -> Status {
    status_of_failure(tally, &[], moment)
}

/// Excused if a success makes up for the row. During a watch, a recent failure is pending, as one still may.
fn status_of_failure(tally: &Tally, windows: &[ExcuseWindow], moment: Moment) -> Status {
    if let Some(window) = windows.iter().find(|window| window.includes(tally)) {
        return Status::Excused(window.excuse);
    }
    let Moment::Live(now) = moment else { return Status::Failed };
    let ends = tally.earlier_ends.into_iter().chain([tally.last_end]);
    let mut unexcused = ends.filter(|end| windows.iter().all(|window| window.until < *end));
    let is_too_late_to_excuse = unexcused.any(|end| end.saturating_add(EXCUSE_WAIT) <= now);
    if is_too_late_to_excuse { Status::Failed } else { Status::Pending }
}

/// What a request that got no answer amounts to, by how long the client waited.
fn status_of_silence(attempt: &Attempt, tally: &Tally, moment: Moment) -> Status {
    if tally.longest >= LONG_STALL {
        return Status::Failed;
    }
    if tally.longest < SHORT_WAIT {
        return Status::Excused(Excuse::Cancelled);
    }
    // While the watch goes on, the answer may still come.
    if moment != Moment::Final {
        return Status::Pending;
    }
    // A proxy has to dial the target before it can answer, so it may only be slow. A server has no such reason.
    if attempt.proxy.is_none() || tally.count >= MANY_SILENCES { Status::Failed } else { Status::Silent }
}
