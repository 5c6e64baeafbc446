//! Frees the marks of sockets whose end the kernel skipped. Nothing else would, and the map would fill up.

use std::{
    hash::BuildHasher,
    time::{Duration, Instant},
};

use aya::maps::{HashMap, MapData};
use foldhash::{HashSet, fast::RandomState};

use super::abi::{MARK_BYTES, MARK_DIALLING, MAX_MARKS};

/// The kernel gives up on a dial sooner.
const INTERVAL: Duration = Duration::from_mins(3);
/// With so many marks, idle connections make way for new dials.
const CROWDED: usize = MAX_MARKS as usize / 4 * 3;

type Mark = [u8; MARK_BYTES];

pub struct Sweeper {
    marks: HashMap<MapData, u64, Mark>,
    earlier: Earlier,
    due: Instant,
}

/// The marks as the last sweep found them.
#[derive(Default)]
struct Earlier {
    hashes: HashSet<u64>,
    hasher: RandomState,
}

/// The cookies of the marks that have not changed between two sweeps.
#[derive(Debug, Default, PartialEq)]
struct Stale {
    /// No dial lasts so long, so their sockets are gone.
    dials: Vec<u64>,
    /// These may be only idle. There are none unless the map is crowded.
    connections: Vec<u64>,
}

impl Earlier {
    fn find_stale(&mut self, marks: impl Iterator<Item = (u64, Mark)>) -> Stale {
        let earlier = std::mem::take(&mut self.hashes);
        let mut stale = Stale::default();
        for (cookie, mark) in marks {
            let hash = self.hasher.hash_one((cookie, mark));
            self.hashes.insert(hash);
            if !earlier.contains(&hash) {
                continue;
            }
            if mark[MARK_DIALLING] == 0 {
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
    pub fn new(marks: HashMap<MapData, u64, Mark>) -> Self {
        Self { marks, earlier: Earlier::default(), due: Instant::now() }
    }

    /// Returns how many connections that may still be open are no longer followed.
    pub fn sweep_if_due(&mut self) -> u64 {
        if Instant::now() < self.due {
            return 0;
        }
        self.due = Instant::now() + INTERVAL;
        // The walk starts anew whenever its current key is removed. What it misses is left for the next sweep.
        let marks = self.marks.iter().take(2 * MAX_MARKS as usize).flatten();
        let stale = self.earlier.find_stale(marks);
        for cookie in stale.dials.iter().chain(&stale.connections) {
            // It fails only if the kernel has just removed the mark itself.
            let _ = self.marks.remove(cookie);
        }
        stale.connections.len() as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mark(is_dialling: bool, content: u8) -> Mark {
        let mut mark = [content; MARK_BYTES];
        mark[MARK_DIALLING] = is_dialling.into();
        mark
    }

    #[test]
    fn a_dial_that_outlasts_a_sweep_is_freed_and_an_idle_connection_is_not() {
        let mut earlier = Earlier::default();
        let first = [(1, mark(true, 1)), (2, mark(true, 2)), (3, mark(false, 3))];
        assert_eq!(earlier.find_stale(first.into_iter()), Stale::default());
        let second = [(1, mark(true, 1)), (2, mark(true, 9)), (3, mark(false, 3)), (4, mark(true, 4))];
        assert_eq!(earlier.find_stale(second.into_iter()), Stale { dials: vec![1], connections: Vec::new() });
    }

    #[test]
    fn idle_connections_make_way_in_a_crowded_map() {
        let marks =
            |busy| (0..CROWDED as u64).map(move |cookie| (cookie, mark(false, if cookie < 9 { 0 } else { busy })));
        let mut earlier = Earlier::default();
        earlier.find_stale(marks(1));
        assert_eq!(earlier.find_stale(marks(2)).connections, Vec::from_iter(0..9));
    }
}
