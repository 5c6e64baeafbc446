//! Takes out of a vendor's bundle what its collector's row names. Links are never followed.

use std::{
    collections::BTreeSet,
    fs,
    io::{self, BufRead, BufReader, Read},
    path::Path,
};

use anyhow::{Result, bail, ensure};
use proxytrace_core::{
    catalog::collectors::{Collector, CopiedFile, Lack},
    event::Problem,
    text::{file_name, parent},
};
use walkdir::WalkDir;

use super::{
    entries::{EntryKind, MAX_ENTRIES, MAX_UNPACKED_BYTES, Packed},
    layouts::{Top, fits, is_of_mac, relative_path},
    mapped::MappedFiles,
    path_kind::PathKind,
};
use crate::settings::{File, report};

const MAX_FILE_BYTES: u64 = 8 << 20;
/// For the files of all nodes, which are kept in memory.
const MAX_KEPT_BYTES: u64 = 64 << 20;
/// For one file of objects, without the logs in it.
const MAX_TEXT_BYTES: usize = 128 << 20;
const MAX_OBJECT_BYTES: usize = 1 << 30;
/// About what a kept file costs beside its bytes.
const BYTES_PER_FILE: u64 = 1024;
const LINE_BYTES: u64 = 1 << 20;
const LOG_START: &str = "==== START logs for container ";
const LOG_END: &str = "==== END logs for container ";
const CUT_IN_LOG: &str = "it was cut short inside a container's log, so objects may be missing";

/// Gets the path, the text and the default kind of each file of objects.
pub type ObjectSink<'a> = &'a mut dyn FnMut(&str, &str, &str);

/// What was found below one top folder.
pub struct CollectedNode {
    pub folder: String,
    pub collector: &'static Collector,
    pub files: MappedFiles,
    /// The files that list variables or facts, each with its path below the top.
    pub listings: Vec<(String, File)>,
    pub problems: Vec<Problem>,
    /// The files of `harmless_with` that the bundle has.
    present: BTreeSet<&'static str>,
}

pub struct Collected<'a> {
    pub nodes: Vec<CollectedNode>,
    add_objects: ObjectSink<'a>,
    kept_bytes: u64,
    object_bytes: usize,
}

impl CollectedNode {
    pub fn is_harmless(&self, lack: &Lack) -> bool {
        lack.is_harmless || lack.harmless_with.as_deref().is_some_and(|pattern| self.present.contains(pattern))
    }

    /// What the collector never keeps, and what follows from that.
    pub fn describe(&self, lack: &Lack) -> Problem {
        Problem::new(&lack.what, format!("{} does not collect it, so {}", self.collector.name, lack.so))
    }
}

impl<'a> Collected<'a> {
    fn new(tops: &[Top], add_objects: ObjectSink<'a>) -> Self {
        let node = |top: &Top| {
            Some(CollectedNode {
                folder: top.folder.clone(),
                collector: top.collector?,
                files: MappedFiles::default(),
                listings: Vec::new(),
                problems: Vec::new(),
                present: BTreeSet::new(),
            })
        };
        Self { nodes: tops.iter().filter_map(node).collect(), add_objects, kept_bytes: 0, object_bytes: 0 }
    }

    /// Reads a folder or an archive.
    pub fn read(path: &Path, tops: &[Top], add_objects: ObjectSink<'a>) -> Result<Self> {
        let mut collected = Self::new(tops, add_objects);
        if path.is_dir() {
            collected.add_folder(path)?;
            return Ok(collected);
        }
        ensure!(path.is_file(), "this collector's bundle is read twice, so it cannot come from a pipe: give the file");
        let damage = Packed::open(path)?.visit(&mut |entry| {
            match entry.kind {
                EntryKind::Path(PathKind::Directory) => {}
                EntryKind::Path(PathKind::File { .. }) => collected.add(&entry.path, &mut |read| read(entry.reader)),
                _ => collected.add(&entry.path, &mut |_| Err(not_a_file())),
            }
            Ok(())
        })?;
        for node in &mut collected.nodes {
            node.problems.extend(damage.iter().map(|reason| Problem::new("the archive's end", reason)));
        }
        Ok(collected)
    }

    /// Reads a bundle that is one text file.
    pub fn read_text(name: &str, source: impl Read, add_objects: ObjectSink<'a>) -> Result<Self> {
        let ObjectText { text, is_cut } = without_logs(source)?;
        let has_mark = |row: &&Collector| row.text_marks.iter().any(|mark| text.contains(mark));
        let Some(collector) = Collector::all().iter().find(has_mark) else {
            bail!("it is neither a folder nor an archive, and no known collector has written it");
        };
        let mut collected = Self::new(&[Top { folder: String::new(), collector: Some(collector) }], add_objects);
        if is_cut {
            collected.nodes[0].problems.push(Problem::new(name, CUT_IN_LOG));
        }
        if collector.is_of_node() {
            collected.nodes[0].listings.push((name.to_owned(), File::new(name, text, 0)));
        } else {
            (collected.add_objects)(name, &text, "");
        }
        Ok(collected)
    }

