//! Makes one report of several nodes.

use foldhash::HashSet;
use indexmap::IndexMap;
use proxytrace_core::text::{distinct, list};

use super::node::NodeReport;
use crate::diagnose::{Detail, Finding, Occurrence};

/// Groups the findings that are alike, in the order of each group's first.
pub fn group_alike(occurrences: Vec<Occurrence<'_>>) -> Vec<Vec<Occurrence<'_>>> {
    let mut groups = IndexMap::<_, Vec<Occurrence>>::new();
    for occurrence in occurrences {
        groups.entry(occurrence.finding.likeness()).or_default().push(occurrence);
    }
    groups.into_values().collect()
}

/// Makes one finding of a group of [`group_alike`]. Its details are those of the first.
pub fn finding(alike: &[Occurrence], all_nodes: &[&str]) -> Finding {
    let mut merged = alike[0].finding.clone();
    for Occurrence { finding, .. } in &alike[1..] {
        merged.count += finding.count;
        merged.process.pods += finding.process.pods;
        merged.first_seen = merged.first_seen.min(finding.first_seen.clone());
        merged.last_seen = merged.last_seen.max(finding.last_seen.clone());
        merged.resolved_at = merged.resolved_at.max(finding.resolved_at.clone());
        merged.targets.extend(finding.targets.iter().cloned());
    }
    merged.targets = distinct(merged.targets);
    let mut having: Vec<&str> = alike.iter().map(|occurrence| occurrence.mistake.node.as_str()).collect();
    having.dedup();
    merged.details.insert(0, on_nodes(&having, all_nodes));
    merged.nodes = having.into_iter().map(str::to_owned).collect();
    merged
}

/// Which of all the nodes have a mistake or a finding.
pub fn on_nodes(having: &[&str], all: &[&str]) -> Detail {
    let has_it: HashSet<&str> = having.iter().copied().collect();
    let others: Vec<&str> = all.iter().copied().filter(|node| !has_it.contains(node)).collect();
    let mut text = format!("on {}", list(having, 12));
    if !others.is_empty() {
        text += &format!("; not on {}", list(others, 12));
    }
    if let [first, _, ..] = having {
        text += &format!("; the details are those of {first}");
    }
    Detail::new("nodes", text)
}

/// Where a program has a marked cell on some nodes and not on others.
pub fn differences(nodes: &[NodeReport]) -> Vec<String> {
    let mut cells = IndexMap::<_, [Vec<&str>; 2]>::new();
    for node in nodes {
        let beliefs = &node.diagnosis.beliefs;
        for row in &beliefs.rows {
            for (column, cell) in beliefs.columns.iter().zip(&row.cells).filter(|(_, cell)| cell.route != "unknown") {
                cells.entry((&row.who, column)).or_default()[usize::from(cell.mark.is_some())].push(&node.header.node);
            }
        }
    }
    let mut columns = IndexMap::<_, Vec<&String>>::new();
    for ((who, column), [right, wrong]) in
        cells.into_iter().filter(|(_, sides)| sides.iter().all(|side| !side.is_empty()))
    {
        columns.entry((who, wrong, right)).or_default().push(column);
    }
    let sentences = columns.into_iter().map(|((who, wrong, right), columns)| {
        let verb = if wrong.len() == 1 { "differs" } else { "differ" };
        format!(
            "{} {verb} from {}: {who} takes the wrong route to {}",
            list(wrong, 6),
            list(right, 3),
            list(columns, 8)
        )
    });
    sentences.collect()
}
