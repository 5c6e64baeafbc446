//! Lists the outside hosts that programs needed. They are counted from the events, since the model forgets healthy
//! rows.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::{IpAddr, SocketAddr},
};

use foldhash::HashMap;
use proxytrace_core::{
    catalog,
    event::{Connection, Outcome, Process},
    target::{Host, Target, is_public},
};

use super::{
    Verdicts,
    attempts::Attempt,
    cluster::Confidence,
    context::{Context, Moment},
    find_faults, gaps,
    host_history::History,
    host_requests::Blame,
    host_usage::{HostUsage, OutcomeCounts, Wanted, describe_program, listed_host},
    proxy_use,
};
use crate::model::{Model, Row};

/// The most pairs of a target and a program in one recording, and the most hosts in the whole list.
const MAX_ENTRIES: usize = 50_000;
const MAX_PROXIES: usize = 100;

/// The list of outside hosts, over any number of recordings.
#[derive(Default)]
pub struct OutsideHosts {
    pub hosts: BTreeMap<Host, HostUsage>,
    /// Connections to a proxy whose target could not be seen.
    pub unseen: u64,
    /// Events that were lost or damaged, or found no room.
    pub dropped: u64,
    /// The addresses of each node that are not a container network's.
    pub addresses: BTreeMap<String, BTreeSet<IpAddr>>,
    /// The address of each proxy that was asked for an outside host, with the name that it was dialled by.
    pub proxies: BTreeMap<SocketAddr, Option<Host>>,
    pub blame: Blame,
    pub is_anonymized: bool,
}

#[derive(PartialEq, Eq, Hash)]
struct TrafficKey {
    target: Target,
    /// A proxy was asked to reach the target.
    is_proxied: bool,
    program: String,
}

struct TrafficRow {
    /// The first process that made such a connection, reduced to what decides whether a target is internal.
    process: Process,
    peer: SocketAddr,
    peer_name: Option<Host>,
    outcomes: OutcomeCounts,
    history: History,
    /// The proxy reached the target, whatever then came of the tunnel.
    was_served: bool,
}

/// The connections of one recording. What lies outside is decided at its end, when the cluster is known.
#[derive(Default)]
pub struct Traffic {
    rows: HashMap<TrafficKey, TrafficRow>,
    dropped: u64,
}

impl Traffic {
    /// Counts one connection, unless it clearly has nothing to do with the outside.
    pub fn add(&mut self, model: &Model, connection: &Connection, is_wanted: Wanted) {
        let unknown = Process { name: "unknown".to_owned(), ..Process::default() };
        let process = model.process(connection.process).unwrap_or(&unknown);
        if catalog::program(&process.name).is_relay() {
            return;
        }
        let peer = connection.peer;
        let dialled = proxy_use::dialled(peer, connection.name.as_ref());
        let asked = asked_target(connection, &dialled);
        let is_proxied = asked.is_some();
        let target = asked.unwrap_or(dialled);
        let is_repeat = if connection.is_end() {
            !is_proxied || connection.replaces == Some(connection.outcome)
        } else {
            !is_proxied && connection.dials() == 0 && connection.replaces.is_none()
        };
        if is_repeat || !is_wanted(process, &target) || is_api_server_of(process, &target) {
            return;
        }
        // A private address that is dialled direct lies in the cluster or the company.
        if !is_proxied && !is_public(peer.ip()) {
            return;
        }
        let key = TrafficKey { target, is_proxied, program: describe_program(model, process) };
        if self.rows.len() >= MAX_ENTRIES && !self.rows.contains_key(&key) {
            self.dropped += 1;
            return;
        }
        let row = self.rows.entry(key).or_insert_with(|| TrafficRow {
            process: Process { pod: process.pod.clone(), ..Process::default() },
            peer,
            peer_name: connection.name.clone(),
            outcomes: OutcomeCounts::default(),
            history: History::default(),
            was_served: false,
        });
        row.history.add(History::of_connection(model, connection, is_proxied));
        row.was_served |= matches!(connection.outcome, Outcome::Served | Outcome::TlsAborted);
        if let Some(replaced) = connection.replaces {
            let earlier = row.outcomes.count_for(is_proxied, replaced, connection);
            *earlier = earlier.saturating_sub(connection.stands_for());
        }
        *row.outcomes.count_for(is_proxied, connection.outcome, connection) += connection.stands_for();
    }

