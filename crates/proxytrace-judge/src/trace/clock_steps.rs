//! By how much the wall clock was stepped. A period must know that before the first event, so this reads ahead.

use std::io::{BufRead, Read};

use proxytrace_core::event::{Event, Header};

use super::{
    decoding::{self, MAX_LINE},
    folder::SegmentFile,
};

/// The step between two segments of one node, in milliseconds.
pub fn between(earlier: &Header, later: &Header) -> i64 {
    let (Some(first), Some(second)) = (earlier.segment, later.segment) else { return 0 };
    if first.run == second.run { later.clock.saturating_sub(earlier.clock) } else { second.step }
}

/// Whether the later header begins another recording.
pub fn are_separate_recordings(earlier: &Header, later: &Header) -> bool {
    earlier.segment.is_none() || later.segment.is_none() || earlier.node != later.node
}

/// The sum of the steps in each recording.
pub fn totals(events: impl Iterator<Item = Event>) -> Vec<i64> {
    let mut totals = Vec::new();
    let mut latest: Option<Header> = None;
    for event in events {
        let mut step = 0;
        match event {
            Event::Clock(clock) => step = clock.step,
            Event::Header(header) => {
                match &latest {
                    Some(earlier) if !are_separate_recordings(earlier, &header) => step = between(earlier, &header),
                    _ => totals.push(0_i64),
                }
                latest = Some(header);
            }
            _ => {}
        }
        if let Some(total) = totals.last_mut() {
            *total = total.saturating_add(step);
        }
    }
    totals
}

/// The sum of the steps after each of these segments, from their headers alone.
pub fn after_each(headers: &[Option<Header>]) -> Vec<i64> {
    let mut sums = vec![0_i64; headers.len()];
    let mut later: Option<&Header> = None;
    let mut sum = 0_i64;
    for (index, header) in headers.iter().enumerate().rev() {
        if let Some(header) = header {
            sum = sum.saturating_add(later.map_or(0, |later| between(header, later)));
            later = Some(header);
        }
        sums[index] = sum;
    }
    sums
}

/// The headers and the steps in a trace. It stops at any damage, which the reader then reports.
pub fn clock_events<'a>(source: impl Read + 'a) -> impl Iterator<Item = Event> + 'a {
    lines(source).filter(|line| line.contains(r#""clock""#)).filter_map(|line| serde_json::from_str(&line).ok())
}

fn lines<'a>(source: impl Read + 'a) -> impl Iterator<Item = String> + 'a {
    let mut input = decoding::decode(source).ok();
    std::iter::from_fn(move || {
        let mut line = Vec::new();
        input.as_mut()?.take(MAX_LINE as u64).read_until(b'\n', &mut line).ok()?;
        if line.is_empty() { None } else { Some(String::from_utf8_lossy(&line).into_owned()) }
    })
}

/// `None` for a segment that is damaged or gone.
pub fn header_of(segment: &SegmentFile) -> Option<Header> {
    let line = lines(std::fs::File::open(&segment.path).ok()?).next()?;
    if let Ok(Event::Header(header)) = serde_json::from_str(&line) { Some(header) } else { None }
}