    fn add_folder(&mut self, folder: &Path) -> Result<()> {
        for (index, entry) in WalkDir::new(folder).sort_by_file_name().into_iter().enumerate() {
            ensure!(index < MAX_ENTRIES, "it has more than {MAX_ENTRIES} entries, which is past the limit");
            match entry {
                Ok(entry) if entry.file_type().is_dir() => {}
                Ok(entry) => self.add(&relative_path(folder, entry.path()), &mut |read| {
                    if entry.file_type().is_file() {
                        read(&mut fs::File::open(entry.path())?)
                    } else {
                        Err(not_a_file())
                    }
                }),
                Err(error) => {
                    let path = relative_path(folder, error.path().unwrap_or(folder));
                    let problem = Problem::new(path, "the folder could not be listed");
                    self.nodes.iter_mut().for_each(|node| report(&mut node.problems, problem.clone()));
                }
            }
        }
        Ok(())
    }

    /// `open` hands the file's bytes to the function that it is given, and is called only for a file that is wanted.
    fn add(&mut self, path: &str, open: Opener) {
        // The nearest top comes last.
        let below = |node: &CollectedNode| match node.folder.as_str() {
            "" => Some(path),
            folder => path.strip_prefix(folder)?.strip_prefix('/'),
        };
        let Some((index, own_path)) =
            self.nodes.iter().enumerate().rev().find_map(|(index, node)| Some((index, below(node)?)))
        else {
            return;
        };
        if is_of_mac(file_name(path)) {
            return;
        }
        if let Err(error) = self.add_to_node(index, path, own_path, open) {
            report(&mut self.nodes[index].problems, Problem::new(path, error.to_string()));
        }
    }

    fn add_to_node(&mut self, index: usize, path: &str, own_path: &str, open: Opener) -> io::Result<()> {
        let node = &mut self.nodes[index];
        let collector = node.collector;
        let is_this = |pattern: &str| fits(pattern, own_path);
        let conditions = collector.lacks.iter().filter_map(|lack| lack.harmless_with.as_deref());
        node.present.extend(conditions.filter(|pattern| is_this(pattern) || fits(pattern, parent(own_path))));

        if let Some(files) = collector.objects.iter().find(|files| is_this(&files.from)) {
            if self.object_bytes > MAX_OBJECT_BYTES {
                return Err(io::Error::other("it lies past the limit of 1 GiB of objects"));
            }
            return open(&mut |reader| {
                let ObjectText { text, is_cut } =
                    without_logs(reader).inspect_err(|_| self.object_bytes += MAX_TEXT_BYTES)?;
                if text.trim().is_empty() {
                    return Err(io::Error::other("it is empty, so its objects were not collected"));
                }
                self.object_bytes += text.len();
                (self.add_objects)(path, &text, &files.kind);
                if is_cut { Err(io::Error::other(CUT_IN_LOG)) } else { Ok(()) }
            });
        }
        let copied = collector.files.iter().find(|file| is_this(&file.from));
        let mut listed =
            collector.variables.iter().map(|own| &own.from).chain(collector.facts.iter().map(|own| &own.from));
        if copied.is_none() && !listed.any(|pattern| is_this(pattern)) {
            return Ok(());
        }
        if self.kept_bytes > MAX_KEPT_BYTES {
            return Err(io::Error::other("it lies past the limit of 64 MiB for the files of all nodes"));
        }
        let mut bytes = Vec::new();
        open(&mut |reader| reader.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).map(|_| ()))?;
        self.kept_bytes += bytes.len() as u64 + BYTES_PER_FILE;
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(io::Error::other("it is larger than 8 MiB"));
        }
        match copied {
            Some(CopiedFile { from, to: Some(to) }) => node.files.add(path_on_node(from, to, own_path), bytes),
            Some(_) => node.files.add_unit_listing(&String::from_utf8_lossy(&bytes)),
            None => node.listings.push((own_path.to_owned(), File::new(path, bytes, 0))),
        }
        Ok(())
    }
}

type Opener<'a> = &'a mut dyn FnMut(&mut dyn FnMut(&mut dyn Read) -> io::Result<()>) -> io::Result<()>;

fn not_a_file() -> io::Error {
    io::Error::other("it is a link or no regular file, and the collector writes neither")
}

fn path_on_node(from: &str, to: &str, path: &str) -> String {
    if !to.ends_with('/') {
        return to.to_owned();
    }
    let folder = from.split('*').next().unwrap_or_default();
    format!("{to}{}", &path[folder.len()..])
}

/// A file of objects without its logs.
struct ObjectText {
    text: String,
    /// It ends inside a log, so the objects after that log are missing.
    is_cut: bool,
}

/// The text without the containers' logs that `kubectl cluster-info dump` puts between its objects.
fn without_logs(source: impl Read) -> io::Result<ObjectText> {
    let decoded = encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
    let mut source = BufReader::new(decoded.take(MAX_UNPACKED_BYTES + 1));
    let (mut text, mut line) = (Vec::new(), Vec::new());
    let mut is_in_log = false;
    while source.by_ref().take(LINE_BYTES).read_until(b'\n', &mut line)? > 0 {
        is_in_log |= line.starts_with(LOG_START.as_bytes());
        if !is_in_log {
            text.extend(&line);
        } else if memchr::memmem::find(&line, LOG_END.as_bytes()).is_some() {
            is_in_log = false;
        }
        if text.len() > MAX_TEXT_BYTES || source.get_ref().limit() == 0 {
            return Err(io::Error::other("it is past the limit of 128 MiB, or of 8 GiB with its logs"));
        }
        line.clear();
    }
    Ok(ObjectText { text: String::from_utf8_lossy(&text).into_owned(), is_cut: is_in_log })
}
