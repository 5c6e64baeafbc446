//! Divides the recording of `-w FOLDER --keep SIZE` into segments. After a failure it goes on in a new segment, which
//! says how many events were lost.

use std::{
    io,
    path::{Path, PathBuf},
};

use anyhow::{Result, anyhow, ensure};
use foldhash::HashSet;
use proxytrace_core::event::{End, Event, Header, Lost, Micros, ProcessId, UnixMillis};
use proxytrace_judge::{
    diagnose::{Severity, wall_clock},
    model::Model,
    trace::{Thinning, Writer, next_segment},
};

use super::segment_writer::{Appender, SegmentWriter};
use crate::cli::{files::is_standard_stream, output::print_diagnostic};

/// Even with the time for which the collector holds an event back, an event is written within a second.
const FLUSH_INTERVAL: Micros = 500_000;
/// How often an idle watch flushes, so that its recording still shows for how long the node was watched.
const HEARTBEAT_INTERVAL: Micros = 10_000_000;
const RETRY_DELAY: Micros = 2_000_000;
/// `--keep` is divided into this many segments, so that deleting the oldest loses little.
const SEGMENT_COUNT: u64 = 16;
const MAX_SEGMENT_BYTES: u64 = 16 << 20;
/// A batch holds at most one event for this many bytes of a segment, so that it cannot overfill one by much.
const BYTES_PER_EVENT: u64 = 32;
const MIN_BATCH_EVENTS: u64 = 16;
const MAX_BATCH_EVENTS: u64 = 4096;
/// After this many bytes of process descriptions, a reader may have forgotten the first, so each is written again.
const MAX_DESCRIBED_BYTES: usize = 2 << 20;

pub struct Segments {
    folder: SegmentWriter,
    path: PathBuf,
    keep: u64,
    /// `None` at first, and after a failure.
    current: Option<OpenSegment>,
    thinning: Thinning,
    batch: Vec<Event>,
    last_flush: Micros,
    /// After a failure, batches are dropped until this time.
    retry_at: Micros,
    /// The number of events flushed so far. After a failure, those that the writer has not confirmed are lost.
    flushed_events: u64,
    is_failing: bool,
    /// Whether the user was told that `--keep` is too small.
    has_warned_of_size: bool,
}

struct OpenSegment {
    writer: Writer<Appender>,
    /// The wall clock at time 0, as the segment's header has it.
    clock: UnixMillis,
    /// The size at which the segment is full. `None` until its first events are written.
    limit: Option<u64>,
    /// The processes that this segment has described.
    described: HashSet<ProcessId>,
    described_bytes: usize,
}

impl OpenSegment {
    /// Writes the event, after a description of its process if this segment has none yet.
    fn write(&mut self, event: &Event, model: &Model) -> io::Result<()> {
        if let Some(id) = event.process()
            && !self.described.contains(&id)
            && let Some(process) = model.process(id)
        {
            self.write(&Event::Process(process.clone()), model)?;
        }
        if let Event::Process(process) = event {
            if self.described_bytes > MAX_DESCRIBED_BYTES {
                self.described.clear();
                self.described_bytes = 0;
            }
            self.described.insert(process.id);
            self.described_bytes += size_of_val(process) + process.variables_and_keys().bytes();
        }
        self.writer.write(event, 0).map(drop)
    }
}

