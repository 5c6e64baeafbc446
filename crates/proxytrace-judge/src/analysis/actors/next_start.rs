//! Predicts the variables that a process will have after its next restart.
//!
//! A process keeps the variables that it started with, so a bad edit of its files shows only at the next start, which
//! may be weeks later. For example, someone removes `.svc` from containerd's drop-in, and pulls keep working until a
//! reboot.

use foldhash::HashMap;
use proxytrace_core::{
    event::{Assignment, ConsumerKind},
    proxy::Purpose,
};

use super::{
    actor::{Actor, VariableSource},
    predicted::of_files_with_options,
};
use crate::model::Model;

/// Sets `next_start` on the newest process of each owner whose files have changed since the process started.
pub fn add(model: &Model, actors: &mut [Actor]) {
    let mut newest = HashMap::<&str, usize>::default();
    for (index, actor) in actors.iter().enumerate().filter(|(_, actor)| starts_from_its_files(actor)) {
        let known = newest.entry(&actor.owner).or_insert(index);
        if actor.order() > actors[*known].order() {
            *known = index;
        }
    }
    let indexes: Vec<usize> = newest.into_values().collect();
    for index in indexes {
        let actor = &mut actors[index];
        if !may_have_older_values(model, actor) {
            continue;
        }
        let next = actor.restarted();
        // If a value in the files is unknown, the running process is the better guide to it.
        if next.variables != actor.variables && next.uncertain_line().is_none() {
            actor.next_start = Some(Box::new(next));
        }
    }
}

/// Whether its variables are known, and all the files that would give it new ones are too.
fn starts_from_its_files(actor: &Actor) -> bool {
    let Some(settings) = actor.settings else { return false };
    if !actor.knows_its_variables() || !settings.problems.is_empty() {
        return false;
    }
    // A supervisor passes on more than its files have, so it is judged in place of the processes that it starts.
    if actor.is_in_unit_that_extends_list() && !actor.extends_its_list() {
        return false;
    }
    match (actor.source, settings.consumer.kind) {
        (VariableSource::Process, ConsumerKind::Unit) => actor.process.unit.as_ref() == Some(&settings.consumer.name),
        (VariableSource::Process, ConsumerKind::StaticPod) => actor.process.pod.is_some(),
        (VariableSource::Invoker, _) => actor.comes_from_files(),
        _ => false,
    }
}

/// Whether its values may come from an earlier version of its files. If not, a script sets them, and will again.
fn may_have_older_values(model: &Model, actor: &Actor) -> bool {
    let mut lines = actor.lines(Purpose::Proxy).chain(actor.lines(Purpose::Exemptions));
    let was_seen_to_change = actor.settings.is_some_and(|own| model.changed_consumers.contains(&own.consumer));
    if was_seen_to_change || lines.any(|line| actor.is_older_than(line.assignment)) {
        return true;
    }
    if actor.source == VariableSource::Invoker {
        return !actor.changed_lines().is_empty();
    }
    // A file that was deleted before the watch leaves no trace, and one that was edited may not have been loaded.
    let predates_watch = actor.process.started < model.header.clock;
    actor.is_daemon() && (predates_watch || !actor.changed_lines().is_empty())
}

/// What the actor's files would start, if that may take other routes than the actor does.
///
/// This needs less evidence than [`add`]: a probe tests the routes, whereas a prediction has to be sure of them.
pub fn next_start_to_probe<'a>(actor: &Actor<'a>) -> Option<Actor<'a>> {
    let settings = actor.settings?;
    let is_command_from_login = actor.has_login_files() && !actor.is_login_shell();
    if is_command_from_login || actor.has_variables_from_files() {
        return None;
    }
    let next = of_files_with_options(settings);
    // Passwords are masked, so a new one looks like the old one.
    let may_have_new_login =
        |line: &Assignment| line.variable.url().is_some_and(|url| url.has_credentials) && actor.is_older_than(line);
    let differs = next.variables.iter().any(|variable| !actor.variables.iter().any(|own| own == variable));
    let is_new = differs || settings.effective().any(may_have_new_login);
    // Only the cluster's units are known to start a program of a certain name.
    let starts_actor = next.name() == actor.name() || (actor.has_unit_files() && actor.unit.is_none());
    if is_new && next.has_proxy() && starts_actor { Some(next) } else { None }
}
