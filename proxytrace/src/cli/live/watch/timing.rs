//! The intervals and CPU budgets with which a watch trades delay for CPU time.

use std::time::Duration;

use crate::cli::args::Watch;

#[derive(Clone, Copy)]
pub struct Timing {
    /// The pause after the ring buffer is drained. The kernel wakes a reader only when it has caught up, so the pause
    /// makes wake-ups rare.
    pub batch_pause: Duration,
    /// How often the watch wakes without a record, while a timer runs.
    pub tick: Duration,
    /// The least time between two judgings.
    pub judging_interval: Duration,
    /// The CPU budget of judging: with 20, it takes at most a twentieth of the time.
    pub judging_share: u32,
    /// For how long an unused budget is saved up.
    pub judging_savings: Duration,
    /// The budget, in the same unit, for reading files again when nothing says that they have changed.
    pub reading_share: u32,
}

impl Timing {
    /// For a person who is waiting.
    const INTERACTIVE: Self = Self {
        batch_pause: Duration::from_millis(20),
        tick: Duration::from_millis(50),
        judging_interval: Duration::from_millis(100),
        judging_share: 20,
        judging_savings: Duration::ZERO,
        reading_share: 100,
    };
    /// For a watch that is left running.
    const STANDING: Self = Self {
        batch_pause: Duration::from_millis(100),
        tick: Duration::from_millis(100),
        judging_interval: Duration::from_millis(700),
        judging_share: 400,
        judging_savings: Duration::from_mins(2),
        reading_share: 1000,
    };

    pub fn of(args: &Watch) -> Self {
        if args.keep.is_some() || args.metrics.is_some() { Self::STANDING } else { Self::INTERACTIVE }
    }
}
