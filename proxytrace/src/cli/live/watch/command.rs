//! Runs COMMAND so that it starts, is signalled and ends as it would without proxytrace.

use std::{
    ffi::OsString,
    fs::File,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

use nix::sys::signal::Signal;
use rustix::{
    fs::Access,
    io::Errno,
    process::{self, DumpableBehavior, Pid, WaitOptions},
};

use super::{
    inherited::{self, InheritedState},
    signal_witness::SignalWitness,
};

/// A shell's statuses for a command that never ran.
const NOT_EXECUTABLE: u8 = 126;
const NOT_FOUND: u8 = 127;
/// The signals with which job control stops a process. A shell sees only its own child stop, so proxytrace stops when
/// COMMAND does.
const JOB_STOPS: [Signal; 3] = [Signal::SIGTSTP, Signal::SIGTTIN, Signal::SIGTTOU];

/// Why COMMAND did not start. Only the program is ever named: its arguments may be secret.
#[derive(Debug)]
pub struct SpawnError {
    pub status: u8,
    message: String,
}

impl std::fmt::Display for SpawnError {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "cannot run {}", self.message)
    }
}

impl std::error::Error for SpawnError {}

/// How COMMAND ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Exited(u8),
    Killed(i32),
}

impl Ending {
    /// The exit status as a shell would give it.
    pub fn status(self) -> u8 {
        match self {
            Self::Exited(status) => status,
            Self::Killed(signal) => (128 + signal) as u8,
        }
    }

    /// Kills this process with the signal that killed COMMAND, because a script stops at Ctrl-C only if its current
    /// step died of it. If no signal did, returns the exit status.
    pub fn propagate(self) -> u8 {
        if let Self::Killed(signal) = self {
            // A core dump of proxytrace would hold the environments that it has read.
            let _ = process::set_dumpable_behavior(DumpableBehavior::NotDumpable);
            inherited::raise_with_default_action(signal);
        }
        self.status()
    }
}

pub struct Command {
    words: Vec<OsString>,
    path: PathBuf,
}

impl Command {
    /// Looks the program up, so that a wrong name fails before anything is attached or written.
    pub fn find(words: &[OsString]) -> Result<Option<Self>, SpawnError> {
        let Some(program) = words.first().map(Path::new) else { return Ok(None) };
        let text = program.to_string_lossy();
        let mut files = if text.contains('/') { vec![program.to_owned()] } else { find_on_path(program) };
        files.retain(|path| path.exists());
        if files.is_empty() {
            return Err(SpawnError { status: NOT_FOUND, message: not_found_message(&text) });
        }
        let is_executable = |path: &PathBuf| path.is_file() && rustix::fs::access(path, Access::EXEC_OK).is_ok();
        let Some(path) = files.into_iter().find(is_executable) else {
            let message = format!("{text}: it is not an executable file\nhelp: name a program, and chmod +x it");
            return Err(SpawnError { status: NOT_EXECUTABLE, message });
        };
        Ok(Some(Self { words: words.to_vec(), path }))
    }

    pub fn name(&self) -> String {
        proxytrace_core::text::file_name(&self.words[0].to_string_lossy()).to_owned()
    }

    pub fn words(&self) -> Vec<String> {
        self.words.iter().map(|word| word.to_string_lossy().into_owned()).collect()
    }

    pub fn spawn(&self, inherited: InheritedState, adopts_orphans: bool) -> anyhow::Result<RunningCommand> {
        // A daemon that COMMAND leaves behind then still descends from this process.
        if adopts_orphans {
            process::set_child_subreaper(Some(process::getpid()))?;
        }
        let witness = SignalWitness::start()?;
        let pid = self.start(inherited).map_err(|error| SpawnError {
            status: if error.kind() == ErrorKind::NotFound { NOT_FOUND } else { NOT_EXECUTABLE },
            message: format!(
                "{}: {error}\nhelp: check its #! line, and that it is built for this machine",
                self.name()
            ),
        })?;
        // proxytrace closes its own stdin and stdout, so that the other end of a pipe notices when COMMAND closes them.
        let null = File::options().read(true).write(true).open("/dev/null")?;
        rustix::stdio::dup2_stdin(&null)?;
        rustix::stdio::dup2_stdout(&null)?;
        Ok(RunningCommand { pid, witness })
    }

    fn start(&self, inherited: InheritedState) -> io::Result<Pid> {
        let spawn = |mut command: std::process::Command| {
            inherited.restore_for(command.args(&self.words[1..]));
            command.spawn().map(|child| Pid::from_child(&child))
        };
        match spawn(std::process::Command::new(&self.words[0])) {
            // A shell runs a script that has no `#!` itself.
            Err(error) if Errno::from_io_error(&error) == Some(Errno::NOEXEC) => {
                let mut shell = std::process::Command::new("/bin/sh");
                shell.arg(&self.path);
                spawn(shell)
            }
            result => result,
        }
    }
}

fn find_on_path(program: &Path) -> Vec<PathBuf> {
    let directories = std::env::var_os("PATH").unwrap_or("/bin:/usr/bin".into());
    std::env::split_paths(&directories).map(|directory| directory.join(program)).filter(|path| path.is_file()).collect()
}

fn not_found_message(text: &str) -> String {
    match text.split_once(['=', ' ', ':']) {
        Some((start, _)) => format!(
            "`{start} …`: it is not one program's name\nhelp: leave COMMAND unquoted, and set variables with `env NAME=VALUE COMMAND`"
        ),
        None => format!("{text}: command not found\nhelp: give its full path; sudo has a PATH of its own"),
    }
}

/// COMMAND while it runs.
pub struct RunningCommand {
    pid: Pid,
    witness: SignalWitness,
}

impl RunningCommand {
    /// Forwards a signal to COMMAND or, for SIGCHLD, reaps children. Returns how COMMAND ended, if it has.
    pub fn handle(&mut self, signal: i32) -> Option<Ending> {
        if signal == Signal::SIGCHLD as i32 {
            return self.reap_children();
        }
        if !self.was_sent_to_group(signal) {
            inherited::send(self.pid.as_raw_pid() as u32, signal);
        }
        None
    }

    /// Whether the signal was sent to the whole process group, so that it must not be forwarded.
    fn was_sent_to_group(&mut self, signal: i32) -> bool {
        if !self.witness.has_received(signal as u8) {
            return false;
        }
        let group = process::getpgrp();
        let leads_group = group == process::getpid();
        if !leads_group {
            return true;
        }
        // Without proxytrace, COMMAND would lead this group and could not have left it. If it has left, it is still
        // owed the signal.
        process::getpgid(Some(self.pid)) == Ok(group)
    }

    fn reap_children(&self) -> Option<Ending> {
        while let Ok(Some((pid, status))) = process::wait(WaitOptions::NOHANG | WaitOptions::UNTRACED) {
            if pid != self.pid {
                continue;
            }
            if let Some(signal) = status.terminating_signal() {
                return Some(Ending::Killed(signal));
            }
            if let Some(code) = status.exit_status() {
                return Some(Ending::Exited(code as u8));
            }
            if let Some(stop) = JOB_STOPS.into_iter().find(|stop| status.stopping_signal() == Some(*stop as i32)) {
                inherited::raise_with_default_action(stop as i32);
            }
        }
        None
    }
}
