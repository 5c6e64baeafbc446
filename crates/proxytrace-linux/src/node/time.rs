//! Reads the kernel's clocks.

use std::time::{SystemTime, UNIX_EPOCH};

use proxytrace_core::event::UnixMillis;
use rustix::time::{ClockId, clock_gettime};

pub fn nanoseconds(clock: ClockId) -> u64 {
    let time = clock_gettime(clock);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub fn wall_clock() -> UnixMillis {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_millis() as UnixMillis)
}

/// The wall clock at the moment that was this many nanoseconds after boot.
pub fn since_boot_to_unix(since_boot: u64) -> UnixMillis {
    wall_clock() - (nanoseconds(ClockId::Boottime).saturating_sub(since_boot) / 1_000_000) as UnixMillis
}
