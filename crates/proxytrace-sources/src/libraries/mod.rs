//! Finds the HTTP libraries that a program has in it or beside it.
//!
//! A library that is missed only makes an answer less exact. So what cannot be read here is no gap.

pub mod go;
mod java;
mod node;
pub mod python;
pub mod versioned_names;

use proxytrace_core::{
    dialect::{Library, PackageKind},
    trust::Runtime,
};

use crate::node::Root;

/// How many folders and jars of one process are looked at.
const MAX_PLACES: usize = 64;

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
    /// The value of the variable that [`search_variable`] names.
    pub search_path: String,
}

/// A folder of packages, or a jar.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Place {
    kind: PackageKind,
    pub path: String,
    /// Every program of the system has it.
    pub is_systems: bool,
}

/// The variable in which this runtime takes more places.
pub fn search_variable(runtime: Runtime) -> Option<&'static str> {
    match runtime {
        Runtime::Python => Some("PYTHONPATH"),
        Runtime::Node => Some("NODE_PATH"),
        Runtime::Java => Some("CLASSPATH"),
        _ => None,
    }
}

/// Where the runtime would look for packages, in its own order.
pub fn places(root: &Root, runtime: Runtime, script: &Script) -> Vec<Place> {
    let mut places = match runtime {
        Runtime::Python => python::places(root, script),
        Runtime::Node => node::places(root, script),
        Runtime::Java => java::places(script),
        _ => Vec::new(),
    };
    places.truncate(MAX_PLACES);
    places
}

impl Place {
    fn new(kind: PackageKind, path: String) -> Self {
        Self { kind, path, is_systems: false }
    }

    /// A jar that a process has open.
    pub fn of_jar(path: String) -> Self {
        Self::new(PackageKind::Jar, path)
    }

    pub fn libraries(&self, root: &Root) -> Vec<Library> {
        match self.kind {
            PackageKind::Python => python::libraries_in(root, &self.path),
            PackageKind::Npm => node::libraries_in(root, &self.path),
            PackageKind::Jar => java::libraries_in(root, &self.path),
            PackageKind::Go | PackageKind::Crate | PackageKind::SharedObject => Vec::new(),
        }
    }
}

fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}
