//! Finds the jars on a JVM's class path, and the libraries that their names, or those of the jars in them, show.

use std::io::{Read, Seek, SeekFrom};

use proxytrace_core::{
    dialect::{Library, PackageKind},
    text::parent,
};

use super::{
    place::{Place, Script},
    versioned_names,
};
use crate::{
    node::{Root, command_line::absolute},
    settings::Files,
};

const CLASS_PATH_OPTIONS: [&str; 5] = ["-cp", "-classpath", "--class-path", "-p", "--module-path"];
/// Where a program that is one jar keeps its libraries. The second is Quarkus's.
const FOLDERS_BESIDE_JAR: [&str; 3] = ["lib", "lib/main", "libs"];
/// A zip file lists its entries at its end.
const LISTING_BYTES: u64 = 1 << 20;

pub(super) fn places(script: &Script) -> Vec<Place> {
    let value_of = |options: &[&str]| {
        let pair = script.arguments.windows(2).find(|pair| options.contains(&pair[0].as_str()))?;
        Some(pair[1].as_str())
    };
    let mut paths = Vec::new();
    if let Some(jar) = value_of(&["-jar"]) {
        let jar = absolute(jar, &script.directory);
        paths.extend(FOLDERS_BESIDE_JAR.map(|folder| format!("{}/{folder}", parent(&jar))));
        paths.push(jar);
    } else {
        let class_path = value_of(&CLASS_PATH_OPTIONS).unwrap_or(&script.search_path);
        let entries = class_path.split(':').filter(|entry| entry.ends_with('*') || entry.ends_with(".jar"));
        paths.extend(entries.map(|entry| absolute(entry.trim_end_matches('*'), &script.directory)));
    }
    paths.into_iter().map(Place::of_jar).collect()
}

/// `path` is a jar, or a folder of jars.
pub(super) fn libraries_in(root: &Root, path: &str) -> Vec<Library> {
    if !path.ends_with(".jar") {
        let names = root.list(path).names(&mut Vec::new());
        return names.iter().filter(|name| name.ends_with(".jar")).flat_map(|name| named_by(name)).collect();
    }
    // A distribution links `okhttp.jar` to the file that has the version.
    let real_path = root.resolve_path(path).map_or(path.to_owned(), |resolved| resolved.real_path);
    let mut libraries = named_by(&real_path);
    if libraries.is_empty() {
        libraries = versioned_names::find(PackageKind::Jar, &listing(root, path).unwrap_or_default());
    }
    libraries
}

/// A jar is called `NAME-VERSION.jar`, `GROUP.NAME-VERSION.jar` or `NAME.jar`.
fn named_by(path: &str) -> Vec<Library> {
    let mut libraries = versioned_names::find(PackageKind::Jar, format!("/{path}").as_bytes());
    let name = path.rsplit('/').next().unwrap_or(path).trim_end_matches(".jar");
    libraries.extend(Library::in_package(PackageKind::Jar, name, None));
    libraries
}

fn listing(root: &Root, path: &str) -> std::io::Result<Vec<u8>> {
    let mut file = root.open_file(path)?;
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(LISTING_BYTES)))?;
    let mut bytes = Vec::new();
    file.take(LISTING_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}
