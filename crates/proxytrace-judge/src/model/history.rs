//! The course of each thing that has failed: for one actor, and for everyone who uses the same peer.

use std::{
    hash::{BuildHasher, Hash},
    net::SocketAddr,
};

use foldhash::{HashMap, HashSet, fast::RandomState};
use proxytrace_core::event::{Micros, Tries};

use super::{
    course::{CALM, Course},
    goals::{Endpoint, Goal},
};

/// A peer that fails so many owners, on so many targets, fails as a whole.
const BROAD: usize = 3;

/// Who tries a goal, and when.
#[derive(Clone, Copy)]
pub struct Try {
    /// Stands for one program of one owner with one set of variables.
    pub actor: u64,
    pub owner: u64,
    /// What the peer does for others says something of this try. Each pod's loopback does not.
    pub is_shared: bool,
    pub start: Micros,
    pub end: Micros,
    /// More than one for a success that stands for its repeats too.
    pub count: u64,
}

/// A goal of one actor, or of everyone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Subject(u64);

/// A time in which a peer failed, and served nobody.
#[derive(Clone, Copy, Debug)]
pub struct Outage {
    pub end: Micros,
    /// It hit more than one owner.
    pub is_common: bool,
}

/// One actor's tries of one goal.
#[derive(Default)]
pub struct History {
    pub course: Course,
    /// The outage that its latest failure fell in, once that is over.
    pub outage: Option<Outage>,
    /// The peer served others between two failures of its latest run, which were so far apart.
    pub relapse: Option<Micros>,
    peer: Option<Subject>,
}

/// Everyone's tries of one goal.
#[derive(Default)]
struct PeerHistory {
    course: Course,
    /// The histories that have failed in its latest run.
    waiting: HashSet<Subject>,
    /// A few of their owners and targets.
    owners: Vec<u64>,
    targets: Vec<u64>,
    /// It is about any request, and one target that fails says nothing of the peer.
    must_be_broad: bool,
}

impl PeerHistory {
    fn outage(&self) -> Option<Outage> {
        if self.must_be_broad && self.owners.len().min(self.targets.len()) < BROAD {
            return None;
        }
        Some(Outage { end: self.course.run.recovered?, is_common: self.owners.len() > 1 })
    }
}

#[derive(Default)]
pub struct Histories {
    own: HashMap<Subject, History>,
    peers: HashMap<Subject, PeerHistory>,
    /// When the latest dial began that each proxy went on to answer.
    answered: HashMap<SocketAddr, Micros>,
    hasher: RandomState,
}

impl Histories {
    pub fn get(&self, subject: Subject) -> Option<&History> {
        self.own.get(&subject)
    }

    /// How the same goal went for everyone.
    pub fn of_peer(&self, history: &History) -> Option<&Course> {
        Some(&self.peers.get(&history.peer?)?.course)
    }

    fn subject(&self, actor: Option<u64>, goal: Goal) -> Subject {
        Subject(self.hasher.hash_one((actor, goal)))
    }

    /// `successes` is how often it had just worked, which counts if this is its first failure.
    pub fn fail(&mut self, goal: Goal, attempt: Try, successes: u64) -> Subject {
        let subject = self.subject(Some(attempt.actor), goal);
        let is_first = !self.own.contains_key(&subject);
        let history = self.own.entry(subject).or_default();
        let run = history.course.run;
        if run.recovered.is_some() || run.failures == 0 {
            history.relapse = None;
        } else if history.outage.is_some_and(|outage| outage.end < attempt.start) {
            history.relapse = Some(attempt.start.saturating_sub(run.last_start));
        }
        history.outage = None;
        history.course.fail(attempt.start, attempt.end);
        if is_first {
            history.course.episode.successes = successes;
        }
        // An actor that fails again and again while others are served says nothing of the peer.
        if attempt.is_shared && history.relapse.is_none_or(|gap| gap >= CALM) {
            self.fail_at_peer(subject, goal, attempt);
        }
        subject
    }

