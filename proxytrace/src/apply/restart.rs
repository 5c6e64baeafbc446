//! Restarts a unit, or waits for a static pod, and checks that the new process has the values of its files and is ready.

use std::{
    process::{Command, Stdio},
    thread::sleep,
    time::{Duration, Instant, SystemTime},
};

use anyhow::{Context, Result, bail, ensure};
use proxytrace_core::{
    catalog::{self, Role, StaticPod},
    event::{Consumer, ConsumerKind, Event, Process},
    proxy::login::PASSWORD_VARIABLE,
    text::{file_name, list},
};
use proxytrace_judge::{model::Model, repair::outdated_lines};
use proxytrace_linux::{
    collect::Describer,
    node::{
        process::{self, Running},
        workload::{Workload, Workloads},
    },
};
use proxytrace_sources::node::Survey;

use super::readiness::{self, Readiness};

const POLL: Duration = Duration::from_millis(250);
/// A process that is still there after so long has not just crashed on its new values.
const STEADY: Duration = Duration::from_secs(2);
/// systemd has started a unit's process when its restart returns, unless that died and is tried again.
const UNIT_GRACE: Duration = Duration::from_secs(15);

/// What came of a restart that did no harm.
pub enum Restart {
    NotRunning,
    /// Its process had the values already.
    Needless,
    Done {
        pid: u32,
        /// Whether its variables could be read.
        has_values: bool,
        /// It would not say whether it is ready.
        hides_readiness: bool,
    },
}

pub struct Restarter<'a> {
    pub survey: &'a mut Survey,
    pub patience: Duration,
    /// A unit that has failed is started too, since the change that is being undone may have stopped it.
    pub revives: bool,
}

