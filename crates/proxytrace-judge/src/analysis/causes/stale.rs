//! A process whose files were put right is stale, whatever was wrong with the old value.

use proxytrace_core::{
    dialect::Route,
    event::Assignment,
    proxy::{Purpose, Variable},
};

use super::root_cause::{Reason, Remedy, RootCause};
use crate::analysis::{
    actors::{Actor, Source},
    attempts::Attempt,
    context::Context,
};

/// The cause for a line that is right, while the process has another value.
pub fn at<'a>(actor: &Actor<'a>, line: &'a Assignment) -> RootCause<'a> {
    let has_it = |copy: &&Assignment| {
        copy.variable.is_same_setting(&line.variable) && actor.variables.iter().any(|own| *own == copy.variable)
    };
    if let Some(copy) = actor.settings.and_then(|settings| settings.second_manifest().find(has_it)) {
        return RootCause::new(Reason::SecondManifest).at(Some(copy)).at(Some(line));
    }
    let reason = Reason::Stale { was_changed_since: actor.is_older_than(line) };
    RootCause::new(reason).at(Some(line)).mended_by(Remedy::Restart)
}

/// The cause if the actor's files would send this attempt the `right` way, and its own variables do not.
pub fn of_route<'a>(context: &Context, attempt: &Attempt<'a>, right: Route) -> Option<RootCause<'a>> {
    let actor = attempt.actor;
    let changed = actor.changed_lines();
    let purpose = if right == Route::Direct { Purpose::Exemptions } else { Purpose::Proxy };
    let line = changed.iter().max_by_key(|line| {
        (line.variable.purpose() == purpose, !line.assignment.derived, line.variable.is("https_proxy"))
    })?;
    if attempt.route_by(&context.after_restart(actor)) != Some(right) {
        return None;
    }
    // The wire wins: a client that defied right variables would defy them again.
    let has_defied = actor.source != Source::Inferred && attempt.route_by(&actor.variables) == Some(right);
    if has_defied { None } else { Some(at(actor, line.assignment)) }
}

/// The cause if the actor's files name a well-formed proxy other than the one in this variable.
pub fn of_proxy<'a>(actor: &Actor<'a>, variable: &Variable) -> Option<RootCause<'a>> {
    let line = actor.changed_line(variable)?;
    let wanted = line.variable.url().filter(|url| url.flaws.is_empty())?;
    if variable.url() == Some(wanted) { None } else { Some(at(actor, line.assignment)) }
}
