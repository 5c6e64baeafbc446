//! The pattern in which the tries of one operation failed and worked.
//!
//! Single tries are not kept, so the pattern is measured as they arrive. `analysis` decides what it means.

use proxytrace_core::event::{EXCUSE_WAIT, Intermittent, Micros, Tries};

/// Failures that are further apart than this may have nothing to do with each other.
pub const QUIET_PERIOD: Micros = 600_000_000;
/// So many runs of failures, with successes between them, are a pattern.
const MANY_RUNS: u64 = 3;
/// Failures are frequent if they make up at least one in so many tries, or that share of the time.
const OFTEN: u64 = 10;
/// Fewer successes in a row may be luck.
pub const LONG_STREAK: u64 = 20;

/// Failures with no success between them.
#[derive(Clone, Copy, Debug, Default)]
pub struct FailureRun {
    pub first_start: Micros,
    pub first_end: Micros,
    pub last_start: Micros,
    pub failures: u64,
    /// The end of the first success after the run.
    pub recovered: Option<Micros>,
}

impl FailureRun {
    /// Whether the run has a failure, and no success has ended it.
    pub(super) fn is_open(&self) -> bool {
        self.failures > 0 && self.recovered.is_none()
    }
}

/// The runs of failures since the tries last worked for a long time.
#[derive(Clone, Copy, Debug, Default)]
pub struct Episode {
    pub start: Micros,
    pub failures: u64,
    pub successes: u64,
    runs: u64,
    /// From the start of each run to its recovery.
    downtime: Micros,
    successes_since_run: u64,
    last_success: Micros,
}

/// The latest run, and the episode that it belongs to.
#[derive(Clone, Debug, Default)]
pub struct FailurePattern {
    pub run: FailureRun,
    pub episode: Episode,
    /// The recovery from the latest failures that were more than a retry.
    pub last_recovery: Option<Micros>,
}

impl FailurePattern {
    /// Returns whether the failure belongs to a run that is not over.
    pub(super) fn fail(&mut self, start: Micros, end: Micros) -> bool {
        // A failure that took long is recorded after the success that ended its run.
        let is_late = self.run.recovered.is_some_and(|recovered| start <= recovered);
        if !is_late && !self.run.is_open() {
            if self.episode.runs == 0 || self.is_episode_over(start) {
                self.episode = Episode { start, ..Episode::default() };
            }
            self.episode.runs += 1;
            self.episode.successes_since_run = 0;
            self.run = FailureRun { first_start: start, first_end: end, ..FailureRun::default() };
        }
        self.run.failures += 1;
        self.run.last_start = self.run.last_start.max(start);
        self.episode.failures += 1;
        !is_late
    }

    /// Returns whether this ends a run.
    pub(super) fn succeed(&mut self, end: Micros, count: u64) -> bool {
        self.episode.successes += count;
        self.episode.successes_since_run += count;
        self.episode.last_success = self.episode.last_success.max(end);
        if !self.run.is_open() {
            return false;
        }
        self.run.recovered = Some(end);
        self.episode.downtime = self.episode.downtime.saturating_add(end.saturating_sub(self.run.first_start));
        if end.saturating_sub(self.run.first_end) >= EXCUSE_WAIT || self.is_intermittent() {
            self.last_recovery = Some(end);
        }
        true
    }

    /// Adds the carried tries that came before the latest one, which has just been added as a failure.
    pub(super) fn restore(&mut self, tries: &Tries) {
        if let Some(Intermittent { since, failed, worked }) = tries.intermittent {
            // Each run has a failure, and a success after it.
            let runs = failed.min(worked).max(MANY_RUNS);
            self.episode = Episode { start: since, failures: failed, successes: worked, runs, ..Episode::default() };
            return;
        }
        let earlier = tries.count.saturating_sub(1);
        self.run.failures = self.run.failures.saturating_add(earlier);
        self.run.first_start = self.run.first_start.min(tries.first);
        self.episode.failures = self.episode.failures.saturating_add(earlier);
        self.episode.start = self.episode.start.min(tries.first);
        if earlier > 0 {
            self.run.first_end = self.run.first_end.min(tries.first);
        }
    }

