//! Counts healthy direct traffic in place of listing it, and leaves the findings as they were.
//!
//! A route is listed when it is first taken, then ever more rarely with the number of its repeats. Whatever could
//! excuse a failure is listed in full around that failure. The healthy ends of tunnels and of TLS connections are
//! thinned in the same way.

use std::hash::BuildHasher;

use foldhash::{HashMap, HashSet, fast::RandomState};
use hashlink::LruCache;
use indexmap::IndexMap;
use proxytrace_core::{
    event::{Answer, Connection, Counted, Event, Lookup, Micros, Outcome, ProcessId},
    target::is_public,
};

use crate::model::{
    Extent,
    operations::{ConnectionFacts, Operation, Question},
};

const FIRST_PAUSE: Micros = 1_000_000;
const PAUSE_GROWTH: u64 = 8;
const LONGEST_PAUSE: Micros = 900_000_000;
const MAX_ROUTES: usize = 4096;
const MAX_ROUTES_OF_PROCESS: usize = 1024;
const REMEMBERED_FAILED_OPERATIONS: usize = 4096;
const MAX_GUESSES: usize = 8;
/// How long a name that does not exist waits for the rest of its search list.
const SEARCH_WAIT: Micros = 250_000;

/// The repeats of one route that have yet to be written.
struct ThinnedRoute {
    process: ProcessId,
    /// The operations that the route's successes reach.
    operations: Vec<u64>,
    /// The latest repeat, after the guesses that led to it.
    held: Vec<Event>,
    repeats: u32,
    /// When the held events are next written.
    due: Micros,
    pause: Micros,
    /// How far the listed ends came.
    furthest: Extent,
}

impl ThinnedRoute {
    fn release(&mut self, lines: &mut Vec<Event>) {
        let repeats = std::mem::take(&mut self.repeats);
        if let Some(Event::Connection(connection)) = self.held.last_mut() {
            connection.counted = true;
            connection.repeats = repeats;
        }
        lines.append(&mut self.held);
    }
}

struct MarkedEvent {
    event: Event,
    /// The event is a question for a name that a search list made up, and that does not exist.
    is_guess: bool,
}

/// Decides which events of a standing watch are written. Routes and operations are known by their hashes.
pub struct Thinning {
    routes: IndexMap<u64, ThinnedRoute, RandomState>,
    routes_of_process: HashMap<ProcessId, usize>,
    failed_operations: LruCache<u64, ()>,
    /// Failed questions whose search list may not be over.
    waiting: Vec<Event>,
    counted: Counted,
    hasher: RandomState,
}

impl Default for Thinning {
    fn default() -> Self {
        Self {
            routes: IndexMap::default(),
            routes_of_process: HashMap::default(),
            failed_operations: LruCache::new(REMEMBERED_FAILED_OPERATIONS),
            waiting: Vec::new(),
            counted: Counted::default(),
            hasher: RandomState::default(),
        }
    }
}

