//! When a finding was seen, and how it ended.

use jiff::Timestamp;
use proxytrace_core::{
    event::{Header, Micros},
    text::times,
};

use super::finding::Detail;
use crate::{
    analysis::{attempts::Trend, context::Context, mistakes::Accusation},
    model::{Cure, Resolution},
};

/// The wall clock at this time of a recording.
pub fn wall_clock(header: &Header, time: Micros) -> Timestamp {
    Timestamp::from_millisecond(header.clock.saturating_add((time / 1000) as i64)).unwrap_or_default()
}

/// With a fixed number of digits, so that the texts sort as the times do.
pub fn rfc3339(header: &Header, time: Micros) -> String {
    format!("{:.3}", wall_clock(header, time))
}

/// When these were first and last seen. A prediction holds from its process's start until now.
pub fn period(context: &Context, accusations: &[&Accusation]) -> (Micros, Micros) {
    let faults = || accusations.iter().flat_map(|accusation| &accusation.faults);
    let first = faults().map(|fault| fault.attempt.first_start).min().unwrap_or(0);
    let ends = faults().map(|fault| match fault.resolution {
        _ if !fault.attempt.is_predicted() => fault.attempt.last_start,
        Some(resolution) => resolution.time,
        None => context.model.now,
    });
    (first, ends.max().unwrap_or(0).max(first))
}

/// When it was seen, whether it comes and goes, and how it ended.
pub fn details(context: &Context, accusations: &[&Accusation]) -> Vec<Detail> {
    let header = &context.model.header;
    let lead = accusations[0];
    let mut details = Vec::new();
    if let Trend::Intermittent { since, failed, worked } = lead.lead().attempt.trend {
        let text = format!("it failed {} and worked {} since {}", times(failed), times(worked), moment(header, since));
        details.push(Detail::new("intermittent", text));
    }
    if !lead.identity.is_predicted {
        let (first, last) = period(context, accusations);
        details.push(Detail::new("when", span(header, first, last)));
    }
    let resolutions = accusations.iter().filter_map(|accusation| accusation.resolution());
    if let Some(resolution) = resolutions.max_by_key(|resolution| resolution.time) {
        details.push(Detail::new("resolved", ending(header, resolution, lead.lead().attempt.answer().is_some())));
    }
    details
}

/// How and when a fault ended. `is_lookup` says that it was one of DNS.
pub fn ending(header: &Header, resolution: Resolution, is_lookup: bool) -> String {
    let cure = match resolution.cure {
        Cure::Worked => "the same attempt worked",
        Cure::PeerReturned if is_lookup => "the resolver answered again",
        Cure::PeerReturned => "the proxy served again",
        Cure::RightRoute => "a later process took the right route",
        Cure::NewFiles => "its files have been mended, and it no longer ran",
        Cure::NewSetting => "a later process started without the faulty setting",
    };
    format!("{cure} at {}", moment(header, resolution.time))
}

fn moment(header: &Header, time: Micros) -> String {
    wall_clock(header, time).strftime("%F %T UTC").to_string()
}

/// From one time of a recording to another.
pub fn span(header: &Header, first: Micros, last: Micros) -> String {
    let format = |time, format| wall_clock(header, time).strftime(format).to_string();
    if moment(header, first) == moment(header, last) {
        return moment(header, first);
    }
    let is_one_day = format(first, "%F") == format(last, "%F");
    format!("{} to {} UTC", format(first, "%F %T"), format(last, if is_one_day { "%T" } else { "%F %T" }))
}
