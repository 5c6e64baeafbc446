//! Remembers each process from its exec to its dials, and describes it at the first one.

use hashlink::LruCache;
use proxytrace_core::{
    catalog::{self, Role},
    dialect::Client,
    event::{Completeness, Environment, Event, Process, ProcessId},
    proxy::{VariablePool, Variables, login},
    text::file_name,
};

use super::{
    facts::Facts,
    profiles::{Profiles, Who},
    running::{from_proc, place},
    suspects::is_suspect,
};
use crate::{
    capture::{
        abi::{Cgroups, Flow, ProcessRecord, TaskKey, VARIABLE_CHUNK, scan},
        record::text,
    },
    node::{
        binary,
        cgroup::Scope,
        process::{self, Running},
        tools::{Run, Start, Tools},
        workload::{Workload, Workloads},
    },
};

const REMEMBERED: usize = 4096;
const REMEMBERED_BYTES: usize = 4 << 20;
const CONCURRENT_SCANS: usize = 16;

#[derive(Default)]
struct Seen {
    /// `None` for a process that was found in `/proc`.
    record: Option<Box<ProcessRecord>>,
    environment: Environment,
    /// Set for a program that has settings of its own.
    run: Option<Box<Run>>,
    is_command: bool,
    /// With the cgroup that it was in at the time.
    who: Option<(Cgroups, Who)>,
}

impl Seen {
    fn key_bytes(&self) -> usize {
        self.run.as_ref().map_or(0, |run| run.settings.bytes())
    }
}

pub struct Processes {
    seen: LruCache<TaskKey, Seen>,
    pool: VariablePool,
    key_bytes: usize,
    /// The latest block of variables and what it holds, as most processes inherit the same.
    latest_block: (Vec<u8>, Variables),
    /// The chunks so far of each scanning thread, and how many.
    scans: LruCache<u32, (Vec<u8>, u64)>,
    /// A process that has what each program image started with, for forks that have wiped their copy.
    images: LruCache<(u64, u64), TaskKey>,
    clients: LruCache<(u64, String), Option<Client>>,
    /// The outermost PIDs of proxytrace and of what COMMAND started.
    command_pids: LruCache<u32, ()>,
    /// Stands in for proxytrace's outermost PID where that is unknown.
    own_name: Option<String>,
    workloads: Workloads,
    tools: Tools,
    profiles: Profiles,
}

impl Processes {
    pub fn new(scope: Option<&Scope>) -> Self {
        Self {
            seen: LruCache::new_unbounded(),
            pool: VariablePool::default(),
            key_bytes: 0,
            latest_block: Default::default(),
            scans: LruCache::new(CONCURRENT_SCANS),
            images: LruCache::new(REMEMBERED),
            clients: LruCache::new(REMEMBERED),
            command_pids: LruCache::new(REMEMBERED),
            own_name: None,
            workloads: Workloads::new(scope),
            tools: Tools::default(),
            profiles: Profiles::default(),
        }
    }

    pub fn expect_command(&mut self, own_outer_pid: Option<u32>) {
        match own_outer_pid {
            Some(pid) => _ = self.command_pids.insert(pid, ()),
            None => {
                self.own_name = std::fs::read_to_string("/proc/self/comm").ok().map(|name| name.trim_end().to_owned())
            }
        }
    }

    pub fn description(&self, id: ProcessId) -> Option<&Process> {
        self.profiles.description(id)
    }

    pub fn start_ids_at(&mut self, id: ProcessId) {
        self.profiles.start_ids_at(id);
    }

    pub fn step_clock(&mut self, step: i64) {
        self.profiles.step_clock(step);
    }

    pub fn add_chunk(&mut self, thread: u32, index: u64, bytes: &[u8]) {
        if index == 0 {
            self.scans.insert(thread, (Vec::new(), 0));
        }
        if let Some((block, count)) = self.scans.get_mut(&thread).filter(|(_, count)| *count == index) {
            // A full chunk's NUL is not the variable's end.
            block.extend_from_slice(&bytes[..bytes.len().min(VARIABLE_CHUNK - 1)]);
            *count += 1;
        }
    }

