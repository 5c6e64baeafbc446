//! The totals of one row, and the verdicts that are stored with it.

use proxytrace_core::{
    event::{Connection, Exchange, Micros, Outcome, ProcessId, Reply},
    target::Host,
    text::shorten,
};

use super::{courses::Courses, history::HistoryId};

/// The least time between the two [`Tally::earlier_ends`].
const MARK_INTERVAL: Micros = 1_000_000;
const MAX_PROGRAM_NAME: usize = 64;
/// The start that an end gives for its connection may lie this far before the time of the opening.
const START_TOLERANCE: Micros = 2000;

/// What all the events with one key add up to.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub count: u64,
    /// The PID of the latest event.
    pub pid: u32,
    pub last_start: Micros,
    pub last_end: Micros,
    /// Two earlier ends, a second apart: they show that a stream of failures has lasted.
    pub earlier_ends: [Micros; 2],
    /// The longest that an event took until its outcome.
    pub longest: Micros,
    pub credentials: bool,
    /// A request with credentials got the next step of a login, so the client speaks one of the offered schemes.
    pub had_login_step: bool,
    pub reply: Option<Reply>,
    /// Some request was served with what cannot be a block page.
    pub has_clear_answer: bool,
    pub first_start: Micros,
    /// The replica that the latest event came from.
    pub replica: ProcessId,
    /// The program that a redirect handed the latest connection to.
    pub taken_by: Option<Box<str>>,
    /// The name whose address the proxy was asked for.
    pub target_name: Option<Box<Host>>,
    /// `None` if no end was recorded.
    pub courses: Option<Box<Courses>>,
    /// The latest start of a connection whose end was seen, whichever row that end is in.
    pub last_ended_start: Option<Micros>,
    /// What a probe learnt.
    pub exchange: Option<Box<Exchange>>,
    /// Only a row of failures has a history.
    pub(super) history_id: Option<HistoryId>,
    /// The stored verdict, which holds until the row's next event.
    pub stored_verdict: Option<StoredVerdict>,
}

/// What was decided of a row while the rows that show it were still there.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StoredVerdict {
    Excused,
    Resolved(Resolution),
}

/// When and how a fault ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Resolution {
    pub time: Micros,
    pub resolved_by: ResolvedBy,
}

/// What shows that a fault has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ResolvedBy {
    /// The same attempt worked.
    Worked,
    /// The proxy, or the resolver, served someone again.
    PeerReturned,
    /// A later process took the right route.
    RightRoute,
    /// A later process lacks the faulty setting.
    NewSetting,
    /// The process was gone when a watch began, and its files no longer give the faulty setting.
    NewFiles,
}

impl Resolution {
    /// Whether the resolution rests on the faulty process having been replaced.
    pub fn is_by_replacement(self) -> bool {
        matches!(self.resolved_by, ResolvedBy::RightRoute | ResolvedBy::NewSetting | ResolvedBy::NewFiles)
    }

    /// Whether the resolution still holds for a process that was last seen at this time.
    pub fn holds(self, last_seen: Micros) -> bool {
        !self.is_by_replacement() || last_seen <= self.time
    }
}

impl Tally {
    /// Keeps the facts of a connection that are not in its row's key.
    pub(super) fn describe(&mut self, connection: &Connection) {
        self.taken_by = connection.taken_by.as_ref().map(|name| shorten(name, MAX_PROGRAM_NAME).into());
        if let Some(name) = &connection.target_name {
            self.target_name = Some(Box::new(name.clone()));
        }
        self.credentials |= connection.credentials;
        let offer = connection.reply.as_ref().and_then(|reply| reply.login.as_ref());
        self.had_login_step |= connection.credentials && offer.is_some_and(|offer| offer.partial);
        self.has_clear_answer |= connection.outcome == Outcome::Served && !connection.has_unclear_answer();
        if connection.reply.as_ref().is_some_and(|reply| !self.has_fuller_offer_than(reply)) {
            self.reply.clone_from(&connection.reply);
        }
        self.exchange.clone_from(&connection.exchange);
        self.add_course(connection);
    }

    pub(super) fn add_course(&mut self, connection: &Connection) {
        let Some(course) = &connection.course else { return };
        self.courses.get_or_insert_default().add(connection, course);
        self.note_end(connection.start());
    }

    /// Notes that the connection which began at this time has ended.
    pub(super) fn note_end(&mut self, start: Micros) {
        self.last_ended_start = self.last_ended_start.max(Some(start));
    }

    /// Whether no end was seen for the connection that was opened last.
    pub fn is_latest_open(&self) -> bool {
        self.last_ended_start.is_none_or(|start| start.saturating_add(START_TOLERANCE) < self.last_start)
    }

    /// Only the first 407 of a login names all the schemes.
    fn has_fuller_offer_than(&self, reply: &Reply) -> bool {
        match (&reply.login, self.reply.as_ref().and_then(|earlier| earlier.login.as_ref())) {
            (Some(offer), Some(earlier)) => offer.is_part_of(earlier),
            _ => false,
        }
    }

    pub(super) fn add(&mut self, start: Micros, elapsed: Micros, pid: u32, replica: ProcessId, count: u64) {
        let end = start.saturating_add(elapsed);
        if self.count == 0 {
            self.earlier_ends = [end; 2];
            self.first_start = start;
        } else if end.saturating_sub(self.earlier_ends[1]) >= MARK_INTERVAL {
            self.earlier_ends = [self.earlier_ends[1], end];
        }
        self.count += count;
        self.longest = self.longest.max(elapsed);
        self.pid = pid;
        self.last_start = self.last_start.max(start);
        self.last_end = self.last_end.max(end);
        self.first_start = self.first_start.min(start);
        self.replica = replica;
        self.stored_verdict = None;
    }
}
