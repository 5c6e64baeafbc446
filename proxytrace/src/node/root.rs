//! Reads files below one root, and nothing but regular files.

use std::{
    fs,
    io::{self, ErrorKind, Read},
    os::fd::{AsRawFd, OwnedFd},
};

use rustix::fs::{FileType, Mode, OFlags, ResolveFlags};

use super::{
    lens::Lens,
    walk::{self, Location},
};
use crate::{
    catalog::SNAPD_STATE,
    event::{Assignment, Problem},
    settings::{File, Files},
};

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_STATE_BYTES: u64 = 8 << 20;
const MAX_DIRECTORY_ENTRIES: usize = 8192;

pub struct Root {
    directory: OwnedFd,
    /// Put before each path that is shown, so that it can be opened from the node.
    prefix: String,
    pub lens: Lens,
}

impl Root {
    /// PID 1's root, or this process's own where that may not be opened.
    pub fn of_node() -> io::Result<Self> {
        Self::open("/proc/1/root", "").or_else(|_| Self::open("/", ""))
    }

    pub fn open(path: &str, prefix: &str) -> io::Result<Self> {
        let directory = rustix::fs::open(path, OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
        Ok(Self { directory, prefix: prefix.to_owned(), lens: Lens::default() })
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
            Err(rustix::io::Errno::NOSYS) if self.prefix.is_empty() => {
                rustix::fs::openat(&self.directory, path.trim_start_matches('/'), flags, Mode::empty())
            }
            other => other,
        }?)
    }

    /// Where a path leads, and who has a say in that.
    pub fn walk(&self, path: &str) -> io::Result<Location> {
        walk::to(&self.directory, path)
    }

    /// A file's bytes as they are, and `None` if there is no such file.
    pub fn bytes(&self, path: &str) -> io::Result<Option<Vec<u8>>> {
        match self.locate(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            located => read_limited(&located?, MAX_FILE_BYTES).map(Some),
        }
    }

    pub fn exists(&self, path: &str) -> bool {
        self.locate(path).is_ok()
    }

    pub fn open_file(&self, path: &str) -> io::Result<fs::File> {
        open_regular(&self.locate(path)?)
    }

    pub fn text(&self, path: &str) -> Option<String> {
        Some(self.read(path).ok()??.text)
    }

    fn read_file(&self, path: &str) -> io::Result<Option<File>> {
        let located = self.locate(path)?;
        let status = rustix::fs::fstat(&located)?;
        // A link to /dev/null is how a unit or a drop-in is masked.
        if status.st_rdev == rustix::fs::makedev(1, 3) || FileType::from_raw_mode(status.st_mode) == FileType::Directory
        {
            return Ok(None);
        }
        let limit = if path == SNAPD_STATE { MAX_STATE_BYTES } else { MAX_FILE_BYTES };
        let mut bytes = read_limited(&located, limit)?;
        if self.lens.is_in_use() {
            let location = self.walk(path)?;
            if self.lens.hides(location.controller) {
                return Ok(None);
            }
            bytes = self.lens.drafts.get(&location.real_path).cloned().unwrap_or(bytes);
        }
        if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") {
            return Err(io::Error::other(
                "it is saved as UTF-16, which its reader does not understand: save it as UTF-8",
            ));
        }
        let modified = status.st_mtime.saturating_mul(1000).saturating_add(status.st_mtime_nsec as i64 / 1_000_000);
        Ok(Some(File {
            path: format!("{}{path}", self.prefix),
            text: String::from_utf8_lossy(&bytes).into_owned(),
            modified,
        }))
    }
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

impl Files for Root {
    fn read(&self, path: &str) -> Result<Option<File>, Problem> {
        self.read_file(path).or_else(|error| {
            let reason = match error.kind() {
                ErrorKind::NotFound | ErrorKind::NotADirectory => return Ok(self.lens.new_file(path)),
                ErrorKind::PermissionDenied => "permission denied: use sudo".to_owned(),
                _ => error.to_string(),
            };
            Err(Problem { path: format!("{}{path}", self.prefix), reason })
        })
    }

    fn list(&self, directory: &str) -> Vec<String> {
        let mut names = self.lens.new_names(directory);
        if let Ok(located) = self.locate(directory) {
            let entries =
                fs::read_dir(format!("/proc/self/fd/{}", located.as_raw_fd())).into_iter().flatten().flatten();
            names.extend(entries.take(MAX_DIRECTORY_ENTRIES).filter_map(|entry| entry.file_name().into_string().ok()));
        }
        names.sort();
        names.dedup();
        names
    }

    fn notice_login(&self, line: &Assignment, value: &str) {
        self.lens.notice_login(line, value);
    }
}
