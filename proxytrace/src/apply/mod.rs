//! The only code that writes to the node. It decides nothing of what is written.

mod draft;
mod evidence;
#[cfg(feature = "node")]
mod journal;
#[cfg(feature = "node")]
mod restart;
#[cfg(feature = "node")]
mod write;

pub use draft::{Draft, drafts};
pub use evidence::{check_node, check_repairs};
#[cfg(feature = "node")]
pub use journal::Journal;
#[cfg(feature = "node")]
pub use restart::{Restart, Restarter};
#[cfg(feature = "node")]
pub use write::{Change, write_all};
