//! Gives one id to all processes of a kind. A kind that was forgotten gets a new id when it comes back.

use std::hash::BuildHasher;

use foldhash::{HashMap, fast::RandomState};
use hashlink::LruCache;
use proxytrace_core::{
    catalog,
    event::{Event, Process, ProcessId},
    proxy::VariablePool,
};

use super::quota::Tenant;

const REMEMBERED: usize = 4096;
const REMEMBERED_BYTES: usize = 4 << 20;
const REMEMBERED_DAEMONS: usize = 256;

/// The process that made a connection or a look-up.
#[derive(Clone, Copy, Debug)]
pub struct Caller {
    pub process: ProcessId,
    pub pid: u32,
    pub tenant: Tenant,
    /// The process's proxy URL is so malformed that any name it asks for may be a piece of the password.
    pub may_leak_password: bool,
    /// The process looks names up for others, and so would repeat such a piece.
    pub is_forwarder: bool,
}

struct DescribedKind {
    process: Process,
    /// The kind's key in `ids`.
    hash: u64,
}

pub struct ProcessKinds {
    described: LruCache<ProcessId, DescribedKind>,
    ids: HashMap<u64, ProcessId>,
    /// The hash of each daemon's latest run, by a hash of its tenant and name.
    latest_runs: LruCache<u64, u64>,
    pool: VariablePool,
    own_settings_bytes: usize,
    next_id: ProcessId,
    hasher: RandomState,
}

impl Default for ProcessKinds {
    fn default() -> Self {
        Self {
            described: LruCache::new_unbounded(),
            ids: HashMap::default(),
            latest_runs: LruCache::new(REMEMBERED_DAEMONS),
            pool: VariablePool::default(),
            own_settings_bytes: 0,
            next_id: 0,
            hasher: RandomState::default(),
        }
    }
}

impl ProcessKinds {
    /// Emits the process if it is of a new kind.
    pub fn intern(&mut self, process: Process, events: &mut Vec<Event>) -> Caller {
        let started = if catalog::depends_on_start(&process) { process.started } else { 0 };
        let hash = self.hasher.hash_one(Process { pid: 0, started, ..process.clone() });
        let tenant = Tenant { id: self.hasher.hash_one(process.tenant()), is_privileged: process.is_privileged() };
        // A daemon that goes back to its old settings is described again, so that those count as its latest.
        if catalog::program(&process.name).is_daemon()
            && let Some(earlier) = self.latest_runs.insert(self.hasher.hash_one((tenant, &process.name)), hash)
            && earlier != hash
        {
            self.ids.remove(&earlier);
        }
        let mut caller = Caller {
            process: self.ids.get(&hash).copied().unwrap_or(self.next_id),
            pid: process.pid,
            tenant,
            may_leak_password: process.variables_and_keys().proxies().any(|(_, url)| url.may_leak_password_as_host()),
            is_forwarder: catalog::is_forwarder(&process.name),
        };
        if !self.touch(caller.process) {
            caller.process = self.add(process, hash, events);
        }
        caller
    }

    fn add(&mut self, mut process: Process, hash: u64, events: &mut Vec<Event>) -> ProcessId {
        let id = self.next_id;
        self.next_id = id.wrapping_add(1);
        process.id = id;
        process.environment.variables = self.pool.share(&process.environment.variables);
        self.own_settings_bytes += process.own_settings.bytes();
        events.push(Event::Process(process.clone()));
        self.ids.insert(hash, id);
        self.described.insert(id, DescribedKind { process, hash });
        while (self.described.len() > REMEMBERED || self.pool.bytes() + self.own_settings_bytes > REMEMBERED_BYTES)
            && let Some((oldest, DescribedKind { process, hash })) = self.described.remove_lru()
        {
            self.pool.release(&process.environment.variables);
            self.own_settings_bytes -= process.own_settings.bytes();
            if self.ids.get(&hash) == Some(&oldest) {
                self.ids.remove(&hash);
            }
        }
        id
    }

    /// The ids below this one are taken.
    pub fn start_ids_at(&mut self, id: ProcessId) {
        self.next_id = id;
    }

    /// Moves each start time to the new wall clock, as the model does.
    pub fn step_clock(&mut self, step: i64) {
        for (_, DescribedKind { process, .. }) in self.described.iter_mut() {
            process.started = process.started.saturating_add(step);
        }
    }

    /// Notes that this id is in use. Returns whether it is still known.
    pub fn touch(&mut self, id: ProcessId) -> bool {
        self.described.get(&id).is_some()
    }

    pub fn description(&self, id: ProcessId) -> Option<&Process> {
        self.described.peek(&id).map(|kind| &kind.process)
    }
}
