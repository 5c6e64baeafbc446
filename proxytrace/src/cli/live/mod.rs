//! The commands that need a Linux node. The portable build has `no_live.rs` in place of this folder.

mod check;
mod check_environment;
mod choice;
mod consumers;
mod doctor;
mod generate;
pub mod probe;
mod probe_lines;
mod programs;
mod requirements;
mod shell;
pub mod snapshot;
mod watch;

pub use check::run as check;
pub use doctor::run as doctor;
pub use generate::run as generate;
pub use probe::run as probe;
pub use snapshot::{audit_events, inventory_events};
pub use watch::{run as watch, signal_witness::serve_if_requested as serve_as_signal_witness};
