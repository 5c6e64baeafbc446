//! The plan of `fix --ca`.
//!
//! `tasks` chooses an edit for each consumer that lacks the authority. The caller drafts those edits, and audits the
//! node as it will be. `repairs` then says what that heals, what must restart, and what is left to the user.

mod pod_files;
mod pods;
mod refusals;
mod repairs;
mod tasks;

pub use refusals::review_refusals;
pub use repairs::{TrustRepairs, lacking_names, of_tasks, still_lacking, still_trusting};
pub use tasks::{Task, TrustEdit, VariablePlace, give_up_unhealed, tasks};