    pub fn add(&mut self, record: Box<ProcessRecord>, only_command: bool, facts: &mut Facts, events: &mut Vec<Event>) {
        let environment = self.finish_scan(&record);
        if record.pid == std::process::id() {
            return;
        }
        let is_command = record.ancestors.iter().any(|ancestor| {
            self.command_pids.get(&ancestor.tgid).is_some()
                || self.own_name.as_deref().is_some_and(|name| text(&ancestor.comm) == name)
        });
        match is_command {
            true => self.command_pids.insert(record.task.tgid as u32, ()),
            false => self.command_pids.remove(&(record.task.tgid as u32)),
        };
        // Now, while the process and its cgroup still exist.
        let workload = self.workloads.of_cgroups(&facts.survey.root, record.cgroups, record.pid);
        let name = name_of(&record);
        let is_notable = catalog::program(&name).describes_cluster() && record.uid == 0;
        if is_notable {
            notice_command(facts, &name, record.pid, &workload);
        }
        let start = Start {
            pid: record.pid,
            uid: record.uid,
            name: &name,
            path: &text(&record.path),
            executable: &text(&record.executable),
            parent: &text(&record.ancestors[0].comm),
            is_contained: workload.has_own_files(),
        };
        let run = self.tools.recognise(&facts.survey.root, &start).map(Box::new);
        let client = Client::from_executable(&name, start.executable);
        let mut outline = Process { client, environment, ..Process::default() };
        run.iter().for_each(|run| run.describe(&mut outline));
        let is_reported = (is_notable || is_suspect(&outline)) && (is_command || !only_command);
        let (task, cgroups, pid) = (record.task, record.cgroups, record.pid);
        self.remember(
            task,
            Seen { record: Some(record), environment: outline.environment, run, is_command, who: None },
        );
        if is_reported {
            self.describe(task, cgroups, pid, facts, events);
        }
    }

    fn finish_scan(&mut self, record: &ProcessRecord) -> Environment {
        let expected = u64::from(record.head.length);
        let (mut block, count) = self.scans.remove(&record.head.value).filter(|_| expected > 0).unwrap_or_default();
        // A value that was cut must not look whole.
        block.truncate(block.iter().rposition(|byte| *byte == 0).unwrap_or(0));
        let completeness = match record.head.detail {
            scan::COMPLETE if count == expected => Completeness::Complete,
            scan::COMPLETE | scan::CUT => Completeness::Cut,
            scan::WIPED => Completeness::Wiped,
            _ => Completeness::Unreadable,
        };
        let (image, is_exec) = ((record.environment_address, record.executable_inode), record.path[0] != 0);
        if !is_exec
            && completeness != Completeness::Complete
            && let Some(inherited) = self.images.get(&image).and_then(|task| self.seen.get(task))
        {
            return inherited.environment.clone();
        }
        if is_exec {
            self.images.insert(image, record.task);
        }
        if self.latest_block.0 != block {
            let variables = Variables::from_block(&block);
            self.latest_block = (block, variables);
        }
        Environment { variables: self.latest_block.1.clone(), completeness }
    }

    fn remember(&mut self, task: TaskKey, mut seen: Seen) {
        seen.environment.variables = self.pool.share(&seen.environment.variables);
        self.key_bytes += seen.key_bytes();
        if let Some(replaced) = self.seen.insert(task, seen) {
            self.release(&replaced);
        }
        while (self.seen.len() > REMEMBERED || self.pool.bytes() + self.key_bytes > REMEMBERED_BYTES)
            && let Some((_, oldest)) = self.seen.remove_lru()
        {
            self.release(&oldest);
        }
    }

    fn release(&mut self, seen: &Seen) {
        self.pool.release(&seen.environment.variables);
        self.key_bytes -= seen.key_bytes();
    }

    /// The network namespace of the flow's process.
    pub fn network_of(&self, flow: &Flow) -> Option<u32> {
        let record = self.seen.peek(&flow.task).and_then(|seen| seen.record.as_ref());
        record.map(|record| record.network_namespace).or_else(|| process::namespace(flow.pid, "net"))
    }

    /// `None` for a process that `--only-command` leaves out.
    pub fn identify(
        &mut self,
        flow: &Flow,
        only_command: bool,
        facts: &mut Facts,
        events: &mut Vec<Event>,
    ) -> Option<Who> {
        if !self.seen.contains_key(&flow.task) {
            // A long COMMAND starts more processes than are remembered.
            let is_command = self.command_pids.contains_key(&(flow.task.tgid as u32))
                || (only_command && descends_from_watch(flow.pid));
            self.remember(flow.task, Seen { is_command, ..Seen::default() });
        }
        let seen = self.seen.get(&flow.task).filter(|seen| seen.is_command || !only_command)?;
        match seen.who {
            Some((cgroups, who)) if cgroups == flow.cgroups && self.profiles.touch(who.process) => Some(who),
            _ => self.describe(flow.task, flow.cgroups, flow.pid, facts, events),
        }
    }

