//! Writes a value back into a file's text, and leaves every other byte as it is.
//!
//! An edit may be wrong, so the caller must parse the result and check it.

#![allow(clippy::disallowed_methods, reason = "an edit counts lines to find its place, and reads no evidence")]

mod addition;
mod losses;
mod path;
mod replacement;
mod splice;
#[cfg(test)]
mod tests;
mod written;

pub use addition::add;
pub use path::{path_before_comment, replace_path};
pub use replacement::{keeps_login, replace, would_lose_text};
pub use splice::Splice;
pub(crate) use splice::line_end;
