//! Writes events so that whatever reached the file can be read.

use std::io::{self, Write};

use flate2::{Compression, write::GzEncoder};
use proxytrace_core::event::{End, Event, Micros};

/// So many pending bytes are flushed.
const BATCH: usize = 64 << 10;
/// Room for the end record and gzip's trailer.
const RESERVE: u64 = 256;

pub struct Writer<W: Write> {
    output: W,
    /// Compresses into memory, so that the size on disk is known.
    gzip: Option<GzEncoder<Vec<u8>>>,
    pending: Vec<u8>,
    written: u64,
    max_size: u64,
    is_ended: bool,
}

impl<W: Write> Writer<W> {
    pub fn new(output: W, compress: bool, max_size: Option<u64>) -> Self {
        let gzip = if compress { Some(GzEncoder::new(Vec::new(), Compression::new(2))) } else { None };
        Self { output, gzip, pending: Vec::new(), written: 0, max_size: max_size.unwrap_or(u64::MAX), is_ended: false }
    }

    /// For a segment, whose few lines are worth compressing well.
    pub fn compact(output: W) -> Self {
        Self { gzip: Some(GzEncoder::new(Vec::new(), Compression::default())), ..Self::new(output, false, None) }
    }

    /// The bytes that have been flushed.
    pub fn written(&self) -> u64 {
        self.written
    }

    /// Returns false when this event was the first not to fit; the recording has then ended at `now`.
    pub fn write(&mut self, event: &Event, now: Micros) -> io::Result<bool> {
        if self.is_ended {
            return Ok(true);
        }
        let before = self.pending.len();
        self.append(event)?;
        if !self.fits() {
            // Compressing the earlier lines may make room for this one.
            let line = self.pending.split_off(before);
            self.flush()?;
            self.pending = line;
            if !self.fits() && !matches!(event, Event::End(_)) {
                self.pending.clear();
                self.append(&Event::End(End { time: now, size_limit: true, status: None }))?;
                self.finish()?;
                return Ok(false);
            }
        }
        if self.pending.len() >= BATCH {
            self.flush()?;
        }
        Ok(true)
    }

    fn append(&mut self, event: &Event) -> io::Result<()> {
        serde_json::to_writer(&mut self.pending, event)?;
        self.pending.push(b'\n');
        Ok(())
    }

    fn fits(&self) -> bool {
        self.written + self.pending.len() as u64 + RESERVE <= self.max_size
    }

    pub fn has_pending(&self) -> bool {
        !self.pending.is_empty()
    }

    pub fn flush(&mut self) -> io::Result<()> {
        if let Some(gzip) = &mut self.gzip
            && !self.pending.is_empty()
        {
            gzip.write_all(&self.pending)?;
            gzip.flush()?;
            self.pending = std::mem::take(gzip.get_mut());
        }
        self.send()
    }

    fn send(&mut self) -> io::Result<()> {
        self.written += self.pending.len() as u64;
        self.output.write_all(&self.pending)?;
        self.pending.clear();
        self.output.flush()
    }

    pub fn finish(&mut self) -> io::Result<()> {
        self.flush()?;
        self.is_ended = true;
        self.pending = match self.gzip.take() {
            Some(gzip) => gzip.finish()?,
            None => Vec::new(),
        };
        self.send()
    }
}
