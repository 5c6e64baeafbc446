//! The order in which units are restarted, both in a printed fix and by `fix --restart`.

use crate::catalog;

/// A unit with a lower rank restarts first. The cluster's units come in the catalog's order, and all others last.
pub fn rank(unit: &str) -> usize {
    catalog::units().position(|known| known.name == unit).unwrap_or(usize::MAX)
}
