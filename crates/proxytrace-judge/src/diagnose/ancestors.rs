//! The words for the ancestor at which a process's variables came in or were lost.
//!
//! ```text
//! = origin: NO_PROXY came in at deploy.sh, which did not inherit this value
//! ```

use proxytrace_core::{
    catalog::starters,
    event::{Handover, HandoverKind},
    text::list,
};

use super::finding::Detail;
use crate::analysis::{causes::Reason, mistakes::FaultGroup};

/// Where the variables came in, if they have a part in the fault, and an edit of a file may not reach the process.
pub fn details(group: &FaultGroup) -> Option<Detail> {
    let actor = group.actor();
    if matches!(group.cause.reason, Reason::NoSettingInvolved | Reason::SetByAncestor(_)) {
        return None;
    }
    // A login's shell sets every variable itself, from its files.
    let may_override_files = actor.has_own_files() && !actor.is_in_unit_that_extends_list();
    if !group.cause.lines.is_empty() && !may_override_files {
        return None;
    }
    let set = actor.process.handovers.iter().find(|handover| handover.change == HandoverKind::Set)?;
    let variables = list(&set.variables, 4);
    let mut text = format!("{variables} came in at {}, which did not inherit this value", set.ancestor);
    if !group.cause.lines.is_empty() {
        text += "; an edit elsewhere helps only if that passes it on";
    }
    Some(Detail::new("origin", text))
}

pub fn advice_on_loss(Handover { ancestor, variables, .. }: &Handover) -> String {
    starters::way_to_pass_on(ancestor, variables).unwrap_or_else(|| {
        format!(
            "have {ancestor} pass them on: look there for `env -i`, `unset` or a list of the variables that it keeps"
        )
    })
}
