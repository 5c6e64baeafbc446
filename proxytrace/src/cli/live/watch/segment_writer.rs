//! Writes the segments of `--keep` and deletes the oldest, in a thread of its own so that no disk blocks the watch.

use std::{
    collections::VecDeque,
    fs::{self, DirBuilder, File, TryLockError},
    io::{self, ErrorKind, Write},
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
        mpsc::{self, Receiver, RecvTimeoutError, SyncSender},
    },
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};
use jiff::Timestamp;
use proxytrace_judge::trace::folder::{self, SegmentFile, SegmentName};

use crate::cli::platform;

const MAX_QUEUED_OPERATIONS: usize = 512;
/// How long the last writes may create_and_lock.
const FINISH_TIMEOUT: Duration = Duration::from_secs(3);
/// How long the previous watch may create_and_lock to unlock the folder.
const LOCK_TIMEOUT: Duration = Duration::from_secs(3);

enum Operation {
    /// Begins a new segment, which starts at this time.
    Begin(Timestamp),
    Append(Vec<u8>),
    /// Counts this many more events as written, unless a write to the newest segment has failed.
    Confirm(u64),
}

pub struct SegmentWriter {
    operations: SyncSender<Operation>,
    errors: Receiver<io::Error>,
    confirmed: Arc<AtomicU64>,
}

/// Appends to the newest segment.
pub struct Appender(SyncSender<Operation>);

impl SegmentWriter {
    pub fn open(path: &Path, keep: u64) -> Result<Self> {
        let lock = create_and_lock(path).map_err(|error| {
            let help = match error.kind() {
                ErrorKind::WouldBlock => "stop that one, or choose another folder",
                _ => "with --keep, give -w a folder that you may write to",
            };
            anyhow!("cannot record into {}: {error}\nhelp: {help}", path.display())
        })?;
        let mut folder = Folder { path: path.to_owned(), keep, lock, older: VecDeque::new(), size: 0, newest: None };
        let confirmed = Arc::new(AtomicU64::new(0));
        let counter = confirmed.clone();
        let (operations, received) = mpsc::sync_channel(MAX_QUEUED_OPERATIONS);
        let (error_sender, errors) = mpsc::channel();
        std::thread::spawn(move || {
            for operation in received {
                let result = match operation {
                    Operation::Begin(start) => folder.begin(start),
                    Operation::Append(bytes) => folder.append(&bytes),
                    Operation::Confirm(events) => {
                        if folder.newest.is_some() {
                            counter.fetch_add(events, Ordering::Relaxed);
                        }
                        Ok(())
                    }
                };
                if let Err(error) = result {
                    // The segment is abandoned, because nothing after a hole in a gzip stream can be read.
                    folder.newest = None;
                    let _ = error_sender.send(error);
                }
            }
        });
        Ok(Self { operations, errors, confirmed })
    }

    pub fn begin(&self, start: Timestamp) -> io::Result<Appender> {
        self.operations.try_send(Operation::Begin(start)).map_err(|_| too_slow())?;
        Ok(Appender(self.operations.clone()))
    }

    /// Adds `events` to [`Self::confirmed`], if all that was appended to the newest segment gets written.
    pub fn confirm(&self, events: u64) -> io::Result<()> {
        self.operations.try_send(Operation::Confirm(events)).map_err(|_| too_slow())
    }

    /// The number of events that are known to be written.
    pub fn confirmed(&self) -> u64 {
        self.confirmed.load(Ordering::Relaxed)
    }

    /// Returns the latest error of the writes since the previous check.
    pub fn check(&self) -> io::Result<()> {
        match self.errors.try_iter().last() {
            Some(error) => Err(error),
            None => Ok(()),
        }
    }

    /// Waits until everything is written. Every [`Appender`] must have been dropped.
    pub fn finish(self) -> io::Result<()> {
        drop(self.operations);
        match self.errors.recv_timeout(FINISH_TIMEOUT) {
            Ok(error) => Err(error),
            Err(RecvTimeoutError::Timeout) => Err(too_slow()),
            Err(RecvTimeoutError::Disconnected) => Ok(()),
        }
    }
}

impl Write for Appender {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.try_send(Operation::Append(bytes.to_vec())).map_err(|_| too_slow())?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn too_slow() -> io::Error {
    io::Error::new(ErrorKind::TimedOut, "its disk does not keep up")
}

/// Makes the folder if it is missing, and locks it for as long as the result lives.
fn create_and_lock(path: &Path) -> io::Result<File> {
    let is_new = !path.exists();
    if !is_new && !path.is_dir() {
        return Err(ErrorKind::NotADirectory.into());
    }
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    rustix::fs::access(path, rustix::fs::Access::WRITE_OK)?;
    let folder = File::open(path)?;
    if is_new {
        platform::give_to_invoker(&folder);
    }
    // The previous watch may still be ending.
    let deadline = Instant::now() + LOCK_TIMEOUT;
    while let Err(TryLockError::WouldBlock) = folder.try_lock() {
        if Instant::now() >= deadline {
            return Err(io::Error::new(ErrorKind::WouldBlock, "another proxytrace records there"));
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    Ok(folder)
}

struct Folder {
    path: PathBuf,
    keep: u64,
    lock: File,
    /// The finished segments, oldest first.
    older: VecDeque<SegmentFile>,
    /// The total size of the segments.
    size: u64,
    /// `None` at first, and after a failed write.
    newest: Option<File>,
}

impl Folder {
    fn begin(&mut self, start: Timestamp) -> io::Result<()> {
        if is_deleted(&self.lock)? {
            self.lock = create_and_lock(&self.path)?;
        }
        self.older = folder::segments(&self.path)?.into();
        // On a full disk, each try leaves an empty segment behind.
        if let Some(empty) = self.older.pop_back_if(|segment| segment.size == 0) {
            fs::remove_file(empty.path)?;
        }
        self.size = self.older.iter().map(|segment| segment.size).sum();
        let number = self.older.back().map_or(1, |last| last.name.number.saturating_add(1));
        self.newest = Some(platform::create_private(&self.path.join(SegmentName { number, start }.to_string()))?);
        Ok(())
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let Some(file) = &mut self.newest else { return Ok(()) };
        if is_deleted(file)? {
            return Err(io::Error::other("the newest segment was deleted"));
        }
        self.size += bytes.len() as u64;
        while self.size > self.keep
            && let Some(oldest) = self.older.pop_front()
        {
            match fs::remove_file(&oldest.path) {
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                _ => self.size -= oldest.size,
            }
        }
        file.write_all(bytes)
    }
}

fn is_deleted(file: &File) -> io::Result<bool> {
    Ok(file.metadata()?.nlink() == 0)
}
