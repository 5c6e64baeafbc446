//! The folder of `--keep`. A thread of its own writes the segments and deletes the oldest, so no disk holds the watch.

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
use proxytrace_judge::trace::folder::{self, Name, Stored};

use crate::cli::special;

const MAX_ORDERS: usize = 512;
const PATIENCE: Duration = Duration::from_secs(3);

enum Order {
    Begin(Timestamp),
    Append(Vec<u8>),
    /// What was appended so far accounts for so many more events.
    Confirm(u64),
}

pub struct Shelf {
    orders: SyncSender<Order>,
    errors: Receiver<io::Error>,
    confirmed: Arc<AtomicU64>,
}

/// Appends to the newest segment.
pub struct Appender(SyncSender<Order>);

impl Shelf {
    pub fn open(path: &Path, keep: u64) -> Result<Self> {
        let lock = take(path).map_err(|error| {
            let way_out = match error.kind() {
                ErrorKind::WouldBlock => "stop that one, or choose another folder",
                _ => "with --keep, give -w a folder that you may write to",
            };
            anyhow!("cannot record into {}: {error}\nhelp: {way_out}", path.display())
        })?;
        let mut folder = Folder { path: path.to_owned(), keep, lock, older: VecDeque::new(), size: 0, newest: None };
        let confirmed = Arc::new(AtomicU64::new(0));
        let counter = confirmed.clone();
        let (orders, received) = mpsc::sync_channel(MAX_ORDERS);
        let (failures, errors) = mpsc::channel();
        std::thread::spawn(move || {
            for order in received {
                let result = match order {
                    Order::Begin(start) => folder.begin(start),
                    Order::Append(bytes) => folder.append(&bytes),
                    Order::Confirm(events) => {
                        if folder.newest.is_some() {
                            counter.fetch_add(events, Ordering::Relaxed);
                        }
                        Ok(())
                    }
                };
                if let Err(error) = result {
                    // What followed a hole in a gzip stream could not be read.
                    folder.newest = None;
                    let _ = failures.send(error);
                }
            }
        });
        Ok(Self { orders, errors, confirmed })
    }

    pub fn begin(&self, start: Timestamp) -> io::Result<Appender> {
        self.orders.try_send(Order::Begin(start)).map_err(|_| too_slow())?;
        Ok(Appender(self.orders.clone()))
    }

    /// Adds so many events to [`Self::confirmed`], if all that was appended to the newest segment gets written.
    pub fn confirm(&self, events: u64) -> io::Result<()> {
        self.orders.try_send(Order::Confirm(events)).map_err(|_| too_slow())
    }

    pub fn confirmed(&self) -> u64 {
        self.confirmed.load(Ordering::Relaxed)
    }

    /// Says whether an earlier write has failed.
    pub fn check(&self) -> io::Result<()> {
        self.errors.try_iter().last().map_or(Ok(()), Err)
    }

    /// Waits until everything is written. Every appender must be gone.
    pub fn finish(self) -> io::Result<()> {
        drop(self.orders);
        match self.errors.recv_timeout(PATIENCE) {
            Ok(error) => Err(error),
            Err(RecvTimeoutError::Timeout) => Err(too_slow()),
            Err(RecvTimeoutError::Disconnected) => Ok(()),
        }
    }
}

impl Write for Appender {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.try_send(Order::Append(bytes.to_vec())).map_err(|_| too_slow())?;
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
fn take(path: &Path) -> io::Result<File> {
    let is_new = !path.exists();
    if !is_new && !path.is_dir() {
        return Err(ErrorKind::NotADirectory.into());
    }
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    rustix::fs::access(path, rustix::fs::Access::WRITE_OK)?;
    let folder = File::open(path)?;
    if is_new {
        special::give_to_invoker(&folder);
    }
    // The watch before this one may still be ending.
    let deadline = Instant::now() + PATIENCE;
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
    older: VecDeque<Stored>,
    /// Of all the segments.
    size: u64,
    newest: Option<File>,
}

impl Folder {
    fn begin(&mut self, start: Timestamp) -> io::Result<()> {
        if is_deleted(&self.lock)? {
            self.lock = take(&self.path)?;
        }
        self.older = folder::segments(&self.path)?.into();
        // On a full disk, each try leaves an empty one.
        if let Some(empty) = self.older.pop_back_if(|segment| segment.size == 0) {
            fs::remove_file(empty.path)?;
        }
        self.size = self.older.iter().map(|segment| segment.size).sum();
        let number = self.older.back().map_or(1, |last| last.name.number.saturating_add(1));
        self.newest = Some(special::create_private(&self.path.join(Name { number, start }.to_string()))?);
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
