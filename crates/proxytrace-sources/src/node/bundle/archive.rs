//! One pass over a tar archive. It keeps the few files that may be read, and notes only that the others exist.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
    hash::BuildHasher,
    io::{self, BufRead, BufReader, ErrorKind, Read},
};

use anyhow::{Result, bail, ensure};
use flate2::bufread::MultiGzDecoder;
use liblzma::{
    bufread::XzDecoder,
    stream::{CONCATENATED, Stream},
};
use proxytrace_core::{catalog::sos, event::UnixMillis, text::parent};
use tar::EntryType;

use super::path_kind::{PathKind, joined};

const MAX_UNPACKED_BYTES: u64 = 8 << 30;
const MAX_ENTRIES: usize = 2_000_000;
/// `xz -9` needs 65 MiB.
const MAX_WINDOW_BYTES: u64 = 256 << 20;
/// A long name, or other notes before an entry, are read whole.
const MAX_HEADER_BYTES: u64 = 1 << 20;
const LONGEST_PATH: usize = 4096;
/// For the files that are kept because they may be read.
const USUAL: SizeLimits = SizeLimits { one_file: 128 << 10, all_files: 12 << 20 };
/// For the files that have been asked for.
const WANTED: SizeLimits = SizeLimits { one_file: 8 << 20, all_files: 28 << 20 };
const MAX_NAME_BYTES: usize = 12 << 20;
/// About what a kept path costs beside its name.
const BYTES_PER_PATH: usize = 128;

struct SizeLimits {
    one_file: u64,
    all_files: usize,
}

#[derive(Default)]
pub struct Archive {
    kept: BTreeMap<String, Kept>,
    /// The hash of every path, in order. Its lowest bit marks a directory.
    hashes: Vec<u64>,
    /// The paths to keep beside the usual ones.
    wanted: BTreeSet<String>,
    /// The paths that were asked for and had not been kept.
    missed: RefCell<BTreeSet<String>>,
    name_bytes: usize,
    file_bytes: usize,
    pub damage: Option<String>,
}

enum Kept {
    /// What the path is and, if it is a file that fits the limits, its bytes.
    Path(PathKind, Option<Vec<u8>>),
    /// The path that the link is another name for.
    HardLink(String),
}

/// A reader that fails once it has given more bytes than `allowed`. The tar library would read a header of any size.
struct LimitedReader<'a, R> {
    inner: R,
    allowed: &'a Cell<u64>,
}

impl<R: Read> Read for LimitedReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        let Some(left) = self.allowed.get().checked_sub(count as u64) else {
            return Err(io::Error::new(ErrorKind::FileTooLarge, "an entry's header is larger than 1 MiB"));
        };
        self.allowed.set(left);
        Ok(count)
    }
}

fn decompressed(source: impl Read + 'static) -> Result<Box<dyn Read>> {
    let mut source = BufReader::with_capacity(256 << 10, source);
    Ok(match source.fill_buf()? {
        [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(source)),
        [0xfd, b'7', b'z', ..] => {
            Box::new(XzDecoder::new_stream(source, Stream::new_stream_decoder(MAX_WINDOW_BYTES, CONCATENATED)?))
        }
        [b'P', b'K', 3, 4, ..] | [b'B', b'Z', b'h', ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] => {
            bail!("zip, bzip2 and zstd are not read: unpack it, and give the folder")
        }
        _ => Box::new(source),
    })
}

/// The path without empty names and dots. `None` if it is empty, is too long, or leads upwards.
fn normalize(path: &[u8]) -> Option<String> {
    let path = String::from_utf8_lossy(path);
    let names: Vec<&str> = path.split('/').filter(|name| !name.is_empty() && *name != ".").collect();
    if names.is_empty() || names.contains(&"..") || path.len() > LONGEST_PATH {
        return None;
    }
    Some(names.join("/"))
}

