//! Chooses the programs to probe among the processes of one unit or container.

use proxytrace_core::{catalog, event::Process};
use proxytrace_linux::node::{process::Running, trust::launch_of};

pub struct Programs {
    /// The likeliest to be the real program.
    pub main: Running,
    /// One process for each other client, set of variables or trust store.
    pub others: Vec<Running>,
    /// The names of the processes that show no sign of making requests.
    pub helpers: Vec<String>,
}

impl Programs {
    pub fn alone(main: Running) -> Self {
        Self { main, others: Vec::new(), helpers: Vec::new() }
    }

    /// `processes` starts with that of `main`.
    pub fn among(main: Running, processes: &[Process]) -> Self {
        let mut programs = Self::alone(main);
        let is_daemon = |process: &Process| catalog::program(&process.name).is_daemon();
        let mut seen = Vec::new();
        for (position, process) in processes.iter().enumerate() {
            let mut launch = launch_of(process.pid);
            if let Some(launch) = &mut launch {
                launch.started = None;
            }
            let variables = process.variables_and_keys();
            let has_own_proxy = variables.has_proxy() && variables != processes[0].variables_and_keys();
            let may_make_requests = process.client.is_some() || launch.is_some() || has_own_proxy;
            let kind = (&process.name, process.client, variables, launch);
            if seen.contains(&kind) {
                continue;
            }
            seen.push(kind);
            // A script only starts other programs, and a runtime's shims pull nothing.
            let is_shim = is_daemon(&processes[0]) && !is_daemon(process);
            if position == 0 || is_shim || catalog::program(&process.name).is_shell {
                continue;
            }
            if may_make_requests {
                programs.others.extend(Running::read(process.pid));
            } else {
                programs.helpers.push(process.name.clone());
            }
        }
        programs
    }
}
