//! One connection, from its dial to the last thing that can be learnt about it.
//!
//! A connection is dialled, and then carries one [`Exchange`] after another. An exchange may open a tunnel or
//! begin TLS, and from then on `courses` follows the connection. [`State`] sums up how far a connection has got.

use proxytrace_core::{
    event::{Ending, Event, LONG_STALL, Micros, Outcome, Protocol, Request},
    wire::Verdict,
};
use rustix::io::Errno;

use super::{
    courses::Opened,
    exchange::{Exchange, Input},
    reporter::Reporter,
};
use crate::{
    capture::record::{DialFailure, Direction, FlowEvent, HelloBytes, Segment},
    collect::{
        kinds::Caller,
        timing::{GRACE, LatestLosses, STALL},
    },
};

/// A neighbour that ignores ARP fails a dial just after 3 s, and holds back repeated SYNs until then.
const STALL_WITHOUT_SYN: Micros = STALL + 300_000;
/// A connection that is silent for this long is forgotten. The kernel gives up on a SYN sooner.
const IDLE: Micros = 180_000_000;

/// What a connection is waiting for.
#[derive(Clone, Copy, PartialEq)]
pub enum State {
    /// The dial or an exchange is under way.
    InProgress,
    /// It is established and not yet reported, because a request may follow.
    AwaitingRequest,
    /// It is established and reported, and no request is open.
    Answered,
    /// Nothing more can be learnt about it.
    Finished,
}

/// How far the dial has got. A dial that fails stays where it was.
#[derive(Clone, Copy, PartialEq)]
enum Dial {
    /// No SYN is known to have left the node, because the kernel reports only a repeated one.
    Started,
    SynRepeated,
    Established,
}

pub struct TrackedConnection {
    pub began: Micros,
    last_record: Micros,
    dial: Dial,
    /// The exchange that has no verdict yet. Under TCP Fast Open it begins during the dial.
    exchange: Option<Exchange>,
    is_finished: bool,
    /// The tunnel or the TLS connection that the last exchange opened.
    pub opened: Option<Opened>,
    reporter: Reporter,
}

impl TrackedConnection {
    pub fn new(reporter: Reporter, time: Micros) -> Self {
        Self {
            began: time,
            last_record: time,
            dial: Dial::Started,
            exchange: None,
            is_finished: false,
            opened: None,
            reporter,
        }
    }

    /// A connection that was counted and forgotten before its dial ended.
    pub fn resume_dial(mut reporter: Reporter, time: Micros) -> Self {
        reporter.assume_unknown_dial();
        Self::new(reporter, time)
    }

    /// A connection that was counted and forgotten before its client sent this request.
    pub fn resume_established(mut reporter: Reporter, time: Micros) -> Self {
        reporter.assume_counted();
        Self { dial: Dial::Established, ..Self::new(reporter, time) }
    }

    pub fn caller(&self) -> Caller {
        self.reporter.caller
    }

    pub fn note_redirect(&mut self, listener: String) {
        self.reporter.taken_by = Some(listener);
    }

    pub fn state(&self) -> State {
        if self.is_finished {
            State::Finished
        } else if self.is_dialling() || self.exchange.is_some() {
            State::InProgress
        } else if self.reporter.is_counted() {
            State::Answered
        } else {
            State::AwaitingRequest
        }
    }

    fn is_dialling(&self) -> bool {
        self.dial != Dial::Established
    }

    fn unanswered_exchange(&self) -> Option<&Exchange> {
        self.exchange.as_ref().filter(|exchange| !exchange.is_answered())
    }

    fn has_stalled(&self) -> bool {
        self.reporter.latest_outcome() == Some(Outcome::Stalled)
    }

