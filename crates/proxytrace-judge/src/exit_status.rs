//! The exit statuses of the command and of the kubectl plugin.

use crate::analysis::outcome::Outcome;

/// An error or a warning is open.
pub const FAULTS: u8 = 1;
/// proxytrace could not do its job.
pub const FAILED_TO_RUN: u8 = 2;
/// No fault was found, and one could be hiding.
const INCONCLUSIVE: u8 = 3;

/// The exit status for an outcome. With `--strict`, an inconclusive one counts as a fault.
pub fn of(outcome: Outcome, is_strict: bool) -> u8 {
    match outcome {
        Outcome::Clean | Outcome::Innocent => 0,
        Outcome::Faults => FAULTS,
        Outcome::Inconclusive if is_strict => FAULTS,
        Outcome::Inconclusive => INCONCLUSIVE,
    }
}
