//! Receives the signals that end a watch or are meant for COMMAND, in a thread of its own so that none is delayed.

use anyhow::Result;
use nix::sys::{
    signal::{SigSet, Signal},
    signalfd::{SfdFlags, SignalFd},
};
use tokio::sync::mpsc;

use super::{
    command::{Ending, RunningCommand},
    inherited, spool,
};

/// These signals report a crash of proxytrace itself, and are never blocked.
const CRASH_SIGNALS: [Signal; 5] = [Signal::SIGSEGV, Signal::SIGBUS, Signal::SIGFPE, Signal::SIGILL, Signal::SIGSYS];

/// What a signal means for the watch.
#[derive(Clone, Copy)]
pub enum SignalEvent {
    Stop,
    CommandEnded(Ending),
}

/// Signals that are blocked, and stay pending until they are read.
pub struct BlockedSignals {
    signals: SignalFd,
    /// The signals that stop a watch.
    stopping: SigSet,
}

impl BlockedSignals {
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
    pub fn listen(self, mut command: Option<RunningCommand>) -> Signals {
        let (sender, received) = mpsc::unbounded_channel();
        std::thread::spawn(move || {
            let mut is_stopping = false;
            while let Some(number) = self.next() {
                let event = match &mut command {
                    Some(running) => running.handle(number).map(SignalEvent::CommandEnded),
                    None if self.stops(number) => Some(SignalEvent::Stop),
                    None => None,
                };
                let Some(event) = event else { continue };
                command = None;
                if is_stopping {
                    spool::stop_waiting_for_slow_readers();
                }
                is_stopping = true;
                let _ = sender.send(event);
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

pub struct Signals(mpsc::UnboundedReceiver<SignalEvent>);

impl Signals {
    pub async fn next(&mut self) -> SignalEvent {
        match self.0.recv().await {
            Some(event) => event,
            None => std::future::pending().await,
        }
    }
}
