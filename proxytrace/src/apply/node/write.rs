//! Replaces files so that each is whole at every moment, and keeps all else about them.

use std::{
    fs::{File, Permissions},
    hash::BuildHasher,
    io::{self, Write},
    os::{
        fd::OwnedFd,
        unix::fs::{MetadataExt, PermissionsExt},
    },
    time::SystemTime,
};

use anyhow::{Context, Result, ensure};
use proxytrace_linux::node::{
    live::{is_private, open_regular, read_limited},
    walk::Location,
};
use rustix::{
    fs::{AtFlags, IFlags, Mode, OFlags, XattrFlags},
    io::Errno,
};
use serde::{Deserialize, Serialize};

use super::files::NodeFiles;

/// The kernel computes these from a file's contents.
const DERIVED_ATTRIBUTES: [&[u8]; 2] = [b"security.ima", b"security.evm"];
/// A new file gets one from its directory's default.
const ACCESS_LIST: &str = "system.posix_acl_access";
const LONGEST_ATTRIBUTE: usize = 64 << 10;
const MAX_FILE_BYTES: u64 = 2 << 20;

/// What one file must be now, and what it becomes. `None` is no file.
#[derive(Clone)]
pub struct Change {
    pub path: String,
    pub old: Option<Vec<u8>>,
    pub new: Option<Vec<u8>>,
    /// It gains a password, so only root may read it.
    pub is_private: bool,
    /// The time to give it, in place of the present.
    pub modified: Option<SystemTime>,
    /// Who could read the new contents when the file last had them. Nobody else will.
    pub access: Option<Access>,
}

/// Who may use a file.
#[derive(Clone, Serialize, Deserialize)]
pub struct Access {
    uid: u32,
    gid: u32,
    mode: u32,
    list: Option<Vec<u8>>,
}

impl Access {
    pub(super) fn of(file: &File) -> io::Result<Self> {
        let status = file.metadata()?;
        let mut value = vec![0; LONGEST_ATTRIBUTE];
        let list = match rustix::fs::fgetxattr(file, ACCESS_LIST, &mut value[..]) {
            Err(Errno::NODATA | Errno::OPNOTSUPP) => None,
            length => Some(value[..length?].to_vec()),
        };
        Ok(Self { uid: status.uid(), gid: status.gid(), mode: status.mode(), list })
    }
}

/// A change whose new contents lie beside the file. Dropping it takes them away.
struct Staged<'a> {
    change: &'a Change,
    directory: OwnedFd,
    name: String,
}

/// Stages every file before it replaces the first, so that a full disk changes nothing. `on_written` gets each file that is done.
pub fn write_all(files: &NodeFiles, changes: &[Change], mut on_written: impl FnMut(&Change)) -> Result<()> {
    let cannot_write = |change: &Change| format!("cannot write {}", change.path);
    let mut all = Vec::new();
    for change in changes {
        all.push(stage(files, change).with_context(|| cannot_write(change))?);
    }
    for staged in all {
        staged.commit().with_context(|| cannot_write(staged.change))?;
        on_written(staged.change);
    }
    Ok(())
}

/// No consumer reads a name that starts with a dot. The name is the same in each run, so the next run removes
/// what a killed one left.
fn staging_name(name: &str) -> String {
    format!(".proxytrace-{:016x}", foldhash::quality::FixedState::default().hash_one(name))
}

/// Removes what a killed run left beside this file.
pub(super) fn clean_up(files: &NodeFiles, path: &str) {
    if let Ok(location) = files.walk(path) {
        let _ = rustix::fs::unlinkat(&location.directory, staging_name(&location.name), AtFlags::empty());
    }
}

/// Opens the directory at the end of `names`, and makes those that are missing.
pub(super) fn make_directories(mut directory: OwnedFd, names: &[String], mode: u32) -> io::Result<OwnedFd> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    directory = rustix::fs::openat(&directory, ".", flags, Mode::empty())?;
    for name in names {
        match rustix::fs::mkdirat(&directory, name, Mode::from_raw_mode(mode)) {
            Ok(()) | Err(Errno::EXIST) => {}
            Err(error) => return Err(error.into()),
        }
        rustix::fs::fsync(&directory)?;
        directory = rustix::fs::openat(&directory, name, flags, Mode::empty())?;
        if rustix::fs::fstat(&directory)?.st_uid != rustix::process::geteuid().as_raw() {
            return Err(io::Error::other(format!("another user has just made {name}")));
        }
        // The umask may have narrowed the mode.
        rustix::fs::fchmod(&directory, Mode::from_raw_mode(mode))?;
    }
    Ok(directory)
}

