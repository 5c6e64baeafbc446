//! A watch's own time, which is never stepped and goes on during a suspend, and how the wall clock relates to it.

use proxytrace_core::event::{Boot, Micros, UnixMillis};
use rustix::time::ClockId;

use crate::node::time;

/// A smaller difference counts as neither a step nor a suspend, until several add up to this much.
pub const MIN_STEP_MILLIS: u64 = 2000;
/// A reading of the clocks that took longer was interrupted.
const MAX_READING_NANOS: u64 = 100_000_000;

/// The kernel's clocks at one moment.
#[derive(Clone, Copy)]
pub struct Timestamps {
    /// In nanoseconds. The hooks' records have this clock, which stops during a suspend.
    pub monotonic: u64,
    /// In nanoseconds.
    pub since_boot: u64,
    pub wall: UnixMillis,
}

impl Timestamps {
    pub fn now() -> Self {
        loop {
            let monotonic = time::nanoseconds(ClockId::Monotonic);
            let since_boot = time::nanoseconds(ClockId::Boottime);
            let wall = time::wall_clock();
            let is_quick = time::nanoseconds(ClockId::Monotonic) - monotonic < MAX_READING_NANOS;
            if is_quick && time::nanoseconds(ClockId::Boottime) - since_boot < MAX_READING_NANOS {
                return Self { monotonic, since_boot, wall };
            }
        }
    }

    /// The wall clock at boot, which changes only by a step.
    fn wall_at_boot(self) -> UnixMillis {
        self.wall - (self.since_boot / 1_000_000) as UnixMillis
    }

    /// The time in suspend since boot.
    fn suspended(self) -> Micros {
        self.since_boot.saturating_sub(self.monotonic) / 1000
    }
}

pub struct Clock {
    origin: Timestamps,
    /// The time at the origin.
    start: Micros,
    /// The time in suspend since the origin.
    suspended: Micros,
    wall_at_boot: UnixMillis,
}

/// What happened to the clocks since they were last read.
#[derive(Debug, Default, PartialEq)]
pub struct ClockChange {
    /// In milliseconds.
    pub step: i64,
    pub was_suspended: bool,
}

impl Clock {
    pub fn new(origin: Timestamps) -> Self {
        Self { origin, start: 0, suspended: 0, wall_at_boot: origin.wall_at_boot() }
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
        Some(Boot { id: u32::from_str_radix(id.get(..8)?, 16).ok()?, clock: self.wall_at_boot })
    }

    pub fn time_of(&self, monotonic: u64) -> Micros {
        self.start + self.suspended + monotonic.saturating_sub(self.origin.monotonic) / 1000
    }

    pub fn follow(&mut self, now: Timestamps) -> ClockChange {
        let mut change = ClockChange::default();
        let suspended = now.suspended().saturating_sub(self.origin.suspended());
        if suspended >= self.suspended + MIN_STEP_MILLIS * 1000 {
            self.suspended = suspended;
            change.was_suspended = true;
        }
        if now.wall_at_boot().abs_diff(self.wall_at_boot) >= MIN_STEP_MILLIS {
            change.step = now.wall_at_boot() - self.wall_at_boot;
            self.wall_at_boot = now.wall_at_boot();
        }
        change
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(monotonic: u64, since_boot: u64, wall: i64) -> Timestamps {
        Timestamps { monotonic: monotonic * 1_000_000_000, since_boot: since_boot * 1_000_000_000, wall: wall * 1000 }
    }

    #[test]
    fn a_step_moves_the_wall_clock_and_a_suspend_moves_the_time() {
        let mut clock = Clock::new(at(100, 150, 50_000));
        assert_eq!(clock.follow(at(110, 160, 50_010)), ClockChange::default());
        assert_eq!(clock.follow(at(120, 170, 60_820)), ClockChange { step: 10_800_000, was_suspended: false });
        assert_eq!(clock.follow(at(130, 180, 60_230)), ClockChange { step: -600_000, was_suspended: false });
        assert_eq!(clock.time_of(130_000_000_000), 30_000_000);
        assert_eq!(clock.follow(at(140, 3790, 63_840)), ClockChange { step: 0, was_suspended: true });
        assert_eq!(clock.time_of(140_000_000_000), 3_640_000_000);
        assert_eq!(clock.follow(at(150, 3800, 63_850)), ClockChange::default());
    }

    #[test]
    fn small_steps_add_up() {
        let mut clock = Clock::new(at(0, 0, 1000));
        assert_eq!(clock.follow(at(10, 10, 1011)).step, 0);
        assert_eq!(clock.follow(at(20, 20, 1022)).step, 2000);
    }
}
