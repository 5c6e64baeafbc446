//! Parses `--since` and `--until`.

use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use jiff::{Timestamp, civil::DateTime, tz::Offset};
use proxytrace_judge::trace::Period;

#[derive(Clone, Copy, Default, clap::Args)]
#[command(next_help_heading = "Filters", about = None, long_about = None)]
pub struct PeriodFlags {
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
    /// Whether it was written as an age, such as `2h`.
    is_age: bool,
}

impl PeriodFlags {
    pub fn period(self) -> Result<Period> {
        let since = self.since.map(|start| start.time);
        let is_empty = since.zip(self.until).is_some_and(|(since, until)| since >= until);
        ensure!(!is_empty, "--since is not before --until\nhelp: of two ages, --since takes the greater");
        // "The last two hours" end now, even if the recording ended sooner.
        let ends_now = self.until.is_none() && self.since.is_some_and(|start| start.is_age);
        Ok(Period { since, until: if ends_now { Some(Timestamp::MAX) } else { self.until } })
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
    if let Some(time) = time_from_age(text) {
        return Ok(time);
    }
    if let Ok(time_with_offset) = text.parse() {
        return Ok(time_with_offset);
    }
    time_in_utc(text)
        .ok_or("write an age such as 2h or 3d, or a time such as '2026-03-17 14:00' or 2026-03-17T14:00+01:00")
}

fn time_from_age(text: &str) -> Option<Timestamp> {
    let time = SystemTime::now().checked_sub(age(text)?)?;
    Timestamp::try_from(time).ok()
}

fn time_in_utc(text: &str) -> Option<Timestamp> {
    let time: DateTime = text.trim_end_matches(" UTC").parse().ok()?;
    Offset::UTC.to_timestamp(time).ok()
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
