//! Writes from a thread of its own, so that a reader who stops reading cannot block a watch.

use std::{
    collections::VecDeque,
    fs::File,
    io::{self, ErrorKind, Read, Write},
    sync::{
        Arc, Condvar, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

/// With this many bytes queued, the writer should pause.
const CONGESTED_BYTES: usize = 1 << 20;
/// A reader who takes nothing for this long has stalled.
const STALL_TIMEOUT: Duration = Duration::from_secs(3);
/// Replaces [`STALL_TIMEOUT`] after [`stop_waiting_for_slow_readers`].
const SHORT_STALL_TIMEOUT: Duration = Duration::from_millis(100);
/// The size of one write. It is small enough for a slow reader's progress to show.
const CHUNK_BYTES: usize = 16 << 10;
const POLL_INTERVAL: Duration = Duration::from_millis(20);

static USES_SHORT_TIMEOUT: AtomicBool = AtomicBool::new(false);

/// From now on, no spool waits for a slow reader: the user has asked twice to stop.
pub fn stop_waiting_for_slow_readers() {
    USES_SHORT_TIMEOUT.store(true, Ordering::Relaxed);
}

#[derive(Default)]
struct Queue {
    bytes: VecDeque<u8>,
    /// When the reader last took something, while it has more to take.
    busy_since: Option<Instant>,
    error: Option<Arc<io::Error>>,
}

impl Queue {
    fn has_stalled(&self) -> bool {
        let timeout = if USES_SHORT_TIMEOUT.load(Ordering::Relaxed) { SHORT_STALL_TIMEOUT } else { STALL_TIMEOUT };
        self.busy_since.is_some_and(|since| since.elapsed() >= timeout)
    }

    fn check(&self) -> io::Result<()> {
        match &self.error {
            Some(error) => Err(io::Error::new(error.kind(), error.clone())),
            None => Ok(()),
        }
    }
}

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    /// Is notified after each change of the queue.
    changed: Condvar,
}

/// An output whose writes never wait. They fail once its reader has stalled and the queue is congested.
#[derive(Clone, Default)]
pub struct Spool {
    shared: Arc<Shared>,
}

impl Spool {
    /// `open` runs in the thread too, because a pipe that nobody reads cannot even be opened.
    pub fn start(open: impl FnOnce() -> io::Result<File> + Send + 'static) -> Self {
        let spool = Self::default();
        let of_thread = spool.clone();
        std::thread::spawn(move || {
            let Err(error) = open().and_then(|file| of_thread.copy_to(file));
            *of_thread.queue() = Queue { error: Some(Arc::new(error)), ..Queue::default() };
            of_thread.shared.changed.notify_all();
        });
        spool
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.shared.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn copy_to(&self, mut file: File) -> io::Result<std::convert::Infallible> {
        let mut chunk = vec![0; CHUNK_BYTES];
        loop {
            let queue = self.shared.changed.wait_while(self.queue(), |queue| queue.bytes.is_empty());
            let length = queue.unwrap_or_else(PoisonError::into_inner).bytes.read(&mut chunk)?;
            write_all_retrying(&mut file, &chunk[..length])?;
            let mut queue = self.queue();
            queue.busy_since = if queue.bytes.is_empty() { None } else { Some(Instant::now()) };
            self.shared.changed.notify_all();
        }
    }

    /// Whether its reader is behind, and still reading.
    pub fn is_congested(&self) -> bool {
        let queue = self.queue();
        queue.bytes.len() >= CONGESTED_BYTES && !queue.has_stalled()
    }

    /// Waits until everything is written, for as long as the reader keeps reading.
    pub fn drain(&self) -> io::Result<()> {
        self.wait_while(|queue| queue.busy_since.is_some())
    }

    /// Waits until everything is written, but no longer than `limit`.
    pub fn drain_for(&self, limit: Duration) {
        drop(self.shared.changed.wait_timeout_while(self.queue(), limit, |queue| queue.busy_since.is_some()));
    }

    /// A writer that waits for a slow reader, for output that is too large to queue.
    pub fn blocking_writer(&self) -> impl Write + use<> {
        BlockingWriter(self.clone())
    }

    fn wait_while(&self, must_wait: impl Fn(&Queue) -> bool) -> io::Result<()> {
        let mut queue = self.queue();
        while must_wait(&queue) {
            if queue.has_stalled() {
                return Err(stall_error());
            }
            (queue, _) = self.shared.changed.wait_timeout(queue, POLL_INTERVAL).unwrap_or_else(PoisonError::into_inner);
        }
        queue.check()
    }
}

/// The original error from a spool's thread if `error` wraps one, or else `error` itself.
pub fn cause_of(error: &io::Error) -> &io::Error {
    let wrapped = error.get_ref().and_then(|inner| inner.downcast_ref::<Arc<io::Error>>());
    wrapped.map_or(error, |cause| cause)
}

fn stall_error() -> io::Error {
    io::Error::new(ErrorKind::TimedOut, "nothing reads it")
}

/// Like `write_all`, but retries if the write would block: another program may have made a shared descriptor
/// non-blocking.
fn write_all_retrying(file: &mut File, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match file.write(bytes) {
            Ok(length) => bytes = &bytes[length..],
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                std::thread::sleep(POLL_INTERVAL)
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

impl Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut queue = self.queue();
        queue.check()?;
        if queue.bytes.len() >= CONGESTED_BYTES && queue.has_stalled() {
            return Err(stall_error());
        }
        if !bytes.is_empty() {
            queue.bytes.extend(bytes);
            queue.busy_since.get_or_insert_with(Instant::now);
            self.shared.changed.notify_all();
        }
        Ok(bytes.len())
    }

    /// Does not wait, and only returns the error of an earlier write.
    fn flush(&mut self) -> io::Result<()> {
        self.queue().check()
    }
}

struct BlockingWriter(Spool);

impl Write for BlockingWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.wait_while(|queue| queue.bytes.len() >= CONGESTED_BYTES)?;
        self.0.write(&bytes[..bytes.len().min(CONGESTED_BYTES)])
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.drain()
    }
}
