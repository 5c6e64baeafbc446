//! `-- COMMAND`. Its input, output and signals pass through untouched.

use std::{
    ffi::OsString,
    os::unix::process::ExitStatusExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use rustix::{fs::Access, process::Pid};

use super::signals::Signal;

pub struct Command {
    words: Vec<OsString>,
    child: Option<tokio::process::Child>,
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
        Ok(Some(Self { words: words.to_vec(), child: None }))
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
            rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
        }
        let child = tokio::process::Command::new(&self.words[0]).args(&self.words[1..]).spawn();
        self.child = Some(child.with_context(|| format!("cannot run {}", self.name()))?);
        Ok(())
    }

    pub fn forward(&self, signal: Signal) {
        let pid = self
            .child
            .as_ref()
            .and_then(|child| Pid::from_raw(child.id()? as i32))
            .filter(|_| !signal.is_from_terminal);
        if let Some((pid, signal)) = pid.zip(rustix::process::Signal::from_named_raw(signal.number)) {
            let _ = rustix::process::kill_process(pid, signal);
        }
    }

    /// Its status as a shell would give it. Without a command, it never returns.
    pub async fn wait(command: Option<&mut Self>) -> Result<u8> {
        let Some(child) = command.and_then(|command| command.child.as_mut()) else {
            return std::future::pending().await;
        };
        let status = child.wait().await?;
        Ok(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
    }
}
