//! The files of a running system below one directory, and nothing but regular files.

use std::{
    fs,
    io::{self, Read},
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::fs::MetadataExt,
    },
};

use proxytrace_core::event::UnixMillis;
use proxytrace_sources::node::{Names, ResolvedPath, Root, Store, overlay::WritableBy};
use rustix::fs::{FileType, Mode, OFlags, ResolveFlags};

use super::walk::{self, Location};

pub struct Live {
    directory: OwnedFd,
    /// The directory is the root of a container, so no link may lead out of it.
    is_nested: bool,
}

pub fn node_root() -> io::Result<Root> {
    Ok(Root::new(Live::of_node()?, ""))
}

/// The files below a directory. `prefix` is put before each path that is shown.
pub fn root_at(path: &str, prefix: &str) -> io::Result<Root> {
    let live = Live { is_nested: !prefix.is_empty(), ..Live::open(path)? };
    Ok(Root::new(live, prefix))
}

impl Live {
    /// PID 1's root, or this process's own where that may not be opened.
    pub fn of_node() -> io::Result<Self> {
        Self::open("/proc/1/root").or_else(|_| Self::open("/"))
    }

    pub fn open(path: &str) -> io::Result<Self> {
        let directory = rustix::fs::open(path, OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
        Ok(Self { directory, is_nested: false })
    }

    pub fn try_clone(&self) -> io::Result<Self> {
        Ok(Self { directory: self.directory.try_clone()?, is_nested: self.is_nested })
    }

    /// Finds a file without opening it, which for a device or a FIFO would have effects.
    fn locate(&self, path: &str) -> io::Result<OwnedFd> {
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        let resolve = || {
            rustix::fs::openat2(
                &self.directory,
                path,
                flags,
                Mode::empty(),
                ResolveFlags::IN_ROOT | ResolveFlags::NO_MAGICLINKS,
            )
        };
        Ok(match resolve() {
            // A rename elsewhere raced with a `..`.
            Err(rustix::io::Errno::AGAIN) => resolve(),
            // Before Linux 5.6. Only `audit` runs there, on a root that needs no confinement.
            Err(rustix::io::Errno::NOSYS) if !self.is_nested => {
                rustix::fs::openat(&self.directory, path.trim_start_matches('/'), flags, Mode::empty())
            }
            other => other,
        }?)
    }

    pub fn walk(&self, path: &str) -> io::Result<Location> {
        walk::to(&self.directory, path)
    }
}

impl Store for Live {
    fn exists(&self, path: &str) -> bool {
        self.locate(path).is_ok()
    }

    fn resolve_path(&self, path: &str) -> io::Result<ResolvedPath> {
        let Location { real_path, file, writable_by, follows_untrusted_link, .. } = self.walk(path)?;
        Ok(ResolvedPath { real_path, exists: file.is_some(), writable_by, follows_untrusted_link })
    }

    fn read(&self, path: &str, limit: u64) -> io::Result<Option<(Vec<u8>, UnixMillis)>> {
        let located = self.locate(path)?;
        let status = rustix::fs::fstat(&located)?;
        // A link to /dev/null is how a unit or a drop-in is masked.
        let is_dev_null = status.st_rdev == rustix::fs::makedev(1, 3);
        if is_dev_null || FileType::from_raw_mode(status.st_mode) == FileType::Directory {
            return Ok(None);
        }
        let modified = status.st_mtime.saturating_mul(1000).saturating_add(status.st_mtime_nsec as i64 / 1_000_000);
        Ok(Some((read_limited(&located, limit)?, modified)))
    }

    fn changed(&self, path: &str) -> Option<UnixMillis> {
        self.walk(path).ok()?.changed
    }

    fn names(&self, directory: &str) -> io::Result<Names<'_>> {
        let located = self.locate(directory)?;
        let entries = fs::read_dir(format!("/proc/self/fd/{}", located.as_raw_fd()))?;
        Ok(Box::new(entries.map(|entry| Ok(entry?.file_name()))))
    }

    fn open_file(&self, path: &str) -> io::Result<fs::File> {
        open_regular(&self.locate(path)?)
    }

    fn is_private(&self, path: &str) -> bool {
        let only_root_replaces = self.resolve_path(path).is_ok_and(|place| place.writable_by == WritableBy::RootOnly);
        only_root_replaces && self.open_file(path).is_ok_and(|file| is_private(&file))
    }

    fn nested(&self, init: u32) -> Option<Root> {
        let path = format!("/proc/{init}/root");
        root_at(&path, &path).ok()
    }

    fn is_bundle(&self) -> bool {
        false
    }
}

/// Whether only root can read the file. With an access list, the group's bits are the most that any entry grants.
pub fn is_private(file: &fs::File) -> bool {
    file.metadata().is_ok_and(|status| status.uid() == 0 && status.mode() & 0o077 == 0)
}

pub fn read_limited(located: &OwnedFd, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open_regular(located)?.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        return Err(io::Error::other(format!("it is larger than {} MiB", limit >> 20)));
    }
    Ok(bytes)
}

/// Opens what `located` refers to, if it is a regular file whose reads cannot block for ever.
pub fn open_regular(located: &OwnedFd) -> io::Result<fs::File> {
    // proc, sysfs, tracefs, debugfs and FUSE.
    const SYNTHETIC: [u64; 5] = [0x9fa0, 0x6265_6572, 0x7472_6163, 0x6462_6720, 0x6573_5546];
    let is_regular = FileType::from_raw_mode(rustix::fs::fstat(located)?.st_mode) == FileType::RegularFile;
    if !is_regular || SYNTHETIC.contains(&(rustix::fs::fstatfs(located)?.f_type as u64)) {
        return Err(io::Error::other("it is not a regular file"));
    }
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    Ok(rustix::fs::open(format!("/proc/self/fd/{}", located.as_raw_fd()), flags, Mode::empty())?.into())
}