    pub fn handle(&mut self, time: Micros, event: FlowEvent, events: &mut Vec<Event>) {
        self.last_record = time;
        match event {
            FlowEvent::SynRepeated if self.is_dialling() => self.dial = Dial::SynRepeated,
            FlowEvent::Established => {
                self.dial = Dial::Established;
                if self.reporter.is_counted() {
                    self.report_dial(time, Outcome::Connected, events);
                    self.is_finished = self.exchange.is_none();
                }
            }
            FlowEvent::DialFailed(failure) => {
                self.report_dial(time, outcome_of_failure(failure), events);
                self.is_finished = true;
            }
            FlowEvent::Segment(segment) => self.add_segment(time, segment, events),
            FlowEvent::Closed(ending) => {
                let if_unanswered = match ending {
                    Ending::ByClient | Ending::TimedOut => Outcome::Stalled,
                    Ending::Closed | Ending::Reset => Outcome::Closed,
                    Ending::Open => Outcome::Unknown,
                };
                self.end(time, if_unanswered, events);
            }
            _ => {}
        }
    }

    /// Adds more of a direct hello, or the start of its answer.
    pub fn add_hello(&mut self, time: Micros, hello: HelloBytes, events: &mut Vec<Event>) {
        let Some(exchange) = self.exchange.as_ref().filter(|exchange| exchange.is_hello()) else { return };
        let HelloBytes { direction, offset, bytes, .. } = hello;
        let segment = Segment { direction, turn: exchange.turn, turn_number: exchange.turn_number, offset, bytes };
        self.handle(time, FlowEvent::Segment(segment), events);
    }

    fn add_segment(&mut self, time: Micros, segment: Segment, events: &mut Vec<Event>) {
        let is_new_turn = self.exchange.as_ref().is_none_or(|exchange| exchange.turn_number != segment.turn_number);
        if is_new_turn {
            if segment.direction == Direction::Received {
                return;
            }
            self.conclude_exchange(time, Input::Ended, events);
            // A request inside a tunnel is not addressed to the proxy.
            if self.opened.is_some() {
                return;
            }
            self.exchange = Some(Exchange::new(segment.turn_number, segment.turn, time));
        }
        if let Some(exchange) = &mut self.exchange {
            exchange.add(segment);
        }
        self.conclude_exchange(time, Input::MayContinue, events);
    }

    /// Reports and closes the exchange, if its bytes so far give a verdict.
    fn conclude_exchange(&mut self, time: Micros, input: Input, events: &mut Vec<Event>) {
        let Some(verdict) = self.exchange.as_ref().and_then(|exchange| exchange.verdict(input)) else { return };
        let outcome = verdict.outcome;
        let request = self.report_request(time, verdict, events);
        let Some(exchange) = self.exchange.take() else { return };
        if let Some(request) = request.filter(|request| outcome.is_success() && request.protocol != Protocol::Http) {
            self.opened = Some(Opened {
                route: self.reporter.route(request),
                pid: self.reporter.caller.pid,
                began: exchange.began,
                answered: time,
                turn_number: exchange.turn_number,
                server_bytes: if exchange.is_hello() { exchange.into_reply() } else { Default::default() },
            });
        }
        self.is_finished = self.opened.is_some() || outcome == Outcome::WrongProtocol;
    }

    /// Reports whatever is not yet reported. A request that is still open gets the outcome `if_unanswered`.
    pub fn end(&mut self, time: Micros, if_unanswered: Outcome, events: &mut Vec<Event>) {
        if !self.exchange.as_ref().is_some_and(Exchange::has_unfinished_reply) {
            self.conclude_exchange(time, Input::Ended, events);
        }
        if self.unanswered_exchange().is_some() && !self.is_dialling() {
            // A stall is reported again, now with how long it lasted.
            let is_still_stalled = self.has_stalled() && if_unanswered == Outcome::Unknown;
            let outcome = if is_still_stalled { Outcome::Stalled } else { if_unanswered };
            self.report_request(time, Verdict { outcome, reply: None }, events);
        }
        if !self.reporter.is_counted() {
            let outcome = if self.is_dialling() { Outcome::Unknown } else { Outcome::Connected };
            self.report_dial(self.last_record, outcome, events);
        }
        self.exchange = None;
        self.is_finished = true;
    }

    /// Reports a connection on which no request has followed the dial.
    pub fn end_without_request(mut self, events: &mut Vec<Event>) {
        self.report_dial(self.last_record, Outcome::Connected, events);
    }

    /// Whether the connection has been silent for so long that it may be forgotten.
    pub fn is_idle(&self, now: Micros) -> bool {
        now >= self.last_record + IDLE
    }

    pub fn is_awaited_since(&self, time: Micros) -> bool {
        self.began <= time && self.deadline().is_some()
    }