    /// Takes back that the proxy allowed these tunnels, since it may have refused a request inside them.
    fn doubt(&mut self, model: &Model, tunnel: &Attempt) {
        let Some(target) = tunnel.target.clone() else { return };
        let key = TrafficKey { target, is_proxied: true, program: describe_program(model, &tunnel.actor.process) };
        let Some(row) = self.rows.get_mut(&key) else { return };
        let doubted = row.outcomes.allowed.min(tunnel.count);
        row.outcomes.allowed -= doubted;
        row.outcomes.undecided += doubted;
    }
}

/// What a proxy was asked to reach.
fn asked_target(connection: &Connection, dialled: &Target) -> Option<Target> {
    let target = connection.request.as_ref()?.target.clone()?;
    if proxy_use::is_peer_itself(&target, connection.peer, dialled) { None } else { Some(target) }
}

fn is_api_server_of(process: &Process, target: &Target) -> bool {
    let service_host = process.environment.variables.get("KUBERNETES_SERVICE_HOST");
    service_host.is_some_and(|variable| Host::new(variable.value()) == target.host)
}

impl OutsideHosts {
    /// Adds a recording, given its traffic and its model at the end.
    pub fn add(&mut self, traffic: Traffic, model: &Model, is_wanted: Wanted) {
        find_faults(model, Moment::Final, |verdicts| {
            self.blame.add(verdicts, is_wanted);
            self.add_traffic(traffic, verdicts, is_wanted);
        });
    }

    fn add_traffic(&mut self, mut traffic: Traffic, verdicts: &Verdicts, is_wanted: Wanted) {
        let Verdicts { context, attempts, faults, .. } = *verdicts;
        let model = context.model;
        self.is_anonymized |= model.header.anonymized;
        self.dropped = self.dropped.saturating_add(model.counts.lost_events);
        self.dropped = self.dropped.saturating_add(traffic.dropped + model.unread_lines);
        let tunnels = gaps::suspect_tunnels(context, attempts);
        if !gaps::is_explained(&tunnels, faults) {
            tunnels.iter().for_each(|tunnel| traffic.doubt(model, tunnel));
        }
        for (key, row) in traffic.rows {
            if !is_outside(context, &key, &row) {
                continue;
            }
            if key.is_proxied && self.proxies.len() < MAX_PROXIES {
                let name = self.proxies.entry(row.peer).or_default();
                *name = name.take().max(row.peer_name);
            }
            self.note(model, key.target, key.program, row.outcomes, row.history);
        }
        self.addresses.entry(model.header.node.clone()).or_default().extend(context.cluster.own_addresses());
        for attempt in attempts {
            if attempt.actor.program.is_relay() {
                continue;
            }
            let process = &attempt.actor.process;
            match (attempt.row, attempt.target.clone()) {
                (Some(Row::Connection(index)), None) if !is_idle(model, index) => {
                    self.unseen = self.unseen.saturating_add(attempt.count);
                }
                // Where outside names do not resolve, a client without a proxy never dials.
                (Some(Row::Lookup(_)), Some(target))
                    if attempt.has_failed() && attempt.internal.is_none() && is_wanted(process, &target) =>
                {
                    let outcomes = OutcomeCounts { direct_failed: attempt.count, ..OutcomeCounts::default() };
                    let history = History::at(model, attempt.first_start, attempt.last_start);
                    self.note(model, target, describe_program(model, process), outcomes, history);
                }
                _ => {}
            }
        }
    }

    fn note(&mut self, model: &Model, target: Target, program: String, outcomes: OutcomeCounts, history: History) {
        let host = listed_host(&target);
        if self.hosts.len() >= MAX_ENTRIES && !self.hosts.contains_key(&host) {
            self.dropped = self.dropped.saturating_add(1);
            return;
        }
        let usage = self.hosts.entry(host).or_default().by_port.entry(target.port).or_default();
        usage.add(&model.header.node, program, outcomes, history);
    }
}

/// Whether the row's connections have sent no request yet. A request that comes later has a row of its own.
fn is_idle(model: &Model, row: usize) -> bool {
    model.connections.get_index(row).is_some_and(|(key, _)| key.request.is_none() && key.outcome.is_success())
}

fn is_outside(context: &Context, key: &TrafficKey, row: &TrafficRow) -> bool {
    if !key.is_proxied && context.proxies.is_proxy(row.peer, &key.target.host) {
        return false;
    }
    let address = if key.is_proxied { None } else { Some(row.peer.ip()) };
    match context.cluster.classify(&key.target, address, &row.process) {
        // A host that only looks internal is outside if the proxy reached it.
        Some(internal) => internal.confidence != Confidence::Certain && row.was_served,
        None => true,
    }
}
