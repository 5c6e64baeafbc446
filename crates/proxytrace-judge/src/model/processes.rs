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

use super::tally::Resolution;

/// How many of a kind's latest pods are known by name, so that none is counted twice.
const NAMED_PODS: usize = 256;
/// So many descriptions of the node's own programs outlast those of any pod.
const PROTECTED: usize = 2048;

/// All the processes that differ only in their PID and in which replica they run.
pub struct Kind {
    pub workload: Option<Workload>,
    /// How many pods have run it.
    pub pods: u64,
    /// When it was first described.
    pub first_appeared: Micros,
    /// When its newest process was described.
    pub appeared: Micros,
    /// When one of its processes was last described, or began a dial or a question.
    pub last_seen: Micros,
    /// A kind with a greater one was described later.
    pub order: u64,
    /// The latest time at which a record of its own was dropped.
    pub last_loss: Option<Micros>,
    /// A later process lacked its faulty settings. It holds until this kind appears again.
    pub replaced: Option<Resolution>,
    /// When a new watch found none of it running. It holds until this kind appears again.
    pub ended: Option<Micros>,
    /// Stands for its owner, its program and its variables.
    pub actor: u64,
    pub(super) owner: u64,
    key: u64,
    pod_names: VecDeque<u64>,
    /// It has no row and has been judged, so it is kept only in case it dials again.
    is_dormant: bool,
}

impl Kind {
    /// Whether each pod that it is known to have run in has run `other` too.
    pub fn is_covered_by(&self, other: &Self) -> bool {
        self.pod_names.iter().all(|name| other.pod_names.contains(name))
    }
}

enum Role {
    First(Box<Kind>),
    /// It is of the kind of this process.
    Like(ProcessId),
}

struct Entry {
    process: Process,
    role: Role,
    last_used: u64,
}

