//! One pass over a tar archive. It keeps the few files that may be read, and of the rest only that they exist.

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
use proxytrace_core::{catalog::sos, event::UnixMillis};
use tar::EntryType;

use super::entry::{Entry, joined};

const MAX_UNPACKED_BYTES: u64 = 8 << 30;
const MAX_ENTRIES: usize = 2_000_000;
/// `xz -9` needs 65 MiB.
const MAX_WINDOW_BYTES: u64 = 256 << 20;
/// A long name, or other notes before an entry, are read whole.
const MAX_HEADER_BYTES: u64 = 1 << 20;
const LONGEST_PATH: usize = 4096;
/// The limits on one file and on all: for those that may be read, and for those that have been asked for.
const USUAL: (u64, usize) = (128 << 10, 12 << 20);
const WANTED: (u64, usize) = (8 << 20, 28 << 20);
const MAX_NAME_BYTES: usize = 12 << 20;

#[derive(Default)]
pub struct Archive {
    kept: BTreeMap<String, Kept>,
    /// The hash of every path, in order. Its lowest bit marks a directory.
    hashes: Vec<u64>,
    wanted: BTreeSet<String>,
    missed: RefCell<BTreeSet<String>>,
    name_bytes: usize,
    file_bytes: usize,
    pub damage: Option<String>,
}

enum Kept {
    Entry(Entry, Option<Vec<u8>>),
    /// Another name of this path.
    HardLink(String),
}

/// A reader that gives no more than it is allowed to.
struct Rationed<'a, R>(R, &'a Cell<u64>);

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        let too_long = || io::Error::new(ErrorKind::FileTooLarge, "an entry's header is larger than 1 MiB");
        self.1.set(self.1.get().checked_sub(count as u64).ok_or_else(too_long)?);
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

/// Without empty names and dots. `None` for a path that leads upwards.
fn normal(path: &[u8]) -> Option<String> {
    let path = String::from_utf8_lossy(path);
    let names: Vec<&str> = path.split('/').filter(|name| !name.is_empty() && *name != ".").collect();
    (!names.is_empty() && !names.contains(&"..") && path.len() <= LONGEST_PATH).then(|| names.join("/"))
}

fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

fn hash(path: &str, is_directory: bool) -> u64 {
    foldhash::quality::FixedState::default().hash_one(path) << 1 | u64::from(is_directory)
}

/// The path as it is, and without what may be a top folder.
fn readings(path: &str) -> impl Iterator<Item = &str> {
    [path].into_iter().chain(path.split_once('/').map(|(_, rest)| rest))
}

