//! The history of each operation that has failed: for one actor, and for everyone who uses the same peer.

use std::{
    hash::{BuildHasher, Hash},
    net::SocketAddr,
};

use foldhash::{HashMap, HashSet, fast::RandomState};
use proxytrace_core::event::{Micros, Tries};

use super::{
    failure_pattern::{FailurePattern, QUIET_PERIOD},
    operations::{Endpoint, Operation},
};

/// A peer that fails so many owners, on so many targets, fails as a whole.
const BROAD_OUTAGE: usize = 3;

/// Who tries an operation, and when.
#[derive(Clone, Copy)]
pub struct Try {
    /// A hash of one program of one owner with one set of variables.
    pub actor: u64,
    pub owner: u64,
    /// Other actors reach the same peer at this address. That is not so on a pod's own loopback.
    pub is_shared: bool,
    pub start: Micros,
    pub end: Micros,
    /// More than one for a success that stands for its repeats too.
    pub count: u64,
}

/// A hash of an operation and its actor, or of the operation alone for everyone's history.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct HistoryId(u64);

/// A time in which a peer failed, and served nobody.
#[derive(Clone, Copy, Debug)]
pub struct Outage {
    pub end: Micros,
    /// The outage hit more than one owner.
    pub is_common: bool,
}

/// One actor's tries of one operation.
#[derive(Default)]
pub struct History {
    pub pattern: FailurePattern,
    /// The outage that its latest failure fell in, once that is over.
    pub outage: Option<Outage>,
    /// The time between two failures of its latest run, if the peer served others between them.
    pub relapse_interval: Option<Micros>,
    /// Everyone's history of the same operation.
    peer: Option<HistoryId>,
}

/// Everyone's tries of one operation.
#[derive(Default)]
struct PeerHistory {
    pattern: FailurePattern,
    /// The histories that have failed in its latest run.
    affected: HashSet<HistoryId>,
    /// A few of their owners and targets.
    owners: Vec<u64>,
    targets: Vec<u64>,
    /// The operation stands for any request, so only failures of several owners and targets are an outage.
    must_be_broad: bool,
}

impl PeerHistory {
    fn outage(&self) -> Option<Outage> {
        if self.must_be_broad && self.owners.len().min(self.targets.len()) < BROAD_OUTAGE {
            return None;
        }
        Some(Outage { end: self.pattern.run.recovered?, is_common: self.owners.len() > 1 })
    }
}

/// Keeps as many different hashes as it takes to show a broad outage.
fn add_to_sample(sample: &mut Vec<u64>, hash: u64) {
    if sample.len() < BROAD_OUTAGE && !sample.contains(&hash) {
        sample.push(hash);
    }
}

#[derive(Default)]
pub struct Histories {
    of_actors: HashMap<HistoryId, History>,
    of_peers: HashMap<HistoryId, PeerHistory>,
    /// When the latest dial began that each proxy went on to answer.
    answered: HashMap<SocketAddr, Micros>,
    hasher: RandomState,
}

impl Histories {
    pub fn get(&self, history_id: HistoryId) -> Option<&History> {
        self.of_actors.get(&history_id)
    }

    /// How the same operation went for everyone.
    pub fn of_peer(&self, history: &History) -> Option<&FailurePattern> {
        Some(&self.of_peers.get(&history.peer?)?.pattern)
    }

    fn id(&self, actor: Option<u64>, operation: Operation) -> HistoryId {
        HistoryId(self.hasher.hash_one((actor, operation)))
    }

    /// Adds a failure. `successes` is how often the operation had just worked, which counts only at its first failure.
    pub fn fail(&mut self, operation: Operation, attempt: Try, successes: u64) -> HistoryId {
        let history_id = self.id(Some(attempt.actor), operation);
        let is_first = !self.of_actors.contains_key(&history_id);
        let history = self.of_actors.entry(history_id).or_default();
        let run = history.pattern.run;
        if !run.is_open() {
            history.relapse_interval = None;
        } else if history.outage.is_some_and(|outage| outage.end < attempt.start) {
            history.relapse_interval = Some(attempt.start.saturating_sub(run.last_start));
        }
        history.outage = None;
        history.pattern.fail(attempt.start, attempt.end);
        if is_first {
            history.pattern.episode.successes = successes;
        }
        // An actor that fails again and again while others are served says nothing of the peer.
        if attempt.is_shared && history.relapse_interval.is_none_or(|gap| gap >= QUIET_PERIOD) {
            self.fail_at_peer(history_id, operation, attempt);
        }
        history_id
    }

