//! The cgroup that is watched, and the paths behind cgroup ids.

use std::{
    fs::{self, File},
    os::{
        fd::AsFd,
        unix::fs::{DirEntryExt, MetadataExt},
    },
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use procfs::process::Process;

const CGROUP2_MAGIC: u64 = 0x6367_7270;
const MAX_CGROUPS: usize = 32_768;

pub struct Scope {
    pub directory: File,
    pub path: PathBuf,
    /// The root of PID 1's cgroup namespace.
    pub root: Option<PathBuf>,
}

impl Scope {
    /// The whole node, or the cgroup that the user chose.
    pub fn find(chosen: Option<&Path>) -> Result<Self> {
        let root = root_mount();
        let path = match (chosen, &root) {
            (Some(chosen), Some(root)) if !chosen.exists() => root.join(chosen.strip_prefix("/").unwrap_or(chosen)),
            (Some(chosen), _) => chosen.to_owned(),
            (None, root) => root.clone().context(
                "the node's cgroup2 hierarchy is not mounted\nhelp: run `mount -t cgroup2 none /sys/fs/cgroup/unified`, or any empty directory; `proxytrace audit` needs none",
            )?,
        };
        let directory = File::open(&path).ok().filter(|directory| {
            directory.metadata().is_ok_and(|status| status.is_dir())
                && rustix::fs::fstatfs(directory).is_ok_and(|status| status.f_type as u64 == CGROUP2_MAGIC)
        });
        let directory = directory.with_context(|| {
            let shown = chosen.unwrap_or(&path).display();
            format!("{shown} is not a cgroup2 directory\nhelp: give --cgroup one such as /sys/fs/cgroup/system.slice")
        })?;
        Ok(Self { directory, path, root })
    }

    /// Every process in it, with the id of its cgroup.
    pub fn processes(&self) -> Vec<(u32, u64)> {
        let mut found = Vec::new();
        walk(&self.path, |id, path| {
            let pids = fs::read_to_string(path.join("cgroup.procs")).unwrap_or_default();
            found.extend(pids.lines().filter_map(|pid| pid.parse().ok()).filter(|pid| *pid != 0).map(|pid| (pid, id)));
        });
        found
    }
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

/// An existing mount whose root is that of PID 1's cgroup namespace. One whose root is above it
/// belongs to the outer machine, and a fresh mount could reset the host's mount options.
fn root_mount() -> Option<PathBuf> {
    let find = || {
        // `mountinfo` gives roots as the reader's cgroup namespace sees them.
        let inode = |pid: &str| fs::metadata(format!("/proc/{pid}/ns/cgroup")).map(|status| status.ino()).ok();
        if inode("1").is_some_and(|node| Some(node) != inode("self")) {
            rustix::thread::move_into_link_name_space(File::open("/proc/1/ns/cgroup").ok()?.as_fd(), None).ok()?;
        }
        [(std::process::id(), "/"), (1, "/proc/1/root")].into_iter().find_map(|(pid, prefix)| {
            let mounts = Process::new(pid as i32).ok()?.mountinfo().ok()?.0;
            mounts.iter().find_map(|mount| {
                let path = Path::new(prefix).join(mount.mount_point.strip_prefix("/").ok()?);
                let is_visible = || mount_id(&path) == Some(mount.mnt_id as u64);
                (mount.fs_type == "cgroup2" && mount.root == "/" && is_visible()).then_some(path)
            })
        })
    };
    std::thread::spawn(find).join().ok()?
}

fn mount_id(path: &Path) -> Option<u64> {
    use rustix::fs::{AtFlags, CWD, StatxFlags, statx};
    statx(CWD, path, AtFlags::empty(), StatxFlags::MNT_ID).ok().map(|status| status.stx_mnt_id)
}
