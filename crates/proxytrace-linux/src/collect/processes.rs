//! Remembers each process from its exec to its dials, and describes it at the first one.

use std::sync::LazyLock;

use hashlink::LruCache;
use proxytrace_core::{
    catalog::{self, ProgramRole},
    dialect::Client,
    event::{Environment, Event, Process, ProcessId},
    proxy::{VariablePool, login},
    text::file_name,
};
use proxytrace_sources::node::Root;

use super::{
    ancestors::{self, Ancestors},
    files::NodeFiles,
    kinds::{Caller, ProcessKinds},
    running::{describe_from_proc, with_workload},
    scans::Scans,
    stores::Stores,
    suspects::may_be_refused,
};
use crate::{
    capture::{
        abi::{Cgroups, Flow, ProcessRecord, TaskKey},
        record::text,
    },
    node::{
        binary::{self, Binary},
        cgroup::Scope,
        libraries::Libraries,
        process::{self, Running},
        time,
        tools::{Invocation, ToolRun, Tools},
        workload::{Workload, Workloads},
    },
};

const REMEMBERED: usize = 4096;
const REMEMBERED_BYTES: usize = 4 << 20;

static NODE_NETWORK: LazyLock<Option<u32>> = LazyLock::new(|| process::namespace(1, "net"));
static NODE_MOUNTS: LazyLock<Option<u32>> = LazyLock::new(|| process::namespace(1, "mnt"));

#[derive(Default)]
struct KnownProcess {
    /// `None` for a process that was found in `/proc`.
    record: Option<Box<ProcessRecord>>,
    environment: Environment,
    /// Set for a program that has settings of its own.
    run: Option<Box<ToolRun>>,
    is_command: bool,
    /// The latest description of the process, with the cgroups that it was in at the time.
    described: Option<(Cgroups, Caller)>,
}

impl KnownProcess {
    fn own_settings_bytes(&self) -> usize {
        self.run.as_ref().map_or(0, |run| run.settings.bytes())
    }
}

/// Tells one `execve` from another. Forks have their parent's image.
#[derive(PartialEq, Eq, Hash)]
struct Image {
    environment_address: u64,
    executable_inode: u64,
}

pub struct Processes {
    /// Only COMMAND and its descendants are described.
    pub only_command: bool,
    pub stores: Stores,
    known: LruCache<TaskKey, KnownProcess>,
    pool: VariablePool,
    own_settings_bytes: usize,
    scans: Scans,
    /// A process that has the variables that each image started with, for forks that have wiped their copy.
    images: LruCache<Image, TaskKey>,
    /// By the inode of the executable and the program's name, for a process that has ended before it is described.
    binaries: LruCache<(u64, String), Binary>,
    libraries: Libraries,
    /// The outermost PIDs of proxytrace and of what COMMAND started.
    command_pids: LruCache<u32, ()>,
    /// Stands in for proxytrace's outermost PID where that is unknown.
    own_name: Option<String>,
    ancestors: Ancestors,
    workloads: Workloads,
    tools: Tools,
    kinds: ProcessKinds,
}