impl Restarter<'_> {
    /// Fails where no unit could be restarted, as in a debug pod.
    pub fn check_systemctl() -> Result<()> {
        let directories = std::env::var_os("PATH").unwrap_or_default();
        ensure!(
            std::env::split_paths(&directories).any(|directory| directory.join("systemctl").exists()),
            "--restart needs systemctl, which is not on the PATH\nhelp: run this on the node itself, or leave out --restart"
        );
        Ok(())
    }

    pub fn reload(&self) -> Result<()> {
        self.systemctl(&["daemon-reload"])
    }

    /// Unless this run has changed its files, it is restarted only if its process lacks their values.
    pub fn unit(&mut self, name: &str, is_edited: bool) -> Result<Restart> {
        self.survey.notice_unit(Some(name), None);
        let consumer = unit_consumer(name);
        let old = self.processes(&consumer);
        let old_pids: Vec<u32> = old.iter().map(|process| process.pid).collect();
        if old.is_empty() && self.revives && self.systemctl(&["is-failed", "--quiet", name]).is_ok() {
            self.systemctl(&["reset-failed", name])?;
            self.systemctl(&["start", name])?;
            return self.successor(&consumer, &old_pids, true);
        }
        if old.is_empty() {
            return Ok(Restart::NotRunning);
        }
        let model = self.model();
        if !is_edited && old.iter().all(|process| outdated_lines(&model, process).is_empty()) {
            return Ok(Restart::Needless);
        }
        self.systemctl(&["try-restart", name])?;
        self.successor(&consumer, &old_pids, true)
    }

    /// `save` writes the pod's manifest, upon which the kubelet replaces it.
    pub fn static_pod(&mut self, consumer: &Consumer, save: impl FnOnce(&Survey) -> Result<()>) -> Result<Restart> {
        let old = self.pids(consumer);
        save(self.survey)?;
        if old.is_empty() {
            return Ok(Restart::NotRunning);
        }
        self.successor(consumer, &old, true)
    }

    /// Brings it back with whatever its files give, in place of these processes.
    pub fn revive(&mut self, consumer: &Consumer, unwanted: &[u32]) -> Result<Restart> {
        if consumer.kind == ConsumerKind::Unit {
            self.survey.notice_unit(Some(&consumer.name), None);
            // It lifts the limit on starts, and fails for a unit that is not loaded.
            let _ = self.systemctl(&["reset-failed", &consumer.name]);
            self.systemctl(&["restart", &consumer.name])?;
        }
        self.successor(consumer, unwanted, false)
    }

    pub fn pids(&self, consumer: &Consumer) -> Vec<u32> {
        self.processes(consumer).iter().map(|process| process.pid).collect()
    }

    /// When its oldest process began.
    pub fn started(&self, consumer: &Consumer) -> Option<SystemTime> {
        let millis = self.processes(consumer).iter().map(|process| process.started).min()?;
        Some(SystemTime::UNIX_EPOCH + Duration::from_millis(millis.try_into().ok()?))
    }

    fn systemctl(&self, arguments: &[&str]) -> Result<()> {
        let command = format!("`systemctl {}`", arguments.join(" "));
        // Stdout has the diff.
        let mut child = Command::new("systemctl")
            .args(arguments)
            .env_remove(PASSWORD_VARIABLE)
            .stdin(Stdio::null())
            .stdout(std::io::stderr())
            .spawn()
            .with_context(|| format!("cannot run {command}"))?;
        let began = Instant::now();
        while began.elapsed() < self.patience {
            if let Some(status) = child.try_wait()? {
                ensure!(status.success(), "{command} failed");
                return Ok(());
            }
            sleep(POLL / 10);
        }
        child.kill()?;
        child.wait()?;
        bail!("{command} has not ended after {}", humantime::format_duration(self.patience))
    }

    fn model(&self) -> Model {
        let reading = self.survey.read();
        reading.settings.into_iter().map(Event::Settings).chain([Event::Node(reading.node)]).collect()
    }

    /// Those that carry the consumer: not a pod's sandbox, nor the shims that outlive a runtime.
    fn processes(&self, consumer: &Consumer) -> Vec<Process> {
        let root = &self.survey.root;
        let (mut workloads, mut describer) = (Workloads::new(None), Describer::default());
        let node = self.survey.header(String::new(), 0).node;
        let static_pod = StaticPod { name: &consumer.name, program: Some(file_name(&consumer.name)), node: &node };
        let mut processes = Vec::new();
        for pid in process::all_pids() {
            let workload = workloads.of_process(root, None, pid);
            // One that has ended has no arguments.
            if !may_belong_to(&workload, consumer) || process::arguments(pid).is_empty() {
                continue;
            }
            let Some(running) = Running::read(pid) else { continue };
            let is_own_pod = workload.pod.is_none_or(|pod| static_pod.is(&pod, &running.name));
            if is_own_pod && carries(&running.name, consumer) {
                processes.push(describer.describe(&running, root));
            }
        }
        processes
    }

    /// Waits for a process that is none of the `old`, stays up and is ready.
    fn successor(&self, consumer: &Consumer, old: &[u32], checks_values: bool) -> Result<Restart> {
        let model = self.model();
        let name = &consumer.name;
        let is_unit = consumer.kind == ConsumerKind::Unit;
        let start_patience = if is_unit { self.patience.min(UNIT_GRACE) } else { self.patience };
        let mut seen: Vec<(u32, Instant)> = Vec::new();
        let began = Instant::now();
        loop {
            let mut new = self.processes(consumer);
            new.retain(|process| !old.contains(&process.pid));
            for process in &new {
                if seen.iter().all(|(pid, _)| *pid != process.pid) {
                    seen.push((process.pid, Instant::now()));
                }
            }
            new.retain(|process| seen.iter().any(|(pid, since)| *pid == process.pid && since.elapsed() >= STEADY));
            let mut right = new.iter().filter(|process| !checks_values || outdated_lines(&model, process).is_empty());
            if let Some(right) = right.next() {
                let readiness = readiness::ask(&self.survey.root, &model, consumer, right);
                if readiness != Readiness::NotReady {
                    let has_values = right.environment.is_whole();
                    return Ok(Restart::Done {
                        pid: right.pid,
                        has_values,
                        hides_readiness: readiness == Readiness::Refused,
                    });
                }
                let limit = humantime::format_duration(self.patience);
                ensure!(
                    began.elapsed() <= self.patience + STEADY,
                    "{name} runs, but did not answer as ready within {limit}"
                );
                sleep(POLL);
                continue;
            }
            let is_late = began.elapsed() > start_patience + STEADY;
            // A pod's other containers may start first.
            if let Some(wrong) = new.first()
                && (is_late || is_unit)
            {
                let lines = list(outdated_lines(&model, wrong), 2);
                bail!("{name} is back as pid {}, but without the value at {lines}", wrong.pid);
            }
            let what = if seen.is_empty() { "did not come back" } else { "did not stay up" };
            ensure!(!is_late, "{name} {what} within {}", humantime::format_duration(start_patience));
            sleep(POLL);
        }
    }
}

pub fn unit_consumer(name: &str) -> Consumer {
    Consumer { kind: ConsumerKind::Unit, name: name.to_owned(), root: None }
}

fn may_belong_to(workload: &Workload, consumer: &Consumer) -> bool {
    if workload.init.is_some() {
        return false;
    }
    match (&workload.pod, consumer.kind) {
        (Some(pod), ConsumerKind::StaticPod) => pod.starts_with(&consumer.name),
        (None, ConsumerKind::Unit) => workload.unit.as_ref() == Some(&consumer.name),
        _ => false,
    }
}

fn carries(name: &str, consumer: &Consumer) -> bool {
    match catalog::unit(&consumer.name) {
        Some(unit) => {
            name == unit.program
                || (catalog::program(name).is_daemon() && catalog::program(unit.program).is_called(name))
        }
        None => catalog::program(name).role != Role::Sandbox,
    }
}
