//! Follows the assignments of shell profiles without running anything.
//!
//! What depends on a condition or a command is kept, and marked as uncertain.

mod conditions;
mod script;
mod syntax;
mod tokens;
mod variables;
mod words;

pub(super) use script::Shell;
pub(super) use tokens::word_length;
pub(super) use words::is_name;