impl Thinning {
    pub fn is_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// Stops waiting for the rest of any search list, as at the end of a watch.
    pub fn take_waiting(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.waiting)
    }

    /// The lines for the events up to `now`. The last one is the count.
    pub fn thin(&mut self, batch: Vec<Event>, now: Micros) -> Vec<Event> {
        let mut events = self.take_waiting();
        events.extend(batch);
        let mut events = with_guesses_marked(events);
        let may_become_guess = |marked: &mut MarkedEvent| {
            let is_recent = marked.event.end_time().is_some_and(|end| now < end + SEARCH_WAIT);
            !marked.is_guess && as_missing_name(&marked.event).is_some() && is_recent
        };
        self.waiting = events.extract_if(.., may_become_guess).map(|marked| marked.event).collect();

        let failures = events.iter().filter(|marked| must_release_repeats(&marked.event) && !marked.is_guess);
        let failed_operations: HashSet<u64> = failures.flat_map(|marked| self.operations(&marked.event)).collect();
        let mut lines = self.release_due(&failed_operations, now);
        self.failed_operations.extend(failed_operations.iter().map(|operation| (*operation, ())));
        let mut guesses = HashMap::<u64, Vec<Event>>::default();
        for MarkedEvent { event, is_guess } in events {
            // A group is an event after the guesses that led to it.
            let mut group = Vec::new();
            if let Some(search) = self.search(&event) {
                if is_guess {
                    guesses.entry(search).or_default().push(event);
                    continue;
                }
                if is_resolved(&event) {
                    group = guesses.remove(&search).unwrap_or_default();
                }
            }
            let operations = self.operations(&event);
            let must_be_listed =
                group.len() > MAX_GUESSES || operations.iter().any(|operation| failed_operations.contains(operation));
            let key = self.route_key(&event);
            group.push(event);
            match key {
                Some(key) if !must_be_listed => lines.extend(self.thin_success(key, group, operations, now)),
                _ => lines.extend(group),
            }
        }
        // A rounded time compresses better.
        lines.push(Event::Counted(Counted { time: now / 10_000 * 10_000, ..std::mem::take(&mut self.counted) }));
        lines
    }

    /// The repeats that are held back. Each route is then listed anew.
    pub fn release_all(&mut self) -> Vec<Event> {
        let mut lines = Vec::new();
        for (_, mut route) in self.routes.drain(..) {
            route.release(&mut lines);
        }
        lines
    }

    fn release_due(&mut self, failed_operations: &HashSet<u64>, now: Micros) -> Vec<Event> {
        let mut lines = Vec::new();
        self.routes_of_process.clear();
        self.routes.retain(|_, route| {
            let is_idle = route.held.is_empty() && now >= route.due + LONGEST_PAUSE;
            if is_idle || route.operations.iter().any(|operation| failed_operations.contains(operation)) {
                route.release(&mut lines);
                return false;
            }
            if now >= route.due && !route.held.is_empty() {
                route.release(&mut lines);
                route.pause = (route.pause * PAUSE_GROWTH).min(LONGEST_PAUSE);
                route.due = now + route.pause;
            }
            *self.routes_of_process.entry(route.process).or_default() += 1;
            true
        });
        lines
    }

    /// Returns what must be listed of a success and the guesses before it.
    fn thin_success(&mut self, key: u64, group: Vec<Event>, operations: Vec<u64>, now: Micros) -> Vec<Event> {
        let Some(success) = group.last() else { return group };
        let Some(process) = success.process() else { return group };
        let end = as_end(success);
        let extent = end.and_then(|end| end.course.as_deref()).map(Extent::of).unwrap_or_default();
        let has_failed = operations.iter().any(|operation| self.failed_operations.contains_key(operation));
        // Inside the network, a healthy end matters only as the success that follows a failure.
        if end.is_some_and(is_direct_inside) && !has_failed {
            return Vec::new();
        }
        let new_connections = u32::from(matches!(success, Event::Connection(_)) && end.is_none());
        let is_lookup = matches!(success, Event::Lookup(_));
        if let Some(route) = self.routes.get_mut(&key) {
            // An end that came further than all before it may show that a cut was not at a limit.
            if route.furthest.max(extent) != route.furthest {
                route.furthest = route.furthest.max(extent);
                return group;
            }
            // A connection is counted at once, and a question when a later one takes its place.
            self.counted.connections += new_connections;
            if is_lookup {
                self.counted.lookups += route.held.len() as u32;
            }
            route.repeats = route.repeats.saturating_add(1);
            route.held = group;
            return Vec::new();
        }
        let routes_of_process = self.routes_of_process.entry(process).or_default();
        if self.routes.len() < MAX_ROUTES && *routes_of_process < MAX_ROUTES_OF_PROCESS {
            *routes_of_process += 1;
            let route = ThinnedRoute {
                process,
                operations,
                held: Vec::new(),
                repeats: 0,
                due: now + FIRST_PAUSE,
                pause: FIRST_PAUSE,
                furthest: extent,
            };
            self.routes.insert(key, route);
            return group;
        }
        // Without room, a route is listed only if a finding or the list of hosts may need it.
        let is_outside = matches!(success, Event::Connection(connection) if is_public(connection.peer.ip()));
        if is_outside || has_failed || end.is_some() {
            return group;
        }
        self.counted.connections += new_connections;
        if is_lookup {
            self.counted.lookups += group.len() as u32;
        }
        Vec::new()
    }

    /// `None` for what is not healthy, and for a request to a proxy.
    fn route_key(&self, event: &Event) -> Option<u64> {
        match event {
            Event::Connection(end) if end.is_unremarkable_end() => {
                let Connection { process, peer, name, request, outcome, .. } = end;
                let progress = end.course.as_ref()?.progress;
                Some(self.hasher.hash_one((process, peer, name, request, outcome, progress)))
            }
            Event::Connection(Connection { process, peer, name, request, outcome, counted, .. }) => {
                let is_direct = request.as_ref().is_none_or(|request| !request.is_for_proxy());
                let is_healthy = *outcome == Outcome::Connected && !counted;
                if !is_direct || !is_healthy {
                    return None;
                }
                Some(self.hasher.hash_one((process, peer, name, request)))
            }
            Event::Lookup(Lookup { process, name, resolver, answer, .. }) if !answer.is_failure() => {
                Some(self.hasher.hash_one((process, name, resolver, answer)))
            }
            _ => None,
        }
    }

    fn search(&self, event: &Event) -> Option<u64> {
        let Event::Lookup(lookup) = event else { return None };
        Some(self.hasher.hash_one(search_of(lookup)))
    }

    /// The hashes of the operations that tie a failure to the successes that bear on it.
    fn operations(&self, event: &Event) -> Vec<u64> {
        let mut operations = match event {
            Event::Connection(end) if end.is_end() => vec![ConnectionFacts::of(end).course_operation()],
            Event::Connection(connection) if event.is_failure() => {
                ConnectionFacts::of(connection).excusing_operations()
            }
            Event::Connection(connection) => ConnectionFacts::of(connection).proven_operations(),
            Event::Lookup(lookup) if event.is_failure() => Question::of(lookup).excusing_operations(),
            Event::Lookup(lookup) => Question::of(lookup).proven_operations(),
            _ => Vec::new(),
        };
        // Any answer may be the end of a search list, and show which names before it were guesses.
        if let Event::Lookup(lookup) = event {
            operations.push(Operation::ResolveLabel(lookup.name.first_label()));
        }
        let hash = |operation: Operation| {
            // Every busy process reaches these operations, so they count only for the process that failed.
            let is_own = matches!(
                operation,
                Operation::DialInFamily { .. } | Operation::ResolveLabel(_) | Operation::HearFromResolver(_)
            );
            self.hasher.hash_one((operation, if is_own { event.process() } else { None }))
        };
        operations.into_iter().map(hash).collect()
    }
}

