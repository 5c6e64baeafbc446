//! The words for the ancestor at which a process's variables came in or were lost.
//!
//! ```text
//! = origin: NO_PROXY came in at deploy.sh, which started with another value or none
//! ```

use proxytrace_core::{
    catalog::starters,
    event::{Handover, HandoverKind},
    text::list,
};

use super::finding::Detail;
use crate::analysis::{causes::Reason, mistakes::FaultGroup};

/// Where the variables came in, if they have a part in the fault and no line of a file is known to set them.
pub fn details(group: &FaultGroup) -> Option<Detail> {
    if !group.cause.lines.is_empty() || matches!(group.cause.reason, Reason::NoSettingInvolved) {
        return None;
    }
    let set = group.actor().process.handovers.iter().find(|handover| handover.change == HandoverKind::Set)?;
    let variables = list(&set.variables, 4);
    Some(Detail::new(
        "origin",
        format!("{variables} came in at {}, which started with other values or none", set.ancestor),
    ))
}

pub fn advice_on_loss(Handover { ancestor, variables, .. }: &Handover) -> String {
    starters::way_to_pass_on(ancestor, variables).unwrap_or_else(|| {
        format!(
            "have {ancestor} pass them on: look there for `env -i`, `unset` or a list of the variables that it keeps"
        )
    })
}
