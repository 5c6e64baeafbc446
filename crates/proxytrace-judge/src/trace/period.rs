//! `--since` and `--until`.

use std::{
    ops::RangeInclusive,
    time::{Duration, SystemTime},
};

use anyhow::{Result, ensure};
use jiff::{SignedDuration, Timestamp, civil::DateTime, tz::Offset};

/// A segment's name is rounded to the second, and its events are written a moment late.
const SLACK: SignedDuration = SignedDuration::from_mins(5);

#[derive(Clone, Copy, Default, clap::Args)]
#[command(next_help_heading = "Filters", about = None, long_about = None)]
pub struct Period {
    /// Only from this time on: an age such as 2h, or a date and time such as '2026-03-17 14:00', in UTC unless it has an offset
    #[arg(long, value_name = "TIME", value_parser = start)]
    since: Option<Start>,
    /// Only up to this time
    #[arg(long, value_name = "TIME", value_parser = time)]
    until: Option<Timestamp>,
}

#[derive(Clone, Copy)]
struct Start {
    time: Timestamp,
    is_age: bool,
}

impl Period {
    pub fn since(self) -> Option<Timestamp> {
        Some(self.since?.time)
    }

    /// "The last two hours" end now, even if the recording ended sooner.
    pub fn until(self) -> Option<Timestamp> {
        match self.since {
            Some(Start { is_age: true, .. }) if self.until.is_none() => Some(Timestamp::MAX),
            _ => self.until,
        }
    }

    pub fn is_endless(self) -> bool {
        self.since.is_none() && self.until.is_none()
    }

    pub fn check(self) -> Result<()> {
        let is_empty = self.since().zip(self.until).is_some_and(|(since, until)| since >= until);
        ensure!(!is_empty, "--since is not before --until\nhelp: of two ages, --since takes the greater");
        Ok(())
    }

    /// Which of the parts that start at these times may hold some of it. One always does.
    pub fn parts_needed(self, starts: &[Timestamp]) -> RangeInclusive<usize> {
        let is_over = |next: &&Timestamp| self.since().is_some_and(|since| since.duration_since(**next) > SLACK);
        let is_late = |start: &&Timestamp| self.until.is_some_and(|until| start.duration_since(until) > SLACK);
        let first = starts[1..].iter().take_while(is_over).count();
        let late = starts[first + 1..].iter().rev().take_while(is_late).count();
        first..=starts.len() - 1 - late
    }
}

fn start(text: &str) -> Result<Start, &'static str> {
    Ok(Start { time: time(text)?, is_age: age(text).is_some() })
}

fn age(text: &str) -> Option<Duration> {
    humantime::parse_duration(text.trim().trim_end_matches(" ago")).ok()
}

fn time(text: &str) -> Result<Timestamp, &'static str> {
    let text = text.trim();
    let by_age = age(text).and_then(|age| Timestamp::try_from(SystemTime::now().checked_sub(age)?).ok());
    let in_utc = || Offset::UTC.to_timestamp(text.trim_end_matches(" UTC").parse::<DateTime>().ok()?).ok();
    let time = by_age.or_else(|| text.parse().ok()).or_else(in_utc);
    time.ok_or("write an age such as 2h or 3d, or a time such as '2026-03-17 14:00' or 2026-03-17T14:00+01:00")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_in_utc_unless_it_says_otherwise() {
        let written =
            ["2026-03-17 14:00", "2026-03-17 14:00:00 UTC", "2026-03-17T14:00:00.000Z", "2026-03-17T15:00+01:00"];
        for text in written {
            assert_eq!(time(text).unwrap().to_string(), "2026-03-17T14:00:00Z", "{text}");
        }
        assert_eq!(time("2026-03-17").unwrap().to_string(), "2026-03-17T00:00:00Z");
        assert_eq!(time("2h").unwrap().duration_until(Timestamp::now()).as_hours(), 2);
        for text in ["", "tuesday", "14:00", "2026-02-30", "5", "99999999999y"] {
            assert!(time(text).is_err(), "{text}");
        }
    }
}
