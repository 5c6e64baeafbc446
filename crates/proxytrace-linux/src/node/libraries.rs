//! Recognises a process's client and libraries. Each executable, and each folder of packages, is read once.

use std::{
    fs::{self, File, Metadata},
    os::unix::fs::MetadataExt,
};

use hashlink::LruCache;
use proxytrace_core::{
    catalog::{add_ons::AddOn, trust_rules::NODE_OPTIONS},
    dialect::{Client, Library, PackageKind},
    event::{Process, UnixMillis},
    text::file_name,
    trust::Runtime,
};
use proxytrace_sources::{
    libraries::{self, Place, Script},
    node::{Root, command_line::absolute},
};

use super::{
    binary::{self, Binary},
    process,
    trust::{executable, root_of},
};

const REMEMBERED_EXECUTABLES: usize = 4096;
const REMEMBERED_PLACES: usize = 1024;
/// A longer path is not remembered.
const LONGEST_PATH: usize = 512;

/// An upgrade may give a new file the inode of the old one.
#[derive(PartialEq, Eq, Hash)]
struct ExecutableKey {
    device: u64,
    inode: u64,
    modified: i64,
    name: String,
}

impl ExecutableKey {
    fn new(name: &str, status: &Metadata) -> Self {
        Self { device: status.dev(), inode: status.ino(), modified: status.mtime(), name: name.to_owned() }
    }
}

#[derive(PartialEq, Eq, Hash)]
struct PlaceKey {
    mount_namespace: Option<u32>,
    place: Place,
    changed: UnixMillis,
}

pub struct Libraries {
    executables: LruCache<ExecutableKey, Binary>,
    shared_objects: LruCache<ExecutableKey, Vec<Library>>,
    places: LruCache<PlaceKey, Vec<Library>>,
}

impl Default for Libraries {
    fn default() -> Self {
        Self {
            executables: LruCache::new(REMEMBERED_EXECUTABLES),
            shared_objects: LruCache::new(REMEMBERED_EXECUTABLES),
            places: LruCache::new(REMEMBERED_PLACES),
        }
    }
}

impl Libraries {
    /// `name` is what the program was started as, and `executable` is the name of the file that this led to.
    pub fn of_executable(&mut self, name: &str, executable: &str, file: Option<File>) -> Binary {
        let Some(status) = file.as_ref().and_then(|file| file.metadata().ok()) else {
            return binary::inspect(name, executable, None);
        };
        let key = ExecutableKey::new(name, &status);
        if let Some(known) = self.executables.get(&key) {
            return known.clone();
        }
        let binary = binary::inspect(name, executable, file);
        self.executables.insert(key, binary.clone());
        binary
    }

    /// Adds what only a running process shows: the packages of its script, and the shared objects that it has loaded.
    pub fn add_from_proc(&mut self, process: &mut Process, has_own_files: bool) {
        match process.client {
            Some(runtime) if !runtime.is_program() => {
                let found = self.of_script(process.pid, runtime, has_own_files);
                process.libraries.extend(found);
                add_interpreted_add_on(process);
            }
            Some(_) => {}
            // Only a proxy makes it matter which rules an unknown program has, and most have none.
            None if process.environment.variables.has_proxy() => {
                let found = self.in_shared_objects(process.pid, &process.name);
                process.libraries.extend(found);
            }
            None => {}
        }
        // The first copy of a library is the one that is loaded.
        let mut seen = Vec::new();
        process.libraries.retain(|library| {
            let is_new = !seen.iter().any(|earlier: &Client| earlier.is_same_library(library.client));
            seen.push(library.client);
            is_new
        });
    }

    fn in_shared_objects(&mut self, pid: u32, name: &str) -> Vec<Library> {
        let Ok(status) = fs::metadata(format!("/proc/{pid}/exe")) else { return Vec::new() };
        let key = ExecutableKey::new(name, &status);
        if let Some(known) = self.shared_objects.get(&key) {
            return known.clone();
        }
        let paths = process::mapped_files(pid);
        let names = paths.iter().filter_map(|path| Some(file_name(path).split_once(".so")?.0));
        let libraries: Vec<Library> =
            names.flat_map(|name| Library::in_package(PackageKind::SharedObject, name, None)).collect();
        // A process that has just ended has no paths.
        if !paths.is_empty() {
            self.shared_objects.insert(key, libraries.clone());
        }
        libraries
    }

    fn of_script(&mut self, pid: u32, client: Client, has_own_files: bool) -> Vec<Library> {
        let Some(runtime) = client.trust() else { return Vec::new() };
        let Some(script) = libraries::search_variable(runtime).and_then(|variable| script_of(pid, variable)) else {
            return Vec::new();
        };
        let Ok(root) = root_of(pid) else { return Vec::new() };
        let mut places = libraries::places(&root, runtime, &script);
        if runtime == Runtime::Java {
            places
                .extend(process::open_files(pid).into_iter().filter(|path| path.ends_with(".jar")).map(Place::of_jar));
        }
        let mut found = turned_on(pid, client, &script);
        let mount_namespace = process::namespace(pid, "mnt");
        for place in places {
            // An image holds what its one program needs.
            let is_shared = place.is_systems && !has_own_files;
            let libraries = self.in_place(&root, mount_namespace, place);
            found.extend(libraries.into_iter().map(|library| Library { is_shared, ..library }));
        }
        found
    }

    fn in_place(&mut self, root: &Root, mount_namespace: Option<u32>, place: Place) -> Vec<Library> {
        let Some(changed) = root.changed(&place.path).filter(|_| place.path.len() <= LONGEST_PATH) else {
            return Vec::new();
        };
        let key = PlaceKey { mount_namespace, place, changed };
        if let Some(known) = self.places.get(&key) {
            return known.clone();
        }
        let libraries = key.place.libraries(root);
        self.places.insert(key, libraries.clone());
        libraries
    }
}

/// `None` if the process has ended.
fn script_of(pid: u32, search_variable: &str) -> Option<Script> {
    let arguments = process::arguments(pid);
    let (name, arguments) = arguments.split_first()?;
    let directory = process::directory(pid);
    // A virtual environment puts its own folder first in `PATH`.
    let invoked_as = if name.contains('/') {
        Some(absolute(name, &directory))
    } else {
        process::variable(pid, "PATH").and_then(|path| Some(format!("{}/{name}", path.split(':').next()?)))
    };
    Some(Script {
        executable: executable(pid)?,
        invoked_as,
        arguments: arguments.to_vec(),
        directory,
        home: process::variable(pid, "HOME").unwrap_or_default(),
        search_path: process::variable(pid, search_variable).unwrap_or_default(),
    })
}

fn turned_on(pid: u32, runtime: Client, script: &Script) -> Vec<Library> {
    let mut options = script.arguments.clone();
    if runtime == Client::NODE {
        options.extend(process::variable(pid, NODE_OPTIONS).unwrap_or_default().split_whitespace().map(str::to_owned));
    }
    Library::turned_on(runtime, &options, |name| process::variable(pid, name).as_deref() == Some("1"))
}

fn add_interpreted_add_on(process: &mut Process) {
    if process.client.and_then(Client::trust).and_then(libraries::search_variable).is_some()
        && let Some(add_on) = AddOn::of_arguments(&process::arguments(process.pid))
    {
        process.ignores_variables_as = Some(add_on.name.clone());
    }
}
