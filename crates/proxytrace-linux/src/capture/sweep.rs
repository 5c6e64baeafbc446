//! Frees the states of sockets whose end the kernel skipped. Nothing else would, and the map would fill up.

use std::{
    hash::BuildHasher,
    time::{Duration, Instant},
};

use aya::maps::{Array, MapData};
use foldhash::{HashSet, fast::RandomState};

use super::{
    abi::{MAX_COURSES, MAX_SOCKETS, courses, phase},
    states::{SocketState, States, parse},
};

/// The kernel gives up on a dial sooner.
const INTERVAL: Duration = Duration::from_mins(3);
/// With this many states, idle connections make way for new dials.
const CROWDED: usize = MAX_SOCKETS as usize / 8 * 7;
/// With this many courses, idle ones make way for new ones.
const CROWDED_COURSES: usize = MAX_COURSES as usize - 2048;

pub struct Sweeper {
    course_counters: Array<MapData, u32>,
    last_sweep: LastSweep,
    due: Instant,
    /// How many connections that may still be open are no longer followed, apart from the courses.
    pub lost_connections: u64,
    pub lost_courses: u64,
}

/// The states as the last sweep found them.
#[derive(Default)]
struct LastSweep {
    hashes: HashSet<u64>,
    hasher: RandomState,
}

/// The cookies of the states that have not changed between two sweeps.
#[derive(Debug, Default, PartialEq)]
struct Stale {
    /// No dial lasts that long, so their sockets are gone.
    dials: Vec<u64>,
    /// These may be only idle. There are none unless the map is crowded.
    connections: Vec<u64>,
    /// The same, for tunnels and TLS connections.
    courses: Vec<u64>,
}

impl LastSweep {
    fn find_stale(&mut self, states: impl Iterator<Item = (u64, SocketState)>) -> Stale {
        let earlier = std::mem::take(&mut self.hashes);
        let mut stale = Stale::default();
        let mut courses = 0;
        for (cookie, state) in states {
            let phase = parse(state).common.phase;
            courses += usize::from(phase == phase::COURSE);
            let hash = self.hasher.hash_one((cookie, state));
            self.hashes.insert(hash);
            if !earlier.contains(&hash) {
                continue;
            }
            match phase {
                phase::DIALLING => stale.dials.push(cookie),
                phase::COURSE => stale.courses.push(cookie),
                _ => stale.connections.push(cookie),
            }
        }
        if self.hashes.len() < CROWDED {
            stale.connections.clear();
        }
        if courses < CROWDED_COURSES {
            stale.courses.clear();
        }
        stale
    }
}

impl Sweeper {
    pub fn new(course_counters: Array<MapData, u32>) -> Self {
        let due = Instant::now();
        Self { course_counters, last_sweep: LastSweep::default(), due, lost_connections: 0, lost_courses: 0 }
    }

    pub fn sweep_if_due(&mut self, states: &mut States) {
        if Instant::now() < self.due {
            return;
        }
        self.due = Instant::now() + INTERVAL;
        // The walk starts anew whenever its current key is removed. What it misses is left for the next sweep.
        let stale = self.last_sweep.find_stale(states.iter().take(2 * MAX_SOCKETS as usize).flatten());
        // A removal fails only if the kernel has just removed the state itself.
        let mut remove = |cookies: &[u64]| cookies.iter().filter(|cookie| states.remove(cookie).is_ok()).count() as u64;
        remove(&stale.dials);
        self.lost_connections += remove(&stale.connections);
        self.lost_courses += remove(&stale.courses);
        // If this fails, the kernel follows fewer courses, and counts the others as lost.
        let _ = self.course_counters.set(courses::SWEPT, self.lost_courses as u32, 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn state(phase: u8, content: u8) -> SocketState {
        let mut state = [content; size_of::<SocketState>()];
        state[std::mem::offset_of!(crate::capture::abi::Common, phase)] = phase;
        state
    }

    #[test]
    fn a_dial_that_outlasts_a_sweep_is_freed_and_an_idle_connection_is_not() {
        let mut last_sweep = LastSweep::default();
        let idle = [(1, state(phase::DIALLING, 1)), (2, state(phase::TURNS, 2)), (3, state(phase::COURSE, 3))];
        let first = idle.into_iter().chain([(4, state(phase::DIALLING, 4))]);
        assert_eq!(last_sweep.find_stale(first), Stale::default());
        let second = idle.into_iter().chain([(4, state(phase::DIALLING, 9)), (5, state(phase::DIALLING, 5))]);
        assert_eq!(last_sweep.find_stale(second), Stale { dials: vec![1], ..Stale::default() });
    }

    /// Of `count` states, the first nine are idle.
    fn stale_among(count: usize, phase: u8) -> Stale {
        let states =
            |busy| (0..count as u64).map(move |cookie| (cookie, state(phase, if cookie < 9 { 0 } else { busy })));
        let mut last_sweep = LastSweep::default();
        last_sweep.find_stale(states(1));
        last_sweep.find_stale(states(2))
    }

    #[test]
    fn idle_connections_make_way_in_a_crowded_map() {
        assert_eq!(stale_among(CROWDED, phase::TURNS).connections, Vec::from_iter(0..9));
        assert_eq!(stale_among(CROWDED_COURSES, phase::COURSE).courses, Vec::from_iter(0..9));
        assert_eq!(stale_among(50_000, phase::COURSE), Stale::default());
    }
}
