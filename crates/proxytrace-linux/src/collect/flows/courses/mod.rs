//! The tunnels and TLS connections that are open. There may be 50,000, so each has only a few bytes of its own.

mod exits;
mod observe;
mod pool;

use std::{net::SocketAddr, rc::Rc};

use exits::Exits;
use foldhash::{HashMap, fast::RandomState};
use hashlink::LinkedHashMap;
use pool::Pool;
use proxytrace_core::{
    event::{Connection, Ending, Event, Micros, Outcome, ProcessId, Request, TlsVersion},
    target::Host,
    wire::{
        course::{self, Observed, Reading},
        tls::{self, Cipher},
    },
};

use super::reassembly::Reassembly;
use crate::capture::{
    abi::REPLY_BYTES,
    record::{CourseEnd, Direction, FlowEvent, HelloBytes},
};

/// This many fit in a hash table of 65,536 slots. The kernel follows fewer.
const MAX_OPEN: usize = 57_344;
/// A full table forgets this many of its oldest. The records of their ends were probably lost.
const FORGOTTEN_AT_ONCE: usize = 2048;
const MAX_ROUTES: usize = 8192;
const MAX_ISSUERS: usize = 256;
const MAX_PARTIAL_ANSWERS: usize = 256;

/// What all connections of one kind of process to one target have in common.
#[derive(PartialEq, Eq, Hash)]
pub struct Route {
    pub process: ProcessId,
    pub peer: SocketAddr,
    pub name: Option<Host>,
    pub request: Request,
    pub credentials: bool,
    pub taken_by: Option<String>,
}

/// A tunnel that the proxy has granted, or a direct hello that the server has begun to answer.
pub struct Opened {
    pub route: Route,
    pub pid: u32,
    pub began: Micros,
    pub answered: Micros,
    pub turn_number: u16,
    /// The start of the server's answer to the hello.
    pub server_bytes: Reassembly,
}

struct OpenCourse {
    route: Rc<Route>,
    issuer: Option<Rc<String>>,
    began: Micros,
    /// How long after `began` the answer came.
    elapsed: u32,
    pid: u32,
    /// That of the request which opened it.
    turn_number: u16,
    cipher: Option<Cipher>,
    /// The client has sent something through the tunnel that the kernel took for another request to a proxy.
    has_inner_request: bool,
}

impl OpenCourse {
    fn needs_server_bytes(&self) -> bool {
        self.cipher.is_none_or(|cipher| cipher.version == TlsVersion::V1_2 && self.issuer.is_none())
    }
}

pub struct Courses {
    open: HashMap<u64, OpenCourse>,
    routes: Pool<Route>,
    issuers: Pool<String>,
    /// The answers to hellos that do not yet show the cipher, or the issuer.
    partial_answers: LinkedHashMap<u64, Reassembly, RandomState>,
    exits: Exits,
    lost: u64,
}

impl Default for Courses {
    fn default() -> Self {
        Self {
            open: HashMap::default(),
            routes: Pool::new(MAX_ROUTES),
            issuers: Pool::new(MAX_ISSUERS),
            partial_answers: LinkedHashMap::default(),
            exits: Exits::default(),
            lost: 0,
        }
    }
}

impl Courses {
    pub fn follows(&self, id: u64) -> bool {
        self.open.contains_key(&id)
    }

    pub fn open(&mut self, id: u64, opened: Opened) {
        if self.open.len() >= MAX_OPEN {
            self.forget_oldest();
        }
        let Opened { route, pid, began, answered, turn_number, server_bytes } = opened;
        let Some(route) = self.routes.share(route) else {
            self.lost += 1;
            return;
        };
        let elapsed = answered.saturating_sub(began).try_into().unwrap_or(u32::MAX);
        let course = OpenCourse {
            route,
            issuer: None,
            began,
            elapsed,
            pid,
            turn_number,
            cipher: None,
            has_inner_request: false,
        };
        self.open.insert(id, course);
        if !server_bytes.get().is_empty() {
            self.read_answer(id, server_bytes);
        }
    }

    fn forget_oldest(&mut self) {
        let mut ages: Vec<(Micros, u64)> = self.open.iter().map(|(id, course)| (course.began, *id)).collect();
        let (oldest, _, _) = ages.select_nth_unstable(FORGOTTEN_AT_ONCE);
        for (_, id) in oldest {
            self.forget(*id);
        }
        self.lost += FORGOTTEN_AT_ONCE as u64;
    }

