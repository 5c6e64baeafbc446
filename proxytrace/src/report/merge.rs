//! Makes one report of several nodes.

use indexmap::IndexMap;

use super::NodeReport;
use crate::{
    diagnose::{Basis, Detail, Finding},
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
pub fn name_apart(nodes: &mut [NodeReport]) {
    let mut seen = foldhash::HashMap::<String, usize>::default();
    for node in nodes {
        let times = seen.entry(node.header.node.clone()).and_modify(|times| *times += 1).or_insert(1);
        if *times > 1 {
            node.header.node += &format!(" ({times})");
        }
    }
}

pub fn findings(nodes: &mut [NodeReport]) -> Vec<Finding> {
    if let [node] = nodes {
        return std::mem::take(&mut node.diagnosis.findings);
    }
    let mut merged = IndexMap::<_, Finding>::new();
    for node in nodes.iter_mut() {
        for finding in std::mem::take(&mut node.diagnosis.findings) {
            let (count, targets) = (finding.count, finding.targets.clone());
            let first = merged.entry(finding.likeness()).or_insert(Finding { count: 0, ..finding });
            first.count += count;
            first.targets = distinct(first.targets.drain(..).chain(targets));
            first.nodes = distinct(first.nodes.drain(..).chain([node.header.node.clone()]));
        }
    }
    let mut findings: Vec<Finding> = merged.into_values().collect();
    for finding in &mut findings {
        let others: Vec<_> =
            nodes.iter().map(|node| &node.header.node).filter(|name| !finding.nodes.contains(name)).collect();
        let mut text = format!("on {}", list(&finding.nodes, 12));
        if !others.is_empty() {
            text += &format!("; not on {}", list(others, 12));
        }
        if finding.nodes.len() > 1 {
            text += &format!("; the details and the fix are those of {}", finding.nodes[0]);
        }
        finding.details.insert(0, Detail { kind: "nodes", text });
    }
    findings.sort_by_key(|finding| std::cmp::Reverse((finding.severity, finding.basis != Basis::Predicted)));
    findings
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
