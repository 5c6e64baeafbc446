//! Opens a trace: a file, standard input, a folder of segments, or some of those segments.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use jiff::SignedDuration;
use proxytrace_core::event::Event;

use super::{
    clock_steps,
    decoding::cannot_open,
    folder::{self, SegmentFile, SegmentName, SegmentStream},
    period::Period,
};

/// Where a trace is read from. Segments give the same text each time, though a watch may go on writing them.
pub enum Input {
    Stdin,
    File(PathBuf),
    Segments {
        segments: Vec<SegmentFile>,
        /// The steps of the wall clock, as [`Self::clock_steps`] gives them.
        clock_steps: Vec<i64>,
    },
}

impl Input {
    /// The paths, with the traces that it holds in place of each folder that has no segments.
    /// A file that is named twice is taken once, so that its attempts are not counted twice.
    pub fn expand(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let mut expanded = Vec::new();
        for path in paths {
            let traces = if path.is_dir() {
                folder::traces(path).map_err(|error| cannot_open(path, &error))?
            } else {
                Vec::new()
            };
            if traces.is_empty() {
                expanded.push(path.clone());
            }
            expanded.extend(traces);
        }
        let mut seen = foldhash::HashSet::default();
        expanded.retain(|path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())));
        Ok(expanded)
    }

    /// Groups the arguments by input. Segments of one folder, as `FOLDER/*` gives them, are one input.
    pub fn group(paths: &[PathBuf]) -> Vec<&[PathBuf]> {
        let are_siblings = |first: &PathBuf, second: &PathBuf| {
            first.parent() == second.parent()
                && SegmentName::of(first).is_some()
                && SegmentName::of(first) < SegmentName::of(second)
        };
        paths.chunk_by(are_siblings).collect()
    }

    /// Takes one group, and leaves out the segments that lie outside the period.
    pub fn find(paths: &[PathBuf], period: Period) -> Result<Self> {
        let mut segments = Vec::new();
        match paths {
            [path] if path == Path::new("-") => return Ok(Self::Stdin),
            [path] if !path.is_dir() => return Ok(Self::File(path.clone())),
            [path] => segments = folder::segments(path).map_err(|error| cannot_open(path, &error))?,
            _ => {
                for path in paths {
                    let size = path.metadata().map_err(|error| cannot_open(path, &error))?.len();
                    segments.extend(SegmentName::of(path).map(|name| SegmentFile { name, path: path.clone(), size }));
                }
            }
        }
        ensure!(
            !segments.is_empty(),
            "{} is a directory without segments\nhelp: `report` takes a folder of files that end in .jsonl or .jsonl.gz; otherwise name a trace, or give a folder that `-w FOLDER --keep SIZE` wrote",
            paths[0].display()
        );
        if period.is_endless() {
            return Ok(Self::Segments { segments, clock_steps: Vec::new() });
        }
        // A name tells the time by the wall clock as it stood then.
        let headers: Vec<_> = segments.iter().map(clock_steps::header_of).collect();
        let mut starts = Vec::new();
        for (segment, step) in segments.iter().zip(clock_steps::after_each(&headers)) {
            let start = segment.name.start;
            starts.push(start.saturating_add(SignedDuration::from_millis(step)).unwrap_or(start));
        }
        let needed = period.segments_needed(&starts);
        let clock_steps = clock_steps::totals(headers.into_iter().skip(*needed.start()).flatten().map(Event::Header));
        Ok(Self::Segments { segments: segments.drain(needed).collect(), clock_steps })
    }

    /// For each recording, by how many milliseconds the wall clock was stepped after its start. `None` for a pipe.
    pub fn clock_steps(&self) -> Result<Option<Vec<i64>>> {
        Ok(match self {
            Self::File(path) if path.is_file() => Some(clock_steps::totals(clock_steps::clock_events(self.open()?))),
            Self::Segments { clock_steps, .. } => Some(clock_steps.clone()),
            Self::Stdin | Self::File(_) => None,
        })
    }

    pub fn open(&self) -> Result<Box<dyn Read>> {
        Ok(match self {
            Self::Stdin => Box::new(io::stdin()),
            Self::File(path) => Box::new(File::open(path).map_err(|error| cannot_open(path, &error))?),
            Self::Segments { segments, .. } => Box::new(SegmentStream::new(segments.clone())),
        })
    }
}

/// `-` is standard input, and a folder's segments are one trace.
pub fn open(path: &Path) -> Result<Box<dyn Read>> {
    Input::find(&[path.to_owned()], Period::default())?.open()
}
