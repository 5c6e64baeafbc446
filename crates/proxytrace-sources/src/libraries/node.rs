//! Finds the `node_modules` that a script's `require` would search, and the libraries in them.

use proxytrace_core::{
    dialect::{Library, PackageKind},
    text::parent,
};

use super::place::{Place, Script};
use crate::node::{Root, command_line::absolute};

/// Node's options whose value is the next word.
const TAKE_A_VALUE: [&str; 8] = ["-r", "--require", "--import", "--loader", "-e", "--eval", "-p", "--print"];

pub(super) fn places(root: &Root, script: &Script) -> Vec<Place> {
    let start = match main_file(&script.arguments) {
        Some(file) => {
            // A program in `bin` is a link into its package.
            let path = absolute(file, &script.directory);
            root.resolve_path(&path).map_or(path, |resolved| resolved.real_path)
        }
        None => script.directory.clone(),
    };
    let upwards = std::iter::successors(Some(start.as_str()), |path| (!path.is_empty()).then(|| parent(path)));
    let named = script.search_path.split(':').filter(|folder| !folder.is_empty());
    let folders = upwards.map(|folder| format!("{}/node_modules", folder.trim_end_matches('/')));
    let folders = folders.chain(named.map(|folder| absolute(folder, &script.directory)));
    folders.map(|folder| Place::new(PackageKind::Npm, folder)).collect()
}

fn main_file(arguments: &[String]) -> Option<&str> {
    let mut words = arguments.iter();
    while let Some(word) = words.next() {
        if !word.starts_with('-') {
            return Some(word);
        }
        if TAKE_A_VALUE.contains(&word.as_str()) {
            words.next();
        }
    }
    None
}

pub(super) fn libraries_in(root: &Root, folder: &str) -> Vec<Library> {
    let mut libraries = Vec::new();
    for name in PackageKind::Npm.names() {
        let Some(manifest) = root.label_text(&format!("{folder}/{name}/package.json")) else { continue };
        let manifest: serde_json::Value = serde_json::from_str(&manifest).unwrap_or_default();
        let version = manifest["version"].as_str().and_then(|version| version.parse().ok());
        libraries.extend(Library::in_package(PackageKind::Npm, name, version));
    }
    libraries
}
