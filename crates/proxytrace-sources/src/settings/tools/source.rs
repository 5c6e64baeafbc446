//! What each file here provides.

use proxytrace_core::proxy::Tool;

use crate::settings::Reader;

/// How one program finds its proxy in files of its own.
pub(super) struct Source {
    pub tool: Tool,
    /// Adds the keys of the system's files and of those in this home, in the order in which they take effect.
    pub read: fn(&mut Reader, home: &str),
}