    fn fail_at_peer(&mut self, subject: Subject, goal: Goal, attempt: Try) {
        let peer = self.subject(None, goal);
        self.own.entry(subject).or_default().peer = Some(peer);
        match goal {
            Goal::Dial(Endpoint::Address(address)) if self.has_answered_meanwhile(address, peer, attempt) => {}
            Goal::Greet(..) => self.join(subject, goal, attempt, attempt.owner),
            Goal::Ask(address, Some(target)) => {
                self.join(subject, goal, attempt, 0);
                self.join(subject, Goal::Ask(address, None), attempt, self.hasher.hash_one(target));
            }
            _ => self.join(subject, goal, attempt, 0),
        }
    }

    /// A proxy that took another's dial while this one waited was not down.
    fn has_answered_meanwhile(&self, address: SocketAddr, peer: Subject, attempt: Try) -> bool {
        let run = self.peers.get(&peer).map(|peer| peer.course.run);
        let began_in_outage = run.and_then(|run| run.recovered).is_some_and(|end| attempt.start <= end);
        !began_in_outage && self.answered.get(&address).is_some_and(|start| *start > attempt.start)
    }

    /// Adds a failure to everyone's history of a goal. `target` tells targets apart.
    fn join(&mut self, subject: Subject, goal: Goal, attempt: Try, target: u64) {
        let peer = self.peers.entry(self.subject(None, goal)).or_default();
        peer.must_be_broad = matches!(goal, Goal::Ask(_, None) | Goal::Greet(..));
        if !peer.course.fail(attempt.start, attempt.end) {
            let history = self.own.entry(subject).or_default();
            history.outage = history.outage.or(peer.outage());
            return;
        }
        if peer.course.run.failures == 1 {
            peer.owners.clear();
            peer.targets.clear();
        }
        peer.waiting.insert(subject);
        for (known, new) in [(&mut peer.owners, attempt.owner), (&mut peer.targets, target)] {
            if known.len() < BROAD && !known.contains(&new) {
                known.push(new);
            }
        }
    }

    /// Returns whether this ends some run of failures.
    pub fn succeed(&mut self, goal: Goal, attempt: Try) -> bool {
        if self.own.is_empty() {
            return false;
        }
        let own = self.own.get_mut(&self.subject(Some(attempt.actor), goal));
        let has_recovered = own.is_some_and(|history| history.course.succeed(attempt.end, attempt.count));
        let Some(peer) = self.peers.get_mut(&self.subject(None, goal)) else { return has_recovered };
        if !attempt.is_shared || !peer.course.succeed(attempt.end, attempt.count) {
            return has_recovered;
        }
        for subject in std::mem::take(&mut peer.waiting) {
            if let Some(history) = self.own.get_mut(&subject) {
                history.outage = history.outage.or(peer.outage());
            }
        }
        true
    }

    /// Notes that this peer answered as a proxy does.
    pub fn note_answer(&mut self, peer: SocketAddr, start: Micros) {
        let latest = self.answered.entry(peer).or_default();
        *latest = start.max(*latest);
    }

    /// The actor's own course, to take something back.
    pub fn course_mut(&mut self, goal: Goal, attempt: Try) -> Option<&mut Course> {
        Some(&mut self.own.get_mut(&self.subject(Some(attempt.actor), goal))?.course)
    }

    /// Makes the one failure that was entered for these tries stand for them all.
    pub fn restore(&mut self, subject: Subject, tries: &Tries) {
        if let Some(history) = self.own.get_mut(&subject) {
            history.course.restore(tries);
        }
    }

    /// Forgets all but these histories, and those of their peers.
    pub fn keep(&mut self, subjects: &HashSet<Subject>) {
        self.own.retain(|subject, _| subjects.contains(subject));
        let used: HashSet<Subject> = self.own.values().filter_map(|history| history.peer).collect();
        self.peers.retain(|subject, peer| {
            peer.waiting.retain(|waiting| subjects.contains(waiting));
            used.contains(subject) || !peer.waiting.is_empty()
        });
        self.answered.clear();
    }

    pub fn shrink_to_fit(&mut self) {
        self.own.shrink_to_fit();
        self.peers.shrink_to_fit();
    }
}
