//! A folder of segments: their names, and their text as one stream.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Read},
    path::{Path, PathBuf},
};

use jiff::{Timestamp, civil::DateTime, tz::Offset};

use super::decoding;

const PREFIX: &str = "proxytrace-";
const SUFFIX: &str = ".jsonl.gz";
const TIME_FORMAT: &str = "%Y%m%dT%H%M%SZ";
/// Stands for what could not be decompressed, so that the reader counts it.
const DAMAGED_LINE: &[u8] = b"\n{\"type\":\"damaged\n";

/// What a segment's name says. The number orders them, since a clock can be set back.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct SegmentName {
    pub number: u64,
    pub start: Timestamp,
}

impl SegmentName {
    /// `None` for any name that a watch would not give.
    pub fn of(path: &Path) -> Option<Self> {
        let text = path.file_name()?.to_str()?;
        let (number, start) = text.strip_prefix(PREFIX)?.strip_suffix(SUFFIX)?.split_once('-')?;
        let start = Offset::UTC.to_timestamp(DateTime::strptime(TIME_FORMAT, start).ok()?).ok()?;
        let name = Self { number: number.parse().ok()?, start };
        if name.to_string() == text { Some(name) } else { None }
    }
}

impl std::fmt::Display for SegmentName {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{PREFIX}{:08}-{}{SUFFIX}", self.number, self.start.strftime(TIME_FORMAT))
    }
}

/// A segment, and how much of it has been written.
#[derive(Clone)]
pub struct SegmentFile {
    pub name: SegmentName,
    pub path: PathBuf,
    pub size: u64,
}

/// The segments in a folder, the oldest first. Symbolic links are skipped.
#[expect(clippy::disallowed_methods, reason = "segments are files")]
pub fn segments(folder: &Path) -> io::Result<Vec<SegmentFile>> {
    let mut segments = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let Some(name) = SegmentName::of(&path) else { continue };
        match fs::symlink_metadata(&path) {
            Ok(status) if status.is_file() => segments.push(SegmentFile { name, path, size: status.len() }),
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => {}
        }
    }
    segments.sort_by_key(|segment| segment.name);
    Ok(segments)
}

/// The trace files in a folder, and its folders of segments, by name. A folder of segments is one trace, and has none.
#[expect(clippy::disallowed_methods, reason = "traces are files")]
pub fn traces(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut traces = Vec::new();
    if !segments(folder)?.is_empty() {
        return Ok(traces);
    }
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let name = path.to_string_lossy();
        let is_trace =
            if path.is_dir() { !segments(&path)?.is_empty() } else { name.trim_end_matches(".gz").ends_with(".jsonl") };
        if is_trace {
            traces.push(path);
        }
    }
    traces.sort();
    Ok(traces)
}

/// The text of one segment after another.
pub struct SegmentStream {
    segments: std::vec::IntoIter<SegmentFile>,
    current: Box<dyn Read>,
}

impl SegmentStream {
    pub fn new(segments: Vec<SegmentFile>) -> Self {
        Self { segments: segments.into_iter(), current: Box::new(io::empty()) }
    }
}

fn text_of(segment: &SegmentFile) -> io::Result<Box<dyn Read>> {
    let file = match File::open(&segment.path) {
        Ok(file) => file.take(segment.size),
        // The watch has just deleted it.
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Box::new(io::empty())),
        Err(error) => return Err(io::Error::other(decoding::cannot_open(&segment.path, &error))),
    };
    // The previous segment may have ended in the middle of a line.
    Ok(Box::new(b"\n".chain(decoding::decode(file).map_err(io::Error::other)?)))
}

impl Read for SegmentStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.current.read(buffer) {
                Ok(0) => {}
                // Its watch was killed, or is still writing it.
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => {}
                Err(error) if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::InvalidData) => {
                    self.current = Box::new(DAMAGED_LINE);
                    continue;
                }
                result => return result,
            }
            self.current = Box::new(io::empty());
            let Some(segment) = self.segments.next() else { return Ok(0) };
            self.current = text_of(&segment)?;
        }
    }
}
