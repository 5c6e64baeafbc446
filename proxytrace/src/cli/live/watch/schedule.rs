//! Decides when a watch judges its model: as often as its CPU budget allows.

use std::time::Instant;

use proxytrace_core::event::{EXCUSE_WAIT, Micros};

use super::timing::Timing;

/// How soon traffic that only adds to counts is judged. Such traffic may still resolve a finding.
const COUNTS_DELAY: Micros = 1_000_000;

pub struct Schedule {
    timing: Timing,
    /// Findings may still change until this time, as recent failures settle.
    unsettled_until: Option<Micros>,
    /// When the traffic that only added to counts must be judged.
    counts_due_at: Option<Micros>,
    has_open_findings: bool,
    /// When the CPU time of all judging so far is repaid from the budget.
    budget_repaid_at: Instant,
    /// The earliest time for the next judging.
    not_before: Instant,
}

impl Schedule {
    pub fn new(timing: Timing) -> Self {
        let now = Instant::now();
        Self {
            timing,
            unsettled_until: None,
            counts_due_at: None,
            has_open_findings: false,
            budget_repaid_at: now,
            not_before: now,
        }
    }

    pub fn note_event(&mut self, now: Micros, changed_more_than_counts: bool) {
        if changed_more_than_counts {
            self.unsettled_until = Some(now + EXCUSE_WAIT);
        } else if self.has_open_findings {
            self.counts_due_at.get_or_insert(now + COUNTS_DELAY);
        }
    }

    pub fn has_timers(&self) -> bool {
        self.unsettled_until.is_some()
    }

    pub fn is_due(&self, now: Micros) -> bool {
        let is_wanted = self.unsettled_until.is_some() || self.counts_due_at.is_some_and(|time| time <= now);
        is_wanted && Instant::now() >= self.not_before
    }

    /// Runs `judge`, which returns whether any finding is open.
    pub fn run(&mut self, now: Micros, judge: impl FnOnce() -> bool) {
        let began = Instant::now();
        self.has_open_findings = judge();
        self.unsettled_until.take_if(|until| *until <= now);
        self.counts_due_at = None;
        self.budget_repaid_at = self.budget_repaid_at.max(began) + began.elapsed() * self.timing.judging_share;
        let debt = self.budget_repaid_at.duration_since(began).saturating_sub(self.timing.judging_savings);
        self.not_before = began + debt.max(self.timing.judging_interval);
    }
}
