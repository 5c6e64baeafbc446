//! Finds the HTTP libraries that a program has in it or beside it.
//!
//! A library that is missed only makes an answer less exact. So what cannot be read here is no gap.

pub mod go;
mod java;
mod node;
mod place;
pub mod python;
pub mod versioned_names;

pub use place::{Place, Script};
use proxytrace_core::{
    dialect::{Library, PackageKind},
    trust::Runtime,
};

use crate::node::Root;

/// How many folders and jars of one process are looked at.
const MAX_PLACES: usize = 64;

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
    pub fn libraries(&self, root: &Root) -> Vec<Library> {
        match self.kind {
            PackageKind::Python => python::libraries_in(root, &self.path),
            PackageKind::Npm => node::libraries_in(root, &self.path),
            PackageKind::Jar => java::libraries_in(root, &self.path),
            PackageKind::Go | PackageKind::Crate | PackageKind::SharedObject => Vec::new(),
        }
    }
}
