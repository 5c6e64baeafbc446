//! The only code that writes to the node. It decides nothing of what is written.

mod draft;
mod evidence;
#[cfg(feature = "node")]
mod journal;
mod old_login;
mod password;
#[cfg(feature = "node")]
mod readiness;
#[cfg(feature = "node")]
mod restart;
#[cfg(feature = "node")]
mod write;

pub use draft::{Draft, drafts, lens_of};
pub use evidence::{check_node, check_repairs};
#[cfg(feature = "node")]
pub use journal::{Journal, Run};
pub use old_login::protect_logins;
pub use password::add_login;
#[cfg(feature = "node")]
pub use restart::{Restart, Restarter, unit_consumer};
#[cfg(feature = "node")]
pub use write::{Change, write_all};
