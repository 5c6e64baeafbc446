//! The processes that traffic refers to. Replicas with the same settings are one kind, and share their rows.

use std::{
    cmp::Reverse,
    collections::VecDeque,
    hash::{BuildHasher, Hash},
};

use foldhash::{HashMap, HashSet, fast::RandomState};
use indexmap::IndexMap;
use proxytrace_core::{
    catalog::{self, Workload},
    event::{Carried, Micros, Process, ProcessId},
    proxy::VariablePool,
};

use super::{tally::Resolution, usage::Usage};

/// How many of a kind's latest pods are known by name, so that none is counted twice.
const NAMED_PODS: usize = 256;
/// So many descriptions of the node's own programs outlast those of any pod.
const PROTECTED_DESCRIPTIONS: usize = 2048;

/// All the processes that differ only in their PID and in which replica they run.
pub struct ProcessKind {
    pub workload: Option<Workload>,
    /// How many pods have run it.
    pub pods: u64,
    /// When it was first described.
    pub first_appeared: Micros,
    /// When its newest process was described.
    pub appeared: Micros,
    /// When one of its processes was last described, or began a dial or a question.
    pub last_seen: Micros,
    /// A kind with a greater `order` was described later.
    pub order: u64,
    /// The latest time at which a record of its own was dropped.
    pub last_loss: Option<Micros>,
    /// A later process lacked its faulty settings. It holds until this kind appears again.
    pub replaced: Option<Resolution>,
    /// When a new watch found none of it running. It holds until this kind appears again.
    pub ended: Option<Micros>,
    /// A hash of its owner and its variables.
    pub actor: u64,
    /// A hash of its tenant and its program.
    pub(super) owner: u64,
    /// A hash of all that its processes have in common.
    key: u64,
    /// The hashes of its latest pods' names.
    pod_names: VecDeque<u64>,
    /// It has no row and has been judged, so it is kept only in case it dials again.
    is_dormant: bool,
}

impl ProcessKind {
    /// Whether each pod that it is known to have run in has run `other` too.
    pub fn is_covered_by(&self, other: &Self) -> bool {
        self.pod_names.iter().all(|name| other.pod_names.contains(name))
    }
}

/// How a process belongs to its kind.
enum Membership {
    /// The first process of a kind holds what is known of the kind.
    First(Box<ProcessKind>),
    /// A later process has the id of the first.
    ReplicaOf(ProcessId),
}

struct ProcessEntry {
    process: Process,
    membership: Membership,
    last_used: u64,
}

#[derive(Default)]
pub struct Processes {
    entries: IndexMap<ProcessId, ProcessEntry, RandomState>,
    by_key: HashMap<u64, ProcessId>,
    pool: VariablePool,
    name_bytes: usize,
    /// How many kinds are not dormant, and their [`weight`].
    active: Usage,
    /// Counts uses, so that the order of forgetting needs no clock.
    uses: u64,
    latest_appearance: Micros,
    hasher: RandomState,
}

/// What judging a process and reporting on it may cost. A fix has its list in both spellings.
pub fn weight(process: &Process) -> usize {
    let variables = &process.environment.variables;
    let longest = variables.iter().map(|variable| variable.value().len()).max().unwrap_or(0);
    name_bytes(process) + variables.bytes().max(2 * longest)
}

fn name_bytes(process: &Process) -> usize {
    let places = [&process.pod, &process.container, &process.unit, &process.root].into_iter().flatten();
    let names = places.chain(&process.parents).chain([&process.name]);
    let trust = process.environment.trust.iter().flat_map(|(name, value)| [name, value]);
    let texts = names.map(String::as_str).chain(trust);
    texts.map(|text| text.len() + size_of::<String>()).sum::<usize>() + process.own_settings.bytes()
}

impl Processes {
    pub fn get(&self, id: ProcessId) -> Option<&Process> {
        Some(&self.entries.get(&id)?.process)
    }

    pub fn all(&self) -> impl Iterator<Item = &Process> {
        self.entries.values().map(|entry| &entry.process)
    }

    /// The first process of each kind that is not dormant.
    pub fn active(&self) -> impl Iterator<Item = &Process> {
        let is_active =
            |entry: &&ProcessEntry| matches!(&entry.membership, Membership::First(kind) if !kind.is_dormant);
        self.entries.values().filter(is_active).map(|entry| &entry.process)
    }

    /// The id of the first process of this one's kind.
    pub fn first_of_kind(&self, id: ProcessId) -> Option<ProcessId> {
        match self.entries.get(&id)?.membership {
            Membership::First(_) => Some(id),
            Membership::ReplicaOf(first) => Some(first),
        }
    }

