//! The only code that writes to the node. It decides nothing of what is written.

mod draft;
mod evidence;
mod journal;
mod restart;
mod write;

pub use draft::{Draft, drafts};
pub use evidence::{check_node, check_repairs};
pub use journal::Journal;
pub use restart::{Restart, Restarter};
pub use write::{Change, is_public, write_all};