#[derive(Default)]
pub struct Processes {
    entries: IndexMap<ProcessId, Entry, RandomState>,
    by_key: HashMap<u64, ProcessId>,
    pool: VariablePool,
    name_bytes: usize,
    /// How many kinds are not dormant, and their [`weight`].
    active: usize,
    active_weight: usize,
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
    places.chain(&process.parents).chain([&process.name]).map(|name| name.len() + size_of::<String>()).sum::<usize>()
        + process.own_settings.bytes()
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
        let is_active = |entry: &&Entry| matches!(&entry.role, Role::First(kind) if !kind.is_dormant);
        self.entries.values().filter(is_active).map(|entry| &entry.process)
    }

    /// The id of the first process of this one's kind.
    pub fn first_of_kind(&self, id: ProcessId) -> Option<ProcessId> {
        Some(if let Role::Like(first) = self.entries.get(&id)?.role { first } else { id })
    }

    pub fn kind(&self, id: ProcessId) -> Option<&Kind> {
        if let Role::First(kind) = &self.entries.get(&self.first_of_kind(id)?)?.role { Some(kind) } else { None }
    }

    pub fn kind_mut(&mut self, id: ProcessId) -> Option<&mut Kind> {
        let first = self.first_of_kind(id)?;
        if let Role::First(kind) = &mut self.entries.get_mut(&first)?.role { Some(kind) } else { None }
    }

    /// How many descriptions there are, and their bytes.
    pub fn size(&self) -> (usize, usize) {
        (self.entries.len(), self.pool.bytes() + self.name_bytes)
    }

    /// How many kinds are judged, and their [`weight`].
    pub fn active_size(&self) -> (usize, usize) {
        (self.active, self.active_weight)
    }

    /// The other processes of this one's kind, the latest used first.
    pub fn replicas(&self, first: ProcessId) -> Vec<&Process> {
        let is_replica = |entry: &&Entry| matches!(entry.role, Role::Like(other) if other == first);
        let mut replicas: Vec<&Entry> = self.entries.values().filter(is_replica).collect();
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

    /// Adds a process from before this segment. For a kind that is known, that is no new start.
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
        // Each carried replica tells the count of them all.
        kind.pods = counted_pods.max(pods.min(u32::MAX.into()));
    }

    /// Tells each start by the new wall clock, as `/proc` does from now on.
    pub fn step_clock(&mut self, step: i64) {
        let mut entries = std::mem::take(&mut self.entries);
        self.by_key.clear();
        for (id, entry) in &mut entries {
            entry.process.started = entry.process.started.saturating_add(step);
            if let Role::First(kind) = &mut entry.role {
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
            let role = match self.by_key.get(&key) {
                Some(first) => Role::Like(*first),
                None => Role::First(Box::new(self.new_kind(&process, workload, key, time))),
            };
            self.by_key.entry(key).or_insert(id);
            self.entries.insert(id, Entry { process, role, last_used: 0 });
        }
        self.wake(id);
        let Some(kind) = self.kind_mut(id) else { return };
        if let Some(name) = pod_name.filter(|name| !kind.pod_names.contains(name)) {
            kind.pods += 1;
            kind.pod_names.push_front(name);
            kind.pod_names.truncate(NAMED_PODS);
        }
    }

    fn key(&self, process: &Process, workload: Option<&Workload>) -> u64 {
        let started = if catalog::depends_on_start(process) { process.started } else { 0 };
        let mut likeness = Process { id: 0, pid: 0, started, ..process.clone() };
        if workload.is_some() {
            likeness.pod = None;
            likeness.container.take_if(|name| catalog::is_container_id(name));
        }
        self.hash((likeness, workload))
    }

    fn new_kind(&self, process: &Process, workload: Option<Workload>, key: u64, time: Micros) -> Kind {
        let tenant = workload.as_ref().map_or_else(|| self.hash(process.tenant()), |workload| self.hash(workload));
        let owner = self.hash((tenant, &process.name));
        Kind {
            workload,
            pods: 0,
            first_appeared: time,
            appeared: time,
            last_seen: time,
            order: 0,
            last_loss: None,
            replaced: None,
            ended: None,
            actor: self.hash((owner, process.variables_and_keys())),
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
        if let Role::First(kind) = &mut entry.role
            && std::mem::take(&mut kind.is_dormant)
        {
            self.active += 1;
            self.active_weight += weight(&entry.process);
        }
        Some(first)
    }

    /// When each unit's programs were last named, by root and name.
    pub fn last_use_of_units(&self) -> HashMap<(Option<&str>, &str), u64> {
        let mut latest = HashMap::default();
        for Entry { process, last_used, .. } in self.entries.values() {
            if let Some(unit) = &process.unit {
                let known: &mut u64 = latest.entry((process.root.as_deref(), unit.as_str())).or_default();
                *known = (*known).max(*last_used);
            }
        }
        latest
    }

    /// Lets each kind rest that is not `needed`, and forgets the oldest of the others until the table has this size.
    pub fn keep(&mut self, needed: &HashSet<ProcessId>, (max_entries, max_bytes): (usize, usize)) {
        for (id, entry) in &mut self.entries {
            if let Role::First(kind) = &mut entry.role
                && !needed.contains(id)
                && !std::mem::replace(&mut kind.is_dormant, true)
            {
                self.active -= 1;
                self.active_weight -= weight(&entry.process);
            }
        }
        let mut candidates = self.oldest_first(needed).into_iter().peekable();
        while candidates.peek().is_some() && (self.entries.len() > max_entries || self.size().1 > max_bytes) {
            // What one entry frees is known only afterwards, as others may share its lists.
            let batch = self.entries.len().saturating_sub(max_entries).max(self.entries.len() / 16).max(1);
            self.remove(&candidates.by_ref().take(batch).collect());
        }
    }

    pub fn shrink_to_fit(&mut self) {
        self.entries.shrink_to_fit();
        self.by_key.shrink_to_fit();
    }

    /// A kind's first process comes after its replicas, which need it.
    fn oldest_first(&self, needed: &HashSet<ProcessId>) -> Vec<ProcessId> {
        let mut entries: Vec<&Entry> = self.entries.values().filter(|e| !needed.contains(&e.process.id)).collect();
        entries.sort_by_key(|entry| (entry.last_used, matches!(entry.role, Role::First(_))));
        let own = entries.iter().rev().filter(|entry| !entry.process.is_contained());
        let protected: HashSet<ProcessId> = own.take(PROTECTED).map(|entry| entry.process.id).collect();
        entries.sort_by_key(|entry| protected.contains(&entry.process.id));
        entries.into_iter().map(|entry| entry.process.id).collect()
    }

    /// Forgets these processes, and the replicas that are of their kind.
    fn remove(&mut self, ids: &HashSet<ProcessId>) {
        if !ids.iter().any(|id| self.entries.contains_key(id)) {
            return;
        }
        self.entries.retain(|id, entry| {
            if !ids.contains(id) && !matches!(entry.role, Role::Like(first) if ids.contains(&first)) {
                return true;
            }
            self.pool.release(&entry.process.environment.variables);
            self.name_bytes -= name_bytes(&entry.process);
            if let Role::First(kind) = &entry.role {
                self.by_key.remove(&kind.key);
                if !kind.is_dormant {
                    self.active -= 1;
                    self.active_weight -= weight(&entry.process);
                }
            }
            false
        });
    }

    fn hash(&self, value: impl Hash) -> u64 {
        self.hasher.hash_one(value)
    }
}
