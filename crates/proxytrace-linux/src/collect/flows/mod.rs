//! The connections in flight. Records are joined by the connection's id, never by their order.

mod connection;
#[cfg(test)]
mod tests;

use std::net::SocketAddr;

use connection::Tracked;
use foldhash::{HashMap, fast::RandomState};
use hashlink::LinkedHashMap;
use proxytrace_core::{
    event::{Answer, Event, Lookup, Micros, Outcome},
    target::Host,
    wire::tls,
};

use super::{
    profiles::Who,
    quota::{Dropped, Quota},
    timing::{Doubts, GRACE},
};
use crate::capture::abi::{Flow, Head, TaskKey, ended, kind, turn};

const MAX_QUIET: usize = 4096;
const MAX_RESTING: usize = 2048;
const MAX_MISSES: usize = 1024;

struct Miss {
    time: Micros,
    who: Who,
    name: Option<Host>,
    is_dns: bool,
}

pub struct Flows {
    active: HashMap<u64, Tracked>,
    quota: Quota,
    /// Established a moment ago, and perhaps about to send a request.
    quiet: LinkedHashMap<u64, Tracked, RandomState>,
    /// Answered and reported. They take no quota, because forgetting one loses nothing that was asked.
    resting: LinkedHashMap<u64, Tracked, RandomState>,
    /// Failed route look-ups that no dial has followed yet.
    misses: LinkedHashMap<(TaskKey, SocketAddr), Miss, RandomState>,
}

impl Default for Flows {
    fn default() -> Self {
        Self {
            active: HashMap::default(),
            quota: Quota::new(1024, 3072),
            quiet: LinkedHashMap::default(),
            resting: LinkedHashMap::default(),
            misses: LinkedHashMap::default(),
        }
    }
}

impl Flows {
    /// `open` says who the flow's process is and what its peer is called.
    pub fn handle(
        &mut self,
        time: Micros,
        head: &Head,
        flow: &Flow,
        bytes: &[u8],
        open: impl FnOnce(&mut Vec<Event>) -> Option<(Who, Option<Host>)>,
        events: &mut Vec<Event>,
    ) {
        if head.kind == kind::ROUTE_MISS {
            let Some((who, name)) = open(events) else { return };
            self.misses.insert((flow.task, flow.peer()), Miss { time, who, name, is_dns: head.detail != 0 });
            return self.report_misses(|flows, _| flows.misses.len() > MAX_MISSES, events);
        }
        let known = self.active.remove(&flow.id).inspect(|tracked| self.quota.give_back(tracked.who.tenant));
        let known = known.or_else(|| self.quiet.remove(&flow.id)).or_else(|| self.resting.remove(&flow.id));
        if known.is_none() && head.kind == kind::SENT && head.detail == turn::TUNNEL_HANDSHAKE {
            // The tunnel was forgotten, so nothing tells which target's certificate was turned down.
            if tls::is_abort(bytes)
                && let Some((who, _)) = open(events)
            {
                self.quota.count_drop(who.process);
            }
            return;
        }
        let fresh = || open(events).map(|(who, name)| Tracked::dialling(who, flow.peer(), name, time));
        let tracked = known.or_else(|| match head.kind {
            kind::DIAL => fresh(),
            kind::DIAL_ENDED => fresh().map(|tracked| tracked.resumed(true)),
            kind::SENT => fresh().map(|tracked| tracked.resumed(false)),
            // It follows up on a dial or a request that has been reported, or counted as lost.
            _ => None,
        });
        let Some(mut tracked) = tracked else { return };
        if head.kind == kind::DIAL || head.kind == kind::DIAL_ENDED && head.detail == ended::ESTABLISHED {
            self.forget_miss(flow);
        }
        tracked.handle(time, head, bytes, events);

        if tracked.is_quiet() {
            self.quiet.insert(flow.id, tracked);
            self.report_quiet(|flows, _| flows.quiet.len() > MAX_QUIET, events);
        } else if tracked.is_done {
            tracked.end(time, Outcome::Unknown, events);
        } else if tracked.is_resting() {
            self.resting.insert(flow.id, tracked);
            if self.resting.len() > MAX_RESTING {
                self.resting.pop_front();
            }
        } else if self.quota.take(tracked.who.tenant, tracked.who.process) {
            self.active.insert(flow.id, tracked);
        } else {
            tracked.end(time, Outcome::Unknown, events);
        }
    }

