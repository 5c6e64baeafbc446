//! Reads the course of a tunnel or a TLS connection from sizes, times, directions and who ended it.

mod handshake;
mod messages;
mod observed;
#[cfg(test)]
mod tests;

use handshake::{CLOSE_NOTIFY, Handshake};
use messages::Conversation;
pub use observed::{Content, Extent, Observed, Record, Side};

use crate::event::{Awaited, Course, Ending, Micros, Outcome, Progress};

/// What follows within this time is a reaction, even on a busy node. A longer wait is a stall.
const REACTION: Micros = 3_000_000;
/// After this long a connection is idle.
const IDLE: Micros = 1_000_000;
/// A request and the close of an idle connection can cross within this time. Clients then try again.
const CROSSING: Micros = 250_000;
/// A transfer that is under way has no longer pause.
const TRANSFER_PAUSE: Micros = 500_000;
const LEAST_TRANSFER: u64 = 16 << 10;
const LEAST_FULL_RECORD: u32 = 1 << 10;

/// A course, and what went wrong with it.
#[derive(Clone, Debug)]
pub struct Reading {
    pub course: Course,
    /// `None` if it looks whole.
    pub failure: Option<Outcome>,
    /// What it is instead if its process fails just as it ends.
    pub if_process_fails: Option<Outcome>,
}

pub fn read(observed: &Observed) -> Reading {
    let handshake = Handshake::of(observed);
    let conversation = Conversation::of(observed, &handshake);
    let (ending, announced) = who_ended(observed);
    let mut course = Course {
        tls: observed.version(),
        progress: handshake.progress,
        client_alert: observed.client_alert.filter(|alert| *alert != CLOSE_NOTIFY),
        server_alert: observed.server_alert.filter(|alert| *alert != CLOSE_NOTIFY),
        sent: observed.sent,
        received: observed.received,
        lasted: observed.lasted,
        quiet: quiet(observed),
        ending,
        announced,
        ..Course::default()
    };
    course.awaited = awaited(observed, &course, &handshake, conversation);

    if !ending.is_by_far_side() {
        let failure = failure_of_handshake(observed, &course, &handshake);
        return Reading { course, failure, if_process_fails: failure };
    }
    let is_cut = is_cut(&course, conversation);
    // A server that has sent its closing alert resets instead of closing if the client's own alert is still unread.
    let is_orderly = ending == Ending::Closed || announced;
    // A server may close just after its answer, and a client may fail because of that answer.
    let follows_answer = conversation.has_answer && course.quiet < IDLE && is_orderly;
    let may_be_cut = is_cut || course.awaited.is_some() || !follows_answer;
    Reading { course, failure: is_cut.then_some(Outcome::Cut), if_process_fails: may_be_cut.then_some(Outcome::Cut) }
}

/// The ending, and whether an alert announced it. The other side often reacts to an alert before its sender closes.
fn who_ended(observed: &Observed) -> (Ending, bool) {
    let closing_alert = |side| {
        let (index, record) = observed.sent_by(side).next_back()?;
        observed.is_alert(record).then_some((index, side))
    };
    let first = [closing_alert(Side::Client), closing_alert(Side::Server)]
        .into_iter()
        .flatten()
        .min_by_key(|(index, _)| *index);
    match first {
        Some((_, Side::Client)) if observed.silence < IDLE || observed.ending != Ending::Open => {
            (Ending::ByClient, true)
        }
        Some((_, Side::Server)) if observed.ending.is_by_far_side() => (observed.ending, true),
        Some((_, Side::Server)) if observed.silence < IDLE => (Ending::Closed, true),
        _ => (observed.ending, false),
    }
}

fn quiet(observed: &Observed) -> Micros {
    let count = observed.records_since_pause;
    let mut latest = observed.records.iter().rev().take(count);
    let are_farewells = count > 0 && latest.all(|record| messages::is_farewell(observed, record));
    observed.silence + if are_farewells { observed.pause } else { 0 }
}

fn awaited(observed: &Observed, course: &Course, handshake: &Handshake, conversation: Conversation) -> Option<Awaited> {
    if !handshake.is_answered {
        return Some(Awaited::Handshake);
    }
    if course.progress != Progress::Used {
        return None;
    }
    if observed.is_mid_record || is_reset_in_transfer(observed, course) {
        return Some(Awaited::Transfer);
    }
    conversation.has_open_request.then_some(Awaited::Answer)
}

/// A proxy that inspects TLS passes on whole records, so only their lengths show a transfer: the last record of an
/// answer is nearly always shorter than those before it.
fn is_reset_in_transfer(observed: &Observed, course: &Course) -> bool {
    let is_sudden = course.ending == Ending::Reset && !course.announced && course.quiet < TRANSFER_PAUSE;
    if !is_sudden || course.received < LEAST_TRANSFER || observed.cipher.is_none() {
        return false;
    }
    let lengths: Vec<u32> = observed.sent_by(Side::Server).map(|(_, record)| record.length).collect();
    let Some((last, earlier)) = lengths.split_last() else { return false };
    *last >= LEAST_FULL_RECORD && earlier.iter().max() == Some(last)
}

/// For a connection that the far side ended.
fn is_cut(course: &Course, conversation: Conversation) -> bool {
    match course.awaited {
        Some(Awaited::Handshake | Awaited::Transfer) => true,
        Some(Awaited::Answer) => {
            let was_idle = conversation.has_answer || course.lasted.saturating_sub(course.quiet) >= IDLE;
            !was_idle || course.quiet >= CROSSING
        }
        // The client had no time for its next step. Otherwise the far side grew tired of waiting for it.
        None => course.progress < Progress::Finished && course.quiet < IDLE,
    }
}

/// For a connection that the client ended, or that is still open.
fn failure_of_handshake(observed: &Observed, course: &Course, handshake: &Handshake) -> Option<Outcome> {
    let is_reaction = course.ending == Ending::ByClient && course.quiet < REACTION;
    match course.progress {
        Progress::Certificate if handshake.is_cancelled => None,
        Progress::Certificate if course.announced || is_reaction => Some(Outcome::TlsAborted),
        _ if !handshake.is_answered && course.quiet >= REACTION && observed.unread == 0 => Some(Outcome::TlsStalled),
        // A client that gets anything but TLS for its hello closes at once.
        Progress::Hello if course.received > 0 && !observed.is_mid_record && observed.unread == 0 => Some(Outcome::Cut),
        Progress::Finished if is_reaction && handshake.is_answered => Some(Outcome::TlsUnused),
        _ => None,
    }
}
