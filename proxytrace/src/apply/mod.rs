//! Turns repairs into the new contents of files. `node` carries those out, and is the only code that writes to a node.

mod draft;
mod evidence;
mod leftovers;
#[cfg(feature = "node")]
pub mod node;
mod old_login;
mod password;
mod plan;
mod read_back;
pub mod restarts;
mod rights;
pub mod sources;
mod store_update;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;
mod trust;
mod view;

pub use evidence::recording_of_this_node;
#[cfg(feature = "node")]
pub use old_login::stored_login;
pub use plan::{Plan, ProxyChange};
pub use rights::Rights;
pub use trust::TrustRequest;
#[cfg(feature = "node")]
pub use trust::check_anchors;
