//! How an interpreter was started, and the places where it looks for packages.

use proxytrace_core::dialect::PackageKind;

/// How an interpreter was started. The paths are inside its own root.
#[derive(Default)]
pub struct Script {
    /// The interpreter's file.
    pub executable: String,
    /// The path that the interpreter was started by.
    pub invoked_as: Option<String>,
    /// Without the interpreter's own name. They may hold secrets, and never enter an event.
    pub arguments: Vec<String>,
    pub directory: String,
    pub home: String,
    /// The value of the runtime's variable for more places, such as `PYTHONPATH`.
    pub search_path: String,
}

/// A folder of packages, or a jar.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Place {
    pub(super) kind: PackageKind,
    pub path: String,
    /// Every program of the system has it.
    pub is_systems: bool,
}

impl Place {
    pub(super) fn new(kind: PackageKind, path: String) -> Self {
        Self { kind, path, is_systems: false }
    }

    /// A jar, or a folder of jars.
    pub fn of_jar(path: String) -> Self {
        Self::new(PackageKind::Jar, path)
    }
}
