//! Opens the files that reports and traces are written to. No option overwrites a recording unasked.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, BufWriter, ErrorKind, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};
use proxytrace_core::event::Event;
use proxytrace_judge::trace::{self, Reader, Writer};

use super::{
    output::{Stream, ignore_closed_reader},
    platform::{self, is_pipe},
};

/// A file that is open, or a named pipe that is opened late because opening it waits for a reader.
pub enum OutputFile {
    File(File),
    Pipe(PathBuf),
}

impl OutputFile {
    pub fn open(self) -> io::Result<File> {
        match self {
            Self::File(file) => Ok(file),
            Self::Pipe(path) => OpenOptions::new().write(true).open(path),
        }
    }
}

fn open_pipe(path: &Path) -> OutputFile {
    match platform::open_pipe(path) {
        Ok(file) => OutputFile::File(file),
        Err(_) => OutputFile::Pipe(path.to_owned()),
    }
}

/// Hands `write` a writer for the report's file, or else for stdout.
pub fn deliver(file: Option<ReportFile>, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let Some(file) = file else {
        let sent = send(Stream::Stdout.raw(), Stream::Stdout.takes_colour(), write);
        return ignore_closed_reader(sent).context("cannot write the report");
    };
    let path = file.path.clone();
    let sent = file.into_emptied().and_then(|file| send(Box::new(file), false, write));
    sent.with_context(|| format!("cannot write {}", path.display()))
}

/// Hands `write` a buffered writer, and flushes it.
pub fn send(
    output: Box<dyn Write>,
    takes_colour: bool,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let output: Box<dyn Write> = if takes_colour { output } else { Box::new(anstream::StripStream::new(output)) };
    let mut output = BufWriter::new(output);
    write(&mut output)?;
    output.flush()
}

/// Whether the path is `-`, which stands for stdin or stdout.
pub fn is_standard_stream(path: &Path) -> bool {
    path == Path::new("-")
}

/// The file of `-o`. It is opened early, to fail early, and emptied only when there will be a report.
pub struct ReportFile {
    output: OutputFile,
    pub path: PathBuf,
}

impl ReportFile {
    /// Returns `None` if the report goes to stdout. Refuses to overwrite one of `traces`, or any other recording.
    pub fn open(path: Option<&Path>, traces: &[&Path]) -> Result<Option<Self>> {
        let Some(path) = path else { return Ok(None) };
        if is_standard_stream(path) {
            return Ok(None);
        }
        let absolute = |path: &Path| std::path::absolute(path).ok();
        let is_trace = traces.iter().any(|trace| absolute(trace) == absolute(path) || is_same_file(trace, path));
        ensure!(!is_trace, "-o {} would overwrite the trace\nhelp: give the report another name", path.display());
        ensure!(
            !is_recording(path),
            "-o {} would overwrite a recording\nhelp: give the report another name",
            path.display()
        );
        if is_pipe(path) {
            return Ok(Some(Self { output: open_pipe(path), path: path.to_owned() }));
        }
        let file = OpenOptions::new().write(true).create(true).truncate(false).open(path);
        let file = file.map_err(|error| {
            anyhow!(
                "cannot write {}: {error}\nhelp: give -o a file in a directory that you may write to",
                path.display()
            )
        })?;
        Ok(Some(Self { output: OutputFile::File(file), path: path.to_owned() }))
    }

    /// Empties the file and returns it. For a named pipe, this waits for a reader.
    pub fn into_emptied(self) -> io::Result<File> {
        let file = self.output.open()?;
        if file.metadata()?.is_file() {
            file.set_len(0)?;
        }
        Ok(file)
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
    if is_standard_stream(path) {
        return Ok(Writer::new(Stream::Stdout.raw(), false, None));
    }
    let file = open_trace(path, force)?.open().with_context(|| format!("cannot write {}", path.display()))?;
    Ok(Writer::new(Box::new(file), is_compressed(path), None))
}

/// A trace that is written all at once.
pub struct TraceFile<'a> {
    writer: Writer<Box<dyn Write>>,
    path: &'a Path,
}

impl<'a> TraceFile<'a> {
    pub fn create(path: &'a Path, force: bool) -> Result<Self> {
        Ok(Self { writer: create_trace(path, force)?, path })
    }

    pub fn save(mut self, events: &[Event]) -> Result<()> {
        let cannot_write = || format!("cannot write {}", self.path.display());
        for event in events {
            self.writer.write(event, 0).with_context(cannot_write)?;
        }
        self.writer.finish().with_context(cannot_write)
    }
}

pub fn is_compressed(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "gz")
}

pub fn open_trace(path: &Path, force: bool) -> Result<OutputFile> {
    if is_pipe(path) {
        return Ok(open_pipe(path));
    }
    ensure!(
        !path.is_dir(),
        "{} is a folder\nhelp: name a file, or let a watch record into it with --keep SIZE",
        path.display()
    );
    create_private(path, force).map(OutputFile::File).map_err(|error| match error.kind() {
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
    if platform::is_device(path) {
        return OpenOptions::new().write(true).open(path);
    }
    // The old file is removed and not emptied, because it may be readable by others, or be a link.
    if force && fs::symlink_metadata(path).is_ok() {
        fs::remove_file(path)?;
    }
    platform::create_private(path)
}
