//! Follows a path one name at a time, and notes who could have made it lead somewhere else.

use std::{io, os::fd::OwnedFd};

use proxytrace_core::event::UnixMillis;
use proxytrace_sources::node::overlay::WritableBy;
use rustix::{
    fs::{FileType, Mode, OFlags, Stat},
    io::Errno,
};

const MAX_LINKS: usize = 40;

fn writers_of(status: &Stat) -> WritableBy {
    let mode = Mode::from_raw_mode(status.st_mode);
    let kind = FileType::from_raw_mode(status.st_mode);
    // In a sticky directory, nobody can replace what someone else owns.
    let mode_matters = kind != FileType::Symlink && !(kind == FileType::Directory && mode.contains(Mode::SVTX));
    // A user's files often belong to a group of that user alone.
    let is_group_writable = mode.contains(Mode::WGRP) && status.st_gid != 0 && status.st_uid == 0;
    match status.st_uid {
        _ if mode_matters && (mode.contains(Mode::WOTH) || is_group_writable) => WritableBy::SeveralUsers,
        0 => WritableBy::RootOnly,
        uid => WritableBy::User(uid),
    }
}

/// Where a path ends.
pub struct Location {
    /// The last directory on the way that exists. It stays that one, whatever is renamed afterwards.
    pub directory: OwnedFd,
    /// The directories between that one and the file.
    pub missing: Vec<String>,
    pub name: String,
    /// The file, not opened for reading, if it exists.
    pub file: Option<OwnedFd>,
    /// The path without links.
    pub real_path: String,
    pub writable_by: WritableBy,
    /// Someone other than root could have made a link on the way, and it leads to what is not theirs.
    pub follows_untrusted_link: bool,
    /// When the path last came to lead to other contents: the file changed, a link was made, or a folder was renamed.
    /// It is absent if the file does not exist.
    pub changed: Option<UnixMillis>,
}

/// Follows `path` below `root`, as if that were the root of all files.
pub fn to(root: &OwnedFd, path: &str) -> io::Result<Location> {
    let mut remaining: Vec<String> = reversed_names(path);
    let mut walked: Vec<(String, OwnedFd)> = Vec::new();
    let mut writable_by = WritableBy::RootOnly;
    // Who could have made the latest link on the way.
    let mut link_maker = WritableBy::RootOnly;
    let mut links = 0;
    let mut changed = None;
    while let Some(name) = remaining.pop() {
        if name == ".." {
            walked.pop();
            continue;
        }
        let directory = walked.last().map_or(root, |(_, directory)| directory);
        let entry = match rustix::fs::openat(
            directory,
            &name,
            OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC,
            Mode::empty(),
        ) {
            Ok(entry) => entry,
            Err(Errno::NOENT) if !remaining.iter().any(|name| name == "..") => {
                let rest = [name].into_iter().chain(remaining.into_iter().rev()).collect();
                return location(root, walked, rest, None, writable_by, link_maker != WritableBy::RootOnly);
            }
            Err(error) => return Err(error.into()),
        };
        let status = rustix::fs::fstat(&entry)?;
        writable_by = writable_by.and(writers_of(&status));
        let is_link = FileType::from_raw_mode(status.st_mode) == FileType::Symlink;
        if is_link || remaining.is_empty() || was_renamed(&status, directory) {
            changed = changed.max(Some(status_changed(&status)));
        }
        if is_link {
            links += 1;
            if links > MAX_LINKS {
                return Err(Errno::LOOP.into());
            }
            link_maker = writable_by;
            let target = rustix::fs::readlinkat(&entry, "", Vec::new())?.into_string().map_err(io::Error::other)?;
            if target.starts_with('/') {
                walked.clear();
            }
            remaining.extend(reversed_names(&target));
        } else if remaining.is_empty() {
            let is_link_makers_own =
                link_maker == WritableBy::RootOnly || link_maker == WritableBy::User(status.st_uid);
            let found = location(root, walked, vec![name], Some(entry), writable_by, !is_link_makers_own)?;
            return Ok(Location { changed, ..found });
        } else {
            walked.push((name, entry));
        }
    }
    Err(Errno::ISDIR.into())
}

/// `cp -p` and `mv` keep a file's modification time, but not this one.
fn status_changed(status: &Stat) -> UnixMillis {
    status.st_ctime.saturating_mul(1000).saturating_add(status.st_ctime_nsec as i64 / 1_000_000)
}

/// A new entry sets both times of a folder. Renaming it sets only its status time, and modifies its parent.
fn was_renamed(folder: &Stat, parent: &OwnedFd) -> bool {
    let is_status_newer = (folder.st_ctime, folder.st_ctime_nsec) != (folder.st_mtime, folder.st_mtime_nsec);
    // The two times of one rename may fall on either side of a second.
    is_status_newer
        && rustix::fs::fstat(parent).is_ok_and(|parent| parent.st_mtime >= folder.st_ctime.saturating_sub(1))
}

/// The last name comes first, so that `pop` gives the next.
fn reversed_names(path: &str) -> Vec<String> {
    path.rsplit('/').filter(|name| !name.is_empty() && *name != ".").map(str::to_owned).collect()
}

fn location(
    root: &OwnedFd,
    mut walked: Vec<(String, OwnedFd)>,
    mut rest: Vec<String>,
    file: Option<OwnedFd>,
    writable_by: WritableBy,
    follows_untrusted_link: bool,
) -> io::Result<Location> {
    let real_path = walked.iter().map(|(name, _)| name).chain(&rest).map(|name| format!("/{name}")).collect();
    let directory = match walked.pop() {
        Some((_, directory)) => directory,
        None => root.try_clone()?,
    };
    let name = rest.pop().unwrap_or_default();
    Ok(Location { directory, missing: rest, name, file, real_path, writable_by, follows_untrusted_link, changed: None })
}
