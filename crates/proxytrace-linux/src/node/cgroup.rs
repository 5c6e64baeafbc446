//! The cgroup that is watched, and the paths behind cgroup ids.

use std::{
    fs::{self, File},
    os::unix::fs::{DirEntryExt, MetadataExt},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};

use super::hierarchies::{self, Hierarchies, Legacy, MOUNT_ONE};
use crate::capture::{Target, abi::Cgroups};

const CGROUP2_MAGIC: u64 = 0x6367_7270;
const MAX_CGROUPS: usize = 32_768;
/// The id of the top of a whole hierarchy.
const ROOT_ID: u64 = 1;

pub struct Scope {
    /// The cgroup2 directory that the programs are attached to.
    directory: File,
    pub path: PathBuf,
    id: u64,
    /// `path` is in the `legacy` hierarchy.
    pub is_legacy: bool,
    is_whole_node: bool,
    /// The root of PID 1's cgroup namespace.
    pub unified: Option<PathBuf>,
    pub legacy: Option<Legacy>,
}

impl Scope {
    /// The whole node, or the cgroup that the user chose.
    pub fn find(chosen: Option<&Path>) -> Result<Self> {
        let Hierarchies { unified, legacy } = Hierarchies::find();
        let mut mounts = unified.iter().chain(legacy.iter().map(|legacy| &legacy.mount));
        let path = match chosen {
            Some(chosen) if chosen.exists() => chosen.to_owned(),
            Some(chosen) => {
                let relative = chosen.strip_prefix("/").unwrap_or(chosen);
                mounts.map(|mount| mount.join(relative)).find(|path| path.exists()).unwrap_or(chosen.to_owned())
            }
            None => {
                mounts.next().cloned().with_context(|| format!("no cgroup hierarchy is mounted\nhelp: {MOUNT_ONE}"))?
            }
        };
        let Some(status) = fs::metadata(&path).ok().filter(fs::Metadata::is_dir) else { bail!(no_cgroup(&path)) };
        let holds_path = |legacy: &&Legacy| fs::metadata(&legacy.mount).is_ok_and(|mount| mount.dev() == status.dev());
        let legacy_of_path = legacy.iter().find(holds_path);
        let directory = match (legacy_of_path, &unified) {
            (Some(_), Some(unified)) => File::open(unified)?,
            (Some(_), None) => hierarchies::open_unmounted()?,
            (None, _) => File::open(&path).ok().filter(is_unified).with_context(|| no_cgroup(&path))?,
        };
        Ok(Self {
            directory,
            path,
            id: status.ino(),
            is_legacy: legacy_of_path.is_some(),
            is_whole_node: chosen.is_none(),
            unified,
            legacy: legacy_of_path.or(legacy.first()).cloned(),
        })
    }

    pub fn target(&self) -> Target<'_> {
        Target {
            directory: &self.directory,
            is_root: self.directory.metadata().is_ok_and(|status| status.ino() == ROOT_ID),
            has_loader: self.is_whole_node,
            legacy_hierarchy: self.legacy.as_ref().map(|legacy| legacy.number),
            legacy_scope: if self.is_legacy && self.id != ROOT_ID { Some(self.id) } else { None },
        }
    }

    /// Every process in the scope, with its cgroup.
    pub fn processes(&self) -> Vec<(u32, Cgroups)> {
        let mut found = Vec::new();
        walk(&self.path, |id, path| {
            let cgroups =
                if self.is_legacy { Cgroups { unified: 0, legacy: id } } else { Cgroups { unified: id, legacy: 0 } };
            let pids = fs::read_to_string(path.join("cgroup.procs")).unwrap_or_default();
            let pids = pids.lines().filter_map(|pid| pid.parse().ok()).filter(|pid| *pid != 0);
            found.extend(pids.map(|pid| (pid, cgroups)));
        });
        found
    }
}

fn is_unified(directory: &File) -> bool {
    rustix::fs::fstatfs(directory).is_ok_and(|status| status.f_type as u64 == CGROUP2_MAGIC)
}

fn no_cgroup(path: &Path) -> String {
    format!(
        "{} is not a cgroup's directory\nhelp: give --cgroup one such as system.slice/kubelet.service",
        path.display()
    )
}

/// Visits each cgroup from `top` down with its id, which is its directory's inode number.
pub fn walk(top: &Path, mut visit: impl FnMut(u64, &Path)) {
    let mut pending: Vec<_> = fs::metadata(top).map(|status| (status.ino(), top.to_owned())).into_iter().collect();
    for _ in 0..MAX_CGROUPS {
        let Some((id, path)) = pending.pop() else { return };
        visit(id, &path);
        // A directory with two links has no subdirectory, and listing it is the costly part.
        if fs::metadata(&path).is_ok_and(|status| status.nlink() != 2) {
            let children = fs::read_dir(&path).into_iter().flatten().flatten();
            pending.extend(
                children
                    .filter(|child| child.file_type().is_ok_and(|kind| kind.is_dir()))
                    .map(|child| (child.ino(), child.path())),
            );
        }
    }
}
