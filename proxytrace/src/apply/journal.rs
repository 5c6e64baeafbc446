//! The old and the new contents of every file that a run changes. They are on disk before the first change is.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::{
        fd::AsRawFd,
        unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt},
    },
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Context, Result, ensure};
use proxytrace_core::event::Consumer;
use proxytrace_linux::node::live;
use proxytrace_sources::node::{Root, lens::Controller};
use rustix::fs::AtFlags;
use serde::{Deserialize, Serialize};

use super::write::{self, Access, Change};

const DIRECTORY: &str = "/var/lib/proxytrace";
const INDEX: &str = "index.json";
/// Names what a run has stopped, and has not seen come back.
const STOPPED: &str = "stopped.json";
const KEPT_RUNS: usize = 16;

/// The journal's directory, locked. Another run waits until this one is dropped.
pub struct Journal(File);

/// One `--apply`.
#[derive(Serialize, Deserialize)]
pub struct Run {
    #[serde(skip)]
    number: u32,
    pub time: SystemTime,
    entries: Vec<Entry>,
    /// The units that read its files.
    pub units: Vec<String>,
}

/// One file. Its contents lie beside the index, under the entry's position.
#[derive(Serialize, Deserialize)]
struct Entry {
    path: String,
    /// `None` if the run created it.
    modified: Option<SystemTime>,
    /// How many directories the run made for it.
    new_directories: usize,
    /// Who could read the old contents.
    #[serde(default)]
    access: Option<Access>,
}

/// What undoes a run.
pub struct Undoing {
    pub changes: Vec<Change>,
    /// Each file that someone has edited since, and where its old contents are.
    pub edited: Vec<(String, Option<String>)>,
}

impl Journal {
    pub fn exists(root: &Root) -> bool {
        root.exists(DIRECTORY)
    }

    /// `tell_wait` is called if another run holds it.
    pub fn open(root: &Root, tell_wait: impl FnOnce()) -> Result<Self> {
        let open = || {
            let mut location = live::walk(root, DIRECTORY)?;
            ensure!(location.controller == Controller::Root, "a user other than root controls it");
            let name = std::mem::take(&mut location.name);
            let parent = write::make_directories(location.directory, &location.missing, 0o755)?;
            let directory = File::from(write::make_directories(parent, &[name], 0o700)?);
            if directory.try_lock().is_err() {
                tell_wait();
                directory.lock()?;
            }
            Ok(Self(directory))
        };
        open().with_context(|| format!("cannot use the journal in {DIRECTORY}"))
    }

    fn folder(&self, number: u32) -> PathBuf {
        format!("/proc/self/fd/{}/fix-{number}", self.0.as_raw_fd()).into()
    }

    fn stopped_file(&self) -> PathBuf {
        format!("/proc/self/fd/{}/{STOPPED}", self.0.as_raw_fd()).into()
    }

    /// Where the list of [`Self::stopped`] is, as it is seen on the node.
    pub fn place_of_stopped() -> String {
        format!("{DIRECTORY}/{STOPPED}")
    }

    /// What an earlier run has stopped, and has not seen come back.
    pub fn stopped(&self) -> Result<Vec<Consumer>> {
        match fs::read(self.stopped_file()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            bytes => {
                serde_json::from_slice(&bytes?).with_context(|| format!("{} is damaged", Self::place_of_stopped()))
            }
        }
    }

    pub fn set_stopped(&self, consumer: &Consumer, is_stopped: bool) -> Result<()> {
        let mut all = self.stopped()?;
        all.retain(|other| other != consumer);
        if is_stopped {
            all.push(consumer.clone());
        }
        let staged = self.stopped_file().with_extension("new");
        let _ = fs::remove_file(&staged);
        if all.is_empty() {
            let _ = fs::remove_file(self.stopped_file());
            return Ok(());
        }
        save(&staged, &serde_json::to_vec(&all)?)?;
        Ok(fs::rename(staged, self.stopped_file())?)
    }

    fn numbers(&self) -> io::Result<Vec<u32>> {
        let entries = fs::read_dir(format!("/proc/self/fd/{}", self.0.as_raw_fd()))?.flatten();
        let mut numbers: Vec<u32> =
            entries.filter_map(|entry| entry.file_name().to_str()?.strip_prefix("fix-")?.parse().ok()).collect();
        numbers.sort();
        Ok(numbers)
    }

    pub fn record(&self, root: &Root, changes: &[Change], units: Vec<String>) -> Result<Run> {
        let numbers = self.numbers()?;
        let number = numbers.last().map_or(1, |last| last + 1);
        let mut run = Run { number, time: SystemTime::now(), entries: Vec::new(), units };
        if let Err(error) = self.fill(root, changes, &mut run) {
            let _ = fs::remove_dir_all(self.folder(number));
            return Err(error.context(format!("cannot write the journal in {DIRECTORY}")));
        }
        for old in numbers.iter().rev().skip(KEPT_RUNS - 1) {
            let _ = fs::remove_dir_all(self.folder(*old));
        }
        Ok(run)
    }

