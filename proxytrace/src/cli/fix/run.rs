//! Carries out a set of changes and restarts, one at a time, and says what came of each.

use std::time::Duration;

use anyhow::{Result, anyhow};

use crate::{
    apply::{Change, Journal, Restart, Restarter, write_all},
    cli::{
        args::Fix,
        output::{Stream, complain},
    },
    diagnose::Severity,
    event::{Consumer, ConsumerKind},
    node::{Root, Survey},
    report::Layout,
    text::{count, list},
};

pub struct Job<'a> {
    survey: &'a mut Survey,
    changes: Vec<Change>,
    /// Each with whether its files are among the changes.
    units: Vec<(String, bool)>,
    /// Each with the path of its manifest.
    pods: Vec<(Consumer, String)>,
    /// Set with `--restart`: how long each may take.
    patience: Option<Duration>,
    /// Whether systemd must read its files again, though no unit may need a restart.
    needs_reload: bool,
    is_undoing: bool,
    done: usize,
}

pub fn open_journal(root: &Root) -> Result<Journal> {
    Journal::open(root, || complain(Severity::Note, "waiting for another `proxytrace fix` to end"))
}

/// A closed stderr must not stop a run halfway.
fn tell(text: &str) {
    let _ = Stream::Stderr.write(&Layout::for_terminal(false).paragraph("", "  ", text));
}

impl<'a> Job<'a> {
    pub fn new(
        survey: &'a mut Survey,
        changes: Vec<Change>,
        units: Vec<(String, bool)>,
        needs_reload: bool,
        args: &Fix,
    ) -> Self {
        let manifests =
            survey.read().settings.into_iter().filter(|settings| settings.consumer.kind == ConsumerKind::StaticPod);
        let mut pods: Vec<_> =
            manifests.filter_map(|settings| Some((settings.consumer, settings.place_to_add?.0))).collect();
        pods.retain(|(_, path)| changes.iter().any(|change| change.path == *path));
        Self {
            survey,
            changes,
            units,
            pods,
            patience: args.restart.then_some(args.timeout),
            needs_reload,
            is_undoing: args.undo,
            done: 0,
        }
    }

    fn files(&self) -> usize {
        self.changes.len()
    }

    /// Says what will be written and what will restart.
    pub fn announce(&self) -> Result<()> {
        let mut restarts = Vec::new();
        if self.patience.is_some() {
            if self.needs_reload {
                Restarter::check_systemctl()?;
            }
            restarts.extend(self.units.iter().map(|(unit, _)| unit.clone()));
        }
        restarts.extend(self.pods.iter().map(|(pod, _)| format!("the static pod {}", pod.name)));
        let manner = if self.patience.is_some() { "one at a time" } else { "as soon as its manifest is written" };
        let restarts = match &restarts[..] {
            [] => "nothing will restart".to_owned(),
            _ => format!("what runs of these will restart, {manner}: {}", list(restarts, 16)),
        };
        tell(&format!("{} will be written; {restarts}", count(self.files() as u64, "file")));
        Ok(())
    }

    /// Like [`Self::carry_out`], with the old files in the journal first.
    pub fn apply(&mut self, journal: Journal) -> Result<()> {
        let root = &self.survey.root;
        // Another run may have done the same while this one waited.
        self.changes.retain(|change| root.bytes(&change.path).ok().as_ref() != Some(&change.new));
        if self.changes.is_empty() {
            tell("no file needs a change");
            self.units.iter_mut().for_each(|(_, is_edited)| *is_edited = false);
            return self.carry_out();
        }
        let units = self.units.iter().filter(|(_, is_edited)| *is_edited).map(|(unit, _)| unit.clone()).collect();
        let run = journal
            .record(root, &self.changes, units)
            .map_err(|error| anyhow!("{error:#}\nhelp: nothing was changed"))?;
        let undo = if self.patience.is_some() {
            "`sudo proxytrace fix --undo --restart`"
        } else {
            "`sudo proxytrace fix --undo`"
        };
        match self.carry_out() {
            Ok(()) => {
                tell(&format!("the old files are in {}; {undo} puts them back", run.place()));
                Ok(())
            }
            Err(error) if self.done == 0 => {
                journal.discard(&self.survey.root, &run)?;
                Err(anyhow!("{error:#}\nhelp: nothing was changed; mend that, and run this again"))
            }
            Err(error) => {
                let written = format!("{} of {}", self.done, count(self.files() as u64, "file"));
                Err(anyhow!("{error:#}\nhelp: it stopped there, with {written} written; {undo} puts them back"))
            }
        }
    }

    /// Writes the files. With `--restart`, the units follow, and then each manifest in its turn.
    pub fn carry_out(&mut self) -> Result<()> {
        let verb = if self.is_undoing { "restored" } else { "wrote" };
        let pod_of = |change: &Change| self.pods.iter().find(|(_, path)| *path == change.path).map(|(pod, _)| pod);
        let (manifests, files): (Vec<Change>, Vec<Change>) =
            self.changes.iter().cloned().partition(|change| pod_of(change).is_some());
        let mut note = |change: &Change| {
            self.done += 1;
            tell(&format!("{} {}", if change.new.is_some() { verb } else { "removed" }, change.path));
        };
        let Some(patience) = self.patience else {
            return write_all(&self.survey.root, &[files, manifests].concat(), note);
        };
        write_all(&self.survey.root, &files, &mut note)?;
        let mut restarter = Restarter { survey: self.survey, patience, revives: self.is_undoing };
        if self.needs_reload {
            restarter.reload()?;
        }
        for (unit, is_edited) in &self.units {
            tell_restart(unit, restarter.unit(unit, *is_edited)?);
        }
        for manifest in &manifests {
            let Some(pod) = pod_of(manifest) else { continue };
            let save = |survey: &Survey| write_all(&survey.root, std::slice::from_ref(manifest), &mut note);
            tell_restart(&pod.name, restarter.static_pod(pod, save)?);
        }
        Ok(())
    }
}

fn tell_restart(name: &str, restart: Restart) {
    tell(&match restart {
        Restart::NotRunning => format!("{name} is not running, and gets the values when it is started"),
        Restart::Needless => format!("{name} has the values already"),
        Restart::Done(pid, true) => format!("{name} is back as pid {pid}, with the values of its files"),
        Restart::Done(pid, false) => {
            format!("{name} is back as pid {pid}; it hides its variables, so they were not checked")
        }
    });
}
