//! `-- COMMAND`. Its input, output and signals pass through untouched.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use rustix::{
    fs::Access,
    process::{self, Pid},
};

use super::signals::Signal;

pub struct Command {
    words: Vec<OsString>,
    running: Option<Pid>,
    /// As a shell would give it.
    pub status: Option<u8>,
}

impl Command {
    /// Fails before anything is attached or written. Only the program is ever named: its arguments may be secret.
    pub fn find(words: &[OsString]) -> Result<Option<Self>> {
        let Some(program) = words.first().map(Path::new) else { return Ok(None) };
        let text = program.to_string_lossy();
        let candidates: Vec<PathBuf> = match text.contains('/') {
            true => vec![program.to_owned()],
            false => std::env::split_paths(&std::env::var_os("PATH").unwrap_or("/bin:/usr/bin".into()))
                .map(|directory| directory.join(program))
                .collect(),
        };
        let mut files = candidates.iter().filter(|path| path.is_file()).peekable();
        match text.split_once(['=', ' ']) {
            _ if files.peek().is_some() => {}
            Some((start, _)) => bail!(
                "cannot run `{start} …`: it is not one program's name\nhelp: leave COMMAND unquoted, and set variables with `env NAME=VALUE COMMAND`"
            ),
            None => bail!("cannot run {text}: command not found\nhelp: give its full path; sudo has a PATH of its own"),
        }
        ensure!(
            files.any(|path| rustix::fs::access(path, Access::EXEC_OK).is_ok()),
            "cannot run {text}: it is not executable\nhelp: chmod +x it"
        );
        Ok(Some(Self { words: words.to_vec(), running: None, status: None }))
    }

    pub fn name(&self) -> String {
        crate::text::file_name(&self.words[0].to_string_lossy()).to_owned()
    }

    pub fn words(&self) -> Vec<String> {
        self.words.iter().map(|word| word.to_string_lossy().into_owned()).collect()
    }

    pub fn spawn(&mut self, adopts_orphans: bool) -> Result<()> {
        // A daemon that COMMAND leaves behind then still descends from this process.
        if adopts_orphans {
            process::set_child_subreaper(Some(process::getpid()))?;
        }
        let child = std::process::Command::new(&self.words[0]).args(&self.words[1..]).spawn();
        self.running = Some(Pid::from_child(&child.with_context(|| format!("cannot run {}", self.name()))?));
        Ok(())
    }

    /// Passes a signal on or, for SIGCHLD, collects whoever has ended.
    pub fn handle(&mut self, signal: Signal) {
        match (self.running, process::Signal::from_named_raw(signal.number)) {
            (_, Some(process::Signal::CHILD)) => {
                while let Ok(Some((pid, status))) = process::wait(process::WaitOptions::NOHANG) {
                    if self.running.take_if(|own| *own == pid).is_some() {
                        let code = status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal));
                        self.status = Some(code.unwrap_or(1) as u8);
                    }
                }
            }
            (Some(pid), Some(named)) if !signal.is_from_terminal => _ = process::kill_process(pid, named),
            _ => {}
        }
    }
}
