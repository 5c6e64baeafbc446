//! Writes from a thread of its own, so that a reader who stops reading cannot hold a watch.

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

/// With so much waiting, whoever writes should pause.
const CONGESTED: usize = 1 << 20;
/// A reader who takes nothing for so long has stopped.
const PATIENCE: Duration = Duration::from_secs(3);
/// Small enough for a slow reader's progress to show.
const CHUNK: usize = 16 << 10;
const POLL: Duration = Duration::from_millis(20);

static IS_IMPATIENT: AtomicBool = AtomicBool::new(false);

/// From now on, no spool waits for a slow reader: the user has asked twice to stop.
pub fn lose_patience() {
    IS_IMPATIENT.store(true, Ordering::Relaxed);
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
        let patience = if IS_IMPATIENT.load(Ordering::Relaxed) { POLL * 5 } else { PATIENCE };
        self.busy_since.is_some_and(|since| since.elapsed() >= patience)
    }

    fn check(&self) -> io::Result<()> {
        self.error.as_ref().map_or(Ok(()), |error| Err(io::Error::new(error.kind(), error.clone())))
    }
}

/// An output whose writes never wait. They fail once its reader has stalled and much is waiting.
#[derive(Clone, Default)]
pub struct Spool(Arc<(Mutex<Queue>, Condvar)>);

impl Spool {
    /// `open` runs in the thread too, because a pipe that nobody reads cannot even be opened.
    pub fn start(open: impl FnOnce() -> io::Result<File> + Send + 'static) -> Self {
        let spool = Self::default();
        let own = spool.clone();
        std::thread::spawn(move || {
            let Err(error) = open().and_then(|file| own.copy_to(file));
            *own.queue() = Queue { error: Some(Arc::new(error)), ..Queue::default() };
            own.0.1.notify_all();
        });
        spool
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn copy_to(&self, mut file: File) -> io::Result<std::convert::Infallible> {
        let mut chunk = vec![0; CHUNK];
        loop {
            let queue = self.0.1.wait_while(self.queue(), |queue| queue.bytes.is_empty());
            let length = queue.unwrap_or_else(PoisonError::into_inner).bytes.read(&mut chunk)?;
            write_whole(&mut file, &chunk[..length])?;
            let mut queue = self.queue();
            queue.busy_since = if queue.bytes.is_empty() { None } else { Some(Instant::now()) };
            self.0.1.notify_all();
        }
    }

    /// Whether its reader is behind, and still reading.
    pub fn is_congested(&self) -> bool {
        let queue = self.queue();
        queue.bytes.len() >= CONGESTED && !queue.has_stalled()
    }

    /// Waits until everything is written, for as long as the reader keeps reading.
    pub fn drain(&self) -> io::Result<()> {
        self.wait_while(|queue| queue.busy_since.is_some())
    }

    /// Waits for a reader who is quick.
    pub fn drain_for(&self, limit: Duration) {
        drop(self.0.1.wait_timeout_while(self.queue(), limit, |queue| queue.busy_since.is_some()));
    }

    /// A writer that waits for a slow reader, for what is too large to hold.
    pub fn patient(&self) -> impl Write + use<> {
        Patient(self.clone())
    }

    fn wait_while(&self, must_wait: impl Fn(&Queue) -> bool) -> io::Result<()> {
        let mut queue = self.queue();
        while must_wait(&queue) {
            if queue.has_stalled() {
                return Err(stalled());
            }
            queue = self.0.1.wait_timeout(queue, POLL).unwrap_or_else(PoisonError::into_inner).0;
        }
        queue.check()
    }
}

/// The error of the write in a spool's thread, if `error` passes one on.
pub fn cause_of(error: &io::Error) -> &io::Error {
    let passed_on = error.get_ref().and_then(|inner| inner.downcast_ref::<Arc<io::Error>>());
    passed_on.map_or(error, |cause| cause)
}

fn stalled() -> io::Error {
    io::Error::new(ErrorKind::TimedOut, "nothing reads it")
}

/// Another program may have made a shared descriptor non-blocking.
fn write_whole(file: &mut File, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match file.write(bytes) {
            Ok(length) => bytes = &bytes[length..],
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                std::thread::sleep(POLL)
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
        if queue.bytes.len() >= CONGESTED && queue.has_stalled() {
            return Err(stalled());
        }
        if !bytes.is_empty() {
            queue.bytes.extend(bytes);
            queue.busy_since.get_or_insert_with(Instant::now);
            self.0.1.notify_all();
        }
        Ok(bytes.len())
    }

    /// Only says whether an earlier write has failed.
    fn flush(&mut self) -> io::Result<()> {
        self.queue().check()
    }
}

struct Patient(Spool);

impl Write for Patient {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.wait_while(|queue| queue.bytes.len() >= CONGESTED)?;
        self.0.write(&bytes[..bytes.len().min(CONGESTED)])
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.drain()
    }
}
