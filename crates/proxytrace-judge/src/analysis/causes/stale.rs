//! Finds processes that still run with an old value, although their files were corrected.
//!
//! Such a process needs a restart and no edit, whatever was wrong with the old value.
//!
//! Example: `.svc` was added to containerd's drop-in, and containerd was not restarted.

use proxytrace_core::{
    dialect::ClientRoute,
    event::Assignment,
    proxy::{Purpose, Variable},
};

use super::{
    ancestors,
    root_cause::{Reason, Remedy, RootCause},
};
use crate::analysis::{
    actors::{Actor, ActorLine, VariableSource},
    attempts::Attempt,
    context::Context,
};

/// The cause for a line that is right, while the process has another value.
pub fn of_line<'a>(actor: &Actor<'a>, line: &'a Assignment) -> RootCause<'a> {
    let is_in_process = |copy: &&Assignment| {
        copy.variable.is_same_setting(&line.variable) && actor.variables.iter().any(|own| *own == copy.variable)
    };
    if let Some(copy) = actor.settings.and_then(|settings| settings.second_manifest().find(is_in_process)) {
        return RootCause::new(Reason::SecondManifest).at(Some(copy)).at(Some(line));
    }
    if let Some(set) = ancestors::script_that_overrides(actor, line) {
        return RootCause::new(Reason::SetByAncestor(set)).at(Some(line));
    }
    let reason = Reason::Stale { was_changed_since: actor.is_older_than(line) };
    RootCause::new(reason).at(Some(line)).mended_by(Remedy::Restart)
}

/// The cause if the actor's files would send this attempt the `right` way, and its own variables do not.
pub fn of_route<'a>(context: &Context, attempt: &Attempt<'a>, right: ClientRoute) -> Option<RootCause<'a>> {
    let actor = attempt.actor;
    let changed = actor.changed_lines();
    let purpose = if right == ClientRoute::Direct { Purpose::Exemptions } else { Purpose::Proxy };
    // Prefer a line with the purpose that decides this route, then an original over a copy, then `https_proxy`.
    let line = changed.iter().max_by_key(|line| {
        (line.variable.purpose() == purpose, !line.assignment.derived, line.variable.is("https_proxy"))
    })?;
    if attempt.likely_route_with(&context.after_restart(actor)) != Some(right) {
        return None;
    }
    // If the process went the wrong way with the right variables, a restart would not help.
    let ignored_right_variables =
        actor.source != VariableSource::Inferred && attempt.likely_route_with(&actor.variables) == Some(right);
    if ignored_right_variables { None } else { Some(of_line(actor, line.assignment)) }
}

/// The cause if the actor's files name a well-formed proxy other than the one in this variable.
pub fn of_proxy<'a>(actor: &Actor<'a>, variable: &Variable) -> Option<RootCause<'a>> {
    // A script may have added the spelling that the client prefers.
    let is_overridden = |line: &&ActorLine<'a>| {
        line.variable.is(variable.name()) && ancestors::script_that_overrides(actor, line.assignment).is_some()
    };
    let line = actor.changed_line(variable).or_else(|| actor.changed_lines().into_iter().find(is_overridden))?;
    let wanted = line.variable.url().filter(|url| url.flaws.is_empty())?;
    if variable.url() == Some(wanted) { None } else { Some(of_line(actor, line.assignment)) }
}
