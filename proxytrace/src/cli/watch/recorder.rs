//! `-w`. A recording that fails is reported at once, and the watch goes on.

use std::{
    io::{self, Write},
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};

use crate::{
    cli::{complain, output::create_trace},
    diagnose::Severity,
    event::{Event, Micros},
    trace::Writer,
};

const FLUSH_INTERVAL: Duration = Duration::from_millis(500);

pub struct Recorder {
    /// `None` after a failure.
    writer: Option<Writer<Box<dyn Write>>>,
    name: String,
    flushed: Instant,
}

impl Recorder {
    pub fn create(path: &Path, force: bool, max_size: Option<u64>) -> Result<Self> {
        Ok(Self {
            writer: Some(create_trace(path, force, max_size)?),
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

    pub fn flush_if_due(&mut self) {
        if self.has_pending() && self.flushed.elapsed() >= FLUSH_INTERVAL {
            self.flush();
        }
    }

    pub fn flush(&mut self) {
        self.attempt(Writer::flush);
        self.flushed = Instant::now();
    }

    pub fn finish(mut self) -> Result<()> {
        ensure!(
            self.attempt(Writer::finish).is_some(),
            "the trace {} is incomplete\nhelp: `proxytrace report` reads what was written",
            self.name
        );
        Ok(())
    }

    fn attempt<T>(&mut self, action: impl FnOnce(&mut Writer<Box<dyn Write>>) -> io::Result<T>) -> Option<T> {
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