/// Whether the path is this directory, or lies below it.
fn is_within(path: &str, directory: &str) -> bool {
    path.strip_prefix(directory).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn hash(path: &str, is_directory: bool) -> u64 {
    foldhash::quality::FixedState::default().hash_one(path) << 1 | u64::from(is_directory)
}

/// The path as it is, and without what may be a top folder.
fn with_and_without_top(path: &str) -> impl Iterator<Item = &str> {
    [path].into_iter().chain(path.split_once('/').map(|(_, rest)| rest))
}

impl Archive {
    pub fn read(source: impl Read + 'static, wanted: BTreeSet<String>) -> Result<Self> {
        let allowed = Cell::new(MAX_HEADER_BYTES);
        let inner = BufReader::with_capacity(256 << 10, decompressed(source)?);
        let mut tar = tar::Archive::new(LimitedReader { inner, allowed: &allowed });
        let mut archive = Self { wanted, ..Self::default() };
        let mut unpacked = 0u64;
        let mut last_parent = String::new();
        for entry in tar.entries()? {
            let added = entry.and_then(|mut entry| {
                let header_bytes = MAX_HEADER_BYTES.saturating_sub(allowed.get());
                unpacked = unpacked.saturating_add(entry.size()).saturating_add(header_bytes);
                if unpacked > MAX_UNPACKED_BYTES {
                    return Err(io::Error::new(ErrorKind::FileTooLarge, "it unpacks to more than 8 GiB"));
                }
                allowed.set(entry.size());
                archive.add(&mut entry, &mut last_parent)?;
                io::copy(&mut entry, &mut io::sink())?;
                allowed.set(MAX_HEADER_BYTES);
                Ok(())
            });
            match added {
                Ok(()) => {}
                Err(error) if error.kind() == ErrorKind::FileTooLarge => bail!("{error}, which is past the limit"),
                Err(error) if error.to_string().contains("memory limit") => {
                    bail!("its xz window is past the limit of 256 MiB")
                }
                Err(_) if archive.hashes.is_empty() => bail!("it is neither a folder nor a tar archive"),
                // The library's message is not shown, because it may quote a header's bytes.
                Err(_) => {
                    archive.damage =
                        Some("it is cut short or damaged, and only the files before that were read".to_owned());
                    break;
                }
            }
            ensure!(
                archive.hashes.len() <= MAX_ENTRIES,
                "it has more than {MAX_ENTRIES} entries, which is past the limit"
            );
            ensure!(archive.name_bytes <= MAX_NAME_BYTES, "its folders of settings have more entries than any node's");
        }
        archive.hashes.sort_unstable();
        Ok(archive)
    }

    /// Whether every name in this directory is kept.
    fn is_listed(&self, directory: &str) -> bool {
        let is_usual = |directory: &str| {
            sos::USUAL_TREES.iter().any(|tree| is_within(directory, tree))
                || sos::USUAL_DIRECTORIES.contains(&directory)
        };
        let may_be_top_folder =
            !directory.contains('/') && !sos::TOP_NAMES.contains(&directory) && !sos::BULKY.contains(&directory);
        may_be_top_folder || with_and_without_top(directory).any(is_usual) || self.wanted.contains(directory)
    }

    fn keep(&mut self, path: &str, kept: Kept) {
        self.name_bytes += path.len() + BYTES_PER_PATH;
        self.kept.insert(path.to_owned(), kept);
    }

    fn add(&mut self, entry: &mut tar::Entry<impl Read>, last_parent: &mut String) -> io::Result<()> {
        let Some(path) = normalize(&entry.path_bytes()) else { return Ok(()) };
        self.add_directories(parent(&path), last_parent);
        let kind = entry.header().entry_type();
        self.hashes.push(hash(&path, kind.is_dir()));
        let is_wanted = self.wanted.contains(&path)
            || with_and_without_top(&path).any(|path| sos::files().any(|own| own[1..] == *path));
        if !is_wanted && !self.is_listed(parent(&path)) {
            return Ok(());
        }
        let target = entry.link_name_bytes().map(|target| target.into_owned()).unwrap_or_default();
        self.name_bytes += target.len();
        let kept = match kind {
            EntryType::Directory => Kept::Path(PathKind::Directory, None),
            EntryType::Symlink => Kept::Path(PathKind::Link(String::from_utf8_lossy(&target).into_owned()), None),
            EntryType::Link => Kept::HardLink(normalize(&target).unwrap_or_default()),
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                let is_asked_for = is_wanted || self.wanted.contains(parent(&path));
                let limits = if is_asked_for { WANTED } else { USUAL };
                let size = entry.size();
                let modified = (entry.header().mtime().unwrap_or(0) as UnixMillis).saturating_mul(1000);
                let mut bytes = None;
                if size <= limits.one_file && self.file_bytes + size as usize <= limits.all_files {
                    self.file_bytes += size as usize;
                    entry.read_exact(bytes.insert(vec![0; size as usize]))?;
                }
                Kept::Path(PathKind::File { size, modified }, bytes)
            }
            _ => Kept::Path(PathKind::Other, None),
        };
        self.keep(&path, kept);
        Ok(())
    }

    /// Adds a directory and its ancestors, which need not have entries of their own. Those of `last` are added already.
    fn add_directories(&mut self, directory: &str, last: &mut String) {
        let mut ancestor = directory;
        while !ancestor.is_empty() && !is_within(last, ancestor) {
            self.hashes.push(hash(ancestor, true));
            if self.is_listed(parent(ancestor)) && !self.kept.contains_key(ancestor) {
                self.keep(ancestor, Kept::Path(PathKind::Directory, None));
            }
            ancestor = parent(ancestor);
        }
        directory.clone_into(last);
    }

    fn note_missed(&self, path: &str) -> io::Error {
        self.missed.borrow_mut().insert(path.to_owned());
        io::Error::other("it was not kept in memory: unpack the archive, and give the folder")
    }

    pub fn missed(&self) -> BTreeSet<String> {
        self.missed.borrow().clone()
    }

    /// The path that a hard link leads to or else the path itself, what is there, and its bytes if they were kept.
    fn find<'a>(&'a self, path: &'a str) -> io::Result<(&'a str, &'a PathKind, Option<&'a Vec<u8>>)> {
        let path = if let Some(Kept::HardLink(first)) = self.kept.get(path) { first } else { path };
        let exists = |is_directory| self.hashes.binary_search(&hash(path, is_directory)).is_ok();
        match self.kept.get(path) {
            Some(Kept::Path(kind, bytes)) => Ok((path, kind, bytes.as_ref())),
            None if exists(false) => Err(self.note_missed(path)),
            None if exists(true) => Ok((path, &PathKind::Directory, None)),
            _ => Err(ErrorKind::NotFound.into()),
        }
    }

    pub fn kind(&self, path: &str) -> io::Result<PathKind> {
        self.find(path).map(|(_, kind, _)| kind.clone())
    }

    pub fn bytes(&self, path: &str) -> io::Result<Vec<u8>> {
        let (path, _, bytes) = self.find(path)?;
        bytes.cloned().ok_or_else(|| self.note_missed(path))
    }

    pub fn names(&self, directory: &str) -> io::Result<Vec<String>> {
        if !self.is_listed(directory) {
            return Err(self.note_missed(directory));
        }
        let start = joined(directory, "");
        let below = self.kept.range(start.clone()..).map_while(move |(path, _)| path.strip_prefix(&start));
        Ok(below.filter(|name| !name.contains('/')).map(str::to_owned).collect())
    }
}