impl Segments {
    pub fn open(path: &Path, keep: u64) -> Result<Self> {
        ensure!(!is_standard_stream(path), "--keep cannot take back what went to stdout\nhelp: give -w a folder");
        Ok(Self {
            folder: SegmentWriter::open(path, keep)?,
            path: path.to_owned(),
            keep,
            current: None,
            thinning: Thinning::default(),
            batch: Vec::new(),
            last_flush: 0,
            retry_at: 0,
            flushed_events: 0,
            is_failing: false,
            has_warned_of_size: false,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn write(&mut self, event: &Event, model: &Model, now: Micros) {
        let capacity = (self.keep / SEGMENT_COUNT / BYTES_PER_EVENT).clamp(MIN_BATCH_EVENTS, MAX_BATCH_EVENTS);
        let is_full = self.batch.len() as u64 >= capacity;
        // The first batch describes the node, and must stay in one segment.
        let is_first_batch = self.flushed_events == 0;
        if is_full && !is_first_batch {
            self.flush(model, now);
        }
        match event {
            Event::Header(header) => self.last_flush = header.start(),
            // The next flush begins a segment, whose header has the new clock.
            Event::Clock(_) => self.flush(model, now),
            Event::End(_) => {}
            _ => self.batch.push(event.clone()),
        }
    }

    pub fn has_pending(&self) -> bool {
        !self.batch.is_empty() || self.thinning.is_waiting()
    }

    pub fn is_failing(&self) -> bool {
        self.is_failing
    }

    pub fn flush_if_due(&mut self, model: &Model, now: Micros) {
        let interval = if self.has_pending() || self.is_failing { FLUSH_INTERVAL } else { HEARTBEAT_INTERVAL };
        if now >= self.last_flush + interval {
            self.flush(model, now);
        }
    }

    pub fn flush(&mut self, model: &Model, now: Micros) {
        let batch = std::mem::take(&mut self.batch);
        self.flushed_events += batch.len() as u64;
        let was_open = self.current.is_some();
        match self.write_batch(batch, model, now) {
            Ok(()) => {
                // Writes fail asynchronously, so recovery is announced one flush later.
                if self.is_failing && was_open {
                    self.is_failing = false;
                    print_diagnostic(Severity::Note, &format!("the recording into {} goes on", self.path.display()));
                }
            }
            Err(error) => {
                if !self.is_failing {
                    self.is_failing = true;
                    let message = format!(
                        "cannot record into {}: {error}; the watch goes on, and tries again",
                        self.path.display()
                    );
                    print_diagnostic(Severity::Error, &message);
                }
                self.current = None;
                self.thinning = Thinning::default();
                self.retry_at = now + RETRY_DELAY;
            }
        }
        self.last_flush = now;
    }

    fn write_batch(&mut self, batch: Vec<Event>, model: &Model, now: Micros) -> io::Result<()> {
        self.folder.check()?;
        if now < self.retry_at {
            return Ok(());
        }
        let events = batch.len() as u64;
        let mut current = match self.current.take() {
            Some(current) => current,
            None => self.resume(model, self.flushed_events - events)?,
        };
        for line in self.thinning.thin(batch, now) {
            current.write(&line, model)?;
        }
        current.writer.flush()?;
        self.folder.confirm(events)?;
        if current.limit.is_none() {
            current.limit = Some(self.size_limit(current.writer.written()));
        }
        let is_full = current.limit.is_some_and(|limit| current.writer.written() >= limit);
        let has_clock_stepped = current.clock != model.header.clock;
        if is_full || has_clock_stepped {
            self.close(current, model, End { time: now, ..End::default() })?;
            current = self.begin(model, now)?;
            current.writer.flush()?;
            current.limit = Some(self.size_limit(current.writer.written()));
        }
        self.current = Some(current);
        Ok(())
    }

    /// The size limit of a segment whose first events take `opening` bytes. Warns once if `--keep` is too small.
    fn size_limit(&mut self, opening: u64) -> u64 {
        if opening * 4 > self.keep && !self.has_warned_of_size {
            self.has_warned_of_size = true;
            let kibibytes = (opening * 8).div_ceil(1024);
            let message =
                format!("this node's description fills much of --keep, and {} may outgrow it", self.path.display());
            print_diagnostic(Severity::Warning, &format!("{message}\nhelp: give it {kibibytes}K or more"));
        }
        (self.keep / SEGMENT_COUNT).min(MAX_SEGMENT_BYTES).max(opening * 2)
    }

    fn create(&mut self, header: Header, model: &Model) -> io::Result<OpenSegment> {
        let clock = header.clock;
        let writer = Writer::compact(self.folder.begin(wall_clock(&header, header.start()))?);
        let mut current = OpenSegment { writer, clock, limit: None, described: HashSet::default(), described_bytes: 0 };
        current.write(&Event::Header(header), model)?;
        Ok(current)
    }

    /// Begins a segment that can be judged without those before it.
    fn begin(&mut self, model: &Model, start: Micros) -> io::Result<OpenSegment> {
        let (header, opening) = next_segment(model, start);
        let mut current = self.create(header, model)?;
        for event in &opening {
            current.write(event, model)?;
        }
        Ok(current)
    }

    /// Begins the first segment, or the one after a failure. `events` counts the events before the current batch.
    fn resume(&mut self, model: &Model, events: u64) -> io::Result<OpenSegment> {
        if events == 0 {
            // A watch's first events describe the node themselves.
            return self.create(model.header.clone(), model);
        }
        let mut current = self.begin(model, self.last_flush)?;
        let records = events.saturating_sub(self.folder.confirmed());
        if records > 0 {
            current.write(&Event::Lost(Lost { time: self.last_flush, records, ..Lost::default() }), model)?;
            current.writer.flush()?;
            self.folder.confirm(records)?;
        }
        Ok(current)
    }

    fn close(&mut self, mut current: OpenSegment, model: &Model, end: End) -> io::Result<()> {
        for line in self.thinning.release_all().into_iter().chain([Event::End(end)]) {
            current.write(&line, model)?;
        }
        current.writer.finish()
    }

    fn close_last(&mut self, lines: &[Event], model: &Model, end: End) -> io::Result<()> {
        self.folder.check()?;
        let mut current = self.current.take().ok_or_else(|| io::Error::other("its last writes failed"))?;
        for line in lines {
            current.write(line, model)?;
        }
        self.close(current, model, end)
    }

    pub fn finish(mut self, model: &Model) -> Result<()> {
        let end = model.end.unwrap_or_default();
        let mut lines = self.thinning.thin(std::mem::take(&mut self.batch), end.time);
        lines.extend(self.thinning.take_waiting());
        let closed = self.close_last(&lines, model, end);
        // The writer finishes only when the last segment's appender is dropped.
        self.current = None;
        closed.and(self.folder.finish()).map_err(|error| {
            anyhow!(
                "the recording in {} is incomplete: {error}\nhelp: `proxytrace report` reads what was written",
                self.path.display()
            )
        })
    }
}
