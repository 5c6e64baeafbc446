//! The grid of nodes against mistakes. Nodes that have the same mistakes and outcome share a row.

use foldhash::HashMap;
use indexmap::IndexMap;
use maud::{Markup, html};
use proxytrace_core::text::{count, list, printable};

use super::left_out;
use crate::report::{Report, contents::MergedMistake};

const MAX_COLUMNS: usize = 20;
const MAX_DIFFERENCES: usize = 20;
/// A row with more nodes has their names folded.
const MAX_NAMES: usize = 6;

pub fn section(report: &Report, mistakes: &[MergedMistake]) -> Markup {
    if report.nodes.len() < 2 {
        return html! {};
    }
    let columns = &mistakes[..mistakes.len().min(MAX_COLUMNS)];
    let mut indexes_by_node = HashMap::<&str, Vec<usize>>::default();
    for (index, mistake) in columns.iter().enumerate() {
        mistake.nodes.iter().for_each(|node| indexes_by_node.entry(node).or_default().push(index));
    }
    let mut rows = IndexMap::<_, Vec<&str>>::new();
    for node in &report.nodes {
        let name = node.header.node.as_str();
        let outcome = node.diagnosis.outcome.outcome().name();
        rows.entry((indexes_by_node.remove(name).unwrap_or_default(), outcome)).or_default().push(name);
    }
    rows.sort_by(|(first, _), _, (second, _), _| first.is_empty().cmp(&second.is_empty()).then(first.cmp(second)));
    html! {
        section #fleet {
            h2 { "Which node has which mistake" }
            div.wide tabindex="0" {
                table {
                    tr {
                        th { "nodes" }
                        th { "outcome" }
                        @for number in 1..=columns.len() { th.hit { a href=(format!("#m{number}")) { (number) } } }
                    }
                    @for ((indexes, outcome), nodes) in &rows {
                        tr {
                            th { (names(nodes)) }
                            td { (outcome) }
                            @for (index, mistake) in columns.iter().enumerate() {
                                @if indexes.contains(&index) {
                                    td.hit.(mistake.text.severity.name()) { @if mistake.text.is_resolved { "✓" } @else { "✗" } }
                                } @else { td {} }
                            }
                        }
                    }
                }
            }
            ol { @for mistake in columns { li { (printable(&mistake.text.headline)) " (" (count(mistake.nodes.len() as u64, "node")) ")" } } }
            (left_out(mistakes.len(), MAX_COLUMNS, "more column"))
            ul { @for difference in report.differences.iter().take(MAX_DIFFERENCES) { li { (printable(difference)) } } }
            (left_out(report.differences.len(), MAX_DIFFERENCES, "more difference"))
            @if !report.failures.is_empty() { p { a href="#limits" { "Some nodes gave no trace, and have no row." } } }
        }
    }
}

fn names(nodes: &[&str]) -> Markup {
    html! {
        @if nodes.len() <= MAX_NAMES {
            (printable(&nodes.join(", ")))
        } @else {
            details { summary { (printable(&list(nodes, 2))) } (printable(&nodes.join(", "))) }
        }
    }
}
