//! `-w FOLDER --keep SIZE`. After a failure it goes on in a new segment, which says how much was lost.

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

use super::shelf::{Appender, Shelf};
use crate::cli::{files::is_standard, output::complain};

/// With the time for which the collector holds an event back, this stays under a second.
const FLUSH_INTERVAL: Micros = 500_000;
/// An idle node's recording still shows for how long it was watched.
const HEARTBEAT: Micros = 10_000_000;
const RETRY: Micros = 2_000_000;
/// Deleting the oldest segment frees one part in so many.
const SEGMENTS: u64 = 16;
const MAX_SEGMENT: u64 = 16 << 20;
/// A batch of events may have one for so many bytes of a segment, which it then cannot overfill by much.
const BYTES_PER_EVENT: u64 = 32;
const BATCH_LIMITS: (u64, u64) = (16, 4096);
/// After descriptions of this weight, a reader may have forgotten the first.
const MAX_DESCRIBED: usize = 2 << 20;

pub struct Segments {
    shelf: Shelf,
    path: PathBuf,
    keep: u64,
    /// `None` at first, and after a failure.
    current: Option<Current>,
    thinning: Thinning,
    batch: Vec<Event>,
    flushed: Micros,
    not_before: Micros,
    /// All events so far. Those that the shelf has not confirmed after a failure are lost.
    events: u64,
    is_failing: bool,
    has_outgrown: bool,
}

struct Current {
    writer: Writer<Appender>,
    /// The wall clock at time 0, as its header has it.
    clock: UnixMillis,
    /// It is full at this size.
    limit: u64,
    described: HashSet<ProcessId>,
    described_weight: usize,
}

impl Current {
    fn write(&mut self, event: &Event, model: &Model) -> io::Result<()> {
        let undescribed = event.process().filter(|id| !self.described.contains(id));
        if let Some(process) = undescribed.and_then(|id| model.process(id)) {
            self.write(&Event::Process(process.clone()), model)?;
        }
        if let Event::Process(process) = event {
            if self.described_weight > MAX_DESCRIBED {
                self.described.clear();
                self.described_weight = 0;
            }
            self.described.insert(process.id);
            self.described_weight += size_of_val(process) + process.variables_and_keys().bytes();
        }
        self.writer.write(event, 0).map(drop)
    }
}

