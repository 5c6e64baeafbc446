//! When a finding was seen, and how it ended.

use jiff::Timestamp;
use proxytrace_core::{
    event::{Header, Micros, UnixMillis},
    text::times,
};

use super::finding::Detail;
use crate::{
    analysis::{
        attempts::{Attempt, Trend},
        context::Context,
        mistakes::FaultGroup,
    },
    model::{Resolution, ResolvedBy},
};

/// The wall clock at this time of a recording.
pub fn wall_clock(header: &Header, time: Micros) -> Timestamp {
    timestamp(header.clock_at(time))
}

pub fn timestamp(time: UnixMillis) -> Timestamp {
    Timestamp::from_millisecond(time).unwrap_or_default()
}

/// A time in RFC 3339. The number of digits is fixed, so that the texts sort as the times do.
pub fn rfc3339(header: &Header, time: Micros) -> String {
    format!("{:.3}", wall_clock(header, time))
}

/// When these groups were first and last seen. A prediction holds from its process's start until now.
pub fn period(context: &Context, groups: &[&FaultGroup]) -> (Micros, Micros) {
    let faults = || groups.iter().flat_map(|group| &group.faults);
    let first = faults().map(|fault| fault.attempt.first_start).min().unwrap_or(0);
    let ends = faults().map(|fault| {
        if fault.attempt.is_predicted() {
            fault.resolution.map_or(context.model.now, |resolution| resolution.time)
        } else {
            fault.attempt.last_start
        }
    });
    (first, ends.max().unwrap_or(0).max(first))
}

/// The lines that say when the fault was seen, whether it comes and goes, and how it ended.
pub fn details(context: &Context, groups: &[&FaultGroup]) -> Vec<Detail> {
    let header = &context.model.header;
    let lead = groups[0];
    let mut details = Vec::new();
    if let Trend::Intermittent { since, failed, worked } = lead.lead().attempt.trend {
        let text = format!(
            "it failed {} and worked {} since {}",
            times(failed),
            times(worked),
            date_and_time(wall_clock(header, since))
        );
        details.push(Detail::new("intermittent", text));
    }
    if !lead.identity.is_predicted {
        let (first, last) = period(context, groups);
        details.push(Detail::new("when", span(header, first, last)));
    }
    let resolutions = groups.iter().filter_map(|group| group.resolution());
    if let Some(resolution) = resolutions.max_by_key(|resolution| resolution.time) {
        details.push(Detail::new("resolved", resolution_text(header, resolution, lead.lead().attempt)));
    }
    details
}

/// How and when the fault of this attempt ended.
pub fn resolution_text(header: &Header, resolution: Resolution, attempt: &Attempt) -> String {
    let is_lookup = attempt.answer().is_some();
    let resolved_by = match resolution.resolved_by {
        ResolvedBy::Worked => "the same attempt worked",
        ResolvedBy::PeerReturned if is_lookup => "the resolver answered again",
        ResolvedBy::PeerReturned => "the proxy served again",
        ResolvedBy::RightRoute => "a later process took the right route",
        ResolvedBy::NewFiles => "its files have been mended, and it no longer ran",
        ResolvedBy::NewSetting => "a later process started without the faulty setting",
    };
    format!("{resolved_by} at {}", date_and_time(wall_clock(header, resolution.time)))
}

pub fn date_and_time(time: Timestamp) -> String {
    time.strftime("%F %T UTC").to_string()
}

/// From one time of a recording to another.
pub fn span(header: &Header, first: Micros, last: Micros) -> String {
    from_to(wall_clock(header, first), wall_clock(header, last))
}

/// Such as `2026-03-17 14:00:00 to 14:05:00 UTC`.
pub fn from_to(first: Timestamp, last: Timestamp) -> String {
    if first.as_second() == last.as_second() {
        return date_and_time(first);
    }
    let day = |time: Timestamp| time.strftime("%F").to_string();
    let end_pattern = if day(first) == day(last) { "%T" } else { "%F %T" };
    format!("{} to {} UTC", first.strftime("%F %T"), last.strftime(end_pattern))
}
