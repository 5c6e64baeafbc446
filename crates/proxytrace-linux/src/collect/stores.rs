//! Adds to a connection that may have been rejected the trust store that its process reads.
//!
//! Such a process often exits at once. So how it was started is noted at its first dial.

use std::{
    hash::BuildHasher,
    time::{Duration, Instant},
};

use foldhash::fast::FixedState;
use hashlink::LruCache;
use proxytrace_core::{
    catalog::trust_rules::PROGRAM_FOLDERS,
    event::{Connection, Event, Outcome, Problem, Process, ProcessId, Progress, UnixMillis},
    target::Target,
    text::file_name,
    trust::{Runtime, TrustSettings, TrustStore},
};
use proxytrace_sources::{
    node::{Root, users},
    trust::{self, Launch},
};

use crate::{
    capture::{abi::ProcessRecord, record::text},
    node::{
        process,
        trust::{RootIdentity, add_from_proc, launch_of, root_of, runtime_of_libraries},
    },
};

const REMEMBERED: usize = 512;
/// A longer path is not remembered.
const LONGEST_PATH: usize = 512;
/// Finding stores takes at most this part of the time, because anyone can make a file slow.
const TIME_SHARE: u32 = 20;
/// How much time may be saved up for that.
const MAX_CREDIT: Duration = Duration::from_secs(2);

/// What was known of a process at its first dial.
struct Dialler {
    launch: Launch,
    /// A hash of the options on its command line. `None` if it had ended before those were read.
    options: Option<u64>,
    mount_namespace: Option<u32>,
    /// `None` if the process had ended by then.
    root: Option<RootIdentity>,
    /// Its files are not the node's.
    has_own_files: bool,
}

/// What decides a store, beside the files.
#[derive(PartialEq, Eq, Hash)]
struct StoreKey {
    process: ProcessId,
    settings: TrustSettings,
    registry: Option<Target>,
}

/// The latest process of one kind that may have rejected a certificate.
struct Rejection {
    pid: u32,
    options: Option<u64>,
    stores_changed: Option<UnixMillis>,
}

pub struct Stores {
    rejections: LruCache<ProcessId, Rejection>,
    diallers: LruCache<(ProcessId, u32), Dialler>,
    /// These stand in where a process's files are gone, or there is no time to look at them.
    latest: LruCache<StoreKey, Vec<TrustStore>>,
    credit: Duration,
    credited_at: Instant,
}

impl Default for Stores {
    fn default() -> Self {
        Self {
            rejections: LruCache::new(REMEMBERED),
            diallers: LruCache::new(REMEMBERED),
            latest: LruCache::new(REMEMBERED),
            credit: MAX_CREDIT,
            credited_at: Instant::now(),
        }
    }
}

impl Stores {
    /// `is_running` says that the process still runs the program of its record.
    pub fn note_dialler(&mut self, process: &Process, record: Option<&ProcessRecord>, is_running: bool, node: &Root) {
        let runtime = Runtime::of(&process.name, process.client);
        let runtime = if is_running { runtime.or_else(|| runtime_of_libraries(process.pid)) } else { runtime };
        let mut launch = Launch::new(runtime.unwrap_or_default().in_unit(process.unit.as_deref()));
        launch.is_assumed = runtime.is_none();
        launch.settings = process.environment.trust.clone();
        launch.uid = process.uid;
        launch.started = Some(process.started);
        launch.lacks_arguments = true;
        launch.directory.clear();
        launch.home.clear();
        if !process.environment.is_whole() {
            launch.doubts.push(Problem::new("its variables", "they could not be read whole"));
        }
        launch.invoked_as = record.map(|record| text(&record.path).into_owned()).filter(|path| path.starts_with('/'));
        if is_running {
            add_from_proc(&mut launch, process.pid);
        }
        if launch.executable.is_none() {
            launch.executable = record.map(|record| text(&record.executable).into_owned());
        }
        drop_long_paths(&mut launch);
        let root = if is_running { RootIdentity::of(process.pid) } else { None };
        let dialler = Dialler {
            launch,
            options: if is_running { hash_of_options(process.pid) } else { None },
            mount_namespace: root.map(|root| root.mount_namespace).or(record.map(|record| record.mount_namespace)),
            root,
            has_own_files: process.is_contained() || process.root.is_some(),
        };
        // A container's files go with its last process, and a rejected certificate often ends that.
        let key = StoreKey { process: process.id, settings: dialler.launch.settings.clone(), registry: None };
        if is_running && process.is_contained() && !self.latest.contains_key(&key) && self.credit() > MAX_CREDIT / 2 {
            self.find(key, &dialler, process.pid, node);
        }
        self.diallers.insert((process.id, process.pid), dialler);
    }

