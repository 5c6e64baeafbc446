//! Which goals a connection or a DNS question has reached, and which it has missed.

use proxytrace_core::event::{Answer, Connection, LONG_STALL, Lookup, Outcome, Protocol};

use super::{
    goals::{Contact, Endpoint, Goal, Question},
    history::{Histories, Subject, Try},
};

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
    let contact = Contact::of(connection);
    withdraw_replaced(histories, connection, attempt);
    if connection.outcome.is_failed_dial() {
        return Turn { failure: Some(histories.fail(contact.goal(), attempt, 0)), is_recovery: false };
    }
    let mut turn = Turn::default();
    let is_news_of_dial = connection.dials() > 0 || connection.replaces.is_some_and(Outcome::is_failed_dial);
    for goal in contact.reached() {
        let has_history = match goal {
            Goal::Dial(Endpoint::Address(_)) => is_news_of_dial,
            Goal::Greet(Endpoint::Address(_), _) | Goal::Ask(..) => true,
            _ => false,
        };
        if has_history {
            turn.is_recovery |= histories.succeed(goal, attempt);
        }
    }
    let Some(request) = &connection.request else { return turn };
    if request.protocol != Protocol::Tls && !connection.counted {
        histories.note_answer(connection.peer, attempt.start);
    }
    if is_failed_request(connection) {
        let attempt = Try { is_shared: attempt.is_shared && may_be_outage(connection), ..attempt };
        turn.failure = Some(histories.fail(contact.goal(), attempt, successes));
    }
    turn
}

pub fn lookup(histories: &mut Histories, lookup: &Lookup, attempt: Try) -> Turn {
    let question = Question::of(lookup);
    let goal = question.goal();
    if matches!(lookup.answer, Answer::ServerFailure | Answer::Unanswered | Answer::OtherUnanswered) {
        return Turn { failure: Some(histories.fail(goal, attempt, 0)), is_recovery: false };
    }
    let is_recovery = question.reached().contains(&goal) && histories.succeed(goal, attempt);
    Turn { failure: None, is_recovery }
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
    let goal = Contact { outcome: replaced, ..Contact::of(connection) }.goal();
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
