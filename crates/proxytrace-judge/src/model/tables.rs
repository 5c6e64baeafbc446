//! The tables, and how each event enters them. Their keys need no judgement.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::{IpAddr, SocketAddr},
    sync::Arc,
};

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use proxytrace_core::{
    catalog::{self, ProgramRole, Workload, container_name},
    event::{
        Answer, Connection, Consumer, ConsumerKind, End, Event, Existing, Header, Lookup, Lost, Micros, Mode, Node,
        Options, Outcome, Process, ProcessId, Request, Settings, Spec, Stage, TrustAudit,
    },
    objects::{ContainerEvents, Declaration, ObjectsRead},
    target::Host,
};
use serde::Serialize;

use super::{
    failure_pattern::{FailurePattern, QUIET_PERIOD},
    history::{Histories, History, Try},
    history_updates,
    processes::{ProcessKind, Processes},
    tally::Tally,
};

/// These limits are more than a watch ever records. They bound what a trace from a stranger can cost.
const MAX_EXISTING: usize = 1024;
const MAX_SPECS: usize = 256;
const MAX_REFERENCES: usize = 16;
const MAX_SPEC_TEXT: usize = 512;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ConnectionKey {
    /// The first process of its kind.
    pub process: ProcessId,
    pub peer: SocketAddr,
    pub name: Option<Host>,
    pub request: Option<Request>,
    pub outcome: Outcome,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LookupKey {
    /// The first process of its kind.
    pub process: ProcessId,
    pub name: Host,
    pub resolver: IpAddr,
    pub answer: Answer,
}

/// A row by its index, which holds until the tables next change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Row {
    Connection(usize),
    Lookup(usize),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Counts {
    pub connections: u64,
    pub lookups: u64,
    /// Everything that the kernel could not hand over, with `lost_connections`.
    pub lost_events: u64,
    pub lost_connections: u64,
    /// Events that were counted, and have no part in the findings for lack of room or of their process.
    pub overflowed: u64,
    pub merged_processes: u64,
}

#[derive(Default)]
pub struct Model {
    pub header: Header,
    pub options: Options,
    pub node: Node,
    pub settings: BTreeMap<Consumer, Settings>,
    /// The consumers whose files have given other variables earlier in the recording.
    pub changed_consumers: BTreeSet<Consumer>,
    pub connections: IndexMap<ConnectionKey, Tally, RandomState>,
    pub lookups: IndexMap<LookupKey, Tally, RandomState>,
    pub existing: Vec<Existing>,
    pub counts: Counts,
    /// The time of the latest event.
    pub now: Micros,
    /// The latest time at which anyone's records may have been lost.
    pub last_loss: Option<Micros>,
    pub end: Option<End>,
    /// Lines of the trace that were damaged, of an unknown kind, or had a value that is not known.
    pub unread_lines: u64,
    /// Dials that the watch was blind to.
    pub dials_without_cgroup: u64,
    /// Tunnels and TLS connections whose opening was seen, and whose end could not be.
    pub unfollowed_tunnels: u64,
    /// The model holds a period of a recording that may be longer.
    pub is_excerpt: bool,
    /// That period has nothing of the recording.
    pub is_outside_period: bool,
    /// For how long, in all, nothing was recorded.
    pub unwatched: Micros,
    /// A watch ran during some of that time, and what it recorded is missing.
    pub has_missing_part: bool,
    /// The hooks were detached before their watch ended.
    pub was_detached: bool,
    /// Whether the first description of the node showed no kubeconfig, no manifest and no pod.
    pub began_without_cluster: Option<bool>,
    /// Errors and warnings that made way for newer or graver ones.
    pub forgotten_findings: u64,
    /// Attempts that were forgotten while their finding was kept.
    pub forgotten_attempts: u64,
    /// In a report of very many nodes, the addresses of those that are not among `node.peers`.
    pub unlisted_nodes: Arc<[IpAddr]>,
    /// Set in a report of so many nodes that a list names their networks, and not each of them.
    pub fleet: Option<Arc<Fleet>>,
    /// What the input says of each container in this batch of objects.
    pub declarations: foldhash::HashMap<Consumer, Declaration>,
    /// The input of an audit of objects. Its containers are judged in batches, each in a model of its own.
    pub objects: ObjectsRead,
    /// What `audit --ca` read.
    pub trust: Option<TrustAudit>,
    /// What the API server says of some containers.
    pub(super) specs: Vec<Spec>,
    pub(super) processes: Processes,
    pub(super) histories: Histories,
    pub(super) settings_bytes: usize,
}

/// An estimate of the memory that these settings take.
pub(super) fn settings_bytes(settings: &Settings) -> usize {
    let assignments = settings.assignments.iter().map(|line| line.variable.value().len() + line.path.len());
    let problems = settings.problems.iter().map(|problem| problem.path.len() + problem.reason.len());
    assignments.chain(problems).map(|bytes| bytes + 256).sum::<usize>() + settings.consumer.name.len() + 512
}

impl Model {
    pub fn process(&self, id: ProcessId) -> Option<&Process> {
        self.processes.get(id)
    }

    /// How long the recording has lasted.
    pub fn duration(&self) -> Micros {
        self.now.saturating_sub(self.header.start())
    }

    /// Every process that has not been forgotten.
    pub fn processes(&self) -> impl Iterator<Item = &Process> {
        self.processes.all()
    }

    /// The first process of each kind that has rows, or has yet to be judged.
    pub fn active_processes(&self) -> impl Iterator<Item = &Process> {
        self.processes.active()
    }

    pub fn kind(&self, id: ProcessId) -> Option<&ProcessKind> {
        self.processes.kind(id)
    }

    /// The id that this process's rows have.
    pub fn first_of_kind(&self, id: ProcessId) -> Option<ProcessId> {
        self.processes.first_of_kind(id)
    }

    /// The pattern of this row's failures, and of the successes of the same operation.
    pub fn history(&self, tally: &Tally) -> Option<&History> {
        self.histories.get(tally.history_id?)
    }

    /// How the same operation went for everyone.
    pub fn pattern_at_peer(&self, history: &History) -> Option<&FailurePattern> {
        self.histories.of_peer(history)
    }

    pub(super) fn tally_mut(&mut self, row: Row) -> &mut Tally {
        match row {
            Row::Connection(index) => &mut self.connections[index],
            Row::Lookup(index) => &mut self.lookups[index],
        }
    }

    /// Enters an event, however full the tables are. Returns whether more than a count has changed.
    pub(crate) fn record(&mut self, event: Event) -> bool {
        match event {
            Event::Connection(end) if end.is_end() => return self.add_end(&end),
            Event::Connection(connection) => return self.add_connection(connection),
            Event::Lookup(lookup) => return self.add_lookup(lookup),
            Event::Counted(counted) => {
                self.now = self.now.max(counted.time);
                self.counts.connections += u64::from(counted.connections);
                self.counts.lookups += u64::from(counted.lookups);
                return false;
            }
            Event::Header(header) => {
                self.now = self.now.max(header.start());
                self.header = header;
            }
            Event::Clock(clock) => {
                self.header.step_clock(clock.step);
                self.processes.step_clock(clock.step);
            }
            Event::Carried(carried) => self.add_carried(carried),
            Event::Options(options) if options.probe.is_some() => {
                self.options = Options { mode: Mode::Probe, ..options }
            }
            Event::Options(options) => self.options = options,
            Event::Node(node) => self.add_node(node),
            Event::Settings(settings) => self.add_settings(settings),
            // Each segment describes its processes again, which does not mean that they started again.
            Event::Process(process) if self.header.segment.is_some() && self.process(process.id).is_some() => {}
            Event::Process(process) => self.add_process(process),
            Event::Existing(existing) => self.add_existing(existing),
            Event::Spec(spec) => self.add_spec(spec),
            Event::Trust(audit) => self.trust = Some(audit),
            Event::Lost(lost) => self.add_loss(lost),
            Event::End(end) => {
                self.now = self.now.max(end.time);
                self.end = Some(end);
            }
        }
        true
    }

    fn add_node(&mut self, node: Node) {
        if self.began_without_cluster.is_none() {
            let has_manifests = self.settings.keys().any(|consumer| consumer.kind == ConsumerKind::StaticPod);
            let has_pods = self.processes().any(|process| process.pod.is_some());
            self.began_without_cluster = Some(node.stage == Stage::NotStarted && !has_manifests && !has_pods);
        }
        self.node = node;
    }

    fn add_settings(&mut self, settings: Settings) {
        if self.settings.get(&settings.consumer).is_some_and(|earlier| earlier.variables() != settings.variables()) {
            self.changed_consumers.insert(settings.consumer.clone());
        }
        self.settings_bytes += settings_bytes(&settings);
        let replaced = self.settings.insert(settings.consumer.clone(), settings);
        self.settings_bytes -= replaced.as_ref().map_or(0, settings_bytes);
    }

    fn add_process(&mut self, process: Process) {
        // A process's line has no time of its own, and comes no sooner than the event before it.
        let since_start = process.started.saturating_sub(self.header.clock).saturating_mul(1000);
        let started = if self.header.clock > 0 { Micros::try_from(since_start).unwrap_or(0) } else { 0 };
        let workload = self.workload_of(&process);
        self.processes.add(process, workload, started.max(self.now));
    }

    pub(super) fn workload_of(&self, process: &Process) -> Option<Workload> {
        if catalog::program(&process.name).role == ProgramRole::ControlPlane {
            return None;
        }
        Workload::on_node(process.pod.as_ref()?, &self.header.node)
    }

    fn add_spec(&mut self, mut spec: Spec) {
        spec.references.truncate(MAX_REFERENCES);
        let texts =
            spec.references.iter().flat_map(|reference| [&reference.variable, &reference.object, &reference.key]);
        let is_small =
            texts.chain([&spec.pod]).chain(&spec.container).chain(&spec.owner).all(|text| text.len() <= MAX_SPEC_TEXT);
        if is_small && self.specs.len() < MAX_SPECS {
            self.specs.push(spec);
        }
    }

    /// Adds a container of the user's own objects. Unlike what a trace holds, it is never capped or forgotten.
    pub fn add_container(&mut self, ContainerEvents { settings, spec, declaration, .. }: ContainerEvents) {
        self.declarations.insert(settings.consumer.clone(), declaration);
        self.add_settings(settings);
        self.specs.push(spec);
    }

    /// What the API server says of this process's container, in its pod or in a replica.
    pub fn spec_of(&self, process: &Process) -> Option<&Spec> {
        if self.specs.is_empty() {
            return None;
        }
        let pod = process.pod.as_ref()?;
        let workload = self.workload_of(process);
        let is_replica = |other: &str| workload.is_some() && Workload::on_node(other, &self.header.node) == workload;
        let container = container_name(process);
        let specs = || self.specs.iter().filter(|spec| container.is_none() || spec.container.as_deref() == container);
        specs().find(|spec| spec.pod == *pod).or_else(|| specs().find(|spec| is_replica(&spec.pod)))
    }

    fn add_existing(&mut self, existing: Existing) {
        match self.processes.wake(existing.process) {
            Some(process) if self.existing.len() < MAX_EXISTING => self.existing.push(Existing { process, ..existing }),
            _ => self.counts.overflowed += 1,
        }
    }

    fn add_loss(&mut self, lost: Lost) {
        // Each field is named, so that a new kind of loss cannot go uncounted.
        let Lost {
            time,
            connections,
            records,
            processes,
            without_cgroup,
            tunnels,
            process,
            unwatched,
            missing,
            detached,
        } = lost;
        let counts = &mut self.counts;
        counts.lost_connections = counts.lost_connections.saturating_add(connections);
        counts.lost_events = counts.lost_events.saturating_add(connections).saturating_add(records);
        counts.merged_processes = counts.merged_processes.saturating_add(processes);
        self.dials_without_cgroup = self.dials_without_cgroup.saturating_add(without_cgroup);
        self.unfollowed_tunnels = self.unfollowed_tunnels.saturating_add(tunnels);
        self.unwatched = self.unwatched.saturating_add(unwatched);
        self.has_missing_part |= missing;
        self.was_detached |= detached;
        if connections == 0 && records == 0 && without_cgroup == 0 {
            return;
        }
        let last_loss = match process.and_then(|id| self.processes.kind_mut(id)) {
            Some(kind) => &mut kind.last_loss,
            None => &mut self.last_loss,
        };
        *last_loss = (*last_loss).max(Some(time));
    }

    /// Wakes the process of an event. Returns the id that the process's rows have, and the try for its history.
    pub(super) fn begin_try(
        &mut self,
        id: ProcessId,
        peer: IpAddr,
        start: Micros,
        elapsed: Micros,
    ) -> Option<(ProcessId, Try)> {
        let end = start.saturating_add(elapsed);
        self.now = self.now.max(end);
        let first = self.processes.wake(id)?;
        let is_shared = !peer.is_loopback() || !self.processes.get(first)?.own_network;
        let kind = self.processes.kind_mut(first)?;
        kind.last_seen = kind.last_seen.max(start);
        Some((first, Try { actor: kind.actor, owner: kind.owner, is_shared, start, end, count: 1 }))
    }

    fn add_connection(&mut self, connection: Connection) -> bool {
        let Connection { time, elapsed, pid, peer, outcome, .. } = connection;
        self.counts.connections += u64::from(!connection.counted);
        let Some((process, attempt)) = self.begin_try(connection.process, peer.ip(), time, elapsed) else {
            // A direct connection that worked is evidence of nothing, so leaving it out loses nothing.
            let has_target = connection.request.is_some_and(|request| request.target.is_some());
            if has_target || outcome.is_failure() {
                self.counts.overflowed += 1;
            }
            return false;
        };
        let attempt = Try { count: connection.dials().max(1), ..attempt };
        let name = connection.name.clone();
        let mut key = ConnectionKey { process, peer, name, request: connection.request.clone(), outcome };
        if let Some(replaced) = connection.replaces {
            key.outcome = replaced;
            if let Some(earlier) = self.connections.get_mut(&key) {
                earlier.count = earlier.count.saturating_sub(1);
            }
        }
        key.outcome = Outcome::Served;
        let successes = if outcome.is_failure() { self.recent_count(&key, time) } else { 0 };
        let update = history_updates::connection(&mut self.histories, &connection, attempt, successes);

        key.outcome = outcome;
        let tally = self.connections.entry(key).or_default();
        tally.add(time, elapsed, pid, connection.process, attempt.count);
        tally.history_id = update.failure.or(tally.history_id);
        tally.describe(&connection);
        tally.count == 1 || outcome.is_failure() || update.is_recovery
    }

    /// The count of a row that began shortly before `time`.
    pub(super) fn recent_count(&self, key: &ConnectionKey, time: Micros) -> u64 {
        let recent = self.connections.get(key).filter(|tally| time.saturating_sub(tally.first_start) < QUIET_PERIOD);
        recent.map_or(0, |tally| tally.count)
    }

    fn add_lookup(&mut self, lookup: Lookup) -> bool {
        let Lookup { time, elapsed, pid, resolver, answer, .. } = lookup;
        self.counts.lookups += 1;
        let is_failure = answer.is_failure();
        let Some((process, attempt)) = self.begin_try(lookup.process, resolver, time, elapsed) else {
            self.counts.overflowed += u64::from(is_failure);
            return false;
        };
        let update = history_updates::lookup(&mut self.histories, &lookup, attempt);
        let tally = self.lookups.entry(LookupKey { process, name: lookup.name, resolver, answer }).or_default();
        tally.add(time, elapsed, pid, lookup.process, attempt.count);
        tally.history_id = update.failure;
        tally.count == 1 || is_failure || update.is_recovery
    }
}

/// The nodes of a report.
pub struct Fleet {
    /// The networks that the nodes are directly attached to.
    pub networks: Vec<ipnet::IpNet>,
    pub names: foldhash::HashSet<Host>,
}