    pub fn add_to(&mut self, events: &mut [Event], node: &Root) {
        for event in events {
            let Event::Connection(connection) = event else { continue };
            let Some(mut course) = connection.course.take() else { continue };
            if matches!(connection.outcome, Outcome::TlsAborted | Outcome::TlsUnused) {
                course.stores = self.of_connection(connection, node);
                self.note_rejection(connection, &course.stores);
            } else if course.progress == Progress::Used {
                course.other_trust = self.may_have_other_trust(connection, node);
            }
            connection.course = Some(course);
        }
    }

    fn note_rejection(&mut self, connection: &Connection, stores: &[TrustStore]) {
        let Some(dialler) = self.diallers.peek(&(connection.process, connection.pid)) else { return };
        let rejection =
            Rejection { pid: connection.pid, options: dialler.options, stores_changed: last_change(stores) };
        self.rejections.insert(connection.process, rejection);
    }

    /// Whether this success says nothing about the process of the same kind that rejected a certificate.
    fn may_have_other_trust(&mut self, success: &Connection, node: &Root) -> bool {
        let Some(rejection) = self.rejections.peek(&success.process) else { return false };
        let Some(dialler) = self.diallers.peek(&(success.process, success.pid)) else { return false };
        let has_same_options = dialler.options.is_some() && dialler.options == rejection.options;
        let stores_changed = rejection.stores_changed;
        let is_alike = rejection.pid == success.pid
            || has_same_options
            || last_change(&self.of_connection(success, node)) > stores_changed;
        if is_alike {
            self.rejections.remove(&success.process);
        }
        !is_alike
    }

    fn of_connection(&mut self, connection: &Connection, node: &Root) -> Vec<TrustStore> {
        let id = (connection.process, connection.pid);
        let Some(dialler) = self.diallers.remove(&id).or_else(|| forgotten_dialler(connection.pid)) else {
            return Vec::new();
        };
        let launch = &dialler.launch;
        let asked = connection.request.as_ref().and_then(|request| request.target.clone());
        let dialled = connection.name.clone().map(|name| Target::new(name, connection.peer.port()));
        let registry = if launch.runtime.rules().registries.is_some() { asked.or(dialled) } else { None };
        let key = StoreKey { process: connection.process, settings: launch.settings.clone(), registry };
        let mut stores = self.find(key, &dialler, connection.pid, node);
        for store in &mut stores {
            store.started = launch.started;
        }
        self.diallers.insert(id, dialler);
        stores
    }

    fn find(&mut self, key: StoreKey, dialler: &Dialler, pid: u32, node: &Root) -> Vec<TrustStore> {
        if self.credit().is_zero() {
            return self.latest_or_unknown(&key, dialler, "too many handshakes failed at once to look at each");
        }
        let began = Instant::now();
        let stores = dialler.describe(pid, node, key.registry.as_ref());
        self.credit = self.credit.saturating_sub(began.elapsed());
        // Time that was overdrawn is paid back first.
        self.credited_at += began.elapsed() * if self.credit.is_zero() { TIME_SHARE } else { 1 };
        let Some(stores) = stores else {
            return self.latest_or_unknown(&key, dialler, "they were gone with the process");
        };
        self.latest.insert(key, stores.clone());
        stores
    }

