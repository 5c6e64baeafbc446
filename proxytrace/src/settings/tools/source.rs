//! What each file here provides.

use crate::{proxy::Tool, settings::Reader};

/// How one program finds its proxy in files of its own.
pub(super) struct Source {
    pub tool: Tool,
    /// Adds the keys of the system's files and of those in this home, in the order in which they take effect.
    pub read: fn(&mut Reader, home: &str),
}