    fn describe(
        &mut self,
        task: TaskKey,
        cgroups: Cgroups,
        pid: u32,
        facts: &mut Facts,
        events: &mut Vec<Event>,
    ) -> Option<Who> {
        let seen = self.seen.get_mut(&task)?;
        let root = &facts.survey.root;
        let workload = self.workloads.of_process(root, Some(cgroups), pid);
        // The number may be another process's by now.
        let running = || Running::read(pid).filter(|running| running.start == task.start_ticks());
        let mut process = match &seen.record {
            Some(record) => {
                let (name, path) = (name_of(record), text(&record.path));
                let key = (record.executable_inode, name.clone());
                let client = self.clients.get(&key).copied().unwrap_or_else(|| {
                    // A container's path means nothing in the node's root.
                    let shares_root = Some(record.mount_namespace) == process::namespace(1, "mnt");
                    let file = binary::open(pid, Some(record.executable_inode), shares_root.then_some((root, &path)));
                    let was_opened = file.is_some();
                    let client = binary::recognise(&name, &text(&record.executable), file);
                    if was_opened {
                        self.clients.insert(key, client);
                    }
                    client
                });
                let is_readable =
                    || running().is_some() && binary::open(pid, Some(record.executable_inode), None).is_some();
                let reread = (!seen.environment.is_whole() && is_readable())
                    .then(|| process::environment(pid))
                    .filter(Environment::is_whole);
                Process {
                    name,
                    uid: record.uid,
                    parents: process::telling_parents(
                        record.ancestors.iter().map(|ancestor| text(&ancestor.comm).into_owned()),
                    ),
                    own_network: Some(record.network_namespace) != process::namespace(1, "net"),
                    client,
                    environment: reread.unwrap_or_else(|| seen.environment.clone()),
                    ..Process::default()
                }
            }
            None => running().map_or_else(
                || Process { name: "(unknown)".to_owned(), uid: u32::MAX, ..Process::default() },
                |running| from_proc(&running, &workload, root, &mut self.tools),
            ),
        };
        seen.run.iter().for_each(|run| run.describe(&mut process));
        (process.pid, process.started, process.command) =
            (pid, process::since_boot_to_unix(task.start), seen.is_command);
        let who = register(&mut self.profiles, process, workload, facts, events);
        seen.who = Some((cgroups, who));
        Some(who)
    }

    pub fn workload_of(&mut self, pid: u32, cgroups: Option<Cgroups>, facts: &Facts) -> Workload {
        self.workloads.of_process(&facts.survey.root, cgroups, pid)
    }

    /// Describes a process that was there before the watch.
    pub fn add_running(
        &mut self,
        running: &Running,
        workload: Workload,
        facts: &mut Facts,
        events: &mut Vec<Event>,
    ) -> Who {
        if running.uid == 0 {
            notice_command(facts, &running.name, running.pid, &workload);
        }
        let process = from_proc(running, &workload, &facts.survey.root, &mut self.tools);
        register(&mut self.profiles, process, workload, facts, events)
    }
}

fn register(
    profiles: &mut Profiles,
    process: Process,
    workload: Workload,
    facts: &mut Facts,
    events: &mut Vec<Event>,
) -> Who {
    let init = workload.init;
    let process = place(process, workload);
    let unit = process.unit.as_deref().or(catalog::usual_unit(&process)).filter(|_| !process.is_contained());
    let is_new_unit = facts.survey.notice_unit(unit, init);
    let is_cron_job = process.parents.iter().any(|parent| catalog::program(parent).role == Role::Scheduler);
    let is_first_cron_job = is_cron_job && facts.survey.notice_cron_job();
    let before = events.len();
    let who = profiles.intern(process, events);
    if is_new_unit || is_first_cron_job {
        facts.hurry();
    }
    if let Some(Event::Process(process)) = events.get(before) {
        facts.notice_proxies(&process.variables_and_keys());
        if who.tenant.is_privileged || may_hold_part_of_password(process) {
            facts.hurry();
        }
    }
    who
}

/// Only the file that set such a value shows whether its reader cut it inside the password.
fn may_hold_part_of_password(process: &Process) -> bool {
    let mut proxies = process.environment.variables.proxies();
    !process.is_contained() && proxies.any(|(variable, _)| login::may_be_cut(variable.value()))
}

/// A workload may call itself kubeadm, but gets no say in what the cluster is.
fn notice_command(facts: &mut Facts, name: &str, pid: u32, workload: &Workload) {
    if catalog::program(name).describes_cluster() && place(Process::default(), workload.clone()).is_privileged() {
        facts.survey.notice_command(name, process::arguments(pid), process::directory(pid));
        facts.hurry();
    }
}

fn descends_from_watch(pid: u32) -> bool {
    Running::read(pid).is_some_and(|running| running.ancestors().any(|ancestor| ancestor.pid == std::process::id()))
}

fn name_of(record: &ProcessRecord) -> String {
    let (path, comm) = (text(&record.path), text(&record.comm));
    let is_indirect = path.starts_with("/proc/") || path.starts_with("/dev/fd/");
    match file_name(&path) {
        // A path longer than the record has lost its end.
        name if !is_indirect && !name.is_empty() && name.starts_with(comm.trim_end_matches('\u{fffd}')) => {
            name.to_owned()
        }
        _ => process::program_name(&comm, &text(&record.executable)),
    }
}
