//! From the cgroup id in a record to its path, without a search.

use std::{
    fs::{self, File},
    io,
    os::{
        fd::{AsRawFd, FromRawFd, OwnedFd},
        unix::fs::MetadataExt,
    },
    path::{Path, PathBuf},
};

const FILEID_KERNFS: i32 = 0xfe;

#[repr(C)]
struct Handle {
    bytes: u32,
    kind: i32,
    id: u64,
}

/// The path below `mount`; `None` if that cgroup is gone.
pub fn path(mount: &Path, id: u64) -> io::Result<Option<PathBuf>> {
    let mount = File::open(mount)?;
    let mut handle = Handle { bytes: 8, kind: FILEID_KERNFS, id };
    // SAFETY: `handle` is a `struct file_handle` followed by the 8 bytes that it announces.
    let descriptor =
        unsafe { libc::open_by_handle_at(mount.as_raw_fd(), (&raw mut handle).cast(), libc::O_PATH | libc::O_CLOEXEC) };
    if descriptor < 0 {
        let error = io::Error::last_os_error();
        return if error.kind() == io::ErrorKind::StaleNetworkFileHandle { Ok(None) } else { Err(error) };
    }
    // SAFETY: the call returned a new descriptor, which nothing else owns.
    let directory = unsafe { OwnedFd::from_raw_fd(descriptor) };
    let path_of = |descriptor: i32| fs::read_link(format!("/proc/self/fd/{descriptor}"));
    let full_path = path_of(directory.as_raw_fd())?;
    Ok(full_path.strip_prefix(path_of(mount.as_raw_fd())?).ok().map(Path::to_owned))
}

/// Whether this process may look up the cgroups below this one.
pub fn is_usable(cgroup: &Path) -> bool {
    fs::metadata(cgroup).and_then(|status| path(cgroup, status.ino())).is_ok()
}
