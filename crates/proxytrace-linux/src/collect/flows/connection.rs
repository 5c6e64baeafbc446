//! One connection, from its dial to the last thing that can be learnt about it.

use std::net::SocketAddr;

use proxytrace_core::{
    event::{Connection, Event, LONG_STALL, Micros, Outcome, Protocol, Request},
    target::Host,
    wire::Verdict,
};

use crate::{
    capture::abi::{Head, closed, ended, kind, turn},
    collect::{
        exchange::Exchange,
        profiles::Who,
        timing::{Doubts, GRACE, STALL},
    },
};

/// A neighbour that ignores ARP fails a dial just after 3 s, and holds back repeated SYNs until then.
const STALL_WITHOUT_SYN: Micros = STALL + 300_000;
/// After this long in silence it is forgotten. The kernel gives up on a SYN sooner.
const IDLE: Micros = 180_000_000;
const REMEMBERED_REQUESTS: usize = 8;

pub struct Tracked {
    pub who: Who,
    peer: SocketAddr,
    name: Option<Host>,
    pub began: Micros,
    last_record: Micros,
    is_dialling: bool,
    syn_left: bool,
    exchange: Option<Exchange>,
    sent_credentials: bool,
    /// The tunnel's request, once it is open.
    tunnel: Option<Request>,
    is_counted: bool,
    /// The last outcome given for the dial (`None`) and for each recent request.
    reported: Vec<(Option<Request>, Outcome)>,
    /// The open request has been reported as stalled for long.
    has_stalled_long: bool,
    /// The last answer that was reported may be a block page, so the next is news even if its outcome is the same.
    had_unclear_answer: bool,
    pub taken_by: Option<String>,
    pub is_done: bool,
}

impl Tracked {
    pub fn dialling(who: Who, peer: SocketAddr, name: Option<Host>, time: Micros) -> Self {
        Self {
            who,
            peer,
            name,
            began: time,
            last_record: time,
            is_dialling: true,
            syn_left: false,
            exchange: None,
            sent_credentials: false,
            tunnel: None,
            is_counted: false,
            reported: Vec::new(),
            has_stalled_long: false,
            had_unclear_answer: false,
            taken_by: None,
            is_done: false,
        }
    }

    /// A connection that was counted and then forgotten.
    pub fn resumed(mut self, is_dialling: bool) -> Self {
        (self.is_counted, self.is_dialling) = (true, is_dialling);
        if is_dialling {
            self.reported.push((None, Outcome::Unknown));
        }
        self
    }

    /// Connected, unreported, and with nothing to read so far.
    pub fn is_quiet(&self) -> bool {
        !self.is_dialling && !self.is_counted && self.exchange.is_none() && !self.is_done
    }

    /// Connected, reported, and with no request open.
    pub fn is_resting(&self) -> bool {
        !self.is_dialling && self.is_counted && self.exchange.is_none()
    }

    /// Whether it has been silent for so long that it may be forgotten.
    pub fn is_idle(&self, now: Micros) -> bool {
        now >= self.last_record + if self.tunnel.is_some() { STALL * 4 } else { IDLE }
    }

    pub fn handle(&mut self, time: Micros, head: &Head, bytes: &[u8], events: &mut Vec<Event>) {
        self.last_record = time;
        match head.kind {
            kind::SYN_REPEATED => self.syn_left = true,
            kind::DIAL_ENDED if head.detail == ended::ESTABLISHED => {
                self.is_dialling = false;
                if self.is_counted {
                    self.report_dial(time, Outcome::Connected, events);
                    self.is_done = self.exchange.is_none();
                }
            }
            kind::DIAL_ENDED => {
                self.report_dial(time, dial_failure(head), events);
                self.is_done = true;
            }
            kind::SENT | kind::RECEIVED => self.add_bytes(time, head, bytes, events),
            kind::CLOSED => {
                let unanswered = match head.detail {
                    closed::BY_CLIENT => Outcome::Stalled,
                    closed::BY_PEER => Outcome::Closed,
                    _ => Outcome::Unknown,
                };
                self.end(time, unanswered, events);
            }
            _ => {}
        }
    }