    fn latest_or_unknown(&mut self, key: &StoreKey, dialler: &Dialler, reason: &str) -> Vec<TrustStore> {
        if let Some(stores) = self.latest.get(key) {
            return stores.clone();
        }
        let Launch { runtime, is_assumed, .. } = dialler.launch;
        vec![TrustStore {
            runtime,
            is_assumed,
            problems: vec![Problem::new("its files", reason)],
            ..Default::default()
        }]
    }

    fn credit(&mut self) -> Duration {
        let now = Instant::now();
        self.credit = MAX_CREDIT.min(self.credit + now.saturating_duration_since(self.credited_at) / TIME_SHARE);
        self.credited_at = self.credited_at.max(now);
        self.credit
    }
}

impl Dialler {
    /// `None` if its files are gone.
    fn describe(&self, pid: u32, node: &Root, registry: Option<&Target>) -> Option<Vec<TrustStore>> {
        let own_root = self.process_with_same_files(pid).and_then(|pid| root_of(pid).ok());
        let root = match &own_root {
            Some(root) => root,
            // A unit may have had mounts of its own, and still the node's root.
            None if !self.has_own_files && self.root.is_none_or(RootIdentity::is_nodes_directory) => node,
            None => return None,
        };
        let mut launch = self.launch.clone();
        if launch.home.is_empty() {
            launch.home = users::home_of(root, launch.uid, &mut Vec::new());
        }
        if let Some(name) = launch.executable.take_if(|name| !name.starts_with('/')) {
            launch.executable = find_executable(root, &name, launch.invoked_as.as_deref());
        }
        Some(trust::describe(root, &launch, registry))
    }

    fn process_with_same_files(&self, pid: u32) -> Option<u32> {
        let has_same_files = |pid: &u32| {
            RootIdentity::of(*pid).is_some_and(|other| match self.root {
                Some(own) => own == other,
                None => Some(other.mount_namespace) == self.mount_namespace,
            })
        };
        [pid, 1].into_iter().find(has_same_files).or_else(|| process::all_pids().into_iter().find(has_same_files))
    }
}

/// Only the options' names count, because a job may get another file or date at each run.
fn hash_of_options(pid: u32) -> Option<u64> {
    let arguments = process::arguments(pid);
    let options = arguments.get(1..)?.iter().filter(|word| word.starts_with('-'));
    let names: Vec<&str> = options.filter_map(|option| option.split('=').next()).collect();
    Some(FixedState::default().hash_one(names))
}

fn last_change(stores: &[TrustStore]) -> Option<UnixMillis> {
    stores.iter().filter_map(|store| store.changed).max()
}

/// A daemon may first have dialled long ago.
fn forgotten_dialler(pid: u32) -> Option<Dialler> {
    let root = RootIdentity::of(pid)?;
    let launch = launch_of(pid)?;
    let options = hash_of_options(pid);
    Some(Dialler {
        launch,
        options,
        mount_namespace: Some(root.mount_namespace),
        root: Some(root),
        has_own_files: true,
    })
}

/// The file called `name` that a process which has ended ran. It may have been started by a script's path.
fn find_executable(root: &Root, name: &str, invoked_as: Option<&str>) -> Option<String> {
    let script = invoked_as.and_then(|path| root.label_text(path)).unwrap_or_default();
    let interpreter = script.strip_prefix("#!").and_then(|line| line.split_whitespace().next());
    let usual = PROGRAM_FOLDERS.map(|folder| format!("{folder}/{name}"));
    let candidates = invoked_as.into_iter().chain(interpreter).chain(usual.iter().map(String::as_str));
    let mut found = candidates.filter_map(|path| root.resolve_path(path).ok()).filter(|resolved| resolved.exists);
    found.find(|resolved| file_name(&resolved.real_path) == name).map(|resolved| resolved.real_path)
}

fn drop_long_paths(launch: &mut Launch) {
    for path in [&mut launch.executable, &mut launch.invoked_as] {
        path.take_if(|path| path.len() > LONGEST_PATH);
    }
    for path in [&mut launch.directory, &mut launch.home] {
        if path.len() > LONGEST_PATH {
            *path = String::new();
        }
    }
}