impl Archive {
    pub fn read(source: impl Read + 'static, wanted: BTreeSet<String>) -> Result<Self> {
        let ration = Cell::new(MAX_HEADER_BYTES);
        let mut tar = tar::Archive::new(Rationed(BufReader::with_capacity(256 << 10, decompressed(source)?), &ration));
        let mut archive = Self { wanted, ..Self::default() };
        let (mut unpacked, mut last_parent) = (0u64, String::new());
        for entry in tar.entries()? {
            let added = entry.and_then(|mut entry| {
                unpacked = unpacked
                    .saturating_add(entry.size())
                    .saturating_add(MAX_HEADER_BYTES - ration.get().min(MAX_HEADER_BYTES));
                if unpacked > MAX_UNPACKED_BYTES {
                    return Err(io::Error::new(ErrorKind::FileTooLarge, "it unpacks to more than 8 GiB"));
                }
                ration.set(entry.size());
                archive.add(&mut entry, &mut last_parent)?;
                io::copy(&mut entry, &mut io::sink())?;
                ration.set(MAX_HEADER_BYTES);
                Ok(())
            });
            match added {
                Ok(()) => {}
                Err(error) if error.kind() == ErrorKind::FileTooLarge => bail!("{error}, which is past the limit"),
                Err(error) if error.to_string().contains("memory limit") => {
                    bail!("its xz window is past the limit of 256 MiB")
                }
                Err(_) if archive.hashes.is_empty() => bail!("it is neither a folder nor a tar archive"),
                // The library's words may quote a header's bytes.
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
            let is_below =
                |tree: &&str| directory.strip_prefix(tree).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
            sos::USUAL_TREES.iter().any(is_below) || sos::USUAL_DIRECTORIES.contains(&directory)
        };
        let is_top =
            !directory.contains('/') && !sos::TOP_NAMES.contains(&directory) && !sos::BULKY.contains(&directory);
        is_top || readings(directory).any(is_usual) || self.wanted.contains(directory)
    }

    fn keep(&mut self, path: &str, kept: Kept) {
        self.name_bytes += path.len() + 128;
        self.kept.insert(path.to_owned(), kept);
    }

    fn add(&mut self, entry: &mut tar::Entry<impl Read>, last_parent: &mut String) -> io::Result<()> {
        let Some(path) = normal(&entry.path_bytes()) else { return Ok(()) };
        self.add_directories(parent(&path), last_parent);
        let kind = entry.header().entry_type();
        self.hashes.push(hash(&path, kind.is_dir()));
        let is_wanted =
            self.wanted.contains(&path) || readings(&path).any(|path| sos::files().any(|own| own[1..] == *path));
        if !is_wanted && !self.is_listed(parent(&path)) {
            return Ok(());
        }
        let target = entry.link_name_bytes().map(|target| target.into_owned()).unwrap_or_default();
        self.name_bytes += target.len();
        let kept = match kind {
            EntryType::Directory => Kept::Entry(Entry::Directory, None),
            EntryType::Symlink => Kept::Entry(Entry::Link(String::from_utf8_lossy(&target).into_owned()), None),
            EntryType::Link => Kept::HardLink(normal(&target).unwrap_or_default()),
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                let is_asked_for = is_wanted || self.wanted.contains(parent(&path));
                let (size, (each, all)) = (entry.size(), if is_asked_for { WANTED } else { USUAL });
                let modified = (entry.header().mtime().unwrap_or(0) as UnixMillis).saturating_mul(1000);
                let mut bytes = None;
                if size <= each && self.file_bytes + size as usize <= all {
                    self.file_bytes += size as usize;
                    entry.read_exact(bytes.insert(vec![0; size as usize]))?;
                }
                Kept::Entry(Entry::File { size, modified }, bytes)
            }
            _ => Kept::Entry(Entry::Other, None),
        };
        self.keep(&path, kept);
        Ok(())
    }

    /// An archive need not have an entry for each directory.
    fn add_directories(&mut self, directory: &str, last: &mut String) {
        let mut ancestor = directory;
        while !ancestor.is_empty()
            && !last.strip_prefix(ancestor).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        {
            self.hashes.push(hash(ancestor, true));
            if self.is_listed(parent(ancestor)) && !self.kept.contains_key(ancestor) {
                self.keep(ancestor, Kept::Entry(Entry::Directory, None));
            }
            ancestor = parent(ancestor);
        }
        directory.clone_into(last);
    }

    fn miss(&self, path: &str) -> io::Error {
        self.missed.borrow_mut().insert(path.to_owned());
        io::Error::other("it was not kept in memory: unpack the archive, and give the folder")
    }

    pub fn missed(&self) -> BTreeSet<String> {
        self.missed.borrow().clone()
    }

    fn find<'a>(&'a self, path: &'a str) -> io::Result<(&'a str, &'a Entry, Option<&'a Vec<u8>>)> {
        let path = if let Some(Kept::HardLink(first)) = self.kept.get(path) { first } else { path };
        let exists = |is_directory| self.hashes.binary_search(&hash(path, is_directory)).is_ok();
        match self.kept.get(path) {
            Some(Kept::Entry(entry, bytes)) => Ok((path, entry, bytes.as_ref())),
            None if exists(false) => Err(self.miss(path)),
            None if exists(true) => Ok((path, &Entry::Directory, None)),
            _ => Err(ErrorKind::NotFound.into()),
        }
    }

    pub fn entry(&self, path: &str) -> io::Result<Entry> {
        self.find(path).map(|(_, entry, _)| entry.clone())
    }

    pub fn bytes(&self, path: &str) -> io::Result<Vec<u8>> {
        let (path, _, bytes) = self.find(path)?;
        bytes.cloned().ok_or_else(|| self.miss(path))
    }

    pub fn names(&self, directory: &str) -> io::Result<Vec<String>> {
        if !self.is_listed(directory) {
            return Err(self.miss(directory));
        }
        let start = joined(directory, "");
        let below = self.kept.range(start.clone()..).map_while(move |(path, _)| path.strip_prefix(&start));
        Ok(below.filter(|name| !name.contains('/')).map(str::to_owned).collect())
    }
}