    /// A redirect hands this connection to the program with this name.
    pub fn note_redirect(&mut self, flow: &Flow, listener: String) {
        let known = self.quiet.get_mut(&flow.id).or(self.active.get_mut(&flow.id)).or(self.resting.get_mut(&flow.id));
        if let Some(tracked) = known {
            tracked.taken_by = Some(listener);
        }
    }

    /// The route was found after all, in another table.
    pub fn forget_miss(&mut self, flow: &Flow) {
        if !self.misses.is_empty() {
            self.misses.remove(&(flow.task, flow.peer()));
        }
    }

    pub fn expire(&mut self, now: Micros, doubts: Doubts, events: &mut Vec<Event>) {
        // The dial that followed a miss may have been lost.
        self.misses.retain(|_, miss| !doubts.has_loss_since(miss.time));
        self.report_misses(|_, time| now >= time + GRACE, events);
        self.report_quiet(|_, time| now >= time + GRACE, events);
        while self.resting.front().is_some_and(|(_, tracked)| tracked.is_idle(now)) {
            self.resting.pop_front();
        }
        for tracked in self.active.values().filter(|tracked| tracked.may_have_ended_unseen(now, doubts)) {
            self.quota.count_drop(tracked.who.process);
        }
        self.for_each_active(events, |tracked, events| tracked.expire(now, doubts, events));
    }

    /// Counts the dials and requests from before `time` that are still awaited as lost.
    pub fn abandon(&mut self, time: Micros) {
        for tracked in self.active.values().filter(|tracked| tracked.is_awaited_since(time)) {
            self.quota.count_drop(tracked.who.process);
        }
    }

    pub fn finish(&mut self, now: Micros, events: &mut Vec<Event>) {
        self.report_misses(|_, _| true, events);
        self.report_quiet(|_, _| true, events);
        self.for_each_active(events, |tracked, events| tracked.end(now, Outcome::Unknown, events));
    }

    fn for_each_active(&mut self, events: &mut Vec<Event>, mut visit: impl FnMut(&mut Tracked, &mut Vec<Event>)) {
        let before = events.len();
        for (_, tracked) in self.active.extract_if(|_, tracked| {
            visit(tracked, events);
            tracked.is_done
        }) {
            self.quota.give_back(tracked.who.tenant);
        }
        events[before..]
            .sort_by_key(|event| if let Event::Connection(connection) = event { connection.time } else { 0 });
    }

    fn report_quiet(&mut self, is_due: impl Fn(&Self, Micros) -> bool, events: &mut Vec<Event>) {
        while self.quiet.front().is_some_and(|(_, tracked)| is_due(self, tracked.began))
            && let Some((_, tracked)) = self.quiet.pop_front()
        {
            tracked.flush(events);
        }
    }

    fn report_misses(&mut self, is_due: impl Fn(&Self, Micros) -> bool, events: &mut Vec<Event>) {
        while self.misses.front().is_some_and(|(_, miss)| is_due(self, miss.time))
            && let Some(((_, peer), Miss { time, who, name, is_dns })) = self.misses.pop_front()
        {
            if is_dns {
                let (name, resolver) = (Host::Address(peer.ip()), peer.ip());
                events.push(Event::Lookup(Lookup {
                    time,
                    elapsed: 0,
                    process: who.process,
                    pid: who.pid,
                    name,
                    resolver,
                    answer: Answer::NoRoute,
                }));
            } else {
                Tracked::dialling(who, peer, name, time).report_dial(time, Outcome::NoRoute, events);
            }
        }
    }

    pub fn has_timers(&self) -> bool {
        !self.quiet.is_empty() || !self.misses.is_empty()
    }

    pub fn awaits_since(&self, time: Micros) -> bool {
        self.active.values().any(|tracked| tracked.is_awaited_since(time))
    }

    pub fn take_dropped(&mut self) -> Dropped {
        self.quota.take_dropped()
    }
}
