//! Makes one report of several nodes.

use std::{net::IpAddr, sync::Arc};

use foldhash::HashSet;
use indexmap::IndexMap;
use proxytrace_core::{
    event::{Node, Outcome, Peer, Range},
    target::Host,
    text::{distinct, list},
};

use super::node::NodeReport;
use crate::{
    diagnose::{Detail, Finding},
    model::Model,
    trace::Recording,
};

/// So many of the other nodes' names and addresses are predicted for, and put into a fix.
const MAX_BORROWED: usize = 128;
const MAX_RANGES: usize = 32;

/// A worker knows little of its cluster, so it borrows from the other traces, as assumptions.
pub fn share_facts(recordings: &mut [Recording]) {
    let mut peers = IndexMap::<Host, Peer>::new();
    let mut ranges: Vec<Range> = Vec::new();
    for model in recordings.iter().map(|recording| &recording.model) {
        let source = format!("the trace of {}", model.header.node);
        let address = model.node.addresses.first().map(|address| Host::Address(*address));
        for host in address.iter().chain(&model.node.names) {
            let peer = Peer { host: host.clone(), is_api_endpoint: false, source: source.clone(), assumed: true };
            peers.entry(host.clone()).or_insert(peer);
        }
        for range in model.node.ranges.iter().filter(|range| !range.assumed) {
            if ranges.len() < MAX_RANGES && ranges.iter().all(|known| known.network != range.network) {
                ranges.push(Range { source: source.clone(), assumed: true, ..range.clone() });
            }
        }
    }
    let unlisted: Arc<[IpAddr]> = peers.keys().skip(MAX_BORROWED).filter_map(Host::address).collect();
    for model in recordings.iter_mut().map(|recording| &mut recording.model) {
        borrow_peers(model, &peers);
        borrow_ranges(&mut model.node, &ranges);
        model.unlisted_nodes = unlisted.clone();
    }
}

/// Takes the first few, and those that this node's traffic names.
fn borrow_peers(model: &mut Model, peers: &IndexMap<Host, Peer>) {
    let node = &model.node;
    let mut known: HashSet<Host> = node.peers.iter().map(|peer| &peer.host).chain(&node.names).cloned().collect();
    known.extend(node.addresses.iter().copied().map(Host::Address));
    let mut wanted: Vec<Host> = peers.keys().take(MAX_BORROWED).cloned().collect();
    for key in model.connections.keys().filter(|key| key.outcome != Outcome::Connected) {
        let asked = key.request.as_ref().and_then(|request| request.target.as_ref());
        wanted.extend(asked.map(|target| target.host.clone()).into_iter().chain(key.name.clone()));
        wanted.push(Host::Address(key.peer.ip()));
    }
    wanted.extend(model.lookups.keys().map(|key| key.name.clone()));
    let new = wanted.into_iter().filter_map(|host| peers.get(&host).filter(|_| known.insert(host)));
    model.node.peers.extend(new.cloned());
}

fn borrow_ranges(node: &mut Node, ranges: &[Range]) {
    for range in ranges {
        if node.ranges.iter().all(|own| own.network != range.network && (own.role != range.role || own.assumed)) {
            node.ranges.retain(|own| own.role != range.role || own.source == range.source);
            node.ranges.push(range.clone());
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
