//! Saves the signal settings and descriptors that proxytrace was started with, and restores them for COMMAND.

#![allow(unsafe_code, reason = "dispositions have no safe interface, and Rust changes some before `main`")]

use std::{
    os::unix::process::CommandExt,
    process::Command,
    sync::atomic::{AtomicBool, Ordering},
};

use nix::sys::signal::{self, SigHandler, SigSet, Signal};

static WAS_SIGPIPE_IGNORED: AtomicBool = AtomicBool::new(false);
/// Whether stdin, stdout and stderr were closed.
static WAS_CLOSED: [AtomicBool; 3] = [const { AtomicBool::new(false) }; 3];

/// Runs before Rust ignores SIGPIPE and opens `/dev/null` in place of each closed standard stream.
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = note_before_main;

extern "C" fn note_before_main() {
    WAS_SIGPIPE_IGNORED.store(is_ignored(Signal::SIGPIPE), Ordering::Relaxed);
    for (descriptor, was_closed) in (0..).zip(&WAS_CLOSED) {
        // SAFETY: this only asks for the descriptor's flags.
        was_closed.store(unsafe { libc::fcntl(descriptor, libc::F_GETFD) } < 0, Ordering::Relaxed);
    }
}

pub fn is_ignored(signal: Signal) -> bool {
    // SAFETY: zeroes are a valid `sigaction`, and without a new action the call only fills that in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal as i32, std::ptr::null(), &raw mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

fn set_ignored(signal: Signal, is_ignored: bool) -> nix::Result<()> {
    // SAFETY: neither disposition runs a handler.
    unsafe { signal::signal(signal, if is_ignored { SigHandler::SigIgn } else { SigHandler::SigDfl }) }.map(drop)
}

/// Sends a signal by its number, so that real-time signals, which have no name, can be sent too.
pub fn send(pid: u32, signal: i32) {
    // SAFETY: the call takes no pointer.
    unsafe { libc::kill(pid as i32, signal) };
}

/// Raises a signal with its default action, which stops or ends this process.
pub fn raise_with_default_action(signal: i32) {
    let named = Signal::try_from(signal).ok();
    let set = named.map_or(SigSet::all(), SigSet::from);
    if let Some(named) = named {
        let _ = set_ignored(named, false);
    }
    // SAFETY: the call takes no pointer.
    unsafe { libc::raise(signal) };
    // The signal is unblocked after it is raised. Otherwise a stop that is already pending would stop this process
    // twice.
    let _ = set.thread_unblock();
    let _ = set.thread_block();
}

#[derive(Clone, Copy)]
pub struct InheritedState {
    mask: SigSet,
    was_sigchld_ignored: bool,
}

impl InheritedState {
    /// Must be called before any signal is blocked. It resets SIGCHLD, so that children can be waited for.
    pub fn take() -> nix::Result<Self> {
        let inherited = Self { mask: SigSet::thread_get_mask()?, was_sigchld_ignored: is_ignored(Signal::SIGCHLD) };
        set_ignored(Signal::SIGCHLD, false)?;
        Ok(inherited)
    }

    /// Makes the command start as if proxytrace's own parent had started it.
    pub fn restore_for(self, command: &mut Command) {
        let restore = move || {
            set_ignored(Signal::SIGPIPE, WAS_SIGPIPE_IGNORED.load(Ordering::Relaxed))?;
            set_ignored(Signal::SIGCHLD, self.was_sigchld_ignored)?;
            for (descriptor, was_closed) in (0..).zip(&WAS_CLOSED) {
                if was_closed.load(Ordering::Relaxed) {
                    // SAFETY: nothing in the child uses the descriptor before the exec.
                    unsafe { libc::close(descriptor) };
                }
            }
            Ok(self.mask.thread_set_mask()?)
        };
        // SAFETY: the closure makes only system calls that are safe after a fork, and allocates nothing.
        unsafe { command.pre_exec(restore) };
    }
}
