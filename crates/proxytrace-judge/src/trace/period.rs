//! The part of a recording that `--since` and `--until` ask for.

use std::ops::RangeInclusive;

use jiff::{SignedDuration, Timestamp};

/// A segment's name is rounded to the second, and its events are written a moment late.
const SLACK: SignedDuration = SignedDuration::from_mins(5);

#[derive(Clone, Copy, Default)]
pub struct Period {
    pub since: Option<Timestamp>,
    /// If this lies in the future, the period ends at the time of reading.
    pub until: Option<Timestamp>,
}

impl Period {
    pub fn is_endless(self) -> bool {
        self.since.is_none() && self.until.is_none()
    }

    /// Which of the segments that start at these times may hold some of the period. The range is never empty.
    pub fn segments_needed(self, starts: &[Timestamp]) -> RangeInclusive<usize> {
        let is_over = |next: &&Timestamp| self.since.is_some_and(|since| since.duration_since(**next) > SLACK);
        let is_late = |start: &&Timestamp| self.until.is_some_and(|until| start.duration_since(until) > SLACK);
        let first = starts[1..].iter().take_while(is_over).count();
        let late = starts[first + 1..].iter().rev().take_while(is_late).count();
        first..=starts.len() - 1 - late
    }
}
