//! The outputs of a watch. All are spooled, so that no reader can hold it.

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

/// Enough for a reader that is there, where only the order of lines depends on it.
const BRIEF: Duration = Duration::from_millis(200);

/// Those of stdout and stderr.
static SPOOLS: OnceLock<[Spool; 2]> = OnceLock::new();

/// From now on, no write to either stream waits. With `leaves_stdout`, that is COMMAND's and is not held open.
pub fn spool_both(leaves_stdout: bool) {
    let spool = |descriptor: BorrowedFd| {
        let own = descriptor.try_clone_to_owned();
        Spool::start(|| own.map(File::from))
    };
    let identity = |descriptor| rustix::fs::fstat(descriptor).ok().map(|status| (status.st_dev, status.st_ino));
    let (stdout, stderr) = (io::stdout(), io::stderr());
    let of_stderr = spool(stderr.as_fd());
    // One terminal must get its lines in order.
    let is_shared = leaves_stdout || identity(stdout.as_fd()) == identity(stderr.as_fd());
    let of_stdout = if is_shared { of_stderr.clone() } else { spool(stdout.as_fd()) };
    let _ = SPOOLS.set([of_stdout, of_stderr]);
    let _ = REDIRECTION.set(|stream| Box::new(stream.spool()));
}

impl Stream {
    /// Before [`spool_both`], it is an idle one that leads nowhere.
    fn spool(self) -> Spool {
        SPOOLS.get().map(|spools| spools[self as usize].clone()).unwrap_or_default()
    }

    pub fn is_congested(self) -> bool {
        self.spool().is_congested()
    }

    /// Waits until all is written, for as long as the reader keeps reading.
    pub fn drain(self) -> io::Result<()> {
        self.spool().drain()
    }

    pub fn drain_briefly(self) {
        self.spool().drain_for(BRIEF);
    }

    pub fn is_terminal(self) -> bool {
        if self == Self::Stdout { io::stdout().is_terminal() } else { io::stderr().is_terminal() }
    }
}

/// The result of writing the report to a stream, whose reader may leave early.
pub fn check_delivery(result: io::Result<()>) -> Result<()> {
    match result {
        Err(error) if has_reader_left(spool::cause_of(&error)) => Ok(()),
        result => result.context("cannot write the report"),
    }
}

/// The output of a watch's trace.
pub fn spool_trace(path: &Path, force: bool) -> Result<Spool> {
    if files::is_standard(path) {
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
        let output = Box::new(self.spool().patient());
        match self {
            Self::Stream(stream) => check_delivery(files::send(output, stream.takes_colour(), write)),
            Self::File(_, path) => {
                files::send(output, false, write).with_context(|| format!("cannot write {}", path.display()))
            }
        }
    }
}
