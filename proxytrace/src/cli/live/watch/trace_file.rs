//! Records into one file, for `-w FILE`. A failure is reported at once, and the watch goes on.

use std::{
    io::{self, Write},
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow, bail};
use proxytrace_core::event::{Event, Micros};
use proxytrace_judge::{diagnose::Severity, trace::Writer};

use super::{spool::Spool, streams::spool_trace};
use crate::cli::{files::is_compressed, output::print_diagnostic};

const FLUSH_INTERVAL: Duration = Duration::from_millis(500);

pub struct TraceFile {
    /// `None` after a failure.
    writer: Option<Writer<Spool>>,
    output: Spool,
    name: String,
    last_flush: Instant,
}

impl TraceFile {
    pub fn create(path: &Path, force: bool, max_size: Option<u64>) -> Result<Self> {
        let output = spool_trace(path, force)?;
        Ok(Self {
            writer: Some(Writer::new(output.clone(), is_compressed(path), max_size)),
            output,
            name: path.display().to_string(),
            last_flush: Instant::now(),
        })
    }

    pub fn write(&mut self, event: &Event, now: Micros) {
        let has_reached_max_size = self.try_write(|writer| writer.write(event, now)) == Some(false);
        // A trace on stdout gets no warning: it records its own end, and a pod's log would mix stderr into it.
        if has_reached_max_size && self.name != "-" {
            print_diagnostic(
                Severity::Warning,
                &format!("{} has reached --max-size: the recording ends here, and the watch goes on", self.name),
            );
        }
    }

    pub fn has_pending(&self) -> bool {
        self.writer.as_ref().is_some_and(Writer::has_pending)
    }

    pub fn has_failed(&self) -> bool {
        self.writer.is_none()
    }

    pub fn is_congested(&self) -> bool {
        self.output.is_congested()
    }

    pub fn flush_if_due(&mut self) {
        // A write fails in the spool's thread, after the call that asked for it. Flushing the spool fetches that error.
        let mut output = self.output.clone();
        self.try_write(|_| output.flush());
        if self.has_pending() && self.last_flush.elapsed() >= FLUSH_INTERVAL {
            self.flush();
        }
    }

    pub fn flush(&mut self) {
        self.try_write(Writer::flush);
        self.last_flush = Instant::now();
    }

    pub fn finish(mut self) -> Result<()> {
        let help = "help: `proxytrace report` reads what was written";
        let Some(writer) = &mut self.writer else { bail!("the trace {} is incomplete\n{help}", self.name) };
        let finished = writer.finish().and_then(|()| self.output.drain());
        finished.map_err(|error| anyhow!("the trace {} is incomplete: {error}\n{help}", self.name))
    }

    /// Runs `action` unless the recording has failed. An error is reported, and ends the recording.
    fn try_write<T>(&mut self, action: impl FnOnce(&mut Writer<Spool>) -> io::Result<T>) -> Option<T> {
        match action(self.writer.as_mut()?) {
            Ok(value) => Some(value),
            Err(error) => {
                let message = format!(
                    "cannot write the trace {}: {error}; the recording ends here, and the watch goes on",
                    self.name
                );
                print_diagnostic(Severity::Error, &message);
                self.writer = None;
                None
            }
        }
    }
}