fn as_end(event: &Event) -> Option<&Connection> {
    match event {
        Event::Connection(end) if end.is_end() => Some(end),
        _ => None,
    }
}

/// Whether the event is a failure around which the successes are listed in full.
fn must_release_repeats(event: &Event) -> bool {
    event.is_failure() && !as_end(event).is_some_and(Connection::is_unremarkable_end)
}

/// Whether the end is that of a direct connection to a private address.
fn is_direct_inside(end: &Connection) -> bool {
    end.replaces == Some(Outcome::Connected) && !is_public(end.peer.ip())
}

fn search_of(lookup: &Lookup) -> (ProcessId, &str) {
    (lookup.process, lookup.name.first_label())
}

fn is_resolved(event: &Event) -> bool {
    matches!(event, Event::Lookup(lookup) if lookup.answer == Answer::Resolved)
}

fn as_missing_name(event: &Event) -> Option<&Lookup> {
    match event {
        Event::Lookup(lookup) if lookup.answer == Answer::NoSuchName => Some(lookup),
        _ => None,
    }
}

/// Marks each name that did not exist and was only a search list's guess: a later one with its label resolved.
fn with_guesses_marked(events: Vec<Event>) -> Vec<MarkedEvent> {
    // A name that others extend is the one that was meant.
    let mut meant = HashSet::default();
    for miss in events.iter().filter_map(as_missing_name) {
        let name = miss.name.name().unwrap_or_default();
        meant.extend(name.match_indices('.').map(|(dot, _)| (miss.process, &name[..dot])));
    }
    let mut resolved = HashSet::default();
    let mut earlier_ends = vec![false; events.len()];
    for (mark, event) in earlier_ends.iter_mut().zip(&events).rev() {
        let Event::Lookup(lookup) = event else { continue };
        if is_resolved(event) {
            resolved.insert(search_of(lookup));
        }
        let is_meant = meant.contains(&(lookup.process, lookup.name.name().unwrap_or_default()));
        *mark = as_missing_name(event).is_some() && !is_meant && resolved.contains(&search_of(lookup));
    }
    events.into_iter().zip(earlier_ends).map(|(event, is_guess)| MarkedEvent { event, is_guess }).collect()
}
