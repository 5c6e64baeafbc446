//! A fix in words and commands.

use super::{
    finding::{Detail, PlannedEdit, SharedEdit, Steps},
    words,
};
use crate::{
    analysis::{
        actors::Actor,
        plan::{Caveat, Change, Fix, Owner, Place, Step, Withheld},
    },
    catalog::{Impact, kubernetes},
    text::{count, shell_word},
};

/// Everything that a person needs to follow this fix.
pub fn steps(fix: &Fix) -> Steps {
    Steps {
        edits: fix.changes.iter().map(edit).collect(),
        commands: fix.steps.iter().map(command).collect(),
        notes: fix.caveats.iter().map(note).collect(),
        replay: fix.replay,
        safety: fix.safety(),
    }
}

/// Why no fix is offered.
pub fn withheld(withheld: Withheld) -> String {
    match withheld {
        Withheld::ChangesNothing => {
            "no fix is offered: its settings have the values that one would give them".to_owned()
        }
        Withheld::RepairsNothing => "no fix is offered: no list that can be made from this trace repairs it".to_owned(),
        Withheld::Reroutes(number) => format!(
            "no fix is offered: it would reroute {} that worked; name their networks with --internal or --external",
            count(number, "connection")
        ),
    }
}

fn edit(change: &Change) -> PlannedEdit {
    let mut planned = PlannedEdit {
        edit: SharedEdit {
            path: None,
            line: None,
            syntax: None,
            variable: change.name.clone(),
            value: change.value.clone(),
        },
        elsewhere: None,
        is_managed: false,
        starts_file: false,
        has_unknown_pieces: change.has_unknown_pieces,
    };
    match change.place {
        Place::Line(line) => {
            planned.edit.path = Some(line.path.clone());
            planned.edit.line = Some(line.line);
            planned.edit.syntax = Some(line.syntax);
        }
        Place::NewLine { path, syntax } => {
            planned.edit.path = Some(path.to_owned());
            planned.edit.syntax = Some(syntax);
            planned.starts_file =
                change.actor.settings.is_none_or(|settings| settings.effective().all(|line| line.path != path));
        }
        Place::Environment => planned.elsewhere = Some(environment(change.actor)),
        Place::Managed(owner) => {
            planned.elsewhere = Some(managed(change.actor, owner));
            planned.is_managed = true;
        }
    }
    planned
}

fn environment(actor: &Actor) -> String {
    match (&actor.process.pod, &actor.process.container) {
        (Some(pod), _) if let Some(workload) = actor.workload() => {
            format!("in the spec that the pod {pod} is made from, which by its name is {workload}")
        }
        (Some(pod), _) => format!("in the spec that the pod {pod} is made from"),
        (None, Some(container)) if actor.process.is_contained() => format!("when the container {container} is started"),
        _ if actor.is_login_shell() => "where your shell gets its variables".to_owned(),
        _ => format!("in the environment that {} starts from", words::title(actor)),
    }
}

fn managed(actor: &Actor, owner: Owner) -> String {
    match owner {
        Owner::Distribution(manager) => {
            format!("{} owns the node's files: {}", manager.name, manager.how_to_change)
        }
        Owner::Named(tool) => {
            let file =
                actor.settings.and_then(|settings| settings.effective().last()).map_or("this file", |line| &line.path);
            format!("{tool} would write {file} again: in what {tool} makes it from")
        }
    }
}

fn command(step: &Step) -> String {
    match step {
        Step::Reload { root } => inside(*root, "systemctl daemon-reload"),
        Step::Restart { unit, root } => inside(*root, &format!("systemctl try-restart {}", shell_word(unit))),
        Step::SetDaemonSet { name, variables, has_admin_kubeconfig } => {
            let assignments =
                variables.iter().map(|variable| shell_word(&format!("{}={}", variable.name(), variable.value())));
            // The shell that runs it may have the same wrong list.
            let client = if *has_admin_kubeconfig {
                format!("env NO_PROXY='*' kubectl --kubeconfig {}", kubernetes::ADMIN_KUBECONFIG)
            } else {
                "kubectl".to_owned()
            };
            let set = format!("-n {} set env daemonset/{}", kubernetes::SYSTEM_NAMESPACE, shell_word(name));
            format!("{client} {set} {}", assignments.collect::<Vec<_>>().join(" "))
        }
    }
}

/// The command for a machine inside this one, whose root is `/proc/PID/root`.
fn inside(root: Option<&str>, command: &str) -> String {
    let Some(root) = root else { return command.to_owned() };
    let init = root.trim_start_matches("/proc/").trim_end_matches("/root");
    format!("nsenter --all --target {} {command}", shell_word(init))
}

/// What must be known of a fix, or of why there is none.
pub fn note(caveat: &Caveat) -> Detail {
    let (kind, text) = match caveat {
        Caveat::Stops(unit, Impact::ControlPlane) => {
            ("disruptive", format!("restarting {unit} stops this node's control plane for a moment"))
        }
        Caveat::Stops(unit, _) => ("disruptive", format!("restarting {unit} may stop the containers that it runs")),
        Caveat::StopsUnit(unit) => ("disruptive", format!("{unit} stops while it restarts")),
        Caveat::RestartsStaticPods => (
            "disruptive",
            "each static pod restarts when its manifest is saved; do the control-plane nodes one at a time".to_owned(),
        ),
        Caveat::RestartsDaemonSet(name) => ("disruptive", format!("{name} restarts on every node")),
        Caveat::NotRestarted(unit) => ("note", format!("{unit} gets the value when it is next started")),
        Caveat::PodNotReplaced => (
            "manual",
            "a static pod restarts when its manifest changes: if this one has not, read its node's log".to_owned(),
        ),
        Caveat::LogInAgain => ("note", "a shell gets the value at its next login".to_owned()),
        Caveat::UnknownSource(unit) => (
            "manual",
            format!(
                "the source of the proxy of {unit} is unknown: if a script that it runs sets these variables too, change them there"
            ),
        ),
        Caveat::KeepUnknownValue => {
            ("manual", "keep what the variable holds now, which proxytrace cannot evaluate".to_owned())
        }
        Caveat::Credentials => (
            "manual",
            "put your own credentials, percent-encoded, in place of USER:PASSWORD; in a unit file, double each %"
                .to_owned(),
        ),
        Caveat::GuessedUrl => {
            ("manual", "this URL is a guess: ask the proxy's operator for its scheme and port".to_owned())
        }
        Caveat::NoPodRange => {
            ("unknown", "no pod range was found, so the list lacks it: run this again with --pod-cidr".to_owned())
        }
        Caveat::UnlistedNodes => (
            "note",
            "the list names only some of the nodes: run this again with --internal and their network".to_owned(),
        ),
        Caveat::LeftOut(entry, target) => {
            ("note", format!("the list leaves out {entry}, because {target} goes through the proxy"))
        }
        Caveat::HalfBuilt(setup) => (
            "note",
            format!(
                "this node had no cluster, and the failed run left one half built: after the edits, clear it with `{}`, and start again from a new login",
                setup.reset
            ),
        ),
        Caveat::UndoneBy(text) => ("note", text.to_string()),
    };
    Detail::new(kind, text)
}
