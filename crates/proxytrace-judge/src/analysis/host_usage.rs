//! Who needed an outside host, on which ports, and what came of it.

use std::collections::{BTreeMap, BTreeSet};

use proxytrace_core::{
    catalog::Workload,
    event::{Connection, Outcome, Process},
    target::{Host, Target},
};
use serde::Serialize;

use super::host_history::History;
use crate::model::Model;

/// The most programs, and the most nodes, that are named for one host.
const MAX_NAMES: usize = 100;

/// Says whether a process and its target are wanted.
pub type Wanted<'a> = &'a dyn Fn(&Process, &Target) -> bool;

/// What came of the attempts to reach a host.
#[derive(Clone, Copy, Default, Serialize)]
pub struct OutcomeCounts {
    pub allowed: u64,
    pub refused: u64,
    /// The proxy gave another error or no answer. Or it opened a tunnel, which failed or may have hidden a refusal.
    pub undecided: u64,
    pub direct: u64,
    pub direct_failed: u64,
}

impl OutcomeCounts {
    /// The count that a connection with this outcome belongs to.
    pub(super) fn count_for(&mut self, is_proxied: bool, outcome: Outcome, connection: &Connection) -> &mut u64 {
        let is_refusal = connection.reply.as_ref().is_some_and(|reply| reply.is_policy_refusal());
        if !is_proxied {
            return if outcome.is_failed_dial() { &mut self.direct_failed } else { &mut self.direct };
        }
        match outcome {
            Outcome::Served => &mut self.allowed,
            Outcome::TlsAborted if connection.course.is_none() => &mut self.allowed,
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

#[derive(Default)]
pub struct HostUsage {
    /// The port is `None` for a name that was only looked up.
    pub by_port: BTreeMap<Option<u16>, PortUsage>,
}

/// The usage of all the ports of one host.
#[derive(Default, Serialize)]
pub struct HostTotal {
    pub ports: BTreeSet<u16>,
    #[serde(flatten)]
    pub outcomes: OutcomeCounts,
    pub needed_by: BTreeSet<String>,
    pub nodes: BTreeSet<String>,
}

impl HostUsage {
    pub fn total(&self) -> HostTotal {
        let mut total = HostTotal::default();
        for (port, usage) in &self.by_port {
            total.ports.extend(port);
            total.outcomes.add(usage.outcomes);
            usage.needed_by.iter().for_each(|program| keep_first(&mut total.needed_by, program.clone()));
            usage.nodes.iter().for_each(|node| keep_first(&mut total.nodes, node.clone()));
        }
        total
    }
}

/// Who needed one port of a host, and what came of it.
#[derive(Default)]
pub struct PortUsage {
    pub outcomes: OutcomeCounts,
    pub needed_by: BTreeSet<String>,
    pub nodes: BTreeSet<String>,
    pub history: History,
}

impl PortUsage {
    pub(super) fn add(&mut self, node: &str, program: String, outcomes: OutcomeCounts, history: History) {
        self.outcomes.add(outcomes);
        self.history.add(history);
        keep_first(&mut self.needed_by, program);
        keep_first(&mut self.nodes, node.to_owned());
    }
}

/// The program with its workload or unit, such as `curl in shop/deployment/web`.
pub(super) fn describe_program(model: &Model, process: &Process) -> String {
    let workload = process.pod.as_ref().and_then(|pod| Workload::on_node(pod, &model.header.node));
    match (workload, process.place()) {
        (Some(workload), _) => format!("{} in {}/{workload}", process.name, workload.namespace),
        (None, Some(place)) => format!("{} in {place}", process.name),
        (None, None) => process.name.clone(),
    }
}

/// The one spelling under which a target's host is listed.
pub(super) fn listed_host(target: &Target) -> Host {
    target.host.name().map_or(target.host.clone(), Host::new)
}

/// Adds a name, and keeps those that sort first, so that the result does not depend on the order of events.
fn keep_first(names: &mut BTreeSet<String>, name: String) {
    names.insert(name);
    if names.len() > MAX_NAMES {
        names.pop_last();
    }
}