fn stage<'a>(files: &NodeFiles, change: &'a Change) -> Result<Staged<'a>> {
    let Location { directory, missing, name, file, follows_untrusted_link, .. } = files.walk(&change.path)?;
    ensure!(!follows_untrusted_link, "it lies behind a link that a user other than root controls");
    let old = file.as_ref().map(open_regular).transpose()?;
    if let Some(old) = &old {
        let flags = rustix::fs::ioctl_getflags(old).unwrap_or(IFlags::empty());
        ensure!(!flags.intersects(IFlags::IMMUTABLE | IFlags::APPEND), "it is marked as immutable");
        ensure!(
            !change.is_private || is_private(old),
            "users other than root can read it, and it would hold a password"
        );
    }
    let staged = Staged { change, directory: make_directories(directory, &missing, 0o755)?, name };
    staged.check_unchanged()?;
    let Some(bytes) = &change.new else { return Ok(staged) };
    let staging = staging_name(&staged.name);
    let _ = rustix::fs::unlinkat(&staged.directory, &staging, AtFlags::empty());
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let mut new = File::from(rustix::fs::openat(&staged.directory, &staging, flags, Mode::RUSR | Mode::WUSR)?);
    new.write_all(bytes)?;
    match &old {
        Some(old) => copy_attributes(old, &new, change.access.as_ref())?,
        None => new.set_permissions(Permissions::from_mode(if change.is_private { 0o600 } else { 0o644 }))?,
    }
    if let Some(time) = change.modified {
        new.set_modified(time)?;
    }
    new.sync_all()?;
    Ok(staged)
}

/// The owner, the mode and the extended attributes, among which are SELinux's label and any access list.
fn copy_attributes(old: &File, new: &File, earlier: Option<&Access>) -> Result<()> {
    let present = Access::of(old)?;
    let access = earlier.unwrap_or(&present);
    std::os::unix::fs::fchown(new, Some(access.uid), Some(access.gid))?;
    let _ = rustix::fs::fremovexattr(new, ACCESS_LIST);
    let mut names = vec![0; LONGEST_ATTRIBUTE];
    let mut value = vec![0; LONGEST_ATTRIBUTE];
    let length = match rustix::fs::flistxattr(old, &mut names[..]) {
        Err(Errno::OPNOTSUPP) => 0,
        length => length?,
    };
    for name in names[..length].split(|byte| *byte == 0) {
        if name.is_empty() || name == ACCESS_LIST.as_bytes() || DERIVED_ATTRIBUTES.contains(&name) {
            continue;
        }
        let length = rustix::fs::fgetxattr(old, name, &mut value[..])?;
        rustix::fs::fsetxattr(new, name, &value[..length], XattrFlags::empty())
            .with_context(|| format!("its attribute {} cannot be kept", String::from_utf8_lossy(name)))?;
    }
    if let Some(list) = &access.list {
        rustix::fs::fsetxattr(new, ACCESS_LIST, list, XattrFlags::empty()).context("its access list cannot be kept")?;
    }
    // Permissions that have been taken away since are not given back.
    Ok(new.set_permissions(Permissions::from_mode(access.mode & present.mode))?)
}

impl Staged<'_> {
    fn check_unchanged(&self) -> Result<()> {
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let present = match rustix::fs::openat(&self.directory, &self.name, flags, Mode::empty()) {
            Err(Errno::NOENT) => None,
            file => Some(read_limited(&file?, MAX_FILE_BYTES)?),
        };
        ensure!(present == self.change.old, "it has changed since it was read");
        Ok(())
    }

    fn commit(&self) -> Result<()> {
        self.check_unchanged()?;
        let renamed = match self.change.new {
            Some(_) => rustix::fs::renameat(&self.directory, staging_name(&self.name), &self.directory, &self.name),
            None => rustix::fs::unlinkat(&self.directory, &self.name, AtFlags::empty()),
        };
        ensure!(renamed != Err(Errno::BUSY), "it is a mount point, which cannot be replaced");
        renamed?;
        Ok(rustix::fs::fsync(&self.directory)?)
    }
}

impl Drop for Staged<'_> {
    fn drop(&mut self) {
        let _ = rustix::fs::unlinkat(&self.directory, staging_name(&self.name), AtFlags::empty());
    }
}
