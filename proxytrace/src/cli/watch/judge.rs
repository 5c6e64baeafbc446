//! Judges during a watch, as often as is cheap.

use std::time::{Duration, Instant};

use crate::{
    diagnose::{SETTLE, news, rfc3339},
    event::Micros,
    model::Model,
    report::ledger::{Changes, Ledger},
};

const INTERVAL: Duration = Duration::from_millis(100);
/// Judging takes at most one part in so many of the time.
const SHARE: u32 = 20;
/// How soon traffic that only adds to counts is looked at: it may still resolve a finding.
const ROUTINE: Micros = 1_000_000;

pub struct Judge {
    pub ledger: Ledger,
    /// Until then the findings may still change, as failures settle.
    unsettled_until: Option<Micros>,
    /// When traffic that has changed only counts is due.
    routine_at: Option<Micros>,
    not_before: Instant,
    forgotten_findings: u64,
}

impl Judge {
    pub fn new() -> Self {
        let ledger = Ledger::default();
        Self { ledger, unsettled_until: None, routine_at: None, not_before: Instant::now(), forgotten_findings: 0 }
    }

    /// Notes an event. `is_news` says that it changed more than a count.
    pub fn notice(&mut self, now: Micros, is_news: bool) {
        if is_news {
            self.unsettled_until = Some(now + SETTLE);
        } else if !self.ledger.known().is_empty() {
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

    /// What has appeared and ended since the last time.
    pub fn judge(&mut self, model: &Model, now: Micros) -> Changes {
        let began = Instant::now();
        let news = news::since(model, now, self.ledger.known());
        let may_be_forgotten = model.forgotten_findings > self.forgotten_findings;
        let changes = self.ledger.update(news, &rfc3339(&model.header, now), may_be_forgotten);
        self.forgotten_findings = model.forgotten_findings;
        self.unsettled_until.take_if(|until| *until <= now);
        self.routine_at = None;
        self.not_before = began + INTERVAL.max(began.elapsed() * SHARE);
        changes
    }
}
