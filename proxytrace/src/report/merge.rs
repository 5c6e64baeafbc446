//! Makes one report of several nodes.

use indexmap::IndexMap;

use super::node::NodeReport;
use crate::{
    diagnose::{Detail, Finding},
    event::{Peer, Range},
    target::Host,
    text::{distinct, list},
    trace::Recording,
};

/// A worker knows little of its cluster, so it borrows from the other traces, as assumptions.
pub fn share_facts(recordings: &mut [Recording]) {
    let (mut peers, mut ranges) = (Vec::new(), Vec::new());
    for model in recordings.iter().map(|recording| &recording.model) {
        let source = format!("the trace of {}", model.header.node);
        let hosts = model
            .node
            .addresses
            .first()
            .map(|address| Host::Address(*address))
            .into_iter()
            .chain(model.node.names.iter().cloned());
        peers.extend(hosts.map(|host| Peer { host, is_api_endpoint: false, source: source.clone(), assumed: true }));
        let confirmed = model.node.ranges.iter().filter(|range| !range.assumed);
        ranges.extend(confirmed.map(|range| Range { source: source.clone(), assumed: true, ..range.clone() }));
    }
    for node in recordings.iter_mut().map(|recording| &mut recording.model.node) {
        for peer in &peers {
            let is_own = node.names.contains(&peer.host)
                || peer.host.address().is_some_and(|address| node.addresses.contains(&address));
            if !is_own && node.peers.iter().all(|known| known.host != peer.host) {
                node.peers.push(peer.clone());
            }
        }
        for range in &ranges {
            if node.ranges.iter().all(|own| own.network != range.network && (own.role != range.role || own.assumed)) {
                node.ranges.retain(|own| own.role != range.role || own.source == range.source);
                node.ranges.push(range.clone());
            }
        }
    }
}

/// Two traces of one node get `name` and `name (2)`.
pub fn name_apart(recordings: &mut [Recording]) {
    let mut seen = foldhash::HashMap::<String, usize>::default();
    for header in recordings.iter_mut().map(|recording| &mut recording.model.header) {
        let times = seen.entry(header.node.clone()).or_default();
        *times += 1;
        if *times > 1 {
            header.node += &format!(" ({times})");
        }
    }
}

/// Takes the nodes' findings, and makes one of those that are alike.
pub fn findings(nodes: &mut [NodeReport]) -> Vec<Finding> {
    if let [node] = nodes {
        return std::mem::take(&mut node.diagnosis.findings);
    }
    let mut merged = IndexMap::<_, Finding>::new();
    for node in nodes.iter_mut() {
        for mut finding in std::mem::take(&mut node.diagnosis.findings) {
            finding.nodes.push(node.header.node.clone());
            match merged.get_mut(&finding.likeness()) {
                Some(first) => absorb(first, finding),
                None => _ = merged.insert(finding.likeness(), finding),
            }
        }
    }
    let names: Vec<&str> = nodes.iter().map(|node| node.header.node.as_str()).collect();
    let mut findings: Vec<Finding> = merged.into_values().collect();
    for finding in &mut findings {
        finding.targets = distinct(std::mem::take(&mut finding.targets));
        finding.nodes.dedup();
        let having: Vec<&str> = finding.nodes.iter().map(String::as_str).collect();
        finding.details.insert(0, on_nodes(&having, &names));
    }
    findings.sort_by_key(Finding::rank);
    findings
}

fn absorb(first: &mut Finding, other: Finding) {
    first.count += other.count;
    first.process.pods += other.process.pods;
    first.first_seen = other.first_seen.min(std::mem::take(&mut first.first_seen));
    first.last_seen = other.last_seen.max(std::mem::take(&mut first.last_seen));
    first.resolved_at = other.resolved_at.max(first.resolved_at.take());
    first.targets.extend(other.targets);
    first.nodes.extend(other.nodes);
    first.mistakes.extend(other.mistakes);
}

/// Which of all the nodes have a mistake or a finding.
pub fn on_nodes(having: &[&str], all: &[&str]) -> Detail {
    let has_it: foldhash::HashSet<&str> = having.iter().copied().collect();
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
