//! When each mistake was seen to fail, and when it was resolved.

use jiff::Timestamp;
use maud::{Markup, html};
use proxytrace_core::text::printable;

use super::left_out;
use crate::{
    diagnose::{date_and_time, from_to, wall_clock},
    report::{Report, contents::MergedMistake},
};

const MAX_ROWS: usize = 30;

struct Failures<'a> {
    number: usize,
    mistake: &'a MergedMistake<'a>,
    first: Timestamp,
    last: Timestamp,
    resolved: Option<Timestamp>,
}

impl<'a> Failures<'a> {
    /// `None` for a mistake that is only predicted.
    fn of(mistake: &'a MergedMistake<'a>, number: usize) -> Option<Self> {
        let seen = || mistake.findings.iter().filter(|finding| !finding.identity.is_predicted);
        let resolutions: Option<Vec<&String>> = seen().map(|finding| finding.resolved_at.as_ref()).collect();
        Some(Self {
            number,
            mistake,
            first: seen().map(|finding| &finding.first_seen).min()?.parse().ok()?,
            last: seen().map(|finding| &finding.last_seen).max()?.parse().ok()?,
            resolved: resolutions.and_then(|times| times.into_iter().max()?.parse().ok()),
        })
    }
}

pub fn section(report: &Report, mistakes: &[MergedMistake]) -> Markup {
    let rows: Vec<Failures> =
        mistakes.iter().zip(1..).filter_map(|(mistake, number)| Failures::of(mistake, number)).collect();
    let mut times: Vec<Timestamp> = rows.iter().flat_map(|row| [row.first, row.resolved.unwrap_or(row.last)]).collect();
    for node in report.nodes.iter().filter(|node| node.mode.has_traffic()) {
        let start = node.header.start();
        times.extend([start, start.saturating_add(node.duration)].map(|time| wall_clock(&node.header, time)));
    }
    let start = times.iter().copied().min().unwrap_or_default();
    let end = times.iter().copied().max().unwrap_or_default();
    let percent = |time: Timestamp| {
        100.0 * (time.as_millisecond() - start.as_millisecond()) as f64
            / (end.as_millisecond() - start.as_millisecond()).max(1) as f64
    };
    html! {
        @if !rows.is_empty() {
            section #timeline {
                h2 { "When it failed" }
                div.axis.quiet { span { (date_and_time(start)) } span { (date_and_time(end)) } }
                @for row in rows.iter().take(MAX_ROWS) {
                    div.period.(row.mistake.text.severity.name()) {
                        div.track {
                            div.bar style=(format!("left: {:.1}%; right: {:.1}%", percent(row.first).min(99.0), 100.0 - percent(row.last))) {}
                            @if let Some(time) = row.resolved { div.end style=(format!("left: {:.1}%", percent(time).min(99.0))) {} }
                        }
                        a href=(format!("#m{}", row.number)) { (row.number) ". " (printable(&row.mistake.text.headline)) }
                        small {
                            (from_to(row.first, row.last)) "; "
                            @match row.resolved {
                                Some(time) => { "resolved at " (date_and_time(time)) }
                                None => "not seen to be resolved",
                            }
                        }
                    }
                }
                (left_out(rows.len(), MAX_ROWS, "more mistake"))
            }
        }
    }
}
