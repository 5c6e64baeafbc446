//! Restarts a unit, or waits for a static pod, and checks that the new process has the values of its files and is ready.

use std::{
    collections::HashMap,
    process::{Command, Stdio},
    thread::sleep,
    time::{Duration, Instant, SystemTime},
};

use anyhow::{Context, Result, bail, ensure};
use proxytrace_core::{
    catalog::{self, ProgramRole, StaticPod},
    event::{Consumer, ConsumerKind, Event, Process},
    proxy::login::PASSWORD_VARIABLE,
    text::{file_name, list},
};
use proxytrace_judge::{model::Model, repair::review::outdated_lines};
use proxytrace_linux::{
    collect::Describer,
    node::{
        pod,
        process::{self, Running},
        workload::{Workload, Workloads},
    },
};
use proxytrace_sources::node::Survey;

use super::{
    readiness::{self, Readiness},
    services::{Restart, RestartWhen, Services, Values, WantedValues, unit_consumer},
};
use crate::apply::trust;

const POLL: Duration = Duration::from_millis(250);
/// A process that is still there after so long has not just crashed on its new values.
const STEADY: Duration = Duration::from_secs(2);
/// systemd has started a unit's process when its restart returns, unless that died and is tried again.
const UNIT_GRACE: Duration = Duration::from_secs(15);

/// The node's real units and static pods.
pub struct Restarter<'a> {
    pub survey: &'a mut Survey,
    /// How long one restart may take.
    pub timeout: Duration,
}

/// Fails where no unit could be restarted, as in a debug pod.
pub fn check_systemctl() -> Result<()> {
    let directories = std::env::var_os("PATH").unwrap_or_default();
    ensure!(
        std::env::split_paths(&directories).any(|directory| directory.join("systemctl").exists()),
        "--restart needs systemctl, which is not on the PATH\nhelp: run this on the node itself, or leave out --restart"
    );
    Ok(())
}

/// Fails where the system's command would make another store than the node's, as in a debug pod.
pub fn check_own_root(command: &str) -> Result<()> {
    ensure!(
        same_file::is_same_file("/", "/proc/1/root").unwrap_or(!pod::is_in_pod()),
        "`{command}` must run among the node's own files, and this is a container\nhelp: run this on the node itself"
    );
    Ok(())
}

impl Services for Restarter<'_> {
    fn update_store(&mut self, command: &[&str]) -> Result<()> {
        let name = command[0];
        let program =
            trust::find_command(&self.survey.root, name).with_context(|| format!("{name} is not installed"))?;
        // The invoker's variables could point it at other files.
        let mut child = Command::new(program);
        child.args(&command[1..]).env_clear().env("PATH", trust::command_path(&self.survey.root).join(":"));
        self.run(child.current_dir("/"), &command.join(" "))
    }

    fn reload(&mut self) -> Result<()> {
        self.systemctl(&["daemon-reload"])
    }

    fn pids(&self, consumer: &Consumer) -> Vec<u32> {
        self.processes(consumer).iter().map(|process| process.pid).collect()
    }

    fn started(&self, consumer: &Consumer) -> Option<SystemTime> {
        let millis = self.processes(consumer).iter().map(|process| process.started).min()?;
        Some(SystemTime::UNIX_EPOCH + Duration::from_millis(millis.try_into().ok()?))
    }

    fn restart_unit(&mut self, name: &str, when: RestartWhen, wanted: WantedValues) -> Result<Restart> {
        self.survey.notice_unit(Some(name), None);
        let consumer = unit_consumer(name);
        let old = self.processes(&consumer);
        if old.is_empty() {
            if when != RestartWhen::RunningOrFailed || self.systemctl(&["is-failed", "--quiet", name]).is_err() {
                return Ok(Restart::NotRunning);
            }
            self.systemctl(&["reset-failed", name])?;
            self.systemctl(&["start", name])?;
            return self.await_successor(&consumer, &[], wanted);
        }
        if when == RestartWhen::Outdated {
            let model = self.model();
            if old.iter().all(|process| outdated_lines(&model, process).is_empty()) {
                return Ok(Restart::Needless);
            }
        }
        self.systemctl(&["try-restart", name])?;
        let old_pids: Vec<u32> = old.iter().map(|process| process.pid).collect();
        self.await_successor(&consumer, &old_pids, wanted)
    }

    fn await_pod(&mut self, pod: &Consumer, old_pids: &[u32]) -> Result<Restart> {
        self.await_successor(pod, old_pids, WantedValues::OfFiles)
    }

    fn revive(&mut self, consumer: &Consumer, unwanted_pids: &[u32]) -> Result<()> {
        if consumer.kind == ConsumerKind::Unit {
            self.survey.notice_unit(Some(&consumer.name), None);
            // This lifts systemd's limit on starts. It fails for a unit that is not loaded.
            let _ = self.systemctl(&["reset-failed", &consumer.name]);
            self.systemctl(&["restart", &consumer.name])?;
        }
        self.await_successor(consumer, unwanted_pids, WantedValues::Any)?;
        Ok(())
    }
}

