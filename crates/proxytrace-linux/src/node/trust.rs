//! Finds the root and the settings by which a running process chooses its trust store.

use std::{fs, io, os::unix::fs::MetadataExt};

use proxytrace_core::{
    catalog,
    event::{Holder, Problem, TrustAudit, TrustCheck},
    proxy::Tool,
    text::file_name,
    trust::{Runtime, TRUST_RULES},
};
use proxytrace_sources::{
    node::Root,
    settings::{java, report},
    trust::{self, Certificate, Launch, Login, RunningProgram, holds_text},
};

use super::{
    binary, live,
    process::{self, Running},
    workload::Workloads,
};

/// The files as the process sees them. No link leads out of them.
pub fn root_of(pid: u32) -> io::Result<Root> {
    let path = format!("/proc/{pid}/root");
    live::root_at(&path, &path)
}

/// `None` if the process has ended, or its TLS library is not known.
pub fn launch_of(pid: u32) -> Option<Launch> {
    let (_, launch) = recognise(&Running::read(pid)?)?;
    Some(launch)
}

/// The name under which the process is reported, and its launch.
fn recognise(running: &Running) -> Option<(String, Launch)> {
    let path = executable(running.pid)?;
    let parent = running.ancestors().next().map(|parent| parent.name).unwrap_or_default();
    let arguments = || process::arguments(running.pid);
    let (name, program) = catalog::recognise(&running.name, &path, file_name(&path), &parent, arguments);
    let in_binary = || binary::recognise(&running.name, file_name(&path), binary::open(running.pid, None, None));
    let client = program.tool.and(program.client).or_else(in_binary);
    let runtime = Runtime::of(&name, client).or_else(|| runtime_of_libraries(running.pid))?;
    let mut launch = Launch::new(runtime);
    launch.uid = running.uid;
    launch.started = Some(running.started());
    add_from_proc(&mut launch, running.pid);
    if !process::environment(running.pid).is_whole() {
        launch.doubts.push(Problem::new(format!("the variables of {name}"), "they could not be read whole"));
    }
    Some((name, launch))
}

/// Adds the process's file, directory, variables and arguments.
pub fn add_from_proc(launch: &mut Launch, pid: u32) {
    launch.executable = executable(pid);
    launch.directory = process::directory(pid);
    launch.add_environment(&process::environment_block(pid).unwrap_or_default());
    let arguments = process::arguments(pid);
    launch.lacks_arguments = arguments.is_empty();
    launch.add_arguments(&arguments);
    // A virtual environment's Python is mostly found through `PATH`.
    if launch.invoked_as.is_none() && matches!(launch.runtime, Runtime::Python | Runtime::Pip) {
        let folder = process::variable(pid, "PATH").unwrap_or_default();
        launch.invoked_as = folder.split(':').next().map(|folder| format!("{folder}/python"));
    }
}

/// The path inside the process's own root.
pub(super) fn executable(pid: u32) -> Option<String> {
    let link = fs::read_link(format!("/proc/{pid}/exe")).ok()?;
    // A process that has only called `chroot` has paths that start with its root.
    let root = fs::read_link(format!("/proc/{pid}/root")).ok()?;
    let inside = link.strip_prefix(root).unwrap_or(&link).to_string_lossy();
    Some(format!("/{}", inside.trim_start_matches('/').trim_end_matches(" (deleted)")))
}

pub fn runtime_of_libraries(pid: u32) -> Option<Runtime> {
    let mapped = process::mapped_files(pid);
    let is_loaded = |library: &str| mapped.iter().any(|path| file_name(path).starts_with(library));
    TRUST_RULES.into_iter().find(|rules| rules.library.is_some_and(is_loaded)).map(|rules| rules.runtime)
}

/// Every consumer of the live node, with its store and whether that has the authorities.
pub fn audit(root: &Root, login: &Login, authorities: &[Certificate]) -> TrustAudit {
    let mut workloads = Workloads::new(None);
    let mut problems = Vec::new();
    let pids = process::all_pids().into_iter().filter(|pid| *pid != std::process::id());
    let running = pids.filter_map(|pid| running_program(root, pid, &mut workloads, &mut problems));
    let mut audit = trust::audit(root, login, running, authorities);
    audit.problems.extend(problems);
    audit
}

fn running_program(
    root: &Root,
    pid: u32,
    workloads: &mut Workloads,
    problems: &mut Vec<Problem>,
) -> Option<RunningProgram> {
    let running = Running::read(pid)?;
    let own_root = match root_of(pid) {
        Ok(own_root) => own_root,
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            report(problems, Problem::new("/proc", "the processes of other users cannot be read: use sudo"));
            return None;
        }
        // The process has ended.
        Err(_) => return None,
    };
    let has_proxy = has_proxy(&running);
    let Some((program, mut launch)) = recognise(&running) else {
        let path = executable(pid)?;
        if has_proxy && holds_text(&own_root, &path, "rustls") == Some(true) {
            let reason = "it runs with a proxy and uses rustls, whose roots may be compiled in";
            report(problems, Problem::new(path, reason));
        }
        return None;
    };
    // Its arguments are gone if it has ended by now.
    if launch.lacks_arguments {
        return None;
    }
    let workload = workloads.of_process(root, None, pid);
    launch.runtime = launch.runtime.in_unit(workload.unit.as_deref());
    let check = TrustCheck {
        holder: Holder::Process,
        program,
        pid: Some(pid),
        unit: workload.unit,
        pod: workload.pod,
        container: workload.container,
        has_proxy,
        ..TrustCheck::default()
    };
    let shares_root = RootIdentity::of(pid).is_some_and(|own| Some(own) == RootIdentity::of(1));
    Some(RunningProgram { check, launch, root: if shares_root { None } else { Some(own_root) } })
}

pub fn has_proxy(running: &Running) -> bool {
    if catalog::program(&running.name).tool == Some(Tool::Java) {
        let arguments = process::arguments(running.pid);
        let variable = |name: &str| process::variable(running.pid, name);
        if java::keys_of_process(arguments.get(1..).unwrap_or_default(), variable).has_proxy() {
            return true;
        }
    }
    process::environment(running.pid).variables.has_proxy()
}

/// Two processes with the same identity see the same files.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct RootIdentity {
    pub mount_namespace: u32,
    /// The device and the inode of the root directory.
    directory: (u64, u64),
}

impl RootIdentity {
    pub fn of(pid: u32) -> Option<Self> {
        let status = fs::metadata(format!("/proc/{pid}/root")).ok()?;
        Some(Self { mount_namespace: process::namespace(pid, "mnt")?, directory: (status.dev(), status.ino()) })
    }

    /// Whether the root directory is PID 1's, whatever is mounted below it.
    pub fn is_nodes_directory(self) -> bool {
        Self::of(1).is_some_and(|node| node.directory == self.directory)
    }
}
