//! Recognizes the node's health checks of pods, and the failures that are usual for them.
//!
//! These fail whenever a pod starts or stops, which says nothing about a proxy. For example, the kubelet dials
//! `10.244.1.7:8080` and is refused until the application listens.

use std::net::IpAddr;

use proxytrace_core::{
    catalog::{ProgramRole, ports},
    event::{self, Micros, Outcome},
    target::{Host, is_private},
};

use super::attempt::Attempt;
use crate::{analysis::context::Context, model::Tally};

/// A pod that is stopped may be probed until its grace period is over.
const GRACE_PERIOD: Micros = 120_000_000;

/// Whether it is the node's check of a pod's health.
pub fn is_pod_probe(context: &Context, attempt: &Attempt) -> bool {
    if attempt.proxy.is_some() {
        return false;
    }
    let Some(peer) = attempt.peer() else { return false };
    let role = attempt.actor.program.role;
    if !matches!(role, ProgramRole::NodeAgent | ProgramRole::Supervisor) || ports::is_cluster(peer.port()) {
        return false;
    }
    // A pod may share the node's network.
    let is_on_node = peer.ip().is_loopback() || context.model.node.addresses.contains(&peer.ip());
    is_on_node || is_pod(context, peer.ip(), role)
}

/// Whether the probe fails in the way that is usual for a pod that is starting or stopping.
pub fn is_usual_failure(context: &Context, attempt: &Attempt, tally: &Tally, has_ever_worked: bool) -> bool {
    let Some(peer) = attempt.peer() else { return false };
    // The pod was reached. Whether it listens has nothing to do with a proxy.
    if attempt.outcome() == Some(Outcome::Refused) && is_pod(context, peer.ip(), attempt.actor.program.role) {
        return true;
    }
    let first_start = context.model.history(tally).map_or(attempt.first_start, |known| known.pattern.run.first_start);
    has_ever_worked && attempt.last_start.saturating_sub(first_start) < GRACE_PERIOD
}

fn is_pod(context: &Context, address: IpAddr, prober: ProgramRole) -> bool {
    let cluster = &context.cluster;
    if let Some(range) = cluster.range_of(&Host::Address(address)) {
        return range.role == event::Role::Pod;
    }
    if let Some(route) = cluster.route_to(address) {
        return route.is_pod_network();
    }
    let is_known = cluster.node.addresses.contains(&address) || cluster.has_pod_range();
    prober == ProgramRole::NodeAgent && is_private(address) && !is_known
}