impl Restarter<'_> {
    fn systemctl(&self, arguments: &[&str]) -> Result<()> {
        let mut child = Command::new("systemctl");
        self.run(child.args(arguments).env_remove(PASSWORD_VARIABLE), &format!("systemctl {}", arguments.join(" ")))
    }

    fn run(&self, child: &mut Command, words: &str) -> Result<()> {
        let command = format!("`{words}`");
        // Stdout is kept for the diff.
        let mut child = child
            .stdin(Stdio::null())
            .stdout(std::io::stderr())
            .spawn()
            .with_context(|| format!("cannot run {command}"))?;
        let began = Instant::now();
        while began.elapsed() < self.timeout {
            if let Some(status) = child.try_wait()? {
                ensure!(status.success(), "{command} failed");
                return Ok(());
            }
            sleep(POLL / 10);
        }
        child.kill()?;
        child.wait()?;
        bail!("{command} has not ended after {}", humantime::format_duration(self.timeout))
    }

    fn model(&self) -> Model {
        let reading = self.survey.read();
        reading.settings.into_iter().map(Event::Settings).chain([Event::Node(reading.node)]).collect()
    }

    /// The processes that carry the consumer: not a pod's sandbox, nor the shims that outlive a runtime.
    fn processes(&self, consumer: &Consumer) -> Vec<Process> {
        let root = &self.survey.root;
        let mut workloads = Workloads::new(None);
        let mut describer = Describer::default();
        let node = self.survey.header(String::new(), 0).node;
        let static_pod = StaticPod { name: &consumer.name, program: Some(file_name(&consumer.name)), node: &node };
        let mut processes = Vec::new();
        for pid in process::all_pids() {
            let workload = workloads.of_process(root, None, pid);
            // A process that has ended has no arguments.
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
    fn await_successor(&self, consumer: &Consumer, old: &[u32], wanted: WantedValues) -> Result<Restart> {
        let model = self.model();
        let name = &consumer.name;
        let is_unit = consumer.kind == ConsumerKind::Unit;
        let start_timeout = if is_unit { self.timeout.min(UNIT_GRACE) } else { self.timeout };
        let mut first_seen: HashMap<u32, Instant> = HashMap::new();
        let began = Instant::now();
        loop {
            let mut new = self.processes(consumer);
            new.retain(|process| !old.contains(&process.pid));
            new.retain(|process| first_seen.entry(process.pid).or_insert_with(Instant::now).elapsed() >= STEADY);
            let has_wanted_values =
                |process: &&Process| wanted == WantedValues::Any || outdated_lines(&model, process).is_empty();
            if let Some(right) = new.iter().find(has_wanted_values) {
                let readiness = readiness::ask(&self.survey.root, &model, consumer, right);
                if readiness != Readiness::NotReady {
                    return Ok(Restart::Done {
                        pid: right.pid,
                        values: values_of(&model, right),
                        hides_readiness: readiness == Readiness::Refused,
                    });
                }
                let limit = humantime::format_duration(self.timeout);
                ensure!(
                    began.elapsed() <= self.timeout + STEADY,
                    "{name} runs, but did not answer as ready within {limit}"
                );
                sleep(POLL);
                continue;
            }
            let is_late = began.elapsed() > start_timeout + STEADY;
            // A pod's other containers may start first.
            if let Some(wrong) = new.first()
                && (is_late || is_unit)
            {
                let lines = list(outdated_lines(&model, wrong), 2);
                bail!("{name} is back as pid {}, but without the value at {lines}", wrong.pid);
            }
            let what = if first_seen.is_empty() { "did not come back" } else { "did not stay up" };
            ensure!(!is_late, "{name} {what} within {}", humantime::format_duration(start_timeout));
            sleep(POLL);
        }
    }
}

fn values_of(model: &Model, process: &Process) -> Values {
    if !process.environment.is_whole() {
        return Values::Hidden;
    }
    if outdated_lines(model, process).is_empty() { Values::OfFiles } else { Values::Others }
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
        None => catalog::program(name).role != ProgramRole::Sandbox,
    }
}