    pub fn kind(&self, id: ProcessId) -> Option<&ProcessKind> {
        let first = self.first_of_kind(id)?;
        let Membership::First(kind) = &self.entries.get(&first)?.membership else { return None };
        Some(kind)
    }

    pub fn kind_mut(&mut self, id: ProcessId) -> Option<&mut ProcessKind> {
        let first = self.first_of_kind(id)?;
        let Membership::First(kind) = &mut self.entries.get_mut(&first)?.membership else { return None };
        Some(kind)
    }

    /// How many descriptions there are, and their bytes.
    pub fn usage(&self) -> Usage {
        Usage { count: self.entries.len(), bytes: self.pool.bytes() + self.name_bytes }
    }

    /// How many kinds are judged, and their [`weight`].
    pub fn active_usage(&self) -> Usage {
        self.active
    }

    /// The other processes of this one's kind, the latest used first.
    pub fn replicas(&self, first: ProcessId) -> Vec<&Process> {
        let is_replica =
            |entry: &&ProcessEntry| matches!(entry.membership, Membership::ReplicaOf(other) if other == first);
        let mut replicas: Vec<&ProcessEntry> = self.entries.values().filter(is_replica).collect();
        replicas.sort_by_key(|entry| Reverse(entry.last_used));
        replicas.into_iter().map(|entry| &entry.process).collect()
    }

    pub fn add(&mut self, process: Process, workload: Option<Workload>, time: Micros) {
        let id = process.id;
        self.insert(process, workload, time);
        self.latest_appearance = self.latest_appearance.max(time);
        let order = self.uses;
        let Some(kind) = self.kind_mut(id) else { return };
        kind.appeared = time;
        kind.last_seen = kind.last_seen.max(time);
        kind.order = order;
        kind.replaced = None;
        kind.ended = None;
    }

    /// Adds a process from before this segment. If its kind is known, this does not count as a new start.
    pub fn restore(&mut self, carried: Carried, workload: Option<Workload>) {
        let Carried { process, first_seen, last_seen, ended, pods, .. } = carried;
        let id = process.id;
        if self.wake(id).is_some() {
            return;
        }
        let known = self.by_key.get(&self.key(&process, workload.as_ref())).and_then(|first| self.kind(*first));
        let is_known = known.is_some();
        let counted_pods = known.map_or(0, |kind| kind.pods);
        self.insert(process, workload, first_seen);
        let order = if last_seen < self.latest_appearance { 0 } else { self.uses };
        let Some(kind) = self.kind_mut(id) else { return };
        kind.last_seen = kind.last_seen.max(last_seen);
        if !is_known {
            kind.appeared = last_seen;
            kind.order = order;
        }
        if ended >= Some(kind.appeared) {
            kind.ended = ended;
        }
        // Each carried replica has the count of all replicas.
        kind.pods = counted_pods.max(pods.min(u32::MAX.into()));
    }

    /// Moves each start time to the new wall clock, by which `/proc` gives it from now on.
    pub fn step_clock(&mut self, step: i64) {
        let mut entries = std::mem::take(&mut self.entries);
        self.by_key.clear();
        for (id, entry) in &mut entries {
            entry.process.started = entry.process.started.saturating_add(step);
            if let Membership::First(kind) = &mut entry.membership {
                kind.key = self.key(&entry.process, kind.workload.as_ref());
                self.by_key.insert(kind.key, *id);
            }
        }
        self.entries = entries;
    }

    fn insert(&mut self, mut process: Process, workload: Option<Workload>, time: Micros) {
        let id = process.id;
        let key = self.key(&process, workload.as_ref());
        let pod_name = process.pod.as_ref().map(|pod| self.hash(pod));
        if self.kind(id).is_none_or(|known| known.key != key) {
            self.remove(&[id].into_iter().collect());
            process.environment.variables = self.pool.share(&process.environment.variables);
            self.name_bytes += name_bytes(&process);
            let membership = match self.by_key.get(&key) {
                Some(first) => Membership::ReplicaOf(*first),
                None => Membership::First(Box::new(self.new_kind(&process, workload, key, time))),
            };
            self.by_key.entry(key).or_insert(id);
            self.entries.insert(id, ProcessEntry { process, membership, last_used: 0 });
        }
        self.wake(id);
        let Some(kind) = self.kind_mut(id) else { return };
        if let Some(name) = pod_name
            && !kind.pod_names.contains(&name)
        {
            kind.pods += 1;
            kind.pod_names.push_front(name);
            kind.pod_names.truncate(NAMED_PODS);
        }
    }

    fn key(&self, process: &Process, workload: Option<&Workload>) -> u64 {
        let started = if catalog::depends_on_start(process) { process.started } else { 0 };
        let mut common_part = Process { id: 0, pid: 0, started, ..process.clone() };
        if workload.is_some() {
            common_part.pod = None;
            common_part.container.take_if(|name| catalog::is_container_id(name));
        }
        self.hash((common_part, workload))
    }

