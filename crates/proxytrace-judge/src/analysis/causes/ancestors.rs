//! Finds the cause where an ancestor changed the variables on their way from the files to the process.
//!
//! No edit of those files helps then, and no restart.
//!
//! Example: a unit has `HTTPS_PROXY`, and its script starts the program with `env -i`.

use proxytrace_core::{event::HandoverKind, proxy::Purpose};

use super::root_cause::{Reason, RootCause};
use crate::analysis::{attempts::Attempt, context::Context};

/// The cause if an ancestor dropped or replaced the variables for this purpose, which would give the right route.
pub fn of_route<'a>(context: &Context, attempt: &Attempt<'a>, purpose: Purpose) -> Option<RootCause<'a>> {
    let actor = attempt.actor;
    // The catalog knows what the cluster's own daemons hand to each other.
    if !actor.is_running() || actor.is_in_unit_that_extends_list() {
        return None;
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
    // A login's shell sets every variable itself, from those very files.
    let line = line.filter(|line| actor.has_own_files() && !actor.is_older_than(line))?;
    let set = handovers.find(|handover| handover.change == HandoverKind::Set)?;
    let route_by_files = attempt.likely_route_with(&context.after_restart(actor))?;
    if route_by_files == attempt.route() {
        None
    } else {
        Some(RootCause::new(Reason::SetByAncestor(set)).at(Some(line)))
    }
}
