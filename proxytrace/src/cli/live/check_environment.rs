//! Reads the variables and keys that `check` uses: the shell's, a unit's, a process's or a pod's.

use anyhow::{Context, Result, bail, ensure};
use proxytrace_core::{
    catalog::{self, ProgramRole},
    event::{Event, Problem, Process},
    proxy::Variables,
    text::{distinct, list},
};
use proxytrace_judge::{
    diagnose::{Severity, variables_of},
    model::Model,
};
use proxytrace_linux::{
    collect::Describer,
    node::{
        pod,
        process::{self, Running},
        workload::Workloads,
    },
};
use proxytrace_sources::{
    node::{Root, users::User},
    settings::{java, systemd, tools},
};

use super::shell;
use crate::cli::{args::Check, output::print_diagnostic};

pub struct Environment {
    /// The variables and keys.
    pub variables: Variables,
    /// Whose they are, such as `this shell`.
    pub description: String,
}

pub fn read(args: &Check) -> Result<Environment> {
    if let Some(pid) = args.pid {
        return of_process(pid);
    }
    if let Some(name) = &args.pod {
        return of_pod(name, args.container.as_deref());
    }
    let root = proxytrace_linux::node::live::node_root()?;
    if let Some(name) = &args.unit {
        return of_unit(&root, name);
    }
    Ok(of_shell(&root))
}

fn of_shell(root: &Root) -> Environment {
    let (variables, description) = match shell::dropped_by_sudo() {
        Some(variables) => (variables, "your shell, before sudo dropped them"),
        None => (shell::own(), "this shell"),
    };
    let java_keys = java::keys_of_process(&[], |name| std::env::var(name).ok());
    let all = variables.iter().chain(java_keys.iter()).cloned().collect();
    let mut problems = Vec::new();
    let invoker = proxytrace_linux::node::survey::invoker(root, &mut problems);
    warn_about(&problems);
    Environment { variables: with_keys(all, root, &invoker), description: description.to_owned() }
}

/// Adds the keys of every tool that this user may run.
fn with_keys(mut variables: Variables, root: &Root, user: &User) -> Variables {
    for settings in tools::all().map(|tool| tools::read(root, tool, user.uid, &user.home)) {
        warn_about(&settings.problems);
        for line in settings.effective() {
            if line.uncertain {
                print_diagnostic(
                    Severity::Warning,
                    &format!("{} was left out: its effect is not known", line.location()),
                );
            } else {
                variables.set(line.variable.clone());
            }
        }
    }
    variables
}

fn warn_about(problems: &[Problem]) {
    for problem in problems {
        print_diagnostic(Severity::Warning, &format!("{} was not used: {}", problem.path, problem.reason));
    }
}

fn of_unit(root: &Root, name: &str) -> Result<Environment> {
    let name = if name.ends_with(".service") { name.to_owned() } else { format!("{name}.service") };
    let unit = systemd::read(root, &name, None);
    warn_about(&unit.settings.problems);
    ensure!(unit.exists, "no file of the unit {name} was found\nhelp: `systemctl list-unit-files` has the names");
    Ok(Environment { variables: unit.settings.variables(), description: format!("{name}, as its files set them") })
}

fn of_process(pid: u32) -> Result<Environment> {
    let running =
        Running::read(pid).with_context(|| format!("no process has the PID {pid}\nhelp: find it with pgrep"))?;
    let mut survey = proxytrace_linux::node::survey::open()?;
    let process = Describer::default().describe(&running, &survey.root);
    ensure!(
        process.environment.is_whole(),
        "the environment of PID {pid} cannot be read whole\nhelp: use sudo, or --unit to read its files"
    );
    survey.notice_unit(process.unit.as_deref(), None);
    let reading = survey.read();
    let model: Model = reading.settings.into_iter().map(Event::Settings).chain([Event::Node(reading.node)]).collect();
    Ok(Environment { variables: variables_of(&model, &process), description: format!("{} (pid {pid})", process.name) })
}

fn of_pod(name: &str, container: Option<&str>) -> Result<Environment> {
    let mut processes = processes_of_pods(name)?;
    let pods = distinct(processes.iter().filter_map(|process| process.pod.clone()));
    let pod = match &pods[..] {
        [] => bail!(
            "no pod called {name} runs on this node\nhelp: `kubectl get pods -A -o wide` says where each one runs"
        ),
        [pod] => pod,
        pods => bail!("several pods are called {name}\nhelp: give one of {}", list(pods, 8)),
    };
    let containers = list(distinct(processes.iter().filter_map(|process| process.container.clone())), 8);
    processes.retain(|process| container.is_none() || process.container.as_deref() == container);
    ensure!(!processes.is_empty(), "the pod {pod} runs no such container\nhelp: it runs {containers}");
    processes.retain(|process| process.environment.is_whole());
    ensure!(!processes.is_empty(), "the variables of the pod {pod} cannot be read whole\nhelp: use sudo");
    // A script that starts the real program may add to what the spec sets, so the real program is preferred.
    processes.sort_by_key(|process| {
        let has_no_keys = process.own_settings.keys().next().is_none();
        let has_unknown_client = process.client.is_none();
        (has_no_keys, has_unknown_client, process.started)
    });
    let chosen = &processes[0];
    let differs = |other: &Process| {
        other.container != chosen.container && other.variables_and_keys() != chosen.variables_and_keys()
    };
    ensure!(
        !processes.iter().any(differs),
        "the containers of the pod {pod} have different variables\nhelp: choose among {containers} with --container"
    );
    let description = format!("{} (pid {}) in the pod {pod}", chosen.name, chosen.pid);
    Ok(Environment { variables: chosen.variables_and_keys(), description })
}

/// The processes of each pod with this name, without its sandbox.
fn processes_of_pods(name: &str) -> Result<Vec<Process>> {
    pod::sees_the_node()?;
    let name = name.strip_prefix("pod/").unwrap_or(name);
    let root = proxytrace_linux::node::live::node_root()?;
    let mut workloads = Workloads::new(None);
    let is_in_pod = |pid: &u32| {
        let pod = workloads.of_process(&root, None, *pid).pod;
        pod.is_some_and(|pod| pod == name || pod.split_once('/').is_some_and(|(_namespace, pod_name)| pod_name == name))
    };
    let running = process::all_pids().into_iter().filter(is_in_pod).filter_map(Running::read);
    let mut describer = Describer::default();
    let programs = running.filter(|running| catalog::program(&running.name).role != ProgramRole::Sandbox);
    Ok(programs.map(|running| describer.describe(&running, &root)).collect())
}
