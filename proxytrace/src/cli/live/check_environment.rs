//! Reads the variables and keys that `check` uses: the shell's, a unit's, a process's or a pod's.

use anyhow::{Result, ensure};
use proxytrace_core::{
    event::{Event, Problem, Process},
    proxy::Variables,
};
use proxytrace_judge::{
    diagnose::{Severity, variables_of},
    model::Model,
};
use proxytrace_linux::collect::Describer;
use proxytrace_sources::{
    node::{Root, users::User},
    settings::{java, tools},
};

use super::{
    choice::{self, Pod},
    shell,
};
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
    let name = choice::unit_name(name);
    let unit = choice::read_unit(root, &name)?;
    warn_about(&unit.settings.problems);
    Ok(Environment { variables: unit.settings.variables(), description: format!("{name}, as its files set them") })
}

fn of_process(pid: u32) -> Result<Environment> {
    let running = choice::running(pid)?;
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
    let Pod { name: pod, containers, processes, .. } = Pod::find(name, container)?;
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
