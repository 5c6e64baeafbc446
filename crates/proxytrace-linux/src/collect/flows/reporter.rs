//! Makes the events of one connection, and leaves out those that would only repeat an outcome.

use std::net::SocketAddr;

use proxytrace_core::{
    event::{Connection, Event, Micros, Outcome, Request},
    target::Host,
    wire::Verdict,
};

use super::courses::Route;
use crate::collect::kinds::Caller;

const REMEMBERED_REQUESTS: usize = 8;

struct Reported {
    /// `None` stands for the dial.
    request: Option<Request>,
    outcome: Outcome,
}

/// What each event says of the connection, and what earlier events have said.
pub struct Reporter {
    pub caller: Caller,
    peer: SocketAddr,
    pub peer_name: Option<Host>,
    pub sent_credentials: bool,
    /// The program that a redirect handed the connection to.
    pub taken_by: Option<String>,
    /// An earlier event has added the connection to the totals.
    is_counted: bool,
    /// The last outcome of the dial and of each recent request, with the latest at the end.
    history: Vec<Reported>,
    /// The last answer that was reported may be a block page, so the next is reported even if its outcome is the same.
    had_unclear_answer: bool,
}

impl Reporter {
    pub fn new(caller: Caller, peer: SocketAddr, peer_name: Option<Host>) -> Self {
        Self {
            caller,
            peer,
            peer_name,
            sent_credentials: false,
            taken_by: None,
            is_counted: false,
            history: Vec::new(),
            had_unclear_answer: false,
        }
    }

    /// Notes that the connection was counted before it was forgotten.
    pub fn assume_counted(&mut self) {
        self.is_counted = true;
    }

    /// Notes that the dial was reported with an unknown outcome before it was forgotten.
    pub fn assume_unknown_dial(&mut self) {
        self.is_counted = true;
        self.history.push(Reported { request: None, outcome: Outcome::Unknown });
    }

    pub fn is_counted(&self) -> bool {
        self.is_counted
    }

    pub fn latest_outcome(&self) -> Option<Outcome> {
        self.history.last().map(|reported| reported.outcome)
    }

    pub fn outcome_of(&self, request: &Request) -> Option<Outcome> {
        let reported = self.history.iter().find(|reported| reported.request.as_ref() == Some(request))?;
        Some(reported.outcome)
    }

    pub fn route(&self, request: Request) -> Route {
        Route {
            process: self.caller.process,
            peer: self.peer,
            name: self.peer_name.clone(),
            request,
            credentials: self.sent_credentials,
            taken_by: self.taken_by.clone(),
        }
    }

    pub fn report_dial(&mut self, began: Micros, now: Micros, outcome: Outcome, events: &mut Vec<Event>) {
        self.report(began, now, None, Verdict { outcome, reply: None }, events);
    }

    /// Reports the outcome of `request`, or of the dial if there is none.
    pub fn report(
        &mut self,
        began: Micros,
        now: Micros,
        request: Option<Request>,
        verdict: Verdict,
        events: &mut Vec<Event>,
    ) {
        let earlier = self.history.iter().position(|reported| reported.request == request);
        let replaces = earlier.map(|index| self.history.remove(index).outcome);
        let is_always_reported = matches!(verdict.outcome, Outcome::AuthRequired | Outcome::Stalled);
        if replaces != Some(verdict.outcome) || is_always_reported || self.had_unclear_answer {
            let connection = Connection {
                time: began,
                elapsed: now.saturating_sub(began),
                process: self.caller.process,
                pid: self.caller.pid,
                peer: self.peer,
                name: self.peer_name.clone(),
                request: request.clone(),
                outcome: verdict.outcome,
                credentials: self.sent_credentials,
                reply: verdict.reply,
                counted: self.is_counted,
                replaces,
                taken_by: self.taken_by.clone(),
                repeats: 0,
                course: None,
                exchange: None,
                target_name: None,
            };
            self.had_unclear_answer = connection.has_unclear_answer();
            events.push(Event::Connection(connection));
        }
        self.is_counted = true;
        if self.history.len() == REMEMBERED_REQUESTS {
            self.history.remove(0);
        }
        self.history.push(Reported { request, outcome: verdict.outcome });
    }
}
