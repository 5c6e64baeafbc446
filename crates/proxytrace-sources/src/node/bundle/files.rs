//! Follows paths within a bundle, as if it were the root of all files.

use std::{
    collections::BTreeSet,
    fs,
    io::{self, ErrorKind, Read},
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

use anyhow::{Context, Result, bail};
use proxytrace_core::{catalog::sos, event::UnixMillis};

use super::{
    archive::Archive,
    entry::{Entry, joined},
};
use crate::node::root::Names;

const MAX_LINKS: usize = 40;
const MAX_TOP_FOLDERS: usize = 4;
/// A collector leaves out what lies below these, which is the system's own. A link to `/dev/null` masks a unit.
const NEVER_COLLECTED: [&str; 7] = ["dev", "usr", "lib", "lib64", "run", "proc", "sys"];

/// The names in a folder, each of which may fail to be read.
pub struct Bundle {
    source: Source,
    /// The folder in it that is the node's root.
    top: String,
}

enum Source {
    Folder(PathBuf),
    Archive(Archive),
}

impl Bundle {
    /// One without any file.
    pub fn empty() -> Self {
        Self { source: Source::Archive(Archive::default()), top: String::new() }
    }

    /// Of an archive, the usual files are kept, and those in `wanted`.
    pub fn open(path: &Path, wanted: BTreeSet<String>) -> Result<Self> {
        let source = match fs::metadata(path)?.is_dir() {
            true => fs::read_dir(path).map(|_| Source::Folder(path.to_owned()))?,
            false => Source::Archive(Archive::read(fs::File::open(path)?, wanted)?),
        };
        let mut bundle = Self { source, top: String::new() };
        for _ in 0..=MAX_TOP_FOLDERS {
            let names = match bundle.source.names(&bundle.top) {
                Ok(names) => names.collect::<io::Result<Vec<_>>>()?,
                Err(_) if !bundle.missed().is_empty() => Vec::new(),
                Err(error) => return Err(error.into()),
            };
            let names: Vec<String> = names.iter().map(|name| name.to_string_lossy().into_owned()).collect();
            let is_directory =
                |name: &&String| matches!(bundle.source.entry(&joined(&bundle.top, name)), Ok(Entry::Directory));
            // An archive that a Mac has made has a twin of each folder.
            let folders: Vec<&String> =
                names.iter().filter(is_directory).filter(|name| !name.starts_with(['.', '_'])).collect();
            match folders[..] {
                _ if folders.iter().any(|name| sos::TOP_NAMES.contains(&name.as_str())) => return Ok(bundle),
                [only] => bundle.top = joined(&bundle.top, only),
                _ => break,
            }
        }
        // Deep in an archive, the names are read in another pass.
        if !bundle.missed().is_empty() {
            return Ok(bundle);
        }
        bundle
            .damage()
            .map_or(Ok(()), |damage| Err(anyhow::anyhow!("{damage}")))
            .context("it is damaged before any of a node's files")?;
        bail!("it has no folder `etc`, so it is not one node's files")
    }

    /// The paths that were asked for, are in the archive, and were not kept.
    pub fn missed(&self) -> BTreeSet<String> {
        if let Source::Archive(archive) = &self.source { archive.missed() } else { BTreeSet::new() }
    }

    /// The folders in it that lead to the node's root.
    pub fn top(&self) -> &str {
        &self.top
    }

    /// Why the end of an archive could not be read.
    pub fn damage(&self) -> Option<&str> {
        if let Source::Archive(archive) = &self.source { archive.damage.as_deref() } else { None }
    }

    /// The path within the node, and what is there.
    fn resolve(&self, path: &str) -> io::Result<(String, Entry)> {
        let names = |path: &str| {
            path.rsplit('/').filter(|name| !name.is_empty() && *name != ".").map(str::to_owned).collect::<Vec<_>>()
        };
        let (mut ahead, mut behind) = (names(path), Vec::new());
        let (mut last, mut links) = (Entry::Directory, 0);
        let mut is_link_itself = false;
        while let Some(name) = ahead.pop() {
            if !matches!(last, Entry::Directory) {
                return Err(ErrorKind::NotADirectory.into());
            }
            if name == ".." {
                behind.pop();
                continue;
            }
            behind.push(name);
            let entry = match self.source.entry(&joined(&self.top, &behind.join("/"))) {
                Err(error) if error.kind() == ErrorKind::NotFound && is_link_itself => {
                    return Err(dangling(&behind[0]));
                }
                entry => entry?,
            };
            match entry {
                Entry::Link(_) if links == MAX_LINKS => return Err(io::Error::other("its links run in a circle")),
                Entry::Link(target) => {
                    links += 1;
                    is_link_itself |= ahead.is_empty();
                    behind.pop();
                    if target.starts_with('/') {
                        behind.clear();
                    }
                    ahead.extend(names(&target));
                }
                entry => last = entry,
            }
        }
        Ok((behind.join("/"), last))
    }

    fn in_source(&self, real_path: &str) -> String {
        joined(&self.top, real_path).trim_end_matches('/').to_owned()
    }

    pub fn real_path(&self, path: &str) -> io::Result<String> {
        Ok(format!("/{}", self.resolve(path)?.0))
    }

    /// The bytes and the time of the last change. `None` for a directory.
    pub fn read(&self, path: &str, limit: u64) -> io::Result<Option<(Vec<u8>, UnixMillis)>> {
        match self.resolve(path)? {
            (_, Entry::Directory) => Ok(None),
            (_, Entry::File { size, .. }) if size > limit => {
                Err(io::Error::other(format!("it is larger than {} MiB", limit >> 20)))
            }
            (real, Entry::File { modified, .. }) => {
                Ok(Some((self.source.bytes(&self.in_source(&real), limit)?, modified)))
            }
            _ => Err(io::Error::other("it is not a regular file")),
        }
    }

    pub fn names(&self, directory: &str) -> io::Result<Names<'_>> {
        match self.resolve(directory)? {
            (real, Entry::Directory) => self.source.names(&self.in_source(&real)),
            _ => Err(ErrorKind::NotADirectory.into()),
        }
    }
}

