//! The gaps that only an audit of Kubernetes objects has.

use std::net::IpAddr;

use ipnet::IpNet;
use proxytrace_core::{
    catalog::Destination,
    event::Problem,
    objects::{ContainerEvents, ObjectsRead},
    proxy::{NoProxyList, Variable, list::ListEntry},
    target::{Host, is_private},
    text::list,
};

use super::gap::Gap;
use crate::model::Model;

/// What the containers need, and the input lacks.
pub(super) fn in_input(model: &Model) -> Vec<Gap> {
    let objects = &model.objects;
    let mut gaps = Vec::new();
    for daemon in objects.containers.iter().filter(|container| lacks_endpoint(model, container)) {
        let definition = daemon.declaration.definition.as_ref();
        let name = definition.map(|definition| &definition.subject).or(daemon.spec.container.as_ref());
        gaps.extend(name.cloned().map(Gap::UnknownEndpoint));
    }
    if !objects.unknown_objects.is_empty() && is_proxy_in_use(objects) {
        gaps.push(Gap::UnknownObjects(list(&objects.unknown_objects, 4)));
    }
    gaps
}

/// Whether the container dials the API endpoint, and nothing says where that is.
fn lacks_endpoint(model: &Model, container: &ContainerEvents) -> bool {
    if !container.dials(Destination::ApiEndpoint) || !model.options.overrides.node_cidr.is_empty() {
        return false;
    }
    let node = container.cluster.as_deref().unwrap_or(&model.node);
    if node.peers.iter().any(|peer| peer.is_api_endpoint) {
        return false;
    }
    // A definition often comes before any node has an address. A list that names some other network is taken for theirs.
    let overrides = &model.options.overrides;
    let ranges =
        node.ranges.iter().map(|range| &range.network).chain(&overrides.service_cidr).chain(&overrides.pod_cidr);
    let ranges: Vec<&IpNet> = ranges.collect();
    let may_hold_nodes =
        |network: IpNet| is_private(network.addr()) && !ranges.iter().any(|range| range.contains(&network));
    let entries = NoProxyList::parse(container.list().as_ref().map_or("", Variable::value));
    let names_network = entries.entries().iter().filter_map(ListEntry::range).any(may_hold_nodes);
    container.declaration.definition.is_none() || !names_network
}

/// Most charts take some Secret that is made elsewhere. That is a gap only where a proxy is in use.
pub fn is_proxy_in_use(objects: &ObjectsRead) -> bool {
    !objects.containers.is_empty() || objects.expects_proxy
}

/// In objects, an unknown value has a gap of its own name, because the advice differs. That gap is listed last.
pub(super) fn rename_unknown_value(gaps: &mut Vec<Gap>) {
    if gaps.contains(&Gap::UnknownValue) {
        gaps.retain(|gap| *gap != Gap::UnknownValue);
        gaps.push(Gap::UnknownEntry);
    }
}

/// The parts of the input that were read, and yet cannot be judged. Each is a gap, as an unread file is.
pub fn unjudged_parts(model: &Model) -> Vec<Problem> {
    let objects = &model.objects;
    let mut problems = Vec::new();
    for container in &objects.containers {
        problems.extend(unlisted_node(container, &objects.unlisted_nodes));
    }
    if let Some(range) = &objects.conflicting_range
        && model.options.overrides.service_cidr.is_empty()
        && objects.containers.iter().any(|own| own.cluster.is_none() && !own.declaration.is_outside_cluster)
    {
        let reason = format!("it names another service range, {}: audit one cluster at a time", range.network);
        problems.push(Problem::new(&range.source, reason));
    }
    problems
}

/// Routes are predicted for only so many nodes, so a daemon's list is checked against the other nodes here.
fn unlisted_node(container: &ContainerEvents, unlisted_nodes: &[IpAddr]) -> Option<Problem> {
    if !container.dials(Destination::Nodes) {
        return None;
    }
    let entries = NoProxyList::parse(container.list()?.value());
    let address = unlisted_nodes.iter().find(|address| !entries.covers_host(&Host::Address(**address)))?;
    let line = container.settings.assignments.last()?;
    let reason = format!("its list lacks the node {address}, and there are too many nodes to judge each");
    Some(Problem::new(&line.path, reason).at(line.line))
}
