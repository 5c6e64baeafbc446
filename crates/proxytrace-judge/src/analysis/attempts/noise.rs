//! Dials that are made to see whether they fail: the probes of pods, and scans.

use std::net::{IpAddr, SocketAddr};

use foldhash::{HashMap, HashSet};
use ipnet::IpNet;
use proxytrace_core::{
    catalog::{Role, ports},
    event::{self, Micros, Outcome},
    target::{Host, is_private},
};

use super::attempt::Attempt;
use crate::{analysis::context::Context, model::Tally};

/// A pod that is stopped may be probed until its grace period is over.
const STOPPING: Micros = 120_000_000;
/// So many ports of one host, or hosts of one network, are a scan.
const SCAN_WIDTH: usize = 16;
/// Hosts that are dialled more often are being used, as a monitor uses its targets.
const MAX_TRIES_IN_SCAN: u64 = 2;

/// Whether it is the node's check of a pod's health.
pub fn is_pod_probe(context: &Context, attempt: &Attempt) -> bool {
    let Some(peer) = attempt.peer().filter(|_| attempt.proxy.is_none()) else { return false };
    let role = attempt.actor.program.role;
    if !matches!(role, Role::NodeAgent | Role::Supervisor) || ports::is_cluster(peer.port()) {
        return false;
    }
    // A pod may share the node's network.
    let is_on_node = peer.ip().is_loopback() || context.model.node.addresses.contains(&peer.ip());
    is_on_node || is_pod(context, peer.ip(), role)
}

/// Whether a probe fails as those of a pod do that is starting or stopping.
pub fn is_usual_for_probe(context: &Context, attempt: &Attempt, tally: &Tally, has_ever_worked: bool) -> bool {
    let Some(peer) = attempt.peer() else { return false };
    // The pod was reached, and whether it listens is its own business.
    if attempt.outcome() == Some(Outcome::Refused) && is_pod(context, peer.ip(), attempt.actor.program.role) {
        return true;
    }
    let first_start = context.model.history(tally).map_or(attempt.first_start, |known| known.course.run.first_start);
    has_ever_worked && attempt.last_start.saturating_sub(first_start) < STOPPING
}

fn is_pod(context: &Context, address: IpAddr, prober: Role) -> bool {
    let cluster = &context.cluster;
    if let Some(range) = cluster.range_of(&Host::Address(address)) {
        return range.role == event::Role::Pod;
    }
    if let Some(route) = cluster.route_to(address) {
        return route.is_pod_network();
    }
    let is_known = cluster.node.addresses.contains(&address) || cluster.has_pod_range();
    prober == Role::NodeAgent && is_private(address) && !is_known
}

/// What a scan goes through.
#[derive(PartialEq, Eq, Hash)]
enum Field {
    Ports(IpAddr),
    Hosts(IpNet, u16),
}

/// The peers that each actor dialled in each field.
pub struct Scans(HashMap<(u64, Field), HashSet<SocketAddr>>);

impl Scans {
    /// Finds the scans among these attempts.
    pub fn among<'a, 'b: 'a>(attempts: impl Iterator<Item = &'a Attempt<'b>>) -> Self {
        let mut peers = HashMap::<_, HashSet<_>>::default();
        for attempt in attempts {
            for field in fields(attempt) {
                peers.entry((attempt.actor.key, field)).or_default().extend(attempt.peer());
            }
        }
        peers.retain(|_, peers| peers.len() >= SCAN_WIDTH);
        Self(peers)
    }

    /// Whether this attempt is a part of one.
    pub fn include(&self, attempt: &Attempt) -> bool {
        fields(attempt).into_iter().any(|field| self.0.contains_key(&(attempt.actor.key, field)))
    }
}

fn fields(attempt: &Attempt) -> Vec<Field> {
    let is_failed_dial = attempt.proxy.is_none() && attempt.outcome().is_some_and(Outcome::is_failed_dial);
    let Some(peer) = attempt.peer().filter(|_| is_failed_dial && !attempt.actor.is_daemon()) else {
        return Vec::new();
    };
    let mut fields = vec![Field::Ports(peer.ip())];
    let has_name = attempt.target.as_ref().is_some_and(|target| target.host.name().is_some());
    if !has_name && is_private(peer.ip()) && attempt.count <= MAX_TRIES_IN_SCAN {
        let network = IpNet::new(peer.ip(), if peer.is_ipv4() { 24 } else { 120 });
        fields.extend(network.map(|network| Field::Hosts(network.trunc(), peer.port())));
    }
    fields
}
