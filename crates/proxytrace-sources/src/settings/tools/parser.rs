//! What each program's module provides.

use proxytrace_core::proxy::Tool;

use crate::settings::SettingsBuilder;

/// How one program finds its proxy in files of its own.
pub struct ToolParser {
    pub tool: Tool,
    /// Adds the keys of the system's files and of those in this home, in the order in which they take effect.
    pub read: fn(&mut SettingsBuilder, home: &str),
}
