//! Makes one report of several nodes.

use foldhash::HashSet;
use indexmap::IndexMap;
use proxytrace_core::text::{distinct, list};

use super::node::NodeReport;
use crate::diagnose::{Detail, Finding, Occurrence};

/// Groups the findings by their merge key, in the order in which each key first appears.
pub fn group_alike(occurrences: Vec<Occurrence<'_>>) -> Vec<Vec<Occurrence<'_>>> {
    let mut groups = IndexMap::<_, Vec<Occurrence>>::new();
    for occurrence in occurrences {
        groups.entry(occurrence.finding.merge_key()).or_default().push(occurrence);
    }
    groups.into_values().collect()
}

/// Makes one finding of a group of [`group_alike`]. Its details are those of the first node.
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
    let mut affected: Vec<&str> = alike.iter().map(|occurrence| occurrence.mistake.node.as_str()).collect();
    affected.dedup();
    merged.details.insert(0, on_nodes(&affected, all_nodes));
    merged.nodes = affected.into_iter().map(str::to_owned).collect();
    merged
}

/// Which of all the nodes have a mistake or a finding.
pub fn on_nodes(affected: &[&str], all: &[&str]) -> Detail {
    let affected_set: HashSet<&str> = affected.iter().copied().collect();
    let others: Vec<&str> = all.iter().copied().filter(|node| !affected_set.contains(node)).collect();
    let mut text = format!("on {}", list(affected, 12));
    if !others.is_empty() {
        text += &format!("; not on {}", list(others, 12));
    }
    if let [first, _, ..] = affected {
        text += &format!("; the details are those of {first}");
    }
    Detail::new("nodes", text)
}

/// The nodes on which one program takes the right route to one destination, and those on which it does not.
#[derive(Default, PartialEq, Eq, Hash)]
struct NodesByRoute<'a> {
    right: Vec<&'a str>,
    wrong: Vec<&'a str>,
}

/// A sentence for each program that takes a wrong route on some nodes and the right one on others.
pub fn differences(nodes: &[NodeReport]) -> Vec<String> {
    let mut by_cell = IndexMap::<_, NodesByRoute>::new();
    for node in nodes {
        let table = &node.diagnosis.routes;
        for row in &table.rows {
            for (column, cell) in table.columns.iter().zip(&row.cells).filter(|(_, cell)| cell.is_known()) {
                let split = by_cell.entry((&row.who, column)).or_default();
                let side = if cell.mark.is_some() { &mut split.wrong } else { &mut split.right };
                side.push(&node.header.node);
            }
        }
    }
    // One sentence covers all the columns in which a program splits the nodes in the same way.
    let mut columns_by_split = IndexMap::<_, Vec<&String>>::new();
    for ((who, column), split) in by_cell {
        if !split.right.is_empty() && !split.wrong.is_empty() {
            columns_by_split.entry((who, split)).or_default().push(column);
        }
    }
    let mut sentences = Vec::new();
    for ((who, NodesByRoute { right, wrong }), columns) in columns_by_split {
        let verb = if wrong.len() == 1 { "differs" } else { "differ" };
        sentences.push(format!(
            "{} {verb} from {}: {who} takes the wrong route to {}",
            list(wrong, 6),
            list(right, 3),
            list(columns, 8)
        ));
    }
    sentences
}
