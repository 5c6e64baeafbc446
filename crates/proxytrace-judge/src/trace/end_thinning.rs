//! Thins the healthy ends of tunnels and TLS connections in a trace of one file, which lists all other traffic in full.
//!
//! An end's line is longer than that of its opening, so the trace of a busy node would more than double otherwise.

use proxytrace_core::event::{Event, Micros};

use super::thinning::Thinning;

/// A short watch keeps every course.
const LISTED_ENDS: u32 = 500;

#[derive(Default)]
pub struct EndThinning {
    listed: u32,
    thinning: Thinning,
}

impl EndThinning {
    /// The events to record. A watch judges these too, so that a replay gives its findings.
    pub fn thin(&mut self, events: Vec<Event>, now: Micros) -> Vec<Event> {
        let mut kept = Vec::new();
        let mut ends = Vec::new();
        let mut last_line = None;
        for event in events {
            match &event {
                Event::End(_) => last_line = Some(event),
                Event::Connection(end) if end.is_end() => {
                    let is_thinned = end.is_unremarkable_end() && self.listed >= LISTED_ENDS;
                    self.listed = self.listed.saturating_add(1);
                    // A failure passes through the thinning, which then lists the successes around it.
                    if is_thinned || !end.is_unremarkable_end() {
                        ends.push(event);
                    } else {
                        kept.push(event);
                    }
                }
                _ => kept.push(event),
            }
        }
        if !ends.is_empty() {
            let lines = self.thinning.thin(ends, now);
            kept.extend(lines.into_iter().filter(|line| !matches!(line, Event::Counted(_))));
        }
        if let Some(last_line) = last_line {
            kept.extend(self.thinning.release_all());
            kept.push(last_line);
        }
        kept
    }
}
