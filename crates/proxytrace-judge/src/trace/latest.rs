//! Reads as much of a folder as its next watch needs.

use std::path::Path;

use anyhow::Result;
use proxytrace_core::event::{Boot, Event, Overrides};

use super::{
    clock_steps,
    folder::{self, SegmentFile, SegmentStream},
    loader::Loader,
    reader::Reader,
};
use crate::model::Model;

/// Segments from older releases carry nothing, so they are all read, up to so many bytes.
const MAX_BYTES: u64 = 128 << 20;

/// How a folder's recording ended.
pub struct LatestRecording {
    pub model: Model,
    /// The boot during which the newest segment was written.
    pub boot: Option<Boot>,
    /// Old segments past the limit were not read.
    pub is_partial: bool,
}

/// Reads from the newest segment that carries all before it. `None` for a folder without a recording.
pub fn latest(path: &Path, overrides: Overrides) -> Result<Option<LatestRecording>> {
    let mut needed = Vec::new();
    let mut bytes = 0;
    let mut is_partial = false;
    for segment in folder::segments(path)?.into_iter().rev() {
        bytes += segment.size;
        is_partial = bytes > MAX_BYTES && !needed.is_empty();
        if is_partial {
            break;
        }
        let is_enough = carries_all(&segment);
        needed.push(segment);
        if is_enough {
            break;
        }
    }
    let Some(header) = needed.iter().find_map(clock_steps::header_of) else { return Ok(None) };
    needed.reverse();
    let recording = Loader::new(overrides).load(SegmentStream::new(needed), |_, _| {})?.pop();
    let boot = header.segment.and_then(|segment| segment.boot);
    Ok(recording.map(|recording| LatestRecording { model: recording.model, boot, is_partial }))
}

/// Whether the segment carries what came before, and all of that was written. The `node` event is written last.
fn carries_all(segment: &SegmentFile) -> bool {
    let Ok(mut reader) = Reader::new(SegmentStream::new(vec![segment.clone()])) else { return false };
    while let Ok(Some(event)) = reader.next_event() {
        match event {
            Event::Header(header) if header.segment.is_none_or(|segment| segment.carried_since.is_none()) => break,
            Event::Node(_) => return true,
            _ => {}
        }
    }
    false
}
