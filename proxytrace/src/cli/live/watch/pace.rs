//! How a watch trades delay for CPU time.

use std::time::Duration;

use crate::cli::args::Watch;

#[derive(Clone, Copy)]
pub struct Pace {
    /// The kernel wakes a reader only when it has caught up, so a pause makes wake-ups rare.
    pub batch: Duration,
    /// How often it wakes without a record, while something waits for time to pass.
    pub tick: Duration,
    pub judging_interval: Duration,
    /// Judging takes at most one part in so many of the time.
    pub judging_share: u32,
    /// For how long an unused share is saved.
    pub judging_savings: Duration,
    /// The same share for reading files that nothing says have changed.
    pub reading_share: u32,
}

impl Pace {
    /// For a person who is waiting.
    const EAGER: Self = Self {
        batch: Duration::from_millis(20),
        tick: Duration::from_millis(50),
        judging_interval: Duration::from_millis(100),
        judging_share: 20,
        judging_savings: Duration::ZERO,
        reading_share: 100,
    };
    /// For a watch that is left running.
    const STANDING: Self = Self {
        batch: Duration::from_millis(100),
        tick: Duration::from_millis(100),
        judging_interval: Duration::from_millis(700),
        judging_share: 400,
        judging_savings: Duration::from_mins(2),
        reading_share: 1000,
    };

    pub fn of(args: &Watch) -> Self {
        if args.keep.is_some() || args.metrics.is_some() { Self::STANDING } else { Self::EAGER }
    }
}
