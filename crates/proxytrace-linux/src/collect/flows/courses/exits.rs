//! Holds back the courses that may mean something else if their process now fails.

use std::collections::VecDeque;

use foldhash::fast::RandomState;
use hashlink::LinkedHashMap;
use proxytrace_core::event::{Connection, Event, Micros, Outcome};

/// A program prints its error and exits within this time, even a slow one on a busy node.
const HOLD: Micros = 2_000_000;
/// Only a failure that follows this closely makes a cut of a connection that looks whole.
const CLOSE_FAILURE: Micros = 500_000;
const MAX_HELD: usize = 1024;
const MAX_FAILURES: usize = 1024;

struct Held {
    connection: Connection,
    if_process_fails: Outcome,
}

impl Held {
    fn note_failure(&mut self, time: Micros) {
        let distance = time.abs_diff(self.connection.time);
        if distance <= CLOSE_FAILURE {
            self.connection.outcome = self.if_process_fails;
        }
        if let Some(course) = &mut self.connection.course {
            course.process_failed = distance <= HOLD && self.connection.outcome.is_failure();
        }
    }
}

#[derive(Default)]
pub struct Exits {
    held: VecDeque<Held>,
    /// When each PID lately exited with an error. The kernel closes a process's sockets after that.
    failures: LinkedHashMap<u32, Micros, RandomState>,
}

impl Exits {
    pub fn hold(&mut self, connection: Connection, if_process_fails: Outcome, events: &mut Vec<Event>) {
        let mut held = Held { connection, if_process_fails };
        let failure = self.failures.get(&held.connection.pid).filter(|time| held.connection.time <= **time + HOLD);
        if let Some(time) = failure {
            held.note_failure(*time);
            return events.push(Event::Connection(held.connection));
        }
        self.held.push_back(held);
        if self.held.len() > MAX_HELD {
            self.release_oldest(events);
        }
    }

    /// Releases the connections that look whole, and ended before `later` began on the same route. If the process
    /// fails, `later` is the one that was cut.
    pub fn release_earlier(&mut self, later: &Connection, began: Micros, events: &mut Vec<Event>) {
        let is_earlier = |Held { connection, if_process_fails }: &Held| {
            let has_same_route = connection.peer == later.peer && connection.request == later.request;
            let looks_whole = *if_process_fails == Outcome::Cut && !connection.outcome.is_failure();
            connection.pid == later.pid && connection.time <= began && looks_whole && has_same_route
        };
        while let Some(index) = self.held.iter().position(is_earlier) {
            events.extend(self.held.remove(index).map(|held| Event::Connection(held.connection)));
        }
    }

    pub fn note_failure(&mut self, time: Micros, pid: u32, events: &mut Vec<Event>) {
        self.failures.insert(pid, time);
        if self.failures.len() > MAX_FAILURES {
            self.failures.pop_front();
        }
        while let Some(index) = self.held.iter().position(|held| held.connection.pid == pid)
            && let Some(mut held) = self.held.remove(index)
        {
            held.note_failure(time);
            events.push(Event::Connection(held.connection));
        }
    }

    pub fn expire(&mut self, now: Micros, events: &mut Vec<Event>) {
        while self.held.front().is_some_and(|held| now >= held.connection.time + HOLD) {
            self.release_oldest(events);
        }
    }

    fn release_oldest(&mut self, events: &mut Vec<Event>) {
        events.extend(self.held.pop_front().map(|held| Event::Connection(held.connection)));
    }

    pub fn has_held(&self) -> bool {
        !self.held.is_empty()
    }
}