impl Segments {
    pub fn open(path: &Path, keep: u64) -> Result<Self> {
        ensure!(!is_standard(path), "--keep cannot take back what went to stdout\nhelp: give -w a folder");
        Ok(Self {
            shelf: Shelf::open(path, keep)?,
            path: path.to_owned(),
            keep,
            current: None,
            thinning: Thinning::default(),
            batch: Vec::new(),
            flushed: 0,
            not_before: 0,
            events: 0,
            is_failing: false,
            has_outgrown: false,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn write(&mut self, event: &Event, model: &Model, now: Micros) {
        let (least, most) = BATCH_LIMITS;
        let is_full = self.batch.len() as u64 >= (self.keep / SEGMENTS / BYTES_PER_EVENT).clamp(least, most);
        // What a watch begins with belongs in one segment.
        if is_full && self.events > 0 {
            self.flush(model, now);
        }
        match event {
            Event::Header(header) => self.flushed = header.start(),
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
        let interval = if self.has_pending() || self.is_failing { FLUSH_INTERVAL } else { HEARTBEAT };
        if now >= self.flushed + interval {
            self.flush(model, now);
        }
    }

    pub fn flush(&mut self, model: &Model, now: Micros) {
        let batch = std::mem::take(&mut self.batch);
        self.events += batch.len() as u64;
        let was_open = self.current.is_some();
        match self.write_batch(batch, model, now) {
            Ok(()) => {
                // Writes fail asynchronously, so recovery is announced one flush later.
                if self.is_failing && was_open {
                    self.is_failing = false;
                    complain(Severity::Note, &format!("the recording into {} goes on", self.path.display()));
                }
            }
            Err(error) => {
                if !std::mem::replace(&mut self.is_failing, true) {
                    let words = format!(
                        "cannot record into {}: {error}; the watch goes on, and tries again",
                        self.path.display()
                    );
                    complain(Severity::Error, &words);
                }
                self.current = None;
                self.thinning = Thinning::default();
                self.not_before = now + RETRY;
            }
        }
        self.flushed = now;
    }

    fn write_batch(&mut self, batch: Vec<Event>, model: &Model, now: Micros) -> io::Result<()> {
        self.shelf.check()?;
        if now < self.not_before {
            return Ok(());
        }
        let events = batch.len() as u64;
        let mut current = match self.current.take() {
            Some(current) => current,
            None => self.resume(model, self.events - events)?,
        };
        for line in self.thinning.thin(batch, now) {
            current.write(&line, model)?;
        }
        current.writer.flush()?;
        self.shelf.confirm(events)?;
        if current.limit == 0 {
            current.limit = self.limit(current.writer.written());
        }
        if current.writer.written() >= current.limit || current.clock != model.header.clock {
            self.close(current, model, End { time: now, ..End::default() })?;
            current = self.begin(model, now)?;
            current.writer.flush()?;
            current.limit = self.limit(current.writer.written());
        }
        self.current = Some(current);
        Ok(())
    }

    /// The size of a segment that begins with so many bytes.
    fn limit(&mut self, opening: u64) -> u64 {
        if opening * 4 > self.keep && !std::mem::replace(&mut self.has_outgrown, true) {
            let least = (opening * 8).div_ceil(1024);
            let words =
                format!("this node's description fills much of --keep, and {} may outgrow it", self.path.display());
            complain(Severity::Warning, &format!("{words}\nhelp: give it {least}K or more"));
        }
        (self.keep / SEGMENTS).min(MAX_SEGMENT).max(opening * 2)
    }

    fn create(&mut self, header: Header, model: &Model) -> io::Result<Current> {
        let clock = header.clock;
        let writer = Writer::compact(self.shelf.begin(wall_clock(&header, header.start()))?);
        let mut current = Current { writer, clock, limit: 0, described: HashSet::default(), described_weight: 0 };
        current.write(&Event::Header(header), model)?;
        Ok(current)
    }

    /// Begins a segment that can be judged without those before it.
    fn begin(&mut self, model: &Model, start: Micros) -> io::Result<Current> {
        let (header, opening) = next_segment(model, start);
        let mut current = self.create(header, model)?;
        opening.iter().try_for_each(|event| current.write(event, model))?;
        Ok(current)
    }

    /// Begins the first segment, or the one after a failure. There have been so many `events` before it.
    fn resume(&mut self, model: &Model, events: u64) -> io::Result<Current> {
        if events == 0 {
            // A watch's first events describe the node themselves.
            return self.create(model.header.clone(), model);
        }
        let mut current = self.begin(model, self.flushed)?;
        let records = events.saturating_sub(self.shelf.confirmed());
        if records > 0 {
            current.write(&Event::Lost(Lost { time: self.flushed, records, ..Lost::default() }), model)?;
            current.writer.flush()?;
            self.shelf.confirm(records)?;
        }
        Ok(current)
    }

    fn close(&mut self, mut current: Current, model: &Model, end: End) -> io::Result<()> {
        for line in self.thinning.release_all().into_iter().chain([Event::End(end)]) {
            current.write(&line, model)?;
        }
        current.writer.finish()
    }

    pub fn finish(mut self, model: &Model) -> Result<()> {
        let end = model.end.unwrap_or_default();
        let mut lines = self.thinning.thin(std::mem::take(&mut self.batch), end.time);
        lines.extend(self.thinning.take_waiting());
        let closed = self.shelf.check().and_then(|()| {
            let mut current = self.current.take().ok_or_else(|| io::Error::other("its last writes failed"))?;
            lines.iter().try_for_each(|line| current.write(line, model))?;
            self.close(current, model, end)
        });
        self.current = None;
        closed.and(self.shelf.finish()).map_err(|error| {
            anyhow!(
                "the recording in {} is incomplete: {error}\nhelp: `proxytrace report` reads what was written",
                self.path.display()
            )
        })
    }
}