    /// Whether a dial is about to be called blocked, though the kernel may have skipped the record of its refusal.
    pub fn may_have_ended_unseen(&self, now: Micros, losses: LatestLosses) -> bool {
        self.dial == Dial::Started && losses.has_skipped_state_since(self.began) && self.is_due(now)
    }

    fn is_due(&self, now: Micros) -> bool {
        now >= self.last_record + GRACE && self.deadline().is_some_and(|deadline| now >= deadline)
    }

    /// When silence will next be worth an event.
    fn deadline(&self) -> Option<Micros> {
        match self.dial {
            Dial::Established => self.request_deadline(),
            _ if self.reporter.is_counted() => None,
            Dial::Started => Some(self.began + STALL_WITHOUT_SYN),
            Dial::SynRepeated => Some(self.began + STALL),
        }
    }

    fn request_deadline(&self) -> Option<Micros> {
        let exchange = self.unanswered_exchange()?;
        let (request, _) = exchange.request()?;
        match self.reporter.outcome_of(&request) {
            None => Some(exchange.began + GRACE),
            Some(Outcome::Waiting) => exchange.stalls_at(),
            Some(_) => None,
        }
    }

    /// Reports what the silence up to `now` shows.
    pub fn expire(&mut self, now: Micros, losses: LatestLosses, events: &mut Vec<Event>) {
        if self.is_idle(now) {
            return self.end(now, Outcome::Unknown, events);
        }
        self.report_long_stall(now, events);
        if !self.is_due(now) {
            return;
        }
        // Silence proves nothing if records were lost meanwhile.
        let is_in_doubt = losses.has_loss_since(self.began) || self.may_have_ended_unseen(now, losses);
        let unless_in_doubt = |failure| if is_in_doubt { Outcome::Unknown } else { failure };
        match self.dial {
            Dial::Started => self.report_dial(now, unless_in_doubt(Outcome::Blocked), events),
            Dial::SynRepeated => self.report_dial(now, unless_in_doubt(Outcome::Unanswered), events),
            Dial::Established => {
                let is_late = self.exchange.as_ref().and_then(Exchange::stalls_at).is_some_and(|stall| now >= stall);
                let outcome = if is_late { unless_in_doubt(Outcome::Stalled) } else { Outcome::Waiting };
                self.report_request(now, Verdict { outcome, reply: None }, events);
            }
        }
    }

    /// Reports a stalled request once more when it has waited for [`LONG_STALL`].
    fn report_long_stall(&mut self, now: Micros, events: &mut Vec<Event>) {
        let has_stalled = self.has_stalled();
        let Some(exchange) = &mut self.exchange else { return };
        let has_waited_long = !exchange.is_answered() && now >= exchange.began + LONG_STALL;
        if has_stalled && has_waited_long && !exchange.is_long_stall_reported {
            exchange.is_long_stall_reported = true;
            self.report_request(now, Verdict { outcome: Outcome::Stalled, reply: None }, events);
        }
    }

    fn report_dial(&mut self, now: Micros, outcome: Outcome, events: &mut Vec<Event>) {
        self.reporter.report_dial(self.began, now, outcome, events);
    }

    /// Returns the request that was reported.
    fn report_request(&mut self, now: Micros, verdict: Verdict, events: &mut Vec<Event>) -> Option<Request> {
        let exchange = self.exchange.as_ref()?;
        let (request, has_credentials) = exchange.request()?;
        self.reporter.sent_credentials |= has_credentials;
        if let Some(name) = exchange.server_name() {
            self.reporter.peer_name = Some(name);
        }
        self.reporter.report(exchange.began, now, Some(request.clone()), verdict, events);
        Some(request)
    }
}

fn outcome_of_failure(failure: DialFailure) -> Outcome {
    let DialFailure::AfterSyn { errno } = failure else { return Outcome::Blocked };
    let is = |known: Errno| known.raw_os_error() as u32 == errno;
    if is(Errno::CONNREFUSED) || is(Errno::CONNRESET) {
        Outcome::Refused
    } else if errno == 0 || is(Errno::TIMEDOUT) {
        Outcome::Unanswered
    } else {
        Outcome::Unreachable
    }
}
