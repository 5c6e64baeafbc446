//! Carries out a set of changes and restarts, one at a time, and says what came of each.

use std::time::{Duration, SystemTime};

use anyhow::{Error, Result, anyhow, bail};
use proxytrace_core::{
    event::{Consumer, ConsumerKind},
    text::{count, list},
};
use proxytrace_judge::diagnose::Severity;
use proxytrace_sources::node::{Root, Survey};

use crate::{
    apply::{Change, Journal, Restart, Restarter, Run, unit_consumer, write_all},
    cli::{
        args::Fix,
        output::{Stream, complain, terminal_layout},
    },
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
    /// What it has set out to restart, each with the processes that it had before.
    restarted: Vec<(Consumer, Vec<u32>)>,
    /// The unit whose restart is not over, and when the process began that it had before.
    restarting: Option<(String, SystemTime)>,
}

pub fn open_journal(root: &Root) -> Result<Journal> {
    Journal::open(root, || complain(Severity::Note, "waiting for another `proxytrace fix` to end"))
}

/// A closed stderr must not stop a run halfway.
fn tell(text: &str) {
    let _ = Stream::Stderr.write(&terminal_layout(false).paragraph("", "  ", text));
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
            restarted: Vec::new(),
            restarting: None,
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

    /// Like [`Self::carry_out`], with the old files in the journal first. A restart that fails is rolled back.
    pub fn apply(&mut self, journal: &Journal) -> Result<()> {
        let root = &self.survey.root;
        // Another run may have done the same while this one waited.
        self.changes.retain(|change| root.bytes(&change.path).ok().as_ref() != Some(&change.new));
        if self.changes.is_empty() {
            tell("no file needs a change");
            self.units.iter_mut().for_each(|(_, is_edited)| *is_edited = false);
            return self.carry_out(journal).map_err(|error| self.roll_back(journal, None, error));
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
        match self.carry_out(journal) {
            Ok(()) => {
                tell(&format!("the old files are in {}; {undo} puts them back", run.place()));
                Ok(())
            }
            Err(error) if self.done == 0 && self.restarted.is_empty() => {
                journal.discard(&self.survey.root, &run)?;
                Err(anyhow!("{error:#}\nhelp: nothing was changed; mend that, and run this again"))
            }
            Err(error) if self.patience.is_some() => Err(self.roll_back(journal, Some(run), error)),
            Err(error) => {
                let written = format!("{} of {}", self.done, count(self.files() as u64, "file"));
                Err(anyhow!("{error:#}\nhelp: it stopped there, with {written} written; {undo} puts them back"))
            }
        }
    }

    /// The error to end with, which says what state the node is left in.
    fn roll_back(&mut self, journal: &Journal, run: Option<Run>, cause: Error) -> Error {
        let Some(patience) = self.patience else { return cause };
        // An earlier `--apply` may have written what the unit has now failed on.
        let awaiting = match &self.restarting {
            Some((unit, started)) => journal.awaiting_restart(unit, *started).unwrap_or_default(),
            None => Vec::new(),
        };
        let runs = if awaiting.is_empty() { Vec::from_iter(run) } else { awaiting };
        let retry = "`sudo proxytrace fix --apply --restart` tries to start it";
        let undo = "`sudo proxytrace fix --undo --restart` takes back the last change";
        if runs.is_empty() {
            return match self.restore(journal, &[], patience) {
                Ok(()) => anyhow!("{cause:#}\nhelp: no file was changed, and it runs again; read its log"),
                Err(error) => anyhow!(
                    "{cause:#}; a second start failed too: {error:#}\nhelp: no file was changed; read its log now; {retry}, and {undo}"
                ),
            };
        }
        tell(&format!("rolling back, because {cause:#}"));
        match self.restore(journal, &runs, patience) {
            Ok(()) => anyhow!(
                "{cause:#}\nhelp: the change was rolled back, so the fault stands; read its log, and run this again"
            ),
            Err(error) => anyhow!("{cause:#}; the rollback failed too: {error:#}\nhelp: read its log now; {retry}"),
        }
    }

    /// Undoes these runs, the latest first, and starts again what was restarted.
    fn restore(&mut self, journal: &Journal, runs: &[Run], patience: Duration) -> Result<()> {
        let mut restarter = Restarter { survey: self.survey, patience, revives: true };
        let running: Vec<Vec<u32>> = self.restarted.iter().map(|(consumer, _)| restarter.pids(consumer)).collect();
        let mut failures = Vec::new();
        for run in runs {
            let root = &restarter.survey.root;
            let undoing = journal.undoing(root, run)?;
            if let Some((path, _)) = undoing.edited.first() {
                failures.push(format!("{path} was edited meanwhile, so the old files stay in {}", run.place()));
                break;
            }
            write_all(root, &undoing.changes, |change| tell_change("restored", change))?;
            journal.discard(root, run)?;
        }
        if !runs.is_empty()
            && self.needs_reload
            && let Err(error) = restarter.reload()
        {
            failures.push(format!("{error:#}"));
        }
        // One that fails must not keep the others down.
        for ((consumer, before), now) in self.restarted.iter().zip(running) {
            if now != *before {
                let unwanted: Vec<u32> = now.into_iter().filter(|pid| !before.contains(pid)).collect();
                match restarter.revive(consumer, &unwanted) {
                    Ok(_) => tell(&format!("{} runs again", consumer.name)),
                    Err(error) => {
                        failures.push(format!("{error:#}"));
                        journal.set_stopped(consumer, true)?;
                        continue;
                    }
                }
            }
            journal.set_stopped(consumer, false)?;
        }
        if !failures.is_empty() {
            bail!(failures.join("; "));
        }
        Ok(())
    }

    /// Writes the files. With `--restart`, the units follow, and then each manifest in its turn.
    pub fn carry_out(&mut self, journal: &Journal) -> Result<()> {
        let verb = if self.is_undoing { "restored" } else { "wrote" };
        let pod_of = |change: &Change| self.pods.iter().find(|(_, path)| *path == change.path).map(|(pod, _)| pod);
        let (manifests, files): (Vec<Change>, Vec<Change>) =
            self.changes.iter().cloned().partition(|change| pod_of(change).is_some());
        let mut note = |change: &Change| {
            self.done += 1;
            tell_change(verb, change);
        };
        let Some(patience) = self.patience else {
            return write_all(&self.survey.root, &[files, manifests].concat(), note);
        };
        write_all(&self.survey.root, &files, &mut note)?;
        let mut restarter = Restarter { survey: self.survey, patience, revives: self.is_undoing };
        if self.needs_reload {
            restarter.reload()?;
        }
        // If this run is killed, the next must know what it has stopped.
        let mut begin = |restarter: &Restarter, consumer: &Consumer| {
            let before = restarter.pids(consumer);
            if before.is_empty() {
                return Ok(());
            }
            self.restarted.push((consumer.clone(), before));
            journal.set_stopped(consumer, true)
        };
        let end = |consumer: &Consumer, restart: Restart| {
            tell_restart(&consumer.name, &restart);
            if matches!(restart, Restart::NotRunning) { Ok(()) } else { journal.set_stopped(consumer, false) }
        };
        for (unit, is_edited) in &self.units {
            let consumer = unit_consumer(unit);
            begin(&restarter, &consumer)?;
            self.restarting = restarter.started(&consumer).map(|started| (unit.clone(), started));
            let restart = restarter.unit(unit, *is_edited)?;
            self.restarting = None;
            end(&consumer, restart)?;
        }
        for manifest in &manifests {
            let Some(pod) = pod_of(manifest) else { continue };
            let save = |survey: &Survey| write_all(&survey.root, std::slice::from_ref(manifest), &mut note);
            begin(&restarter, pod)?;
            end(pod, restarter.static_pod(pod, save)?)?;
        }
        Ok(())
    }
}

/// Fails while something is down that an earlier run has stopped. With `--restart`, that is started first.
pub fn check_stopped(survey: &mut Survey, journal: &Journal, args: &Fix) -> Result<()> {
    let mut restarter = Restarter { survey, patience: args.timeout, revives: true };
    for consumer in journal.stopped()? {
        if restarter.pids(&consumer).is_empty() {
            let problem = format!("{} has been down since an earlier `fix` restarted it", consumer.name);
            let help = format!("help: read its log; if it is meant to be down, remove {}", Journal::place_of_stopped());
            if !args.restart {
                bail!("{problem}\n{help}");
            }
            restarter.revive(&consumer, &[]).map_err(|error| anyhow!("{problem}, and {error:#}\n{help}"))?;
            tell(&format!("{} runs again", consumer.name));
        }
        journal.set_stopped(&consumer, false)?;
    }
    Ok(())
}

fn tell_change(verb: &str, change: &Change) {
    tell(&format!("{} {}", if change.new.is_some() { verb } else { "removed" }, change.path));
}

fn tell_restart(name: &str, restart: &Restart) {
    tell(&match restart {
        Restart::NotRunning => format!("{name} is not running, and gets the values when it is started"),
        Restart::Needless => format!("{name} has the values already"),
        Restart::Done { pid, has_values: true, .. } => {
            format!("{name} is back as pid {pid}, with the values of its files")
        }
        Restart::Done { pid, .. } => {
            format!("{name} is back as pid {pid}; it hides its variables, so they were not checked")
        }
    });
    if matches!(restart, Restart::Done { hides_readiness: true, .. }) {
        complain(Severity::Warning, &format!("{name} answers no stranger, so it was not checked that it is ready"));
    }
}
