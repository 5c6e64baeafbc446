//! Finds out whether a signal was sent to proxytrace alone, or to the whole process group and so to COMMAND too.
//!
//! The kernel does not say which it was. So a second process, the signal witness, waits in the same group, and
//! proxytrace asks whether that process received the signal too.

use std::{
    io::{self, Read, Write},
    os::{
        fd::{AsFd, OwnedFd},
        unix::{net::UnixStream, process::CommandExt},
    },
    process::{Command, Stdio},
    time::Duration,
};

use nix::sys::{
    signal::SigSet,
    signalfd::{SfdFlags, SignalFd},
};

/// The witness's name is not `proxytrace`, so that `pkill proxytrace` does not look like a signal to the group.
const NAME: &str = "signal-witness";
/// Asks the witness to forget the signals that it has received.
const RESET: u8 = 0;
/// The witness's copy of a signal may come this much later, as systemd signals a unit's processes one by one.
const DELIVERY_DELAY: Duration = Duration::from_millis(20);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(2);

pub struct SignalWitness {
    /// `None` once the witness has failed to answer.
    socket: Option<UnixStream>,
}

impl SignalWitness {
    /// The signals must be blocked by now, because the witness inherits the mask. It ends when proxytrace does.
    pub fn start() -> io::Result<Self> {
        let (own, other) = UnixStream::pair()?;
        own.set_read_timeout(Some(ANSWER_TIMEOUT))?;
        let mut command = Command::new("/proc/self/exe");
        command.arg0(NAME).env_clear().stdin(OwnedFd::from(other)).stdout(Stdio::null()).stderr(Stdio::null());
        command.spawn()?;
        let mut witness = Self { socket: Some(own) };
        witness.ask(RESET);
        Ok(witness)
    }

    /// Whether the witness received this signal too. If the witness is gone the answer is no, so that no signal is
    /// lost.
    pub fn has_received(&mut self, signal: u8) -> bool {
        std::thread::sleep(DELIVERY_DELAY);
        self.ask(signal)
    }

    fn ask(&mut self, signal: u8) -> bool {
        let Some(socket) = &mut self.socket else { return false };
        let mut answer = [0];
        if socket.write_all(&[signal]).and_then(|()| socket.read_exact(&mut answer)).is_err() {
            self.socket = None;
        }
        answer[0] != 0
    }
}

/// Answers each signal's number with whether that signal has come since it was last asked for.
fn serve() -> io::Result<()> {
    let mut socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let signals = SignalFd::with_flags(&SigSet::all(), SfdFlags::SFD_NONBLOCK)?;
    let mut received = Vec::new();
    loop {
        let mut question = [0];
        socket.read_exact(&mut question)?;
        let [asked] = question;
        while let Some(signal) = signals.read_signal()? {
            received.push(signal.ssi_signo as u8);
        }
        let answer = received.contains(&asked);
        if asked == RESET {
            received.clear();
        } else {
            received.retain(|signal| *signal != asked);
        }
        socket.write_all(&[answer.into()])?;
    }
}

/// Serves as the witness if this process was started as one. Returns whether it was.
pub fn serve_if_requested() -> bool {
    let is_witness = std::env::args_os().next().is_some_and(|name| name == NAME);
    if !is_witness {
        return false;
    }
    let _ = serve();
    true
}
