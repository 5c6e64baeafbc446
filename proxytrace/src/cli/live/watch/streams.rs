//! Connects the outputs of a watch to spools, so that no reader can block the watch.

use std::{
    fs::File,
    io::{self, IsTerminal, Write},
    os::fd::{AsFd, BorrowedFd},
    path::{Path, PathBuf},
    sync::OnceLock,
    time::Duration,
};

use anyhow::{Context, Result};

use super::spool::{self, Spool};
use crate::cli::{
    files::{self, ReportFile},
    output::{REDIRECTION, Stream, has_reader_left},
};

/// How long to wait for a reader when only the order of lines depends on it.
const BRIEF_WAIT: Duration = Duration::from_millis(200);

struct StandardSpools {
    stdout: Spool,
    stderr: Spool,
}

static SPOOLS: OnceLock<StandardSpools> = OnceLock::new();

/// From now on, no write to stdout or stderr waits. If there is a COMMAND, stdout is left to it and is not held open.
pub fn spool_standard_streams(has_command: bool) {
    let spool = |descriptor: BorrowedFd| {
        let duplicate = descriptor.try_clone_to_owned();
        Spool::start(|| duplicate.map(File::from))
    };
    let identity = |descriptor| rustix::fs::fstat(descriptor).ok().map(|status| (status.st_dev, status.st_ino));
    let stdout = io::stdout();
    let stderr = io::stderr();
    let of_stderr = spool(stderr.as_fd());
    // If both streams lead to one terminal or file, they share a spool, which keeps their lines in order.
    let is_shared = has_command || identity(stdout.as_fd()) == identity(stderr.as_fd());
    let of_stdout = if is_shared { of_stderr.clone() } else { spool(stdout.as_fd()) };
    let _ = SPOOLS.set(StandardSpools { stdout: of_stdout, stderr: of_stderr });
    let _ = REDIRECTION.set(|stream| Box::new(stream.spool()));
}

impl Stream {
    /// The stream's spool. Before [`spool_standard_streams`], that is an idle spool which leads nowhere.
    fn spool(self) -> Spool {
        let Some(spools) = SPOOLS.get() else { return Spool::default() };
        match self {
            Self::Stdout => spools.stdout.clone(),
            Self::Stderr => spools.stderr.clone(),
        }
    }

    pub fn is_congested(self) -> bool {
        self.spool().is_congested()
    }

    /// Waits until all is written, for as long as the reader keeps reading.
    pub fn drain(self) -> io::Result<()> {
        self.spool().drain()
    }

    pub fn drain_briefly(self) {
        self.spool().drain_for(BRIEF_WAIT);
    }

    pub fn is_terminal(self) -> bool {
        if self == Self::Stdout { io::stdout().is_terminal() } else { io::stderr().is_terminal() }
    }
}

/// Checks the result of writing the report to a stream. A reader that has left early is no error.
pub fn check_delivery(result: io::Result<()>) -> Result<()> {
    match result {
        Err(error) if has_reader_left(spool::cause_of(&error)) => Ok(()),
        result => result.context("cannot write the report"),
    }
}

/// The output of a watch's trace.
pub fn spool_trace(path: &Path, force: bool) -> Result<Spool> {
    if files::is_standard_stream(path) {
        return Ok(Stream::Stdout.spool());
    }
    let target = files::open_trace(path, force)?;
    Ok(Spool::start(|| target.open()))
}

/// Where a watch's report goes.
pub enum Destination {
    Stream(Stream),
    File(Spool, PathBuf),
}

impl Destination {
    pub fn of_file(file: ReportFile) -> Self {
        let path = file.path.clone();
        Self::File(Spool::start(|| file.into_emptied()), path)
    }

    /// A writer that never waits.
    pub fn spool(&self) -> Spool {
        match self {
            Self::Stream(stream) => stream.spool(),
            Self::File(spool, _) => spool.clone(),
        }
    }

    pub fn is_congested(&self) -> bool {
        self.spool().is_congested()
    }

    /// Hands `write` a writer, and waits until all of that has arrived. Colour reaches only a terminal.
    pub fn deliver(self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let output = Box::new(self.spool().blocking_writer());
        match self {
            Self::Stream(stream) => check_delivery(files::send(output, stream.takes_colour(), write)),
            Self::File(_, path) => {
                files::send(output, false, write).with_context(|| format!("cannot write {}", path.display()))
            }
        }
    }
}