    fn add_bytes(&mut self, time: Micros, head: &Head, bytes: &[u8], events: &mut Vec<Event>) {
        let (number, offset, is_sent) =
            ((head.value >> 16) as u16, head.value as usize & 0xffff, head.kind == kind::SENT);
        if self.exchange.as_ref().is_none_or(|exchange| exchange.number != number) {
            if !is_sent {
                return;
            }
            self.settle(time, true, events);
            // What looks like a request inside a tunnel is not addressed to the proxy.
            if self.tunnel.is_some() != (head.detail == turn::TUNNEL_HANDSHAKE) {
                self.is_done = true;
                return;
            }
            self.exchange = Some(Exchange::new(number, head.detail, time));
            self.has_stalled_long = false;
        }
        if let Some(exchange) = &mut self.exchange {
            exchange.add(is_sent, offset, bytes);
        }
        self.settle(time, false, events);
    }

    fn settle(&mut self, time: Micros, is_over: bool, events: &mut Vec<Event>) {
        if let Some(verdict) = self.exchange.as_ref().and_then(|exchange| exchange.verdict(is_over)) {
            let outcome = verdict.outcome;
            let request = self.report_request(time, verdict, events);
            self.exchange = None;
            self.is_done = matches!(outcome, Outcome::Connected | Outcome::TlsAborted | Outcome::WrongProtocol);
            self.tunnel = request.filter(|request| outcome == Outcome::Served && request.protocol != Protocol::Http);
        } else if self.exchange.as_ref().is_some_and(|exchange| exchange.kind == turn::TUNNEL_HANDSHAKE) {
            // The handshake went on, unless this was only its ChangeCipherSpec.
            self.exchange = None;
        }
    }

    /// Reports `unanswered` for a request that is still open.
    pub fn end(&mut self, time: Micros, unanswered: Outcome, events: &mut Vec<Event>) {
        if !self.exchange.as_ref().is_some_and(Exchange::has_unfinished_reply) {
            self.settle(time, true, events);
        }
        if self.exchange.as_ref().is_some_and(|exchange| !exchange.is_answered()) && !self.is_dialling {
            // A stall is reported again, now with how long it lasted.
            let outcome =
                if self.has_stalled() && unanswered == Outcome::Unknown { Outcome::Stalled } else { unanswered };
            self.report_request(time, Verdict { outcome, reply: None }, events);
        }
        if !self.is_counted {
            let outcome = if self.is_dialling { Outcome::Unknown } else { Outcome::Connected };
            self.report_dial(self.last_record, outcome, events);
        }
        (self.exchange, self.is_done) = (None, true);
    }

    fn has_stalled(&self) -> bool {
        self.reported.last().is_some_and(|(_, outcome)| *outcome == Outcome::Stalled)
    }

    pub fn is_awaited_since(&self, time: Micros) -> bool {
        self.began <= time && self.deadline().is_some()
    }

    fn is_due(&self, now: Micros) -> bool {
        now >= self.last_record + GRACE && self.deadline().is_some_and(|deadline| now >= deadline)
    }

    /// Whether a dial is about to be called blocked, though the kernel may have skipped the news of its refusal.
    pub fn may_have_ended_unseen(&self, now: Micros, doubts: Doubts) -> bool {
        self.is_dialling && !self.syn_left && doubts.has_skipped_state_since(self.began) && self.is_due(now)
    }

    /// When the passing of time will next tell something.
    fn deadline(&self) -> Option<Micros> {
        if self.is_dialling {
            return (!self.is_counted).then(|| self.began + if self.syn_left { STALL } else { STALL_WITHOUT_SYN });
        }
        let exchange = self.exchange.as_ref().filter(|exchange| !exchange.is_answered())?;
        let request = exchange.request().map(|(request, _)| request);
        match self.reported.iter().find(|(known, _)| known.is_some() && *known == request).map(|(_, outcome)| outcome) {
            // A plain request may be waiting for a slow origin, which is nobody's fault.
            Some(Outcome::Waiting) if exchange.kind != turn::ABSOLUTE_URI => Some(exchange.began + STALL),
            None if request.is_some() => Some(exchange.began + GRACE),
            _ => None,
        }
    }

