//! Finds the folders of a Python's packages, and the libraries that are installed there.

use proxytrace_core::{
    dialect::{Library, PackageKind},
    text::{file_name, parent},
};

use super::place::{Place, Script};
use crate::{
    node::{Root, command_line::absolute},
    settings::{Files, glob},
};

pub(super) fn places(root: &Root, script: &Script) -> Vec<Place> {
    let named = script.search_path.split(':').filter(|folder| !folder.is_empty());
    let mut places: Vec<Place> =
        named.map(|folder| Place::new(PackageKind::Python, absolute(folder, &script.directory))).collect();
    let environment = script.invoked_as.as_deref().map(|invoked| parent(parent(invoked)));
    let is_in_environment = |path: &str| {
        environment.is_some_and(|folder| path.starts_with(folder) && root.exists(&format!("{folder}/pyvenv.cfg")))
    };
    for pattern in package_folders(root, script) {
        for path in glob::matching(root, &pattern, &mut Vec::new()) {
            let is_users = path.starts_with(&format!("{}/.local/", script.home));
            places.push(Place {
                is_systems: !is_users && !is_in_environment(&path),
                ..Place::new(PackageKind::Python, path)
            });
        }
    }
    places
}

/// Patterns for `sys.path`, without `PYTHONPATH`.
pub fn package_folders(root: &Root, script: &Script) -> Vec<String> {
    let name = file_name(&script.executable);
    let python = if name.starts_with("python") && name.contains('.') { name } else { "python3*" };
    let below = |prefix: &str| ["lib", "lib64"].map(|lib| format!("{prefix}/{lib}/{python}/site-packages"));
    let mut folders = Vec::new();
    if let Some(invoked) = &script.invoked_as
        && let environment = parent(parent(invoked))
        && let Some(config) = root.label_text(&format!("{environment}/pyvenv.cfg"))
    {
        folders.extend(below(environment));
        if !config.contains("include-system-site-packages = true") {
            return folders;
        }
    }
    folders.extend(below(&format!("{}/.local", script.home)));
    let prefix = Some(parent(parent(&script.executable))).filter(|prefix| !prefix.is_empty()).unwrap_or("/usr");
    if prefix == "/usr" {
        folders.push(format!("/usr/local/lib/{python}/dist-packages"));
        folders.push("/usr/lib/python3/dist-packages".to_owned());
        folders.extend(below("/usr/local"));
    }
    folders.extend(below(prefix));
    folders
}

/// An installer leaves `NAME-VERSION.dist-info` or `.egg-info` beside each package.
pub(super) fn libraries_in(root: &Root, folder: &str) -> Vec<Library> {
    let mut libraries = Vec::new();
    for entry in root.list(folder).names(&mut Vec::new()) {
        let Some(release) = entry.strip_suffix(".dist-info").or(entry.strip_suffix(".egg-info")) else { continue };
        let (name, version) = release.split_once('-').unwrap_or((release, ""));
        libraries.extend(Library::in_package(PackageKind::Python, &name.to_ascii_lowercase(), version.parse().ok()));
    }
    libraries
}