    fn new_kind(&self, process: &Process, workload: Option<Workload>, key: u64, time: Micros) -> ProcessKind {
        let tenant = match &workload {
            Some(workload) => self.hash(workload),
            None => self.hash(process.tenant()),
        };
        let owner = self.hash((tenant, &process.name));
        ProcessKind {
            workload,
            pods: 0,
            first_appeared: time,
            appeared: time,
            last_seen: time,
            order: 0,
            last_loss: None,
            replaced: None,
            ended: None,
            actor: self.hash((owner, process.variables_and_keys(), &process.environment.trust)),
            owner,
            key,
            pod_names: VecDeque::new(),
            is_dormant: true,
        }
    }

    /// Notes that an event names this process. Returns the id that its rows have.
    pub fn wake(&mut self, id: ProcessId) -> Option<ProcessId> {
        self.uses += 1;
        let first = self.first_of_kind(id)?;
        self.entries.get_mut(&id)?.last_used = self.uses;
        let entry = self.entries.get_mut(&first)?;
        entry.last_used = self.uses;
        if let Membership::First(kind) = &mut entry.membership
            && kind.is_dormant
        {
            kind.is_dormant = false;
            self.active.count += 1;
            self.active.bytes += weight(&entry.process);
        }
        Some(first)
    }

    /// When each unit's programs were last named, by root and name.
    pub fn last_use_of_units(&self) -> HashMap<(Option<&str>, &str), u64> {
        let mut latest = HashMap::default();
        for ProcessEntry { process, last_used, .. } in self.entries.values() {
            if let Some(unit) = &process.unit {
                let known: &mut u64 = latest.entry((process.root.as_deref(), unit.as_str())).or_default();
                *known = (*known).max(*last_used);
            }
        }
        latest
    }

    /// Makes each kind dormant that is not `needed`, and forgets the oldest such processes until the table fits.
    pub fn keep(&mut self, needed: &HashSet<ProcessId>, limit: Usage) {
        for (id, entry) in &mut self.entries {
            if let Membership::First(kind) = &mut entry.membership
                && !needed.contains(id)
                && !kind.is_dormant
            {
                kind.is_dormant = true;
                self.active.count -= 1;
                self.active.bytes -= weight(&entry.process);
            }
        }
        let mut candidates = self.oldest_first(needed).into_iter().peekable();
        while candidates.peek().is_some() && self.usage().exceeds(limit) {
            // What one entry frees is known only afterwards, as others may share its lists.
            let excess = self.entries.len().saturating_sub(limit.count);
            let batch = excess.max(self.entries.len() / 16).max(1);
            self.remove(&candidates.by_ref().take(batch).collect());
        }
    }

    pub fn shrink_to_fit(&mut self) {
        self.entries.shrink_to_fit();
        self.by_key.shrink_to_fit();
    }

    /// A kind's first process comes after its replicas, which need it.
    fn oldest_first(&self, needed: &HashSet<ProcessId>) -> Vec<ProcessId> {
        let mut entries: Vec<&ProcessEntry> =
            self.entries.values().filter(|entry| !needed.contains(&entry.process.id)).collect();
        entries.sort_by_key(|entry| (entry.last_used, matches!(entry.membership, Membership::First(_))));
        let of_node = entries.iter().rev().filter(|entry| !entry.process.is_contained());
        let protected: HashSet<ProcessId> =
            of_node.take(PROTECTED_DESCRIPTIONS).map(|entry| entry.process.id).collect();
        entries.sort_by_key(|entry| protected.contains(&entry.process.id));
        entries.into_iter().map(|entry| entry.process.id).collect()
    }

    /// Forgets these processes, and the replicas that are of their kind.
    fn remove(&mut self, ids: &HashSet<ProcessId>) {
        if !ids.iter().any(|id| self.entries.contains_key(id)) {
            return;
        }
        self.entries.retain(|id, entry| {
            let loses_its_kind = matches!(entry.membership, Membership::ReplicaOf(first) if ids.contains(&first));
            if !ids.contains(id) && !loses_its_kind {
                return true;
            }
            self.pool.release(&entry.process.environment.variables);
            self.name_bytes -= name_bytes(&entry.process);
            if let Membership::First(kind) = &entry.membership {
                self.by_key.remove(&kind.key);
                if !kind.is_dormant {
                    self.active.count -= 1;
                    self.active.bytes -= weight(&entry.process);
                }
            }
            false
        });
    }

    fn hash(&self, value: impl Hash) -> u64 {
        self.hasher.hash_one(value)
    }
}
