//! When a watch judges: as often as is cheap.

use std::time::Instant;

use proxytrace_core::event::{Micros, SETTLE};

use super::pace::Pace;

/// How soon traffic that only adds to counts is looked at: it may still resolve a finding.
const ROUTINE: Micros = 1_000_000;

pub struct Schedule {
    pace: Pace,
    /// Until then the findings may still change, as failures settle.
    unsettled_until: Option<Micros>,
    /// When traffic that has changed only counts is due.
    routine_at: Option<Micros>,
    has_open_findings: bool,
    /// The judging so far has used up its share of the time until then.
    paid_at: Instant,
    not_before: Instant,
}

impl Schedule {
    pub fn new(pace: Pace) -> Self {
        let now = Instant::now();
        Self { pace, unsettled_until: None, routine_at: None, has_open_findings: false, paid_at: now, not_before: now }
    }

    /// Notes an event. `is_news` says that it changed more than a count.
    pub fn notice(&mut self, now: Micros, is_news: bool) {
        if is_news {
            self.unsettled_until = Some(now + SETTLE);
        } else if self.has_open_findings {
            self.routine_at.get_or_insert(now + ROUTINE);
        }
    }

    pub fn has_timers(&self) -> bool {
        self.unsettled_until.is_some()
    }

    pub fn is_due(&self, now: Micros) -> bool {
        let is_wanted = self.unsettled_until.is_some() || self.routine_at.is_some_and(|time| time <= now);
        is_wanted && Instant::now() >= self.not_before
    }

    /// Runs `judge`, which returns whether any finding is open.
    pub fn run(&mut self, now: Micros, judge: impl FnOnce() -> bool) {
        let began = Instant::now();
        self.has_open_findings = judge();
        self.unsettled_until.take_if(|until| *until <= now);
        self.routine_at = None;
        self.paid_at = self.paid_at.max(began) + began.elapsed() * self.pace.judging_share;
        let debt = self.paid_at.duration_since(began).saturating_sub(self.pace.judging_savings);
        self.not_before = began + debt.max(self.pace.judging_interval);
    }
}
