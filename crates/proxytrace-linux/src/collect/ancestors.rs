//! Compares a process's proxy variables with those that each of its ancestors was started with.

use std::{hash::BuildHasher, rc::Rc};

use foldhash::fast::FixedState;
use hashlink::LruCache;
use proxytrace_core::{
    catalog::{self, ProgramRole},
    event::{Environment, Handover, HandoverKind},
    proxy::{Purpose, Variables},
};

use crate::{
    capture::{abi::ProcessRecord, record::text},
    node::{
        process::{self, Running},
        workload::Workload,
    },
};

const REMEMBERED: usize = 4096;

/// Each variable's name, and a hash of its value. A list may be long.
type Digest = Vec<(String, u64)>;

/// How a process that may have children was started.
pub struct Ancestor {
    name: String,
    /// A hash of its unit, pod and container.
    workload: u64,
    /// `None` if they are not known, or say nothing of its children's.
    variables: Option<Digest>,
}

impl Ancestor {
    fn new(name: String, pid: u32, workload: &Workload, environment: &Environment) -> Self {
        // What COMMAND's own words do to its variables is no ancestor's doing.
        let is_starter = catalog::program(&name).role == ProgramRole::Init || pid == std::process::id();
        let variables = if environment.is_whole() && !is_starter { Some(digest(&environment.variables)) } else { None };
        Self { name, workload: hash_of(workload), variables }
    }

    fn of_running(running: Running, workload: &Workload) -> Self {
        Self::new(running.name, running.pid, workload, &process::environment(running.pid))
    }
}

/// By the outermost PID. A script may have ended by the time that its child's dial is read.
pub struct Ancestors(LruCache<u32, Rc<Ancestor>>);

impl Default for Ancestors {
    fn default() -> Self {
        Self(LruCache::new(REMEMBERED))
    }
}

impl Ancestors {
    pub fn note(&mut self, record: &ProcessRecord, name: &str, workload: &Workload, environment: &Environment) {
        let ancestor = Ancestor::new(name.to_owned(), record.pid, workload, environment);
        self.0.insert(record.task.tgid as u32, Rc::new(ancestor));
    }

    /// The ancestors of a process that the kernel has reported, the nearest first.
    pub fn of_record(
        &mut self,
        record: &ProcessRecord,
        mut workload_of: impl FnMut(u32) -> Workload,
    ) -> Vec<Rc<Ancestor>> {
        let is_in_outermost_namespace = record.pid == record.task.tgid as u32;
        let mut lineage = Vec::new();
        for recorded in record.ancestors.iter().take_while(|ancestor| ancestor.tgid != 0) {
            // A PID may have been used again.
            let is_same = |known: &&Rc<Ancestor>| known.name.starts_with(&*text(&recorded.comm));
            if let Some(known) = self.0.get(&recorded.tgid).filter(is_same) {
                lineage.push(known.clone());
            } else if is_in_outermost_namespace && let Some(running) = Running::read(recorded.tgid) {
                let ancestor = Rc::new(Ancestor::of_running(running, &workload_of(recorded.tgid)));
                self.0.insert(recorded.tgid, ancestor.clone());
                lineage.push(ancestor);
            }
        }
        lineage
    }
}

/// The ancestors of a process that was there before the watch, the nearest first. They are read as they are needed.
pub fn of_running(
    running: &Running,
    mut workload_of: impl FnMut(u32) -> Workload,
) -> impl Iterator<Item = Rc<Ancestor>> {
    running.ancestors().map(move |ancestor| {
        let workload = workload_of(ancestor.pid);
        Rc::new(Ancestor::of_running(ancestor, &workload))
    })
}

/// Where, inside the process's own unit, container or login, its variables came in and others were lost.
pub fn handovers(
    environment: &Environment,
    workload: &Workload,
    lineage: impl IntoIterator<Item = Rc<Ancestor>>,
) -> Vec<Handover> {
    if !environment.is_whole() {
        return Vec::new();
    }
    let workload = hash_of(workload);
    let is_known = |ancestor: &Rc<Ancestor>| ancestor.workload == workload && ancestor.variables.is_some();
    let lineage: Vec<Rc<Ancestor>> = lineage.into_iter().take_while(is_known).collect();
    let own = digest(&environment.variables);
    [dropped(&own, &lineage), set(&own, &lineage)].into_iter().flatten().collect()
}

fn hash_of(workload: &Workload) -> u64 {
    FixedState::default().hash_one((&workload.unit, &workload.pod, &workload.container))
}

fn digest(variables: &Variables) -> Digest {
    let kept =
        variables.iter().filter(|variable| variable.purpose() != Purpose::ApiServer && !variable.value().is_empty());
    kept.map(|variable| (variable.name().to_owned(), FixedState::default().hash_one(variable.value()))).collect()
}

/// The nearest ancestor that has variables which the process lacks.
fn dropped(own: &Digest, lineage: &[Rc<Ancestor>]) -> Option<Handover> {
    lineage.iter().find_map(|ancestor| {
        let lost = ancestor.variables.iter().flatten().filter(|(name, _)| own.iter().all(|(kept, _)| kept != name));
        handover(ancestor, HandoverKind::Dropped, lost)
    })
}

/// The nearest ancestor that lacks values which the process has.
fn set(own: &Digest, lineage: &[Rc<Ancestor>]) -> Option<Handover> {
    lineage.iter().find_map(|ancestor| {
        handover(
            ancestor,
            HandoverKind::Set,
            own.iter().filter(|variable| ancestor.variables.iter().flatten().all(|other| other != *variable)),
        )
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
