//! Compares a process's proxy variables with those that each of its ancestors was started with.

use std::{hash::BuildHasher, rc::Rc};

use foldhash::fast::FixedState;
use hashlink::LruCache;
use proxytrace_core::{
    catalog::{self, ProgramRole},
    event::{Handover, HandoverKind, Process},
    proxy::{Purpose, Variables},
};

use crate::{
    capture::abi::ProcessRecord,
    node::process::{self, Running},
};

const REMEMBERED_PIDS: usize = 4096;
const REMEMBERED_LINEAGES: usize = 256;

/// Each variable's name, and a hash of its value. A list may be long.
type Digest = Vec<(String, u64)>;

struct Ancestor {
    name: String,
    variables: Digest,
}

pub struct Ancestors {
    /// The PID that `/proc` has for each outermost one, where the two differ.
    pids: LruCache<u32, u32>,
    /// The ancestors from this PID upwards. A script may start thousands of processes.
    lineages: LruCache<u32, Rc<[Ancestor]>>,
}

impl Default for Ancestors {
    fn default() -> Self {
        Self { pids: LruCache::new(REMEMBERED_PIDS), lineages: LruCache::new(REMEMBERED_LINEAGES) }
    }
}

impl Ancestors {
    pub fn note_exec(&mut self, record: &ProcessRecord) {
        self.lineages.remove(&record.pid);
        if record.pid != record.task.tgid as u32 {
            self.pids.insert(record.task.tgid as u32, record.pid);
        }
    }

    /// The PID of the parent of a process that may have ended.
    pub fn parent_of(&mut self, record: &ProcessRecord) -> Option<u32> {
        let parent = record.ancestors[0].tgid;
        if record.pid == record.task.tgid as u32 { Some(parent) } else { self.pids.get(&parent).copied() }
    }

    /// `is_beside` says whether a PID belongs to the process's own unit, container or login.
    pub fn handovers(
        &mut self,
        process: &Process,
        parent: u32,
        mut is_beside: impl FnMut(u32) -> bool,
    ) -> Vec<Handover> {
        let lineage = match self.lineages.get(&parent) {
            Some(known) => known.clone(),
            None => lineage_from(parent),
        };
        self.lineages.insert(parent, lineage.clone());
        let own = digest(&process.environment.variables);
        let handovers: Vec<Handover> = [dropped(&own, &lineage), set(&own, &lineage)].into_iter().flatten().collect();
        if handovers.is_empty() || !process.environment.is_whole() || !is_beside(parent) {
            return Vec::new();
        }
        handovers
    }
}

/// The ancestors in one cgroup, the nearest first, as far as their variables can be read.
fn lineage_from(pid: u32) -> Rc<[Ancestor]> {
    let Some(first) = Running::read(pid) else { return Rc::new([]) };
    let cgroups = process::cgroups(pid);
    let older = first.ancestors();
    let mut lineage = Vec::new();
    for running in [first].into_iter().chain(older) {
        let is_init = catalog::program(&running.name).role == ProgramRole::Init;
        // What COMMAND's own words do to its variables is no ancestor's doing.
        if is_init || running.pid == std::process::id() || process::cgroups(running.pid) != cgroups {
            break;
        }
        let environment = process::environment(running.pid);
        if !environment.is_whole() {
            break;
        }
        lineage.push(Ancestor { name: running.name, variables: digest(&environment.variables) });
    }
    lineage.into()
}

fn digest(variables: &Variables) -> Digest {
    let kept =
        variables.iter().filter(|variable| variable.purpose() != Purpose::ApiServer && !variable.value().is_empty());
    kept.map(|variable| (variable.name().to_owned(), FixedState::default().hash_one(variable.value()))).collect()
}

/// The nearest ancestor that has variables which the process lacks.
fn dropped(own: &Digest, lineage: &[Ancestor]) -> Option<Handover> {
    lineage.iter().find_map(|ancestor| {
        let lost = ancestor.variables.iter().filter(|(name, _)| own.iter().all(|(kept, _)| kept != name));
        handover(ancestor, HandoverKind::Dropped, lost)
    })
}

/// The nearest ancestor that lacks values which the process has.
fn set(own: &Digest, lineage: &[Ancestor]) -> Option<Handover> {
    lineage.iter().find_map(|ancestor| {
        handover(ancestor, HandoverKind::Set, own.iter().filter(|variable| !ancestor.variables.contains(variable)))
    })
}

fn handover<'a>(
    ancestor: &Ancestor,
    change: HandoverKind,
    variables: impl Iterator<Item = &'a (String, u64)>,
) -> Option<Handover> {
    let variables: Vec<String> = variables.map(|(name, _)| name.clone()).collect();
    if variables.is_empty() { None } else { Some(Handover { ancestor: ancestor.name.clone(), change, variables }) }
}
