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
use proxytrace_sources::node::{Survey, overlay::WritableBy};
use rustix::fs::AtFlags;
use serde::{Deserialize, Serialize};

use super::{
    change_set::{ChangeSet, static_pods},
    files::NodeFiles,
    trust_record::TrustRecord,
    write::{self, Access, Change},
};
use crate::apply::{restarts::Restarts, store_update::StoreUpdate};

const DIRECTORY: &str = "/var/lib/proxytrace";
const INDEX: &str = "index.json";
/// Names what a run has stopped, and has not seen come back.
const STOPPED: &str = "stopped.json";
/// The system's bundle from before an update command that has not been seen to end.
pub(super) const SAVED_BUNDLE: &str = "bundle.old";
const KEPT_RUNS: usize = 16;

/// The journal's directory, locked. Another run waits until this one is dropped.
pub struct Journal {
    directory: File,
}

/// One `--apply`.
#[derive(Serialize, Deserialize)]
pub struct Run {
    #[serde(skip)]
    number: u32,
    pub time: SystemTime,
    entries: Vec<FileEntry>,
    /// The units that read its files.
    pub units: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) store_update: Option<StoreUpdate>,
    #[serde(default)]
    pub(super) trust: TrustRecord,
}

/// One file. Its contents lie beside the index, under the entry's position.
#[derive(Serialize, Deserialize)]
struct FileEntry {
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
pub struct UndoPlan {
    pub changes: Vec<Change>,
    pub edited: Vec<EditedFile>,
}

/// A file that someone has edited since the run.
pub struct EditedFile {
    pub path: String,
    /// Where its old contents are. `None` if the run created it.
    pub old_copy: Option<String>,
}

impl Journal {
    pub fn exists(files: &NodeFiles) -> bool {
        files.root.exists(DIRECTORY)
    }

    /// Whether an earlier run has stopped something, and has not seen it come back.
    pub fn lists_stopped(files: &NodeFiles) -> bool {
        files.root.exists(&Self::stopped_path())
    }

    /// Whether an earlier run was killed while the system's store was being made.
    pub fn has_unfinished_update(files: &NodeFiles) -> bool {
        files.root.exists(&Self::path_of(SAVED_BUNDLE))
    }

    /// `tell_wait` is called if another run holds the journal.
    pub fn open(files: &NodeFiles, tell_wait: impl FnOnce()) -> Result<Self> {
        let open = || {
            let mut location = files.walk(DIRECTORY)?;
            // Only the tests open a journal without being root.
            let own_user = WritableBy::User(rustix::process::geteuid().as_raw());
            ensure!(
                location.writable_by == WritableBy::RootOnly || location.writable_by == own_user,
                "a user other than root controls it"
            );
            let name = std::mem::take(&mut location.name);
            let parent = write::make_directories(location.directory, &location.missing, 0o755)?;
            let directory = File::from(write::make_directories(parent, &[name], 0o700)?);
            if directory.try_lock().is_err() {
                tell_wait();
                directory.lock()?;
            }
            Ok(Self { directory })
        };
        open().with_context(|| format!("cannot use the journal in {DIRECTORY}"))
    }

    /// A path that leads to the locked directory, whatever has been renamed since.
    fn path(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.directory.as_raw_fd()).into()
    }

    fn folder(&self, number: u32) -> PathBuf {
        self.path().join(format!("fix-{number}"))
    }

    /// Where the list of stopped consumers is, as it is seen on the node.
    pub fn stopped_path() -> String {
        Self::path_of(STOPPED)
    }

    /// Where a file that belongs to no run is, as it is seen on the node.
    pub(super) fn path_of(name: &str) -> String {
        format!("{DIRECTORY}/{name}")
    }

    pub(super) fn read_file(&self, name: &str) -> io::Result<Option<Vec<u8>>> {
        match fs::read(self.path().join(name)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            bytes => bytes.map(Some),
        }
    }

    pub(super) fn save_file(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let path = self.path().join(name);
        let staged = path.with_extension("new");
        let _ = fs::remove_file(&staged);
        save(&staged, bytes)?;
        fs::rename(staged, path)
    }

    pub(super) fn remove_file(&self, name: &str) {
        let _ = fs::remove_file(self.path().join(name));
    }

    /// What an earlier run has stopped, and has not seen come back.
    pub(super) fn stopped(&self) -> Result<Vec<Consumer>> {
        let Some(bytes) = self.read_file(STOPPED)? else { return Ok(Vec::new()) };
        serde_json::from_slice(&bytes).with_context(|| format!("{} is damaged", Self::stopped_path()))
    }

    pub(super) fn mark_stopped(&self, consumer: &Consumer) -> Result<()> {
        let mut all = self.stopped()?;
        all.retain(|other| other != consumer);
        all.push(consumer.clone());
        self.save_stopped(&all)
    }

    pub(super) fn clear_stopped(&self, consumer: &Consumer) -> Result<()> {
        let mut all = self.stopped()?;
        all.retain(|other| other != consumer);
        self.save_stopped(&all)
    }

    fn save_stopped(&self, all: &[Consumer]) -> Result<()> {
        if all.is_empty() {
            self.remove_file(STOPPED);
            return Ok(());
        }
        Ok(self.save_file(STOPPED, &serde_json::to_vec(all)?)?)
    }

    fn numbers(&self) -> io::Result<Vec<u32>> {
        let entries = fs::read_dir(self.path())?.flatten();
        let mut numbers: Vec<u32> =
            entries.filter_map(|entry| entry.file_name().to_str()?.strip_prefix("fix-")?.parse().ok()).collect();
        numbers.sort();
        Ok(numbers)
    }