    fn fill(&self, root: &Root, changes: &[Change], run: &mut Run) -> Result<()> {
        let folder = self.folder(run.number);
        fs::DirBuilder::new().mode(0o700).create(&folder)?;
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o700))?;
        for (index, change) in changes.iter().enumerate() {
            for (ending, bytes) in [("old", &change.old), ("new", &change.new)] {
                bytes.iter().try_for_each(|bytes| save(&folder.join(format!("{index}.{ending}")), bytes))?;
            }
            let modified =
                change.old.as_ref().map(|_| root.open_file(&change.path)?.metadata()?.modified()).transpose()?;
            let new_directories = live::walk(root, &change.path)?.missing.len();
            let access = change.old.as_ref().map(|_| Access::of(&root.open_file(&change.path)?)).transpose()?;
            run.entries.push(Entry { path: change.path.clone(), modified, new_directories, access });
        }
        // Without its index, a run never began.
        save(&folder.join("index.new"), &serde_json::to_vec_pretty(run)?)?;
        fs::rename(folder.join("index.new"), folder.join(INDEX))?;
        File::open(folder)?.sync_all()?;
        Ok(self.0.sync_all()?)
    }

    pub fn last(&self) -> Result<Option<Run>> {
        self.last_before(u32::MAX)
    }

    /// The runs that a unit's process of this age has not seen, the latest first, back to the first that changed its files.
    pub fn awaiting_restart(&self, unit: &str, started: SystemTime) -> Result<Vec<Run>> {
        let mut runs: Vec<Run> = Vec::new();
        while let Some(run) = self.last_before(runs.last().map_or(u32::MAX, |run| run.number))? {
            if run.time <= started {
                break;
            }
            runs.push(run);
        }
        let first = runs.iter().rposition(|run| run.units.iter().any(|name| name == unit));
        runs.truncate(first.map_or(0, |index| index + 1));
        Ok(runs)
    }

    fn last_before(&self, limit: u32) -> Result<Option<Run>> {
        for number in self.numbers()?.into_iter().rev().filter(|number| *number < limit) {
            let index = self.folder(number).join(INDEX);
            if !index.exists() {
                fs::remove_dir_all(self.folder(number))?;
                continue;
            }
            let run = serde_json::from_slice(&fs::read(index)?)
                .with_context(|| format!("{}/{INDEX} is damaged", shown(number)))?;
            return Ok(Some(Run { number, ..run }));
        }
        Ok(None)
    }

    /// A file that still has its old contents needs nothing.
    pub fn undoing(&self, root: &Root, run: &Run) -> Result<Undoing> {
        let mut undoing = Undoing { changes: Vec::new(), edited: Vec::new() };
        for (index, entry) in run.entries.iter().enumerate() {
            let saved = |ending: &str| {
                let name = format!("{index}.{ending}");
                fs::read(self.folder(run.number).join(&name))
                    .with_context(|| format!("cannot read {}/{name}", shown(run.number)))
            };
            let old = entry.modified.map(|_| saved("old")).transpose()?;
            let new = Some(saved("new")?);
            let path = entry.path.clone();
            write::clean_up(root, &path);
            match root.bytes(&path) {
                Ok(present) if present == old => {}
                Ok(present) if present == new => {
                    // Where the journal lacks the old mode, a login goes back only into a closed file.
                    let is_private = entry.access.is_none() && has_more_logins(&old, &new) && is_open(root, &path);
                    undoing.changes.push(Change {
                        path,
                        old: new,
                        new: old,
                        is_private,
                        access: entry.access.clone(),
                        modified: entry.modified,
                    });
                }
                _ => undoing.edited.push((path, old.map(|_| format!("{}/{index}.old", shown(run.number))))),
            }
        }
        Ok(undoing)
    }

    /// Forgets a run of which nothing is left, with the directories that it made, if they are empty.
    pub fn discard(&self, root: &Root, run: &Run) -> Result<()> {
        for entry in &run.entries {
            for directory in Path::new(&entry.path).ancestors().skip(1).take(entry.new_directories) {
                if let Some(location) =
                    live::walk(root, &directory.to_string_lossy()).ok().filter(|location| location.file.is_some())
                {
                    let _ = rustix::fs::unlinkat(&location.directory, &location.name, AtFlags::REMOVEDIR);
                }
            }
        }
        fs::remove_file(self.folder(run.number).join(INDEX))?;
        Ok(fs::remove_dir_all(self.folder(run.number))?)
    }
}

impl Run {
    /// Its folder, as it is seen on the node.
    pub fn place(&self) -> String {
        shown(self.number)
    }
}

fn has_more_logins(old: &Option<Vec<u8>>, new: &Option<Vec<u8>>) -> bool {
    let logins = |bytes: &Option<Vec<u8>>| bytes.iter().flatten().filter(|byte| **byte == b'@').count();
    logins(old) > logins(new)
}

fn is_open(root: &Root, path: &str) -> bool {
    let status = root.open_file(path).and_then(|file| file.metadata());
    status.is_ok_and(|status| status.permissions().mode() & 0o077 != 0)
}

fn shown(number: u32) -> String {
    format!("{DIRECTORY}/fix-{number}")
}

fn save(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
    file.write_all(bytes)?;
    file.sync_all()
}
