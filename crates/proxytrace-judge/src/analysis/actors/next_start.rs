//! A process keeps the variables that it started with, so a spoilt file shows only at its next start.

use foldhash::HashMap;
use proxytrace_core::{
    event::{Assignment, ConsumerKind},
    proxy::Purpose,
};

use super::{
    actor::{Actor, Source},
    predicted::of_files,
};
use crate::model::Model;

/// Gives a next start to the newest process of each owner whose files have changed under it.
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
        // The running process shows what an unknown value comes to.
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
    // A supervisor hands on more than its files have, and is judged for all that it starts.
    if actor.unit.is_some_and(|unit| unit.extends_its_list) && !actor.extends_its_list() {
        return false;
    }
    match (actor.source, settings.consumer.kind) {
        (Source::Process, ConsumerKind::Unit) => actor.process.unit.as_ref() == Some(&settings.consumer.name),
        (Source::Process, ConsumerKind::StaticPod) => actor.process.pod.is_some(),
        (Source::Invoker, _) => actor.comes_from_files(),
        _ => false,
    }
}

/// Whether its values may be those of earlier files. Otherwise a script sets them, and will again.
fn may_have_older_values(model: &Model, actor: &Actor) -> bool {
    let mut lines = actor.lines(Purpose::Proxy).chain(actor.lines(Purpose::Exemptions));
    let was_seen_to_change = actor.settings.is_some_and(|own| model.changed_consumers.contains(&own.consumer));
    if was_seen_to_change || lines.any(|line| actor.is_older_than(line.assignment)) {
        return true;
    }
    if actor.source == Source::Invoker {
        return !actor.changed_lines().is_empty();
    }
    // A file that was deleted before the watch leaves no trace, and one that was edited may not have been loaded.
    actor.is_daemon() && (actor.process.started < model.header.clock || !actor.changed_lines().is_empty())
}

/// What the actor's files would start, if that may take other routes than the actor does.
///
/// It asks for less than [`add`] does: a probe tries the routes, where a prediction has to be sure of them.
pub fn next_start_to_probe<'a>(actor: &Actor<'a>) -> Option<Actor<'a>> {
    let settings = actor.settings?;
    let is_own = actor.is_login_shell() || settings.consumer.kind != ConsumerKind::Shell;
    if !is_own || !matches!(actor.source, Source::Process | Source::Invoker) {
        return None;
    }
    let next = of_files(settings);
    // A new password looks like the old one.
    let may_have_new_login =
        |line: &Assignment| line.variable.url().is_some_and(|url| url.has_credentials) && actor.is_older_than(line);
    let differs = next.variables.iter().any(|variable| !actor.variables.iter().any(|own| own == variable));
    let is_new = differs || settings.effective().any(may_have_new_login);
    if is_new && next.has_proxy() && next.name() == actor.name() { Some(next) } else { None }
}
