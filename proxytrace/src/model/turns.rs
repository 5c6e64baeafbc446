//! Which goals a connection or a DNS question has reached, and which it has missed.

use super::history::{Goal, Histories, Subject, Try};
use crate::event::{Answer, Connection, LONG_STALL, Lookup, Outcome, Protocol};

/// SOCKS's "not allowed". Like HTTP's statuses below 500, it is a decision and no outage.
const SOCKS_NOT_ALLOWED: u16 = 2;

/// What an event did to the histories.
#[derive(Default)]
pub struct Turn {
    /// The history that it failed in.
    pub failure: Option<Subject>,
    /// It ended a run of failures.
    pub is_recovery: bool,
}

/// `successes` is how often the same request has just been served.
pub fn connection(histories: &mut Histories, connection: &Connection, attempt: Try, successes: u64) -> Turn {
    let peer = connection.peer;
    let outcome = connection.outcome;
    withdraw_replaced(histories, connection, attempt);
    if outcome.is_failed_dial() {
        return Turn { failure: Some(histories.fail(Goal::Dial(peer), attempt, 0)), is_recovery: false };
    }
    let mut turn = Turn::default();
    let is_news_of_dial = connection.dials() > 0 || connection.replaces.is_some_and(Outcome::is_failed_dial);
    if is_news_of_dial && (outcome == Outcome::Connected || connection.request.is_some()) {
        turn.is_recovery = histories.succeed(Goal::Dial(peer), attempt);
    }
    let Some(request) = &connection.request else { return turn };
    if request.protocol != Protocol::Tls && !connection.counted {
        histories.note_answer(peer, attempt.start);
    }
    let goal = Goal::Ask(peer, request.target.as_ref());
    if outcome.is_success() {
        turn.is_recovery |= histories.succeed(goal, attempt);
        if request.target.is_some() {
            turn.is_recovery |= histories.succeed(Goal::Ask(peer, None), attempt);
        }
    } else if is_failed_request(connection) {
        let attempt = Try { is_shared: attempt.is_shared && may_be_outage(connection), ..attempt };
        turn.failure = Some(histories.fail(goal, attempt, successes));
    }
    turn
}

pub fn lookup(histories: &mut Histories, lookup: &Lookup, attempt: Try) -> Turn {
    let goal = Goal::Resolve(lookup.resolver, &lookup.name);
    match lookup.answer {
        Answer::Resolved | Answer::OtherAnswered => {
            Turn { failure: None, is_recovery: histories.succeed(goal, attempt) }
        }
        Answer::ServerFailure | Answer::Unanswered | Answer::OtherUnanswered => {
            Turn { failure: Some(histories.fail(goal, attempt, 0)), is_recovery: false }
        }
        _ => Turn::default(),
    }
}

fn is_failed_request(connection: &Connection) -> bool {
    match connection.outcome {
        // A challenge to a request without a login is the first half of a round.
        Outcome::AuthRequired => connection.credentials,
        Outcome::Stalled => connection.elapsed >= LONG_STALL,
        outcome => outcome.is_failure(),
    }
}

/// Whether the peer may have failed anyone in this way.
fn may_be_outage(connection: &Connection) -> bool {
    match connection.outcome {
        Outcome::Denied => {
            connection.reply.as_ref().is_some_and(|reply| !matches!(reply.status, SOCKS_NOT_ALLOWED | 100..500))
        }
        outcome => matches!(outcome, Outcome::Closed | Outcome::Stalled),
    }
}

fn withdraw_replaced(histories: &mut Histories, connection: &Connection, attempt: Try) {
    let Some(replaced) = connection.replaces else { return };
    let goal = match &connection.request {
        Some(request) if !replaced.is_failed_dial() => Goal::Ask(connection.peer, request.target.as_ref()),
        _ => Goal::Dial(connection.peer),
    };
    let Some(course) = histories.course_mut(goal, attempt) else { return };
    let was_counted = match replaced {
        // Only a long stall was counted, and then it is the latest failure.
        Outcome::Stalled => course.run.last_start == attempt.start,
        // A connection's first challenge was not counted, and then the run is over or empty.
        Outcome::AuthRequired => course.run.recovered.is_none(),
        replaced => replaced.is_failure(),
    };
    if was_counted {
        course.withdraw_failure();
    } else if replaced == Outcome::Served && connection.outcome == Outcome::TlsAborted {
        course.withdraw_success();
    }
}
