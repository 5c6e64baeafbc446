//! The standard streams. During a watch they are spooled, so that no reader can hold it.

use std::{
    io::{self, ErrorKind, IsTerminal, Write},
    sync::OnceLock,
    time::Duration,
};

use anyhow::{Context, Result};
use proxytrace_core::text::printable;
use proxytrace_judge::{
    diagnose::Severity,
    report::{Layout, text::colour, usable_width},
};
use terminal_size::{Width, terminal_size_of};

use super::{logins, spool::Spool};

/// Enough for a reader that is there, where only the order of lines depends on it.
const BRIEF: Duration = Duration::from_millis(200);

/// What a write to a closed terminal gives.
const EIO: i32 = 5;

/// Those of stdout and stderr.
static SPOOLS: OnceLock<[Spool; 2]> = OnceLock::new();

#[derive(Clone, Copy, PartialEq)]
pub enum Stream {
    Stdout,
    Stderr,
}

impl Stream {
    /// From now on, no write to either stream waits. With `leaves_stdout`, that is COMMAND's and is not held open.
    #[cfg(feature = "node")]
    pub fn spool_both(leaves_stdout: bool) {
        use std::{
            fs::File,
            os::fd::{AsFd, BorrowedFd},
        };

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
    }

    pub fn spool(self) -> Option<&'static Spool> {
        Some(&SPOOLS.get()?[self as usize])
    }

    /// A writer that leaves the bytes as they are.
    pub fn raw(self) -> Box<dyn Write> {
        match (self.spool(), self) {
            (Some(spool), _) => Box::new(spool.clone()),
            (None, Self::Stdout) => Box::new(io::stdout()),
            (None, Self::Stderr) => Box::new(io::stderr()),
        }
    }

    pub fn takes_colour(self) -> bool {
        let choice = match self {
            Self::Stdout => anstream::AutoStream::choice(&io::stdout()),
            Self::Stderr => anstream::AutoStream::choice(&io::stderr()),
        };
        choice != anstream::ColorChoice::Never
    }

    /// Colour reaches only a terminal.
    pub fn write(self, text: &str) -> io::Result<()> {
        let mut stream = self.raw();
        if text.contains('\x1b') && !self.takes_colour() {
            stream.write_all(anstream::adapter::strip_str(text).to_string().as_bytes())?;
        } else {
            stream.write_all(text.as_bytes())?;
        }
        stream.flush()
    }

    pub fn deliver(self, text: &str) -> Result<()> {
        Self::excuse(self.write(text)).context("cannot write the output")
    }

    /// A reader that has seen enough is no failure, and nor is a terminal that was closed.
    pub fn excuse(result: io::Result<()>) -> io::Result<()> {
        let Err(error) = &result else { return result };
        let spooled = error.get_ref().and_then(|inner| inner.downcast_ref::<std::sync::Arc<io::Error>>());
        let is_hang_up = spooled.map_or(error, |inner| inner).raw_os_error() == Some(EIO);
        if error.kind() == ErrorKind::BrokenPipe || is_hang_up { Ok(()) } else { result }
    }

    pub fn is_congested(self) -> bool {
        self.spool().is_some_and(Spool::is_congested)
    }

    /// Waits until all is written, for as long as the reader keeps reading.
    pub fn drain(self) -> io::Result<()> {
        self.spool().map_or(Ok(()), Spool::drain)
    }

    pub fn drain_briefly(self) {
        if let Some(spool) = self.spool() {
            spool.drain_for(BRIEF);
        }
    }

    pub fn is_terminal(self) -> bool {
        if self == Self::Stdout { io::stdout().is_terminal() } else { io::stderr().is_terminal() }
    }
}

/// The width of the terminal on stdout or stderr, unless `COLUMNS` gives another.
pub fn terminal_width() -> Option<usize> {
    let size = terminal_size_of(io::stdout()).or_else(|| terminal_size_of(io::stderr()));
    usable_width(std::env::var("COLUMNS").ok().as_deref(), size.map(|(Width(width), _)| width))
}

/// The layout for wherever this process's output goes.
pub fn terminal_layout(shows_routes: bool) -> Layout {
    Layout::new(terminal_width(), shows_routes)
}

/// Something about proxytrace itself, on stderr.
pub fn complain(severity: Severity, message: &str) {
    let style = colour(severity);
    let message = logins::mask(message);
    let lines: Vec<_> = message.lines().map(printable).collect();
    let _ = Stream::Stderr.write(&format!("{style}{}{style:#}: {}\n", severity.name(), lines.join("\n")));
}

#[cfg(not(feature = "node"))]
pub fn needs_node() -> anyhow::Error {
    anyhow::anyhow!(
        "this build cannot look at a live node\nhelp: use `audit --root PATH`, `audit -f PATH` or `report TRACE`, or the Linux build on the node"
    )
}
