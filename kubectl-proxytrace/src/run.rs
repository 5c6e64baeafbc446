//! The state that the threads of one run share.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::SystemTime,
};

use anyhow::Result;
use signal_hook::consts::TERM_SIGNALS;

use crate::{args::Args, kubectl::Kubectl};

pub struct Run<'a> {
    pub args: &'a Args,
    /// Has the namespace for this run's pods.
    pub kubectl: Kubectl,
    /// Labels this run's pods.
    pub id: String,
    is_interrupted: Arc<AtomicBool>,
}

impl<'a> Run<'a> {
    /// From now on, a signal only marks the run as interrupted, so that its pods are still removed.
    pub fn start(args: &'a Args, kubectl: Kubectl) -> Result<Self> {
        let id = format!("{:x}", SystemTime::UNIX_EPOCH.elapsed()?.as_micros() & 0xff_ffff_ffff);
        let run = Self { args, kubectl, id, is_interrupted: Arc::default() };
        #[cfg(unix)]
        signal_hook::flag::register(signal_hook::consts::SIGHUP, run.is_interrupted.clone())?;
        for signal in TERM_SIGNALS {
            signal_hook::flag::register(*signal, run.is_interrupted.clone())?;
        }
        Ok(run)
    }

    pub fn is_interrupted(&self) -> bool {
        self.is_interrupted.load(Ordering::Relaxed)
    }
}
