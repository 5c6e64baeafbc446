//! Follows the assignments of shell profiles as an interactive bash would, without running anything.
//!
//! A value that depends on a condition or on a command is kept, and marked as uncertain.
//!
//! ```text
//! proxy=http://proxy.example:3128
//! for name in http_proxy https_proxy; do export "$name=$proxy"; done
//! ```

mod builtins;
mod conditions;
mod profile_directory;
mod script;
mod syntax;
mod tokens;
mod variables;
mod words;

use proxytrace_core::event::{Consumer, Settings};
pub use script::PROFILE_DIRECTORY;
pub(super) use script::Shell;
pub(super) use tokens::word_length;
pub(super) use words::is_name;

use super::{Files, SettingsBuilder};

/// The variables that a script hands to the last command that it runs.
pub fn read_script(files: &dyn Files, path: &str, consumer: Consumer) -> Settings {
    let mut builder = SettingsBuilder::new(files);
    let mut shell = Shell::default();
    shell.source(&mut builder, path);
    shell.finish(&mut builder);
    builder.finish(consumer)
}