/// The error for a link whose target, which lies below this top folder, is not in the bundle.
fn dangling(top_folder: &str) -> io::Error {
    if NEVER_COLLECTED.contains(&top_folder) {
        return ErrorKind::NotFound.into();
    }
    io::Error::other("it is a link, and the bundle lacks what it leads to")
}

/// Every path that these get has no link and no `..` in it.
impl Source {
    fn entry(&self, path: &str) -> io::Result<Entry> {
        let folder = match self {
            Self::Archive(archive) => return archive.entry(path),
            // There, such a name would be a path of its own.
            Self::Folder(_) if cfg!(windows) && path.contains(['\\', ':']) => return Err(ErrorKind::NotFound.into()),
            Self::Folder(folder) => folder,
        };
        let status = fs::symlink_metadata(folder.join(path))?;
        if status.is_symlink() {
            return Ok(Entry::Link(fs::read_link(folder.join(path))?.to_string_lossy().into_owned()));
        }
        if !status.is_file() {
            return Ok(if status.is_dir() { Entry::Directory } else { Entry::Other });
        }
        // An archive of the same files would have whole seconds.
        let seconds = status.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        Ok(Entry::File { size: status.len(), modified: (seconds as UnixMillis).saturating_mul(1000) })
    }

    fn bytes(&self, path: &str, limit: u64) -> io::Result<Vec<u8>> {
        match self {
            Self::Archive(archive) => archive.bytes(path),
            Self::Folder(folder) => {
                let mut bytes = Vec::new();
                fs::File::open(folder.join(path))?.take(limit).read_to_end(&mut bytes).map(|_| bytes)
            }
        }
    }

    fn names(&self, directory: &str) -> io::Result<Names<'_>> {
        Ok(match self {
            Self::Archive(archive) => Box::new(archive.names(directory)?.into_iter().map(|name| Ok(name.into()))),
            Self::Folder(folder) => Box::new(fs::read_dir(folder.join(directory))?.map(|entry| Ok(entry?.file_name()))),
        })
    }
}
