//! Enters the end of a tunnel or of a direct TLS connection. An earlier event has counted its opening.
//!
//! An end that looks whole is noted in the row of the opening. Any other end has a row of its own. A tunnel then leaves
//! the row of its opening, so that it is one request. A direct connection stays there, because its route did work.

use proxytrace_core::event::{Connection, Outcome};

use super::{
    history::Try,
    history_updates,
    tables::{ConnectionKey, Model},
};

impl Model {
    /// Returns whether more than a count has changed.
    pub(super) fn add_end(&mut self, end: &Connection) -> bool {
        self.now = self.now.max(end.time);
        let is_new_failure = end.outcome.is_failure() && end.replaces != Some(end.outcome);
        if is_new_failure { self.add_failed_end(end) } else { self.add_course_to_opening(end) }
    }

    /// The key of the row that counted the opening. `None` if its process is forgotten.
    fn key_of_opening(&self, end: &Connection) -> Option<ConnectionKey> {
        Some(ConnectionKey {
            process: self.first_of_kind(end.process)?,
            peer: end.peer,
            name: end.name.clone(),
            request: end.request.clone(),
            outcome: end.replaces.unwrap_or(end.outcome),
        })
    }

    /// Makes no row: the end of a tunnel whose opening is forgotten, or lies before the period, is no new request.
    fn add_course_to_opening(&mut self, end: &Connection) -> bool {
        let Some(tally) = self.key_of_opening(end).and_then(|key| self.connections.get_mut(&key)) else { return false };
        tally.add_course(end);
        if !end.outcome.is_success() {
            return true;
        }
        // Only a tunnel that began after a failure can end it, so the try has the time of its start.
        let Some((_, attempt)) = self.begin_try(end.process, end.peer.ip(), end.start(), 0) else { return false };
        history_updates::end(&mut self.histories, end, Try { count: end.stands_for(), ..attempt }, 0).is_recovery
    }

    fn add_failed_end(&mut self, end: &Connection) -> bool {
        let begun = self.begin_try(end.process, end.peer.ip(), end.time, 0);
        let Some(((_, attempt), mut key)) = begun.zip(self.key_of_opening(end)) else {
            self.counts.overflowed += 1;
            return false;
        };
        if let Some(opening) = self.connections.get_mut(&key) {
            opening.note_end(end.start());
            if key.outcome != Outcome::Connected {
                opening.count = opening.count.saturating_sub(end.stands_for());
            }
        }
        let successes = self.recent_count(&key, end.time);
        let update = history_updates::end(&mut self.histories, end, attempt, successes);

        key.outcome = end.outcome;
        let tally = self.connections.entry(key).or_default();
        let is_first = tally.count == 0;
        tally.add(end.time, 0, end.pid, end.process, end.stands_for());
        tally.history_id = update.failure.or(tally.history_id);
        tally.describe(end);
        is_first || !end.is_unremarkable_end()
    }
}