    fn forget(&mut self, id: u64) {
        let Some(course) = self.open.remove(&id) else { return };
        self.partial_answers.remove(&id);
        self.routes.release(course.route);
        if let Some(issuer) = course.issuer {
            self.issuers.release(issuer);
        }
    }

    /// Takes the records of a connection that the kernel is not following as a course.
    pub fn handle(&mut self, time: Micros, id: u64, event: FlowEvent, events: &mut Vec<Event>) {
        let Some(course) = self.open.get_mut(&id) else { return };
        match event {
            FlowEvent::Segment(segment) => course.has_inner_request |= segment.turn_number != course.turn_number,
            FlowEvent::Closed(ending) => {
                let is_unused = course.route.request.is_for_proxy() && !course.has_inner_request;
                if is_unused && ending != Ending::Open {
                    let silence = time.saturating_sub(course.began + Micros::from(course.elapsed));
                    self.report(time, id, Observed { ending, silence, ..Observed::default() }, events);
                }
                self.forget(id);
            }
            _ => {}
        }
    }

    pub fn add_hello(&mut self, hello: HelloBytes) {
        if hello.direction == Direction::Sent || !self.open.get(&hello.id).is_some_and(OpenCourse::needs_server_bytes) {
            return;
        }
        let mut answer = self.partial_answers.remove(&hello.id).unwrap_or_default();
        answer.add(hello.offset, hello.bytes);
        self.read_answer(hello.id, answer);
    }

    fn read_answer(&mut self, id: u64, answer: Reassembly) {
        let Some(course) = self.open.get_mut(&id) else { return };
        course.cipher = course.cipher.or(tls::cipher(answer.get()));
        if course.needs_server_bytes() {
            course.issuer = tls::issuer(answer.get()).and_then(|issuer| self.issuers.share(issuer));
        }
        if course.needs_server_bytes() && answer.get().len() < REPLY_BYTES as usize {
            self.partial_answers.insert(id, answer);
            if self.partial_answers.len() > MAX_PARTIAL_ANSWERS {
                self.partial_answers.pop_front();
            }
        }
    }

    pub fn end(&mut self, time: Micros, end: &CourseEnd, events: &mut Vec<Event>) {
        self.report(time, end.state.id, observe::observe(end), events);
        self.forget(end.state.id);
    }

    fn report(&mut self, time: Micros, id: u64, observed: Observed, events: &mut Vec<Event>) {
        let Some(open) = self.open.get(&id) else { return };
        let observed = Observed { cipher: open.cipher, lasted: time.saturating_sub(open.began), ..observed };
        let Reading { mut course, failure, if_process_fails } = course::read(&observed);
        if failure.is_some() {
            course.issuer = open.issuer.as_deref().cloned();
        }
        let route = &open.route;
        let earlier = if route.request.is_for_proxy() { Outcome::Served } else { Outcome::Connected };
        let connection = Connection {
            time,
            elapsed: 0,
            process: route.process,
            pid: open.pid,
            peer: route.peer,
            name: route.name.clone(),
            request: Some(route.request.clone()),
            outcome: failure.unwrap_or(earlier),
            credentials: route.credentials,
            reply: None,
            counted: true,
            replaces: Some(earlier),
            taken_by: route.taken_by.clone(),
            repeats: 0,
            course: Some(Box::new(course)),
            exchange: None,
            target_name: None,
        };
        if failure == Some(Outcome::Cut) || if_process_fails == Some(Outcome::Cut) {
            self.exits.release_earlier(&connection, open.began, events);
        }
        match if_process_fails {
            // A process outside this PID namespace has no number that tells it from others.
            Some(outcome) if open.pid != 0 => self.exits.hold(connection, outcome, events),
            _ => events.push(Event::Connection(connection)),
        }
    }

    pub fn note_failed_exit(&mut self, time: Micros, pid: u32, events: &mut Vec<Event>) {
        self.exits.note_failure(time, pid, events);
    }

    pub fn expire(&mut self, now: Micros, events: &mut Vec<Event>) {
        self.exits.expire(now, events);
    }

    pub fn has_timers(&self) -> bool {
        self.exits.has_held()
    }

    /// How many could not be followed since the last call.
    pub fn take_lost(&mut self) -> u64 {
        std::mem::take(&mut self.lost)
    }
}
