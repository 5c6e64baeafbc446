//! What the kernel says of the attached programs: whether they still run, and how often it skipped one.

use std::{
    fs,
    os::{
        fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd},
        unix::fs::MetadataExt,
    },
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use aya::Ebpf;

/// Dropping these detaches everything, and so does the death of this process.
pub struct Hooks {
    pub programs: Ebpf,
    pub links: Vec<OwnedFd>,
    pub cgroup: Option<WatchedCgroup>,
}

/// A cgroup that may be removed, and perhaps made anew under the same name.
pub struct WatchedCgroup {
    path: PathBuf,
    inode: u64,
}

impl WatchedCgroup {
    pub fn at(path: &Path) -> Result<Self> {
        let status = fs::metadata(path).with_context(|| format!("the cgroup {} is gone", path.display()))?;
        Ok(Self { path: path.to_owned(), inode: status.ino() })
    }

    fn exists(&self) -> bool {
        fs::metadata(&self.path).is_ok_and(|status| status.ino() == self.inode)
    }
}

impl Hooks {
    /// Another program can detach a link. A cgroup's removal detaches it only once the last socket is gone,
    /// and in version 1 never, so the directory is checked too.
    pub fn are_attached(&self) -> bool {
        let has_cgroup = |link: &OwnedFd| number_in_fdinfo(link.as_fd(), "cgroup_id") != Some(0);
        self.cgroup.as_ref().is_none_or(WatchedCgroup::exists) && self.links.iter().all(has_cgroup)
    }

    /// How often the kernel skipped this program because it would have interrupted itself. Before Linux 5.12 it never does.
    pub fn skips_of(&self, name: &str) -> u64 {
        let program = self.programs.program(name).and_then(|program| program.fd().ok());
        program.and_then(|program| number_in_fdinfo(program.as_fd(), "recursion_misses")).unwrap_or(0)
    }
}

fn number_in_fdinfo(descriptor: BorrowedFd, field: &str) -> Option<u64> {
    let info = fs::read_to_string(format!("/proc/self/fdinfo/{}", descriptor.as_raw_fd())).ok()?;
    info.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')?.trim().parse().ok())
}