    pub fn expire(&mut self, now: Micros, doubts: Doubts, events: &mut Vec<Event>) {
        if self.is_idle(now) {
            return self.end(now, Outcome::Unknown, events);
        }
        let open = self.exchange.as_ref().filter(|exchange| !exchange.is_answered());
        let has_waited_long = open.is_some_and(|exchange| now >= exchange.began + LONG_STALL);
        if has_waited_long && self.has_stalled() && !self.has_stalled_long {
            self.has_stalled_long = true;
            self.report_request(now, Verdict { outcome: Outcome::Stalled, reply: None }, events);
        }
        if !self.is_due(now) {
            return;
        }
        // Silence proves nothing if records were lost meanwhile.
        let is_in_doubt = doubts.has_loss_since(self.began) || self.may_have_ended_unseen(now, doubts);
        let failure = |outcome| if is_in_doubt { Outcome::Unknown } else { outcome };
        if self.is_dialling {
            return self.report_dial(
                now,
                failure(if self.syn_left { Outcome::Unanswered } else { Outcome::Blocked }),
                events,
            );
        }
        let is_late = self
            .exchange
            .as_ref()
            .is_some_and(|exchange| now >= exchange.began + STALL && exchange.kind != turn::ABSOLUTE_URI);
        let outcome = if is_late { failure(Outcome::Stalled) } else { Outcome::Waiting };
        self.report_request(now, Verdict { outcome, reply: None }, events);
    }

    pub fn report_dial(&mut self, now: Micros, outcome: Outcome, events: &mut Vec<Event>) {
        self.report(self.began, now, None, Verdict { outcome, reply: None }, events);
    }

    fn report_request(&mut self, now: Micros, verdict: Verdict, events: &mut Vec<Event>) -> Option<Request> {
        let exchange = self.exchange.as_ref()?;
        let (request, credentials) = exchange.request().or(self.tunnel.clone().map(|request| (request, false)))?;
        self.sent_credentials |= credentials;
        self.name = exchange.server_name().or(self.name.take());
        self.report(exchange.began, now, Some(request.clone()), verdict, events);
        Some(request)
    }

    fn report(
        &mut self,
        time: Micros,
        now: Micros,
        request: Option<Request>,
        verdict: Verdict,
        events: &mut Vec<Event>,
    ) {
        let earlier = self.reported.iter().position(|(known, _)| *known == request);
        let replaces = earlier.map(|index| self.reported.remove(index).1);
        let is_told_each_time = matches!(verdict.outcome, Outcome::AuthRequired | Outcome::Stalled);
        if replaces != Some(verdict.outcome) || is_told_each_time || self.had_unclear_answer {
            let connection = Connection {
                time,
                elapsed: now.saturating_sub(time),
                process: self.who.process,
                pid: self.who.pid,
                peer: self.peer,
                name: self.name.clone(),
                request: request.clone(),
                outcome: verdict.outcome,
                credentials: self.sent_credentials,
                reply: verdict.reply,
                counted: self.is_counted,
                replaces,
                taken_by: self.taken_by.clone(),
                repeats: 0,
            };
            self.had_unclear_answer = connection.has_unclear_answer();
            events.push(Event::Connection(connection));
        }
        self.is_counted = true;
        if self.reported.len() == REMEMBERED_REQUESTS {
            self.reported.remove(0);
        }
        self.reported.push((request, verdict.outcome));
    }

    /// Reports a quiet connection as the plain one that it is.
    pub fn flush(mut self, events: &mut Vec<Event>) {
        self.report_dial(self.last_record, Outcome::Connected, events);
    }
}

fn dial_failure(head: &Head) -> Outcome {
    use rustix::io::Errno;
    let is = |errno: Errno| errno.raw_os_error() as u32 == head.value;
    if head.detail == ended::WITHOUT_SYN {
        Outcome::Blocked
    } else if is(Errno::CONNREFUSED) || is(Errno::CONNRESET) {
        Outcome::Refused
    } else if head.value == 0 || is(Errno::TIMEDOUT) {
        Outcome::Unanswered
    } else {
        Outcome::Unreachable
    }
}
