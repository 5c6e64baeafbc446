//! Enters a connection or a DNS question into the histories of the operations that it reached or missed.

use proxytrace_core::event::{Answer, Connection, LONG_STALL, Lookup, Outcome};

use super::{
    history::{Histories, HistoryId, Try},
    operations::{ConnectionFacts, Endpoint, Operation, Question},
};

/// SOCKS's "not allowed". Like HTTP's statuses below 500, it is a decision and no outage.
const SOCKS_NOT_ALLOWED: u16 = 2;

/// What an event did to the histories.
#[derive(Default)]
pub struct HistoryUpdate {
    /// The history to which the event added a failure.
    pub failure: Option<HistoryId>,
    /// The event ended a run of failures.
    pub is_recovery: bool,
}

/// `successes` is how often the same request has just been served.
pub fn connection(histories: &mut Histories, connection: &Connection, attempt: Try, successes: u64) -> HistoryUpdate {
    if connection.is_end() {
        return end(histories, connection, attempt, successes);
    }
    let contact = ConnectionFacts::of(connection);
    withdraw_replaced(histories, connection, attempt);
    if connection.outcome.is_failed_dial() {
        return HistoryUpdate { failure: Some(histories.fail(contact.operation(), attempt, 0)), is_recovery: false };
    }
    let mut update = HistoryUpdate::default();
    let has_new_dial = connection.dials() > 0 || connection.replaces.is_some_and(Outcome::is_failed_dial);
    for operation in contact.proven_operations() {
        let has_history = match operation {
            Operation::Dial(Endpoint::Address(_)) => has_new_dial,
            Operation::Greet(Endpoint::Address(_), _) | Operation::Ask(..) => true,
            _ => false,
        };
        if has_history {
            update.is_recovery |= histories.succeed(operation, attempt);
        }
    }
    let Some(request) = &connection.request else { return update };
    if request.is_for_proxy() && !connection.counted {
        histories.note_answer(connection.peer, attempt.start);
    }
    if is_failed_request(connection) {
        let attempt = Try { is_shared: attempt.is_shared && may_be_outage(connection), ..attempt };
        update.failure = Some(histories.fail(contact.operation(), attempt, successes));
    }
    update
}

/// Enters the end of a tunnel or of a direct TLS connection. The history of its opening stays as it is.
pub fn end(histories: &mut Histories, end: &Connection, attempt: Try, successes: u64) -> HistoryUpdate {
    let operation = ConnectionFacts::of(end).course_operation();
    let mut update = HistoryUpdate::default();
    if !end.is_unremarkable_end() {
        let attempt = Try { is_shared: attempt.is_shared && may_be_outage(end), ..attempt };
        update.failure = Some(histories.fail(operation, attempt, successes));
        return update;
    }
    if end.course.as_ref().is_none_or(|course| !course.shows_use()) {
        return update;
    }
    let of_any_tunnel = Operation::Carry(end.peer, None);
    let operations = if operation == of_any_tunnel { &[operation][..] } else { &[operation, of_any_tunnel] };
    for operation in operations {
        if !histories.has_failed_since(*operation, attempt) {
            update.is_recovery |= histories.succeed(*operation, attempt);
        }
    }
    update
}

pub fn lookup(histories: &mut Histories, lookup: &Lookup, attempt: Try) -> HistoryUpdate {
    let question = Question::of(lookup);
    let operation = question.operation();
    if matches!(lookup.answer, Answer::ServerFailure | Answer::Unanswered | Answer::OtherUnanswered) {
        return HistoryUpdate { failure: Some(histories.fail(operation, attempt, 0)), is_recovery: false };
    }
    let is_recovery = question.proven_operations().contains(&operation) && histories.succeed(operation, attempt);
    HistoryUpdate { failure: None, is_recovery }
}

fn is_failed_request(connection: &Connection) -> bool {
    match connection.outcome {
        // A challenge to a request without a login is the normal first step of logging in.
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
        outcome => matches!(outcome, Outcome::Closed | Outcome::Stalled | Outcome::TlsStalled | Outcome::Cut),
    }
}

/// Takes back the earlier outcome of a connection that went on to another.
fn withdraw_replaced(histories: &mut Histories, connection: &Connection, attempt: Try) {
    let Some(replaced) = connection.replaces else { return };
    let operation = ConnectionFacts { outcome: replaced, ..ConnectionFacts::of(connection) }.operation();
    let Some(pattern) = histories.pattern_mut(operation, attempt) else { return };
    let was_counted = match replaced {
        // Only a long stall was counted, and then it is the latest failure.
        Outcome::Stalled => pattern.run.last_start == attempt.start,
        // A connection's first challenge was not counted, and then the run is over or empty.
        Outcome::AuthRequired => pattern.run.recovered.is_none(),
        replaced => replaced.is_failure(),
    };
    if was_counted {
        pattern.withdraw_failure();
    } else if replaced == Outcome::Served && connection.outcome == Outcome::TlsAborted {
        pattern.withdraw_success();
    }
}
