//! Receives the signals that end a watch or are meant for COMMAND, in a thread of its own so that none is delayed.

use anyhow::Result;
use nix::sys::{
    signal::{SigSet, Signal},
    signalfd::{SfdFlags, SignalFd},
};
use tokio::sync::mpsc;

use super::{
    command::{Ending, Running},
    inherited, spool,
};

/// These signals report a crash of proxytrace itself, and are never blocked.
const CRASH_SIGNALS: [Signal; 5] = [Signal::SIGSEGV, Signal::SIGBUS, Signal::SIGFPE, Signal::SIGILL, Signal::SIGSYS];

/// What a signal means for the watch.
#[derive(Clone, Copy)]
pub enum Notice {
    Stop,
    CommandEnded(Ending),
}

/// Signals that are blocked, and stay pending until they are read.
pub struct Blocked {
    signals: SignalFd,
    /// The signals that stop a watch.
    stopping: SigSet,
}

impl Blocked {
    /// Must be called before any thread is started, because each thread inherits the mask.
    pub fn new(has_command: bool) -> Result<Self> {
        // A script's background job starts with SIGINT ignored, and is still expected to stop at it.
        let mut stopping: SigSet = [Signal::SIGINT, Signal::SIGTERM].into_iter().collect();
        if !inherited::is_ignored(Signal::SIGHUP) {
            stopping.add(Signal::SIGHUP);
        }
        let mut blocked = if has_command { SigSet::all() } else { stopping };
        for signal in CRASH_SIGNALS {
            blocked.remove(signal);
        }
        // With SIGXFSZ blocked, a file that grows past its limit gives a write error like any other.
        blocked.add(Signal::SIGXFSZ);
        blocked.thread_block()?;
        Ok(Self { signals: SignalFd::with_flags(&blocked, SfdFlags::SFD_CLOEXEC)?, stopping })
    }

    /// Starts the thread that reads the signals. While COMMAND runs, every signal is meant for it.
    pub fn listen(self, mut command: Option<Running>) -> Signals {
        let (sender, received) = mpsc::unbounded_channel();
        std::thread::spawn(move || {
            let mut is_stopping = false;
            while let Some(number) = self.next() {
                let notice = match &mut command {
                    Some(running) => running.handle(number).map(Notice::CommandEnded),
                    None if self.stops(number) => Some(Notice::Stop),
                    None => None,
                };
                let Some(notice) = notice else { continue };
                command = None;
                if is_stopping {
                    spool::lose_patience();
                }
                is_stopping = true;
                let _ = sender.send(notice);
            }
        });
        Signals(received)
    }

    fn next(&self) -> Option<i32> {
        loop {
            match self.signals.read_signal() {
                Err(nix::Error::EINTR) => {}
                result => return result.ok().flatten().map(|signal| signal.ssi_signo as i32),
            }
        }
    }

    fn stops(&self, number: i32) -> bool {
        Signal::try_from(number).is_ok_and(|signal| self.stopping.contains(signal))
    }
}

pub struct Signals(mpsc::UnboundedReceiver<Notice>);

impl Signals {
    pub async fn next(&mut self) -> Notice {
        match self.0.recv().await {
            Some(notice) => notice,
            None => std::future::pending().await,
        }
    }
}
