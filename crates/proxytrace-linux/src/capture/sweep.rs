//! Frees the states of sockets whose end the kernel skipped. Nothing else would, and the map would fill up.

use std::{
    hash::BuildHasher,
    time::{Duration, Instant},
};

use aya::maps::{HashMap, MapData};
use foldhash::{HashSet, fast::RandomState};

use super::abi::{DIALLING_OFFSET, MAX_SOCKETS, SOCKET_STATE_BYTES};

/// The kernel gives up on a dial sooner.
const INTERVAL: Duration = Duration::from_mins(3);
/// With this many states, idle connections make way for new dials.
const CROWDED: usize = MAX_SOCKETS as usize / 4 * 3;

type SocketState = [u8; SOCKET_STATE_BYTES];

pub struct Sweeper {
    states: HashMap<MapData, u64, SocketState>,
    last_sweep: LastSweep,
    due: Instant,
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
}

impl LastSweep {
    fn find_stale(&mut self, states: impl Iterator<Item = (u64, SocketState)>) -> Stale {
        let earlier = std::mem::take(&mut self.hashes);
        let mut stale = Stale::default();
        for (cookie, state) in states {
            let hash = self.hasher.hash_one((cookie, state));
            self.hashes.insert(hash);
            if !earlier.contains(&hash) {
                continue;
            }
            if state[DIALLING_OFFSET] == 0 {
                stale.connections.push(cookie);
            } else {
                stale.dials.push(cookie);
            }
        }
        if self.hashes.len() < CROWDED {
            stale.connections.clear();
        }
        stale
    }
}

impl Sweeper {
    pub fn new(states: HashMap<MapData, u64, SocketState>) -> Self {
        Self { states, last_sweep: LastSweep::default(), due: Instant::now() }
    }

    /// Returns how many connections that may still be open are no longer followed.
    pub fn sweep_if_due(&mut self) -> u64 {
        if Instant::now() < self.due {
            return 0;
        }
        self.due = Instant::now() + INTERVAL;
        // The walk starts anew whenever its current key is removed. What it misses is left for the next sweep.
        let states = self.states.iter().take(2 * MAX_SOCKETS as usize).flatten();
        let stale = self.last_sweep.find_stale(states);
        for cookie in stale.dials.iter().chain(&stale.connections) {
            // It fails only if the kernel has just removed the state itself.
            let _ = self.states.remove(cookie);
        }
        stale.connections.len() as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn state(is_dialling: bool, content: u8) -> SocketState {
        let mut state = [content; SOCKET_STATE_BYTES];
        state[DIALLING_OFFSET] = is_dialling.into();
        state
    }

    #[test]
    fn a_dial_that_outlasts_a_sweep_is_freed_and_an_idle_connection_is_not() {
        let mut last_sweep = LastSweep::default();
        let first = [(1, state(true, 1)), (2, state(true, 2)), (3, state(false, 3))];
        assert_eq!(last_sweep.find_stale(first.into_iter()), Stale::default());
        let second = [(1, state(true, 1)), (2, state(true, 9)), (3, state(false, 3)), (4, state(true, 4))];
        assert_eq!(last_sweep.find_stale(second.into_iter()), Stale { dials: vec![1], connections: Vec::new() });
    }

    #[test]
    fn idle_connections_make_way_in_a_crowded_map() {
        let states =
            |busy| (0..CROWDED as u64).map(move |cookie| (cookie, state(false, if cookie < 9 { 0 } else { busy })));
        let mut last_sweep = LastSweep::default();
        last_sweep.find_stale(states(1));
        assert_eq!(last_sweep.find_stale(states(2)).connections, Vec::from_iter(0..9));
    }
}
