//! Where reports and traces go. No option overwrites a recording unasked.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, BufWriter, ErrorKind, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};
use proxytrace_judge::trace::{self, Reader, Writer};

use super::{
    output::Stream,
    special::{self, is_pipe},
    spool::Spool,
};

/// A file that is open, or a named pipe. That is opened late, because it waits for its reader.
enum Target {
    File(File),
    Pipe(PathBuf),
}

impl Target {
    fn open(self) -> io::Result<File> {
        match self {
            Self::File(file) => Ok(file),
            Self::Pipe(path) => OpenOptions::new().write(true).open(path),
        }
    }
}

fn open_pipe(path: &Path) -> Target {
    special::open_pipe(path).map_or_else(|_| Target::Pipe(path.to_owned()), Target::File)
}

/// Where a report goes.
pub enum Destination {
    Stream(Stream),
    File(ReportFile),
    /// A file that a watch writes to.
    Spool(Spool, PathBuf),
}

impl Destination {
    fn spool(&self) -> Option<&Spool> {
        match self {
            Self::Stream(stream) => stream.spool(),
            Self::File(_) => None,
            Self::Spool(spool, _) => Some(spool),
        }
    }

    /// A writer that never waits, for use during a watch.
    pub fn eager(&self) -> Spool {
        self.spool().cloned().unwrap_or_default()
    }

    pub fn is_congested(&self) -> bool {
        self.spool().is_some_and(Spool::is_congested)
    }

    /// Hands `write` a writer, and waits until all of that has arrived. Colour reaches only a terminal.
    pub fn deliver(self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let send = |output: Box<dyn Write>, takes_colour: bool| {
            let output: Box<dyn Write> =
                if takes_colour { output } else { Box::new(anstream::StripStream::new(output)) };
            let mut output = BufWriter::new(output);
            write(&mut output).and_then(|()| output.flush())
        };
        let (result, path) = match self {
            Self::Stream(stream) => {
                let output = stream.spool().map_or_else(|| stream.raw(), |spool| Box::new(spool.patient()));
                return Stream::excuse(send(output, stream.takes_colour())).context("cannot write the report");
            }
            Self::File(ReportFile { target, path }) => {
                (emptied(target).and_then(|file| send(Box::new(file), false)), path)
            }
            Self::Spool(spool, path) => (send(Box::new(spool.patient()), false), path),
        };
        result.with_context(|| format!("cannot write {}", path.display()))
    }
}

fn emptied(target: Target) -> io::Result<File> {
    let file = target.open()?;
    if file.metadata()?.is_file() {
        file.set_len(0)?;
    }
    Ok(file)
}

pub fn is_standard(path: &Path) -> bool {
    path == Path::new("-")
}

/// `-o FILE`. It is opened early, to fail early, and emptied only when there will be a report.
pub struct ReportFile {
    target: Target,
    path: PathBuf,
}

impl ReportFile {
    pub fn open(path: Option<&Path>, traces: &[&Path]) -> Result<Option<Self>> {
        let Some(path) = path.filter(|path| !is_standard(path)) else { return Ok(None) };
        let whole = |path: &Path| std::path::absolute(path).ok();
        let is_trace = traces.iter().any(|trace| whole(trace) == whole(path) || is_same_file(trace, path));
        ensure!(!is_trace, "-o {} would overwrite the trace\nhelp: give the report another name", path.display());
        ensure!(
            !is_recording(path),
            "-o {} would overwrite a recording\nhelp: give the report another name",
            path.display()
        );
        if is_pipe(path) {
            return Ok(Some(Self { target: open_pipe(path), path: path.to_owned() }));
        }
        let file = OpenOptions::new().write(true).create(true).truncate(false).open(path);
        let file = file.map_err(|error| {
            anyhow!(
                "cannot write {}: {error}\nhelp: give -o a file in a directory that you may write to",
                path.display()
            )
        })?;
        Ok(Some(Self { target: Target::File(file), path: path.to_owned() }))
    }

    pub fn into_spool(self) -> Destination {
        Destination::Spool(Spool::start(|| emptied(self.target)), self.path)
    }
}

fn is_recording(path: &Path) -> bool {
    // A pipe or a device holds nothing, and reading it would wait.
    if !path.is_file() {
        return false;
    }
    let first_event = || Reader::new(trace::open(path)?)?.next_event();
    first_event().is_ok()
}

pub fn is_same_file(first: &Path, second: &Path) -> bool {
    first.is_file() && second.is_file() && same_file::is_same_file(first, second).unwrap_or(false)
}

pub fn create_trace(path: &Path, force: bool) -> Result<Writer<Box<dyn Write>>> {
    if is_standard(path) {
        return Ok(Writer::new(Stream::Stdout.raw(), false, None));
    }
    let file = open_trace(path, force)?.open().with_context(|| format!("cannot write {}", path.display()))?;
    Ok(Writer::new(Box::new(file), is_compressed(path), None))
}

/// The output of a watch's trace.
pub fn spool_trace(path: &Path, force: bool) -> Result<Spool> {
    if let Some(spool) = Stream::Stdout.spool().filter(|_| is_standard(path)) {
        return Ok(spool.clone());
    }
    let target = open_trace(path, force)?;
    Ok(Spool::start(|| target.open()))
}

pub fn is_compressed(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "gz")
}

fn open_trace(path: &Path, force: bool) -> Result<Target> {
    if is_pipe(path) {
        return Ok(open_pipe(path));
    }
    ensure!(
        !path.is_dir(),
        "{} is a folder\nhelp: name a file, or let a watch record into it with --keep SIZE",
        path.display()
    );
    create_private(path, force).map(Target::File).map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => {
            anyhow!("{} already exists\nhelp: choose another name, or add --force to replace it", path.display())
        }
        _ => anyhow!(
            "cannot write {}: {error}\nhelp: give -w a file in a directory that you may write to",
            path.display()
        ),
    })
}

fn create_private(path: &Path, force: bool) -> io::Result<File> {
    if special::is_device(path) {
        return OpenOptions::new().write(true).open(path);
    }
    // Removed and not emptied: the old file may be readable by others, or a link to something else.
    if force && fs::symlink_metadata(path).is_ok() {
        fs::remove_file(path)?;
    }
    special::create_private(path)
}
