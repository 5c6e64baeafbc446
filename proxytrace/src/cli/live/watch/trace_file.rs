//! `-w FILE`. A recording that fails is reported at once, and the watch goes on.

use std::{
    io::{self, Write},
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow, bail};
use proxytrace_core::event::{Event, Micros};
use proxytrace_judge::{diagnose::Severity, trace::Writer};

use super::{spool::Spool, streams::spool_trace};
use crate::cli::{files::is_compressed, output::complain};

const FLUSH_INTERVAL: Duration = Duration::from_millis(500);

pub struct TraceFile {
    /// `None` after a failure.
    writer: Option<Writer<Spool>>,
    output: Spool,
    name: String,
    flushed: Instant,
}

impl TraceFile {
    pub fn create(path: &Path, force: bool, max_size: Option<u64>) -> Result<Self> {
        let output = spool_trace(path, force)?;
        Ok(Self {
            writer: Some(Writer::new(output.clone(), is_compressed(path), max_size)),
            output,
            name: path.display().to_string(),
            flushed: Instant::now(),
        })
    }

    pub fn write(&mut self, event: &Event, now: Micros) {
        // On stdout, the trace says so itself, and a pod's log mixes stderr into it.
        if self.attempt(|writer| writer.write(event, now)) == Some(false) && self.name != "-" {
            complain(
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
        // A write fails in the spool's thread, after the call that asked for it.
        let mut output = self.output.clone();
        self.attempt(|_| output.flush());
        if self.has_pending() && self.flushed.elapsed() >= FLUSH_INTERVAL {
            self.flush();
        }
    }

    pub fn flush(&mut self) {
        self.attempt(Writer::flush);
        self.flushed = Instant::now();
    }

    pub fn finish(mut self) -> Result<()> {
        let help = "help: `proxytrace report` reads what was written";
        let Some(writer) = &mut self.writer else { bail!("the trace {} is incomplete\n{help}", self.name) };
        let finished = writer.finish().and_then(|()| self.output.drain());
        finished.map_err(|error| anyhow!("the trace {} is incomplete: {error}\n{help}", self.name))
    }

    fn attempt<T>(&mut self, action: impl FnOnce(&mut Writer<Spool>) -> io::Result<T>) -> Option<T> {
        let result = action(self.writer.as_mut()?);
        result
            .inspect_err(|error| {
                complain(
                    Severity::Error,
                    &format!(
                        "cannot write the trace {}: {error}; the recording ends here, and the watch goes on",
                        self.name
                    ),
                );
                self.writer = None;
            })
            .ok()
    }
}
