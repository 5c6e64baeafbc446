//! The outside hosts that were needed. They are counted from the events, since the model forgets healthy rows.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::SocketAddr,
};

use foldhash::HashMap;
use proxytrace_core::{
    catalog::{self, Workload},
    event::{Connection, Outcome, Process},
    target::{Host, Target, is_public},
};
use serde::Serialize;

use super::{
    actors, attempts,
    cluster::Confidence,
    context::{Context, Moment},
    proxy_use,
};
use crate::model::{Model, Row};

/// For the pairs of a target and a program in one recording, and for the hosts of a whole list.
const MAX_ENTRIES: usize = 50_000;
const MAX_NAMES: usize = 100;

/// What came of the attempts to reach a host.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Passages {
    pub allowed: u64,
    pub refused: u64,
    /// The proxy was asked, and gave another error or no answer.
    pub undecided: u64,
    pub direct: u64,
    pub direct_failed: u64,
}

impl Passages {
    fn of(&mut self, is_asked: bool, outcome: Outcome, connection: &Connection) -> &mut u64 {
        let is_refusal = connection.reply.as_ref().is_some_and(proxy_use::is_policy_refusal);
        match outcome {
            _ if !is_asked && outcome.is_failed_dial() => &mut self.direct_failed,
            _ if !is_asked => &mut self.direct,
            Outcome::Served | Outcome::TlsAborted => &mut self.allowed,
            Outcome::Denied if is_refusal => &mut self.refused,
            _ => &mut self.undecided,
        }
    }

    fn add(&mut self, other: Self) {
        self.allowed += other.allowed;
        self.refused += other.refused;
        self.undecided += other.undecided;
        self.direct += other.direct;
        self.direct_failed = self.direct_failed.saturating_add(other.direct_failed);
    }
}

#[derive(Default, Serialize)]
pub struct Need {
    pub ports: BTreeSet<u16>,
    #[serde(flatten)]
    pub passages: Passages,
    pub needed_by: BTreeSet<String>,
    pub nodes: BTreeSet<String>,
}

/// The list, over any number of recordings.
#[derive(Default)]
pub struct Needs {
    pub hosts: BTreeMap<Host, Need>,
    /// Connections to a proxy whose target could not be seen.
    pub unseen: u64,
    /// Events that were lost or damaged, or found no room.
    pub dropped: u64,
}

#[derive(PartialEq, Eq, Hash)]
struct Key {
    target: Target,
    is_asked: bool,
    who: String,
}

struct Seen {
    /// The first one, with only what tells inside from outside.
    process: Process,
    peer: SocketAddr,
    passages: Passages,
}

/// The connections of one recording. What lies outside is decided at its end, when the cluster is known.
#[derive(Default)]
pub struct Traffic {
    seen: HashMap<Key, Seen>,
    dropped: u64,
}

/// Says whether a process and its target are wanted.
pub type Wanted<'a> = &'a dyn Fn(&Process, &Target) -> bool;

impl Traffic {
    pub fn add(&mut self, model: &Model, connection: &Connection, is_wanted: Wanted) {
        let unknown = Process { name: "unknown".to_owned(), ..Process::default() };
        let process = model.process(connection.process).unwrap_or(&unknown);
        if catalog::program(&process.name).is_relay() {
            return;
        }
        let peer = connection.peer;
        let dialled = proxy_use::dialled(peer, connection.name.as_ref());
        let asked = asked_target(connection, &dialled);
        let is_asked = asked.is_some();
        let target = asked.unwrap_or(dialled);
        let is_repeat = !is_asked && connection.dials() == 0 && connection.replaces.is_none();
        if is_repeat || !is_wanted(process, &target) || is_api_server_of(process, &target) {
            return;
        }
        // A private address that is dialled direct lies in the cluster or the company.
        if !is_asked && !is_public(peer.ip()) {
            return;
        }
        let key = Key { target, is_asked, who: who(model, process) };
        if self.seen.len() >= MAX_ENTRIES && !self.seen.contains_key(&key) {
            self.dropped += 1;
            return;
        }
        let seen = self.seen.entry(key).or_insert_with(|| Seen {
            process: Process { pod: process.pod.clone(), ..Process::default() },
            peer,
            passages: Passages::default(),
        });
        if let Some(replaced) = connection.replaces {
            let earlier = seen.passages.of(is_asked, replaced, connection);
            *earlier = earlier.saturating_sub(1);
        }
        *seen.passages.of(is_asked, connection.outcome, connection) += connection.dials().max(1);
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

fn who(model: &Model, process: &Process) -> String {
    let workload = process.pod.as_ref().and_then(|pod| Workload::on_node(pod, &model.header.node));
    match (workload, process.place()) {
        (Some(workload), _) => format!("{} in {}/{workload}", process.name, workload.namespace),
        (None, Some(place)) => format!("{} in {place}", process.name),
        (None, None) => process.name.clone(),
    }
}

impl Needs {
    /// Adds a recording, given its traffic and its model at the end.
    pub fn add(&mut self, traffic: Traffic, model: &Model, is_wanted: Wanted) {
        let actors = actors::all(model);
        let context = Context::new(model, &actors, Moment::Final);
        self.dropped = self.dropped.saturating_add(model.counts.lost_events);
        self.dropped = self.dropped.saturating_add(traffic.dropped + model.unread_lines);
        for (key, seen) in traffic.seen {
            if is_outside(&context, &key, &seen) {
                self.note(model, key.target, key.who, seen.passages);
            }
        }
        for attempt in attempts::all(&context).0 {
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
                    let passages = Passages { direct_failed: attempt.count, ..Passages::default() };
                    self.note(model, target, who(model, process), passages);
                }
                _ => {}
            }
        }
    }

    fn note(&mut self, model: &Model, target: Target, who: String, passages: Passages) {
        let host = target.host.name().map_or(target.host.clone(), Host::new);
        if self.hosts.len() >= MAX_ENTRIES && !self.hosts.contains_key(&host) {
            self.dropped = self.dropped.saturating_add(1);
            return;
        }
        let need = self.hosts.entry(host).or_default();
        need.ports.extend(target.port);
        need.passages.add(passages);
        keep_first(&mut need.needed_by, who);
        keep_first(&mut need.nodes, model.header.node.clone());
    }
}

/// Whether nothing was sent yet. A request that comes later has a row of its own.
fn is_idle(model: &Model, row: usize) -> bool {
    model.connections.get_index(row).is_some_and(|(key, _)| key.request.is_none() && key.outcome.is_success())
}

/// Keeps the first names of the alphabet, so that the order of events does not show.
fn keep_first(names: &mut BTreeSet<String>, name: String) {
    names.insert(name);
    if names.len() > MAX_NAMES {
        names.pop_last();
    }
}

fn is_outside(context: &Context, key: &Key, seen: &Seen) -> bool {
    if !key.is_asked && context.proxies.is_proxy(seen.peer, &key.target.host) {
        return false;
    }
    let address = Some(seen.peer.ip()).filter(|_| !key.is_asked);
    match context.cluster.classify(&key.target, address, &seen.process) {
        Some(internal) => internal.confidence != Confidence::Certain && seen.passages.allowed > 0,
        None => true,
    }
}
