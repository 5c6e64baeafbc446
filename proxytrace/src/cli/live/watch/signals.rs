//! The signals that end a watch, or that are COMMAND's. A thread of their own takes them, so nothing can delay one.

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

/// These tell of a fault in proxytrace itself.
const FAULTS: [Signal; 5] = [Signal::SIGSEGV, Signal::SIGBUS, Signal::SIGFPE, Signal::SIGILL, Signal::SIGSYS];

/// What the watch must hear of.
#[derive(Clone, Copy)]
pub enum Notice {
    Stop,
    CommandEnded(Ending),
}

/// Signals that wait until they are read.
pub struct Blocked {
    signals: SignalFd,
    stopping: SigSet,
}

impl Blocked {
    /// Call it before any thread is started: each inherits the mask.
    pub fn new(has_command: bool) -> Result<Self> {
        // A script's background job starts with SIGINT ignored, and is still expected to stop at it.
        let mut stopping: SigSet = [Signal::SIGINT, Signal::SIGTERM].into_iter().collect();
        if !inherited::is_ignored(Signal::SIGHUP) {
            stopping.add(Signal::SIGHUP);
        }
        let mut blocked = if has_command { SigSet::all() } else { stopping };
        FAULTS.into_iter().for_each(|fault| blocked.remove(fault));
        // A file that grows past its limit is a write error like any other.
        blocked.add(Signal::SIGXFSZ);
        blocked.thread_block()?;
        Ok(Self { signals: SignalFd::with_flags(&blocked, SfdFlags::SFD_CLOEXEC)?, stopping })
    }

    /// While COMMAND runs, every signal is its own.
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
                if std::mem::replace(&mut is_stopping, true) {
                    spool::lose_patience();
                }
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
