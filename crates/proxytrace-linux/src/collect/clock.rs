//! A watch's own time, which is never stepped and goes on during a suspend, and how the wall clock relates to it.

use proxytrace_core::event::{Boot, Micros, UnixMillis};
use rustix::time::ClockId;

use crate::node::process;

/// A smaller difference, in milliseconds, is no step and no suspend. Several add up to one.
pub const LEAST_STEP: u64 = 2000;
/// A reading that took longer, in nanoseconds, was interrupted.
const LONGEST_READING: u64 = 100_000_000;

/// The kernel's clocks at one moment.
#[derive(Clone, Copy)]
pub struct Reading {
    /// In nanoseconds. The hooks' records have this clock, which stops during a suspend.
    pub monotonic: u64,
    /// In nanoseconds.
    pub since_boot: u64,
    pub wall: UnixMillis,
}

impl Reading {
    pub fn now() -> Self {
        loop {
            let monotonic = process::nanoseconds(ClockId::Monotonic);
            let since_boot = process::nanoseconds(ClockId::Boottime);
            let wall = process::wall_clock();
            let is_quick = process::nanoseconds(ClockId::Monotonic) - monotonic < LONGEST_READING;
            if is_quick && process::nanoseconds(ClockId::Boottime) - since_boot < LONGEST_READING {
                return Self { monotonic, since_boot, wall };
            }
        }
    }

    /// The wall clock at boot, which changes only by a step.
    fn booted(self) -> UnixMillis {
        self.wall - (self.since_boot / 1_000_000) as UnixMillis
    }

    /// The time in suspend since boot.
    fn asleep(self) -> Micros {
        self.since_boot.saturating_sub(self.monotonic) / 1000
    }
}

pub struct Clock {
    origin: Reading,
    /// The time at the origin.
    start: Micros,
    /// The time in suspend since the origin.
    asleep: Micros,
    booted: UnixMillis,
}

/// What happened to the clocks since the last look.
#[derive(Debug, Default, PartialEq)]
pub struct Change {
    /// In milliseconds.
    pub step: i64,
    pub was_suspended: bool,
}

impl Clock {
    pub fn new(origin: Reading) -> Self {
        Self { origin, start: 0, asleep: 0, booted: origin.booted() }
    }

    /// Leaves room for times before the watch.
    pub fn start_at(&mut self, start: Micros) {
        self.start = start;
    }

    pub fn start(&self) -> Micros {
        self.start
    }

    pub fn boot(&self) -> Option<Boot> {
        let id = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
        Some(Boot { id: u32::from_str_radix(id.get(..8)?, 16).ok()?, clock: self.booted })
    }

    pub fn time_of(&self, monotonic: u64) -> Micros {
        self.start + self.asleep + monotonic.saturating_sub(self.origin.monotonic) / 1000
    }

    pub fn follow(&mut self, now: Reading) -> Change {
        let mut change = Change::default();
        let asleep = now.asleep().saturating_sub(self.origin.asleep());
        if asleep >= self.asleep + LEAST_STEP * 1000 {
            self.asleep = asleep;
            change.was_suspended = true;
        }
        if now.booted().abs_diff(self.booted) >= LEAST_STEP {
            change.step = now.booted() - self.booted;
            self.booted = now.booted();
        }
        change
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(monotonic: u64, since_boot: u64, wall: i64) -> Reading {
        Reading { monotonic: monotonic * 1_000_000_000, since_boot: since_boot * 1_000_000_000, wall: wall * 1000 }
    }

    #[test]
    fn a_step_moves_the_wall_clock_and_a_suspend_moves_the_time() {
        let mut clock = Clock::new(at(100, 150, 50_000));
        assert_eq!(clock.follow(at(110, 160, 50_010)), Change::default());
        assert_eq!(clock.follow(at(120, 170, 60_820)), Change { step: 10_800_000, was_suspended: false });
        assert_eq!(clock.follow(at(130, 180, 60_230)), Change { step: -600_000, was_suspended: false });
        assert_eq!(clock.time_of(130_000_000_000), 30_000_000);
        assert_eq!(clock.follow(at(140, 3790, 63_840)), Change { step: 0, was_suspended: true });
        assert_eq!(clock.time_of(140_000_000_000), 3_640_000_000);
        assert_eq!(clock.follow(at(150, 3800, 63_850)), Change::default());
    }

    #[test]
    fn small_steps_add_up() {
        let mut clock = Clock::new(at(0, 0, 1000));
        assert_eq!(clock.follow(at(10, 10, 1011)).step, 0);
        assert_eq!(clock.follow(at(20, 20, 1022)).step, 2000);
    }
}
