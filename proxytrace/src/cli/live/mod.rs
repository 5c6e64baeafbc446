//! The commands that need a Linux node. The portable build has `no_live.rs` in place of this folder.

mod check;
mod doctor;
mod generate;
pub mod look;
pub mod probe;
mod requirements;
mod shell;
mod watch;
mod whose;

pub use check::run as check;
pub use doctor::run as doctor;
pub use generate::run as generate;
pub use look::{audit_events, inventory_events};
pub use probe::run as probe;
pub use watch::{run as watch, witness::serve_if_called_for as serve_as_witness};