    fn fail_at_peer(&mut self, history_id: HistoryId, operation: Operation, attempt: Try) {
        let peer = self.id(None, operation);
        self.of_actors.entry(history_id).or_default().peer = Some(peer);
        match operation {
            Operation::Dial(Endpoint::Address(address)) if self.has_answered_meanwhile(address, peer, attempt) => {}
            Operation::Greet(..) => self.add_shared_failure(history_id, operation, attempt, attempt.owner),
            Operation::Ask(address, Some(target)) => {
                self.add_shared_failure(history_id, operation, attempt, 0);
                self.add_shared_failure(
                    history_id,
                    Operation::Ask(address, None),
                    attempt,
                    self.hasher.hash_one(target),
                );
            }
            Operation::Carry(address, Some(target)) => {
                let target = self.hasher.hash_one(target);
                self.add_shared_failure(history_id, operation, attempt, 0);
                self.add_shared_failure(history_id, Operation::Carry(address, None), attempt, target);
            }
            _ => self.add_shared_failure(history_id, operation, attempt, 0),
        }
    }

    /// A proxy that took another's dial while this one waited was not down.
    fn has_answered_meanwhile(&self, address: SocketAddr, peer: HistoryId, attempt: Try) -> bool {
        let run = self.of_peers.get(&peer).map(|peer| peer.pattern.run);
        let began_in_outage = run.and_then(|run| run.recovered).is_some_and(|end| attempt.start <= end);
        !began_in_outage && self.answered.get(&address).is_some_and(|start| *start > attempt.start)
    }

    /// Adds a failure to everyone's history of an operation. `target` tells targets apart.
    fn add_shared_failure(&mut self, history_id: HistoryId, operation: Operation, attempt: Try, target: u64) {
        let peer = self.of_peers.entry(self.id(None, operation)).or_default();
        peer.must_be_broad =
            matches!(operation, Operation::Ask(_, None) | Operation::Carry(_, None) | Operation::Greet(..));
        if !peer.pattern.fail(attempt.start, attempt.end) {
            let history = self.of_actors.entry(history_id).or_default();
            history.outage = history.outage.or(peer.outage());
            return;
        }
        if peer.pattern.run.failures == 1 {
            peer.owners.clear();
            peer.targets.clear();
        }
        peer.affected.insert(history_id);
        add_to_sample(&mut peer.owners, attempt.owner);
        add_to_sample(&mut peer.targets, target);
    }

    /// Adds a success. Returns whether it ends some run of failures.
    pub fn succeed(&mut self, operation: Operation, attempt: Try) -> bool {
        if self.of_actors.is_empty() {
            return false;
        }
        let own = self.of_actors.get_mut(&self.id(Some(attempt.actor), operation));
        let has_recovered = own.is_some_and(|history| history.pattern.succeed(attempt.end, attempt.count));
        let Some(peer) = self.of_peers.get_mut(&self.id(None, operation)) else { return has_recovered };
        if !attempt.is_shared || !peer.pattern.succeed(attempt.end, attempt.count) {
            return has_recovered;
        }
        for history_id in std::mem::take(&mut peer.affected) {
            if let Some(history) = self.of_actors.get_mut(&history_id) {
                history.outage = history.outage.or(peer.outage());
            }
        }
        true
    }

    /// Whether the operation has failed since this try began, and has not worked again.
    pub fn has_failed_since(&self, operation: Operation, attempt: Try) -> bool {
        if self.of_actors.is_empty() {
            return false;
        }
        let own = self.of_actors.get(&self.id(Some(attempt.actor), operation)).map(|history| history.pattern.run);
        let shared = self.of_peers.get(&self.id(None, operation)).map(|peer| peer.pattern.run);
        own.into_iter().chain(shared).any(|run| run.is_open() && run.last_start > attempt.start)
    }

    /// Notes that this peer answered as a proxy does.
    pub fn note_answer(&mut self, peer: SocketAddr, start: Micros) {
        let latest = self.answered.entry(peer).or_default();
        *latest = start.max(*latest);
    }

    /// The actor's own pattern, from which a try can be withdrawn.
    pub fn pattern_mut(&mut self, operation: Operation, attempt: Try) -> Option<&mut FailurePattern> {
        Some(&mut self.of_actors.get_mut(&self.id(Some(attempt.actor), operation))?.pattern)
    }

    /// Makes the one failure that was entered for these tries stand for them all.
    pub fn restore(&mut self, history_id: HistoryId, tries: &Tries) {
        if let Some(history) = self.of_actors.get_mut(&history_id) {
            history.pattern.restore(tries);
        }
    }

    /// Forgets all but these histories, and those of their peers.
    pub fn keep(&mut self, history_ids: &HashSet<HistoryId>) {
        self.of_actors.retain(|history_id, _| history_ids.contains(history_id));
        let used: HashSet<HistoryId> = self.of_actors.values().filter_map(|history| history.peer).collect();
        self.of_peers.retain(|history_id, peer| {
            peer.affected.retain(|id| history_ids.contains(id));
            used.contains(history_id) || !peer.affected.is_empty()
        });
        self.answered.clear();
    }

    pub fn shrink_to_fit(&mut self) {
        self.of_actors.shrink_to_fit();
        self.of_peers.shrink_to_fit();
    }
}
