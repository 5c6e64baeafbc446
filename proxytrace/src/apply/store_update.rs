//! The run of the system's own command that makes its bundles from its anchor files.

use proxytrace_core::trust::Family;
use serde::{Deserialize, Serialize};

/// It is kept in the journal, because an undo must run the command too.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoreUpdate {
    pub family: Family,
    /// The paths of the anchor files that are added.
    pub anchors: Vec<String>,
    /// The fingerprints of the authorities that the bundle gains. One that it had before is not among them.
    pub gained: Vec<String>,
}

impl StoreUpdate {
    /// As the user would type it.
    pub fn command(&self) -> String {
        self.family.store().update.join(" ")
    }
}
