//! Lends each node what the other nodes' traces know of the cluster.

use std::{collections::BTreeSet, net::IpAddr, sync::Arc};

use foldhash::HashSet;
use indexmap::IndexMap;
use ipnet::IpNet;
use proxytrace_core::{
    event::{Node, Outcome, Peer, Range, Route},
    target::{Host, is_link_local, is_public},
    text::distinct,
};

use crate::{
    model::{Fleet, Model},
    trace::Recording,
};

/// So many of the other nodes' names and addresses are predicted for, and put into a fix.
const MAX_BORROWED: usize = 128;
/// With more nodes than this, a list that names each is too long to keep.
const MAX_NAMED_NODES: usize = 8;
const MAX_RANGES: usize = 32;

/// A worker knows little of its cluster, so it borrows from the other traces, as assumptions.
pub fn share(recordings: &mut [Recording]) {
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
    let fleet = fleet(recordings).map(Arc::new);
    for model in recordings.iter_mut().map(|recording| &mut recording.model) {
        model.fleet.clone_from(&fleet);
        borrow_peers(model, &peers);
        borrow_ranges(&mut model.node, &ranges);
        model.unlisted_nodes = unlisted.clone();
    }
}

fn fleet(recordings: &[Recording]) -> Option<Fleet> {
    let nodes = || recordings.iter().map(|recording| &recording.model.node);
    if distinct(nodes().filter_map(|node| node.names.first())).len() <= MAX_NAMED_NODES {
        return None;
    }
    let mut networks = BTreeSet::new();
    for node in nodes() {
        let is_own_link = |route: &&Route| {
            let has_address = node.addresses.iter().any(|address| route.network.contains(address));
            has_address && !route.is_container_network() && !is_public(route.network.addr())
        };
        networks.extend(node.routes.iter().filter(is_own_link).map(|route| route.network.trunc()));
    }
    let networks = IpNet::aggregate(&networks.into_iter().filter(|network| !is_link_local(network.addr())).collect());
    Some(Fleet { networks, names: nodes().flat_map(|node| node.names.iter().cloned()).collect() })
}

/// Takes the first few peers, and those that this node's traffic names.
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
    for host in wanted {
        if let Some(peer) = peers.get(&host)
            && known.insert(host)
        {
            model.node.peers.push(peer.clone());
        }
    }
}

/// Another node's confirmed range replaces this node's assumed ones.
fn borrow_ranges(node: &mut Node, ranges: &[Range]) {
    for range in ranges {
        let is_known = node.ranges.iter().any(|own| own.network == range.network);
        let has_confirmed_range = node.ranges.iter().any(|own| own.role == range.role && !own.assumed);
        if !is_known && !has_confirmed_range {
            node.ranges.retain(|own| own.role != range.role || own.source == range.source);
            node.ranges.push(range.clone());
        }
    }
}
