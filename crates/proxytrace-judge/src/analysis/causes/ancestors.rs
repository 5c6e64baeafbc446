//! Finds the cause where an ancestor changed the variables on their way from the files to the process.
//!
//! No edit of those files helps then, and no restart.
//!
//! Example: a unit has `HTTPS_PROXY`, and its script starts the program with `env -i`.

use std::borrow::Cow;

use proxytrace_core::{
    catalog::{self, ProgramRole},
    event::{Assignment, Handover, HandoverKind},
    proxy::Purpose,
};

use super::root_cause::{Reason, RootCause};
use crate::analysis::{actors::Actor, attempts::Attempt, context::Context};

/// The cause if an ancestor dropped or replaced the variables for this purpose, which would give the right route.
pub fn of_route<'a>(context: &Context, attempt: &Attempt<'a>, purpose: Purpose) -> Option<RootCause<'a>> {
    let actor = attempt.actor;
    // The catalog knows what the cluster's own daemons hand to each other.
    if !actor.is_running() || actor.is_in_unit_that_extends_list() {
        return None;
    }
    if let Some(cause) = of_command(context, attempt) {
        return Some(cause);
    }
    let mut handovers = actor.process.handovers.iter().filter(|handover| handover.has_variable_for(purpose));
    let line = actor.effective_lines(purpose).map(|line| line.assignment).find(|line| !line.derived);
    let has_none = actor.variables.iter().all(|variable| variable.purpose() != purpose || variable.value().is_empty());
    if has_none {
        let dropped = if purpose == Purpose::Proxy {
            attempt.lost_proxy()?
        } else {
            handovers.find(|handover| handover.change == HandoverKind::Dropped)?
        };
        return Some(RootCause::new(Reason::DroppedByAncestor(dropped)).at(line));
    }
    if actor.process.is_contained() && line.is_none() {
        // No change to the container's spec is known to get past that ancestor.
        let set = handovers.find(|handover| handover.change == HandoverKind::Set)?;
        return Some(RootCause::new(Reason::SetByAncestor(set)));
    }
    let line = line.filter(|line| !actor.is_older_than(line))?;
    // A login's shell sets every variable itself, from those very files.
    let set = if actor.has_own_files() {
        handovers.find(|handover| handover.change == HandoverKind::Set)?
    } else {
        script_that_overrides(actor, line).filter(|_| actor.comes_from_files())?
    };
    let route_by_files = attempt.likely_route_with(&actor.file_variables())?;
    if route_by_files == attempt.route() {
        None
    } else {
        Some(RootCause::new(Reason::SetByAncestor(set)).at(Some(line)))
    }
}

/// The cause if COMMAND did not get the variables that proxytrace gave it, as with `env -u https_proxy wget`.
fn of_command<'a>(context: &Context, attempt: &Attempt<'a>) -> Option<RootCause<'a>> {
    let actor = attempt.actor;
    let given = &context.model.options.shell;
    if !actor.process.command || !given.has_proxy() || !actor.process.handovers.is_empty() {
        return None;
    }
    let is_own_route = attempt.likely_route_with(&actor.variables)? == attempt.route();
    let would_differ = attempt.likely_route_with(given)? != attempt.route();
    if is_own_route && would_differ { Some(RootCause::new(Reason::SetByCommand)) } else { None }
}

/// Where a script gave the actor another value than this line, which is older than the actor.
pub fn script_that_overrides<'a>(actor: &Actor<'a>, line: &Assignment) -> Option<&'a Handover> {
    let Cow::Borrowed(process) = actor.process else { return None };
    if actor.is_older_than(line) || actor.is_in_unit_that_extends_list() {
        return None;
    }
    let is_by_script = |handover: &&Handover| {
        let ancestor = catalog::program(&handover.ancestor);
        // A shell, or a program that starts one, may have read the line before it was changed.
        handover.change == HandoverKind::Set && !ancestor.is_shell && ancestor.role == ProgramRole::Other
    };
    process.handovers.iter().filter(is_by_script).find(|handover| handover.has_variable_for(line.variable.purpose()))
}
