//! Describes a process from `/proc`.

use proxytrace_core::{event::Process, text::file_name};
use proxytrace_sources::node::Root;

use crate::node::{
    binary,
    libraries::Libraries,
    process::{self, Running},
    tools::{Invocation, Tools},
    workload::{Workload, Workloads},
};

/// Describes running processes as an event would, without a watch.
pub struct Describer {
    workloads: Workloads,
    tools: Tools,
    libraries: Libraries,
}

impl Default for Describer {
    fn default() -> Self {
        Self { workloads: Workloads::new(None), tools: Tools::default(), libraries: Libraries::default() }
    }
}

impl Describer {
    pub fn describe(&mut self, running: &Running, root: &Root) -> Process {
        let workload = self.workloads.of_process(root, None, running.pid);
        with_workload(describe_from_proc(running, &workload, root, &mut self.tools, &mut self.libraries), workload)
    }
}

pub fn with_workload(process: Process, Workload { pod, container, unit, init }: Workload) -> Process {
    Process { pod, container, unit, root: init.map(|init| format!("/proc/{init}/root")), ..process }
}

pub fn describe_from_proc(
    running: &Running,
    workload: &Workload,
    root: &Root,
    tools: &mut Tools,
    libraries: &mut Libraries,
) -> Process {
    let link = std::fs::read_link(format!("/proc/{}/exe", running.pid)).unwrap_or_default();
    let path = link.to_string_lossy();
    let ancestors: Vec<String> = running.ancestors().map(|ancestor| ancestor.name).collect();
    let mut process = Process {
        name: running.name.clone(),
        pid: running.pid,
        started: running.started(),
        uid: running.uid,
        parents: process::recorded_parents(ancestors.iter().cloned()),
        own_network: process::namespace(running.pid, "net") != process::namespace(1, "net"),
        environment: process::environment(running.pid),
        ..Process::default()
    };
    libraries
        .of_executable(&running.name, file_name(&path), binary::open(running.pid, None, None))
        .apply_to(&mut process);
    let invocation = Invocation {
        pid: running.pid,
        uid: running.uid,
        name: &running.name,
        path: &path,
        executable: file_name(&path),
        parent: ancestors.first().map_or("", String::as_str),
        is_contained: workload.has_own_files(),
    };
    if let Some(run) = tools.recognise(root, &invocation) {
        run.apply_to(&mut process);
    }
    libraries.add_from_proc(&mut process, workload.has_own_files());
    process
}
