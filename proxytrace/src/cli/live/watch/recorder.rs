//! Sends a watch's events to the recording of `-w`, which is one file or a folder of segments.

use anyhow::Result;
use proxytrace_core::event::{Event, Micros};
use proxytrace_judge::model::Model;

use super::{segments::Segments, trace_file::TraceFile};
use crate::cli::args::Watch;

pub enum Recorder {
    None,
    File(Box<TraceFile>),
    Segments(Box<Segments>),
}

impl Recorder {
    /// Opens and locks the folder of `--keep`, if that flag was given.
    pub fn open_folder(args: &Watch) -> Result<Option<Segments>> {
        let (Some(path), Some(keep)) = (&args.write, args.keep) else { return Ok(None) };
        Segments::open(path, keep).map(Some)
    }

    /// `segments` are those of [`Self::open_folder`].
    pub fn create(args: &Watch, segments: Option<Segments>) -> Result<Self> {
        Ok(match (segments, &args.write) {
            (Some(segments), _) => Self::Segments(Box::new(segments)),
            (None, Some(path)) => Self::File(Box::new(TraceFile::create(path, args.force, args.max_size)?)),
            (None, None) => Self::None,
        })
    }

    /// `model` must hold the events before this one, and not yet this one.
    pub fn write(&mut self, event: &Event, model: &Model, now: Micros) {
        match self {
            Self::None => {}
            Self::File(file) => file.write(event, now),
            Self::Segments(segments) => segments.write(event, model, now),
        }
    }

    pub fn flush(&mut self, model: &Model, now: Micros) {
        match self {
            Self::None => {}
            Self::File(file) => file.flush(),
            Self::Segments(segments) => segments.flush(model, now),
        }
    }

    pub fn flush_if_due(&mut self, model: &Model, now: Micros) {
        match self {
            Self::None => {}
            Self::File(file) => file.flush_if_due(),
            Self::Segments(segments) => segments.flush_if_due(model, now),
        }
    }

    pub fn has_pending(&self) -> bool {
        match self {
            Self::None => false,
            Self::File(file) => file.has_pending(),
            Self::Segments(segments) => segments.has_pending(),
        }
    }

    pub fn is_congested(&self) -> bool {
        matches!(self, Self::File(file) if file.is_congested())
    }

    /// Whether a recording was asked for, and is not being written.
    pub fn is_failing(&self) -> bool {
        match self {
            Self::None => false,
            Self::File(file) => file.has_failed(),
            Self::Segments(segments) => segments.is_failing(),
        }
    }

    pub fn finish(self, model: &Model) -> Result<()> {
        match self {
            Self::None => Ok(()),
            Self::File(file) => file.finish(),
            Self::Segments(segments) => segments.finish(model),
        }
    }
}