    /// Takes back a failure whose connection went on to another outcome.
    pub(super) fn withdraw_failure(&mut self) {
        if self.run.failures == 0 {
            return;
        }
        self.run.failures -= 1;
        self.episode.failures = self.episode.failures.saturating_sub(1);
        if self.run.failures == 0 {
            self.episode.runs = self.episode.runs.saturating_sub(1);
            self.run.recovered = None;
        }
    }

    /// Takes back a success whose connection went on to fail.
    pub(super) fn withdraw_success(&mut self) {
        self.episode.successes = self.episode.successes.saturating_sub(1);
        if self.episode.successes_since_run == 1 && self.run.recovered.is_some() {
            if self.last_recovery == self.run.recovered {
                self.last_recovery = None;
            }
            self.run.recovered = None;
        }
        self.episode.successes_since_run = self.episode.successes_since_run.saturating_sub(1);
    }

    /// Whether the tries fail often and work sometimes, up to now.
    pub fn is_intermittent(&self) -> bool {
        let Episode { runs, failures, successes, last_success, .. } = self.episode;
        if runs < MANY_RUNS || failures * OFTEN < failures + successes {
            return false;
        }
        if self.run.recovered.is_some() {
            return !self.is_episode_over(last_success);
        }
        // One run that outweighs all before it is an outage.
        self.run.failures < LONG_STREAK || self.run.failures * 2 < failures
    }

    /// Whether the tries have worked for so long, or so often, that a new failure would start a new episode.
    pub fn is_episode_over(&self, now: Micros) -> bool {
        let Some(recovered) = self.run.recovered else { return false };
        let Episode { start, successes, runs, downtime, successes_since_run, .. } = self.episode;
        let usual_streak = successes.saturating_sub(successes_since_run) / runs.max(1);
        if successes_since_run >= LONG_STREAK.max(usual_streak * OFTEN) {
            return true;
        }
        now.saturating_sub(recovered) > QUIET_PERIOD && downtime < now.saturating_sub(start) / OFTEN
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Micros = 1_000_000;

    /// One try for each letter: `F` fails, `S` works, and `-` lets an hour pass.
    fn pattern(tries: &str, interval: Micros) -> FailurePattern {
        let mut pattern = FailurePattern::default();
        let mut time = 0;
        for letter in tries.chars() {
            time += if letter == '-' { 3600 * SECOND } else { interval };
            match letter {
                'F' => _ = pattern.fail(time, time),
                'S' => _ = pattern.succeed(time, 1),
                _ => {}
            }
        }
        pattern
    }

    #[test]
    fn failing_often_is_intermittent_at_any_pace_and_whichever_came_last() {
        let mostly_failing = ("F".repeat(19) + "S").repeat(5);
        for tries in [mostly_failing.clone(), mostly_failing + "F", "SSF".repeat(30), "FSSS".repeat(30)] {
            for interval in [1000, SECOND, 3600 * SECOND] {
                assert!(pattern(&tries, interval).is_intermittent(), "{tries} {interval}");
            }
        }
    }

    #[test]
    fn blips_and_outages_are_not_intermittent() {
        let rare = ("S".repeat(50) + "F").repeat(9);
        let mended = "FFS".repeat(9) + &"S".repeat(30);
        let broken = "FS".repeat(5) + &"F".repeat(30);
        for tries in ["SFFFFFFS".to_owned(), "FFFFFS-".repeat(30), rare, mended, broken] {
            assert!(!pattern(&tries, SECOND).is_intermittent(), "{tries}");
        }
    }

    #[test]
    fn a_quick_retry_is_no_recovery() {
        assert_eq!(pattern("FS", 1000).last_recovery, None);
        assert_eq!(pattern("FS", SECOND).last_recovery, Some(2 * SECOND));
    }
}