    pub(super) fn record(&self, files: &NodeFiles, set: &ChangeSet, units: Vec<String>) -> Result<Run> {
        let numbers = self.numbers()?;
        let number = numbers.last().map_or(1, |last| last + 1);
        let mut run = Run {
            number,
            time: SystemTime::now(),
            entries: Vec::new(),
            units,
            store_update: set.store_update.clone(),
            trust: set.trust.clone(),
        };
        if let Err(error) = self.fill(files, &set.changes, &mut run) {
            let _ = fs::remove_dir_all(self.folder(number));
            return Err(error.context(format!("cannot write the journal in {DIRECTORY}")));
        }
        for old in numbers.iter().rev().skip(KEPT_RUNS - 1) {
            let _ = fs::remove_dir_all(self.folder(*old));
        }
        Ok(run)
    }

    fn fill(&self, files: &NodeFiles, changes: &[Change], run: &mut Run) -> Result<()> {
        let folder = self.folder(run.number);
        fs::DirBuilder::new().mode(0o700).create(&folder)?;
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o700))?;
        for (index, change) in changes.iter().enumerate() {
            let new_directories = files.walk(&change.path)?.missing.len();
            let mut entry = FileEntry { path: change.path.clone(), modified: None, new_directories, access: None };
            if let Some(old) = &change.old {
                save(&folder.join(format!("{index}.old")), old)?;
                let file = files.root.open_file(&change.path)?;
                entry.modified = Some(file.metadata()?.modified()?);
                entry.access = Some(Access::of(&file)?);
            }
            if let Some(new) = &change.new {
                save(&folder.join(format!("{index}.new")), new)?;
            }
            run.entries.push(entry);
        }
        // Without its index, a run never began.
        save(&folder.join("index.new"), &serde_json::to_vec_pretty(run)?)?;
        fs::rename(folder.join("index.new"), folder.join(INDEX))?;
        File::open(folder)?.sync_all()?;
        Ok(self.directory.sync_all()?)
    }

    pub fn last(&self) -> Result<Option<Run>> {
        self.last_before(u32::MAX)
    }

    /// The runs since the unit's process started, the latest first, back to the first that changed the unit's files.
    pub(super) fn awaiting_restart(&self, unit: &str, started: SystemTime) -> Result<Vec<Run>> {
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
                .with_context(|| format!("{}/{INDEX} is damaged", folder_on_node(number)))?;
            return Ok(Some(Run { number, ..run }));
        }
        Ok(None)
    }

    /// A file that still has its old contents needs nothing.
    pub fn plan_undo(&self, files: &NodeFiles, run: &Run) -> Result<UndoPlan> {
        let mut undo = UndoPlan { changes: Vec::new(), edited: Vec::new() };
        for (index, entry) in run.entries.iter().enumerate() {
            let saved = |ending: &str| {
                let name = format!("{index}.{ending}");
                fs::read(self.folder(run.number).join(&name))
                    .with_context(|| format!("cannot read {}/{name}", folder_on_node(run.number)))
            };
            let old = if entry.modified.is_some() { Some(saved("old")?) } else { None };
            let new = Some(saved("new")?);
            let path = entry.path.clone();
            write::clean_up(files, &path);
            match files.root.bytes(&path) {
                Ok(present) if present == old => {}
                Ok(present) if present == new => {
                    // Where the journal lacks the old mode, a login goes back only into a private file.
                    let is_private =
                        entry.access.is_none() && has_more_logins(&old, &new) && is_open_to_others(files, &path);
                    undo.changes.push(Change {
                        path,
                        old: new,
                        new: old,
                        is_private,
                        access: entry.access.clone(),
                        modified: entry.modified,
                    });
                }
                _ => {
                    let old_copy = if old.is_some() { Some(format!("{}/{index}.old", run.folder())) } else { None };
                    undo.edited.push(EditedFile { path, old_copy });
                }
            }
        }
        Ok(undo)
    }

    /// Forgets a run of which nothing is left, with the directories that it made, if they are empty.
    pub fn discard(&self, files: &NodeFiles, run: &Run) -> Result<()> {
        for entry in &run.entries {
            for directory in Path::new(&entry.path).ancestors().skip(1).take(entry.new_directories) {
                if let Ok(location) = files.walk(&directory.to_string_lossy())
                    && location.file.is_some()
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
    /// `changes` put back the old files of the self.
    pub fn change_set_of_undo(&self, changes: Vec<Change>, survey: &Survey) -> ChangeSet {
        let restarts = Restarts::new(self.units.iter().map(String::as_str), changes.iter().map(|change| &change.path));
        ChangeSet {
            pods: static_pods(survey, &changes),
            changes,
            restarts,
            edited_units: self.units.clone(),
            reloading_units: Vec::new(),
            store_update: self.store_update.clone(),
            trust: self.trust.clone(),
        }
    }

    /// Its folder, as it is seen on the node.
    pub fn folder(&self) -> String {
        folder_on_node(self.number)
    }
}

fn has_more_logins(old: &Option<Vec<u8>>, new: &Option<Vec<u8>>) -> bool {
    let logins = |bytes: &Option<Vec<u8>>| bytes.iter().flatten().filter(|byte| **byte == b'@').count();
    logins(old) > logins(new)
}

fn is_open_to_others(files: &NodeFiles, path: &str) -> bool {
    let status = files.root.open_file(path).and_then(|file| file.metadata());
    status.is_ok_and(|status| status.permissions().mode() & 0o077 != 0)
}

fn folder_on_node(number: u32) -> String {
    format!("{DIRECTORY}/fix-{number}")
}

fn save(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
    file.write_all(bytes)?;
    file.sync_all()
}
