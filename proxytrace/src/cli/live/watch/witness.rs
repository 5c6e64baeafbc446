//! Tells a signal to proxytrace alone from one to its whole process group, which COMMAND has had already.
//!
//! The kernel does not say which it was. So a second process waits in the same group, and is asked.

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

/// It is not `proxytrace`, so that `pkill proxytrace` does not look like a signal to the group.
const NAME: &str = "signal-witness";
/// Asks the witness to forget what it has had.
const RESET: u8 = 0;
/// systemd signals a unit's processes one after another.
const SPREAD: Duration = Duration::from_millis(20);
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Witness(Option<UnixStream>);

impl Witness {
    /// The signals must be blocked by now: it inherits that. It ends when proxytrace does.
    pub fn start() -> io::Result<Self> {
        let (own, other) = UnixStream::pair()?;
        own.set_read_timeout(Some(PATIENCE))?;
        let mut command = Command::new("/proc/self/exe");
        command.arg0(NAME).env_clear().stdin(OwnedFd::from(other)).stdout(Stdio::null()).stderr(Stdio::null());
        command.spawn()?;
        let mut witness = Self(Some(own));
        witness.ask(RESET);
        Ok(witness)
    }

    /// Whether it got this signal too. A witness that is gone says no, so that no signal is lost.
    pub fn has_had(&mut self, signal: u8) -> bool {
        std::thread::sleep(SPREAD);
        self.ask(signal)
    }

    fn ask(&mut self, signal: u8) -> bool {
        let Some(socket) = &mut self.0 else { return false };
        let mut answer = [0];
        if socket.write_all(&[signal]).and_then(|()| socket.read_exact(&mut answer)).is_err() {
            self.0 = None;
        }
        answer[0] != 0
    }
}

/// Whether this process was started as the witness.
fn is_called_for() -> bool {
    std::env::args_os().next().is_some_and(|name| name == NAME)
}

/// Answers each signal's number with whether that signal has come since it was last asked for.
fn serve() -> io::Result<()> {
    let mut socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let signals = SignalFd::with_flags(&SigSet::all(), SfdFlags::SFD_NONBLOCK)?;
    let mut had = Vec::new();
    loop {
        let mut question = [0];
        socket.read_exact(&mut question)?;
        while let Some(signal) = signals.read_signal()? {
            had.push(signal.ssi_signo as u8);
        }
        let answer = had.contains(&question[0]);
        had.retain(|signal| question[0] != RESET && *signal != question[0]);
        socket.write_all(&[answer.into()])?;
    }
}

/// Serves as the witness if this process was started as one. Returns whether it was.
pub fn serve_if_called_for() -> bool {
    if !is_called_for() {
        return false;
    }
    let _ = serve();
    true
}
