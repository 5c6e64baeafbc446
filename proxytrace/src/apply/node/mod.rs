//! Carries a plan out on the live node: the trial of a new proxy, the journal, the writes, the restarts and the undo.

mod change_set;
mod files;
mod journal;
mod readiness;
mod restart;
mod services;
mod system_store;
#[cfg(test)]
mod tests;
mod transaction;
mod trial;
mod trust_record;
mod write;

pub use change_set::ChangeSet;
pub use files::NodeFiles;
pub use journal::{EditedFile, Journal};
pub use restart::{Restarter, check_own_root, check_systemctl};
pub use services::{Restart, Values};
pub use transaction::{Failure, NodeState, Progress, RestartMode, StillDown, Transaction};
pub use trial::Trial;