impl Processes {
    pub fn new(scope: Option<&Scope>, only_command: bool) -> Self {
        Self {
            only_command,
            stores: Stores::default(),
            known: LruCache::new_unbounded(),
            pool: VariablePool::default(),
            own_settings_bytes: 0,
            scans: Scans::default(),
            images: LruCache::new(REMEMBERED),
            binaries: LruCache::new(REMEMBERED),
            libraries: Libraries::default(),
            command_pids: LruCache::new(REMEMBERED),
            own_name: None,
            ancestors: Ancestors::default(),
            workloads: Workloads::new(scope),
            tools: Tools::default(),
            kinds: ProcessKinds::default(),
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
        self.kinds.description(id)
    }

    pub fn start_ids_at(&mut self, id: ProcessId) {
        self.kinds.start_ids_at(id);
    }

    pub fn step_clock(&mut self, step: i64) {
        self.kinds.step_clock(step);
    }

    pub fn add_chunk(&mut self, thread: u32, index: u64, bytes: &[u8]) {
        self.scans.add_chunk(thread, index, bytes);
    }

    pub fn add(&mut self, record: Box<ProcessRecord>, files: &mut NodeFiles, events: &mut Vec<Event>) {
        let environment = self.finish_scan(&record);
        if record.pid == std::process::id() {
            return;
        }
        let is_command = record.ancestors.iter().any(|ancestor| {
            self.command_pids.get(&ancestor.tgid).is_some()
                || self.own_name.as_deref().is_some_and(|name| text(&ancestor.comm) == name)
        });
        if is_command {
            self.command_pids.insert(record.task.tgid as u32, ());
        } else {
            self.command_pids.remove(&(record.task.tgid as u32));
        }
        // The workload is looked up now, while the process and its cgroup still exist.
        let workload = self.workloads.of_cgroups(&files.survey.root, record.cgroups, record.pid);
        let name = name_of(&record);
        self.ancestors.note(&record, &name, &workload, &environment);
        let describes_cluster = catalog::program(&name).describes_cluster() && record.uid == 0;
        if describes_cluster {
            notice_command(files, &name, record.pid, &workload);
        }
        let invocation = Invocation {
            pid: record.pid,
            uid: record.uid,
            name: &name,
            path: &text(&record.path),
            executable: &text(&record.executable),
            parent: &text(&record.ancestors[0].comm),
            is_contained: workload.has_own_files(),
        };
        let run = self.tools.recognise(&files.survey.root, &invocation).map(Box::new);
        let client = Client::from_executable(&name, invocation.executable);
        let mut partial = Process { client, environment, ..Process::default() };
        if let Some(run) = &run {
            run.apply_to(&mut partial);
        }
        let is_reported = (describes_cluster || may_be_refused(&partial)) && (is_command || !self.only_command);
        let ProcessRecord { task, cgroups, pid, .. } = *record;
        self.remember(
            task,
            KnownProcess { record: Some(record), environment: partial.environment, run, is_command, described: None },
        );
        if is_reported {
            self.describe(task, cgroups, pid, files, events);
        }
    }

    fn finish_scan(&mut self, record: &ProcessRecord) -> Environment {
        let scan = self.scans.finish(record);
        let image =
            Image { environment_address: record.environment_address, executable_inode: record.executable_inode };
        if record.is_exec() {
            self.images.insert(image, record.task);
        } else if !scan.is_complete()
            && let Some(inherited) = self.images.get(&image).and_then(|task| self.known.get(task))
        {
            return inherited.environment.clone();
        }
        self.scans.parse(scan)
    }

    fn remember(&mut self, task: TaskKey, mut known: KnownProcess) {
        known.environment.variables = self.pool.share(&known.environment.variables);
        self.own_settings_bytes += known.own_settings_bytes();
        if let Some(replaced) = self.known.insert(task, known) {
            self.release(&replaced);
        }
        while (self.known.len() > REMEMBERED || self.pool.bytes() + self.own_settings_bytes > REMEMBERED_BYTES)
            && let Some((_, oldest)) = self.known.remove_lru()
        {
            self.release(&oldest);
        }
    }

    fn release(&mut self, known: &KnownProcess) {
        self.pool.release(&known.environment.variables);
        self.own_settings_bytes -= known.own_settings_bytes();
    }

    /// The network namespace of the flow's process.
    pub fn network_of(&self, flow: &Flow) -> Option<u32> {
        let record = self.known.peek(&flow.task).and_then(|known| known.record.as_ref());
        record.map(|record| record.network_namespace).or_else(|| process::namespace(flow.pid, "net"))
    }

    /// `None` for a process that `--only-command` leaves out.
    pub fn identify(&mut self, flow: &Flow, files: &mut NodeFiles, events: &mut Vec<Event>) -> Option<Caller> {
        if !self.known.contains_key(&flow.task) {
            // A long COMMAND starts more processes than are remembered.
            let is_command = self.command_pids.contains_key(&(flow.task.tgid as u32))
                || (self.only_command && descends_from_watch(flow.pid));
            self.remember(flow.task, KnownProcess { is_command, ..KnownProcess::default() });
        }
        let known = self.known.get(&flow.task)?;
        if self.only_command && !known.is_command {
            return None;
        }
        match known.described {
            Some((cgroups, caller)) if cgroups == flow.cgroups && self.kinds.touch(caller.process) => Some(caller),
            _ => self.describe(flow.task, flow.cgroups, flow.pid, files, events),
        }
    }

    fn describe(
        &mut self,
        task: TaskKey,
        cgroups: Cgroups,
        pid: u32,
        files: &mut NodeFiles,
        events: &mut Vec<Event>,
    ) -> Option<Caller> {
        let known = self.known.get_mut(&task)?;
        let root = &files.survey.root;
        let workload = self.workloads.of_process(root, Some(cgroups), pid);
        let mut process = if let Some(record) = &known.record {
            let binary = binary_of(record, pid, root, &mut self.binaries, &mut self.libraries);
            let environment = best_environment(&known.environment, record, pid);
            describe_from_record(record, binary, environment)
        } else if let Some(running) = still_running(task, pid) {
            describe_from_proc(&running, &workload, root, &mut self.tools, &mut self.libraries)
        } else {
            Process { name: "(unknown)".to_owned(), uid: u32::MAX, ..Process::default() }
        };
        if let Some(run) = &known.run {
            run.apply_to(&mut process);
        }
        process.pid = pid;
        process.started = time::since_boot_to_unix(task.start);
        process.command = known.is_command;
        let is_running = runs_same_program(task, pid, known.record.as_deref());
        if is_running && known.record.is_some() {
            self.libraries.add_from_proc(&mut process, workload.has_own_files());
        }
        let workload_of = |pid| self.workloads.of_process(root, None, pid);
        if let Some(record) = &known.record {
            let lineage = self.ancestors.of_record(record, workload_of);
            process.handovers = ancestors::handovers(&process.environment, &workload, lineage);
        } else if let Some(running) = still_running(task, pid) {
            let lineage = ancestors::of_running(&running, workload_of);
            process.handovers = ancestors::handovers(&process.environment, &workload, lineage);
        }
        let started = process.started;
        let caller = register(&mut self.kinds, process, workload, files, events);
        known.described = Some((cgroups, caller));
        if let Some(kind) = self.kinds.description(caller.process) {
            let record = known.record.as_deref();
            let process = Process { pid, started, ..kind.clone() };
            self.stores.note_dialler(&process, record, is_running, &files.survey.root);
        }
        Some(caller)
    }

    pub fn workload_of(&mut self, pid: u32, cgroups: Option<Cgroups>, files: &NodeFiles) -> Workload {
        self.workloads.of_process(&files.survey.root, cgroups, pid)
    }

    /// Describes a process that was there before the watch.
    pub fn add_running(
        &mut self,
        running: &Running,
        workload: Workload,
        files: &mut NodeFiles,
        events: &mut Vec<Event>,
    ) -> Caller {
        if running.uid == 0 {
            notice_command(files, &running.name, running.pid, &workload);
        }
        let root = &files.survey.root;
        let mut process = describe_from_proc(running, &workload, root, &mut self.tools, &mut self.libraries);
        let lineage = ancestors::of_running(running, |pid| self.workloads.of_process(root, None, pid));
        process.handovers = ancestors::handovers(&process.environment, &workload, lineage);
        register(&mut self.kinds, process, workload, files, events)
    }
}

/// `None` if the process has ended, even if another has its PID by now.
fn still_running(task: TaskKey, pid: u32) -> Option<Running> {
    Running::read(pid).filter(|running| running.start == task.start_ticks())
}

/// Whether the process has neither ended nor started another program since its record.
fn runs_same_program(task: TaskKey, pid: u32, record: Option<&ProcessRecord>) -> bool {
    still_running(task, pid).is_some()
        && binary::open(pid, record.map(|record| record.executable_inode), None).is_some()
}

fn describe_from_record(record: &ProcessRecord, binary: Binary, environment: Environment) -> Process {
    let ancestors = record.ancestors.iter().map(|ancestor| text(&ancestor.comm).into_owned());
    let mut process = Process {
        name: name_of(record),
        uid: record.uid,
        parents: process::recorded_parents(ancestors),
        own_network: Some(record.network_namespace) != *NODE_NETWORK,
        environment,
        ..Process::default()
    };
    binary.apply_to(&mut process);
    process
}

fn binary_of(
    record: &ProcessRecord,
    pid: u32,
    root: &Root,
    last_seen: &mut LruCache<(u64, String), Binary>,
    libraries: &mut Libraries,
) -> Binary {
    let name = name_of(record);
    let key = (record.executable_inode, name.clone());
    let path = text(&record.path);
    // A container's path means nothing in the node's root.
    let shares_root = Some(record.mount_namespace) == *NODE_MOUNTS;
    let fallback = if shares_root { Some((root, &*path)) } else { None };
    let Some(file) = binary::open(pid, Some(record.executable_inode), fallback) else {
        let by_name = || binary::inspect(&name, &text(&record.executable), None);
        return last_seen.get(&key).cloned().unwrap_or_else(by_name);
    };
    let binary = libraries.of_executable(&name, &text(&record.executable), Some(file));
    last_seen.insert(key, binary.clone());
    binary
}

/// The variables that the kernel's scan found or, if it missed some, those in `/proc` while the same program runs.
fn best_environment(scanned: &Environment, record: &ProcessRecord, pid: u32) -> Environment {
    if !scanned.is_whole() && runs_same_program(record.task, pid, Some(record)) {
        let reread = process::environment(pid);
        if reread.is_whole() {
            return reread;
        }
    }
    scanned.clone()
}

/// Gives the process the id of its kind, and has the files read that its findings may quote.
fn register(
    kinds: &mut ProcessKinds,
    process: Process,
    workload: Workload,
    files: &mut NodeFiles,
    events: &mut Vec<Event>,
) -> Caller {
    let init = workload.init;
    let process = with_workload(process, workload);
    let unit = if process.is_contained() { None } else { process.unit.as_deref().or(catalog::usual_unit(&process)) };
    let is_new_unit = files.survey.notice_unit(unit, init);
    let is_cron_job = process.parents.iter().any(|parent| catalog::program(parent).role == ProgramRole::Scheduler);
    let is_first_cron_job = is_cron_job && files.survey.notice_cron_job();
    let before = events.len();
    let caller = kinds.intern(process, events);
    if is_new_unit || is_first_cron_job {
        files.request_urgent_read();
    }
    if let Some(Event::Process(process)) = events.get(before) {
        files.notice_proxies(&process.variables_and_keys());
        if caller.tenant.is_privileged || may_hold_part_of_password(process) {
            files.request_urgent_read();
        }
    }
    caller
}

/// Only the file that set such a value shows whether its reader cut it inside the password.
fn may_hold_part_of_password(process: &Process) -> bool {
    let mut proxies = process.environment.variables.proxies();
    !process.is_contained() && proxies.any(|(variable, _)| login::may_be_cut(variable.value()))
}

/// A workload may call itself kubeadm, but gets no say in what the cluster is.
fn notice_command(files: &mut NodeFiles, name: &str, pid: u32, workload: &Workload) {
    if catalog::program(name).describes_cluster() && with_workload(Process::default(), workload.clone()).is_privileged()
    {
        files.survey.notice_command(name, process::arguments(pid), process::directory(pid));
        files.request_urgent_read();
    }
}

fn descends_from_watch(pid: u32) -> bool {
    Running::read(pid).is_some_and(|running| running.ancestors().any(|ancestor| ancestor.pid == std::process::id()))
}

fn name_of(record: &ProcessRecord) -> String {
    let path = text(&record.path);
    let comm = text(&record.comm);
    let name = file_name(&path);
    let is_indirect = path.starts_with("/proc/") || path.starts_with("/dev/fd/");
    // A path longer than the record has lost its end, and then does not match `comm`.
    let is_whole = !name.is_empty() && name.starts_with(comm.trim_end_matches('\u{fffd}'));
    if is_whole && !is_indirect { name.to_owned() } else { process::program_name(&comm, &text(&record.executable)) }
}
