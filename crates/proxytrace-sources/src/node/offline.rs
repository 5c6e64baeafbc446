//! Audits a node that is known only from a bundle, and says what the bundle lacks.

use std::{collections::BTreeSet, path::Path};

use anyhow::{Result, anyhow};
use proxytrace_core::{
    catalog::{self, ProgramRole, kubernetes},
    event::{ConsumerKind, End, Event, Mode, Node, Options, Overrides, Problem, Settings, Stage},
    text::{distinct, file_name},
};

use super::{bundle::Bundle, obfuscation, root::Root, sos_output, survey::Survey};
use crate::settings::shell::PROFILE_DIRECTORY;

/// Each pass over an archive keeps the files that the previous pass asked for.
const MAX_PASSES: usize = 10;
const UNITS: &str = "/etc/systemd";

pub struct BundleAudit {
    pub survey: Survey,
    /// The programs that root ran, if the bundle lists them.
    running: Option<Vec<String>>,
    /// Why the list of processes was not read.
    problems: Vec<Problem>,
    /// The bundle's file name, with its top folders.
    name: String,
}

/// Something that a bundle lacks.
struct MissingInput {
    what: &'static str,
    reason: String,
    may_hide_fault: bool,
    /// It is the output of a command, and not a file that could hold a setting.
    is_command_output: bool,
}

impl MissingInput {
    fn file(what: &'static str, consequence: &str) -> Self {
        let reason = format!("the bundle lacks it, {consequence}");
        Self { what, reason, may_hide_fault: true, is_command_output: false }
    }

    fn command_output(what: &'static str, consequence: &str) -> Self {
        Self { is_command_output: true, ..Self::file(what, consequence) }
    }

    fn problem(&self) -> Problem {
        Problem::new(self.what, &self.reason)
    }
}

impl BundleAudit {
    pub fn open(path: &Path) -> Result<Self> {
        Self::open_for(path, |_| {})
    }

    /// `read_more` reads whatever else the caller will need, so that an archive keeps those files too.
    pub fn open_for(path: &Path, read_more: impl Fn(&Root)) -> Result<Self> {
        let mut wanted = BTreeSet::new();
        let mut passes = 0;
        loop {
            let bundle = Bundle::open(path, wanted.clone()).map_err(|error| {
                anyhow!("cannot use {}: {error:#}\nhelp: give --root a folder or a tar archive (plain, gzip or xz) of one node's files", path.display())
            })?;
            let offline = Self::new(path, bundle);
            // Reading makes the archive note each file that it was asked for and had not kept.
            offline.survey.read_everything();
            read_more(&offline.survey.root);
            let missed = offline.survey.root.store::<Bundle>().map(Bundle::missed).unwrap_or_default();
            passes += 1;
            // A pipe can be read only once.
            if missed.is_subset(&wanted) || passes == MAX_PASSES || !path.is_file() {
                return Ok(offline);
            }
            wanted.extend(missed);
        }
    }

    fn new(path: &Path, bundle: Bundle) -> Self {
        let name = format!("{}/{}", path.file_name().unwrap_or_default().display(), bundle.top());
        let root = Root::new(bundle, "");
        let mut problems = Vec::new();
        let commands = sos_output::commands_of_root(&root, &mut problems);
        let lists_processes = commands.is_some();
        let mut survey = Survey::of_root(root, sos_output::network_tables);
        survey.notice_enabled_units();
        let mut running = Vec::new();
        for command in commands.unwrap_or_default() {
            let name = file_name(&command[0]).to_owned();
            let program = catalog::program(&name);
            if program.is_daemon() || program.describes_cluster() {
                survey.notice_command(&name, command, "/".to_owned());
                running.push(name);
            }
        }
        let running = if lists_processes { Some(distinct(running)) } else { None };
        Self { survey, running, problems, name }
    }

    /// An audit's events, and notices of what the bundle lacks that can hide no fault.
    pub fn events(&self, overrides: Overrides) -> (Vec<Event>, Vec<String>) {
        let mut reading = self.survey.read();
        reading.settings.retain(|settings| !self.is_idle_runtime(settings));
        let mut notices = vec![
            "a bundle has no process's variables, so a daemon may run with other values than its files have".to_owned(),
        ];
        reading.node.problems.extend_from_slice(&self.problems);
        for missing in self.missing_inputs(&reading.node, &reading.settings) {
            if missing.may_hide_fault {
                reading.node.problems.push(missing.problem());
            } else {
                notices.push(missing.problem().to_string());
            }
        }
        obfuscation::mark(&self.name, &mut reading.node, &mut reading.settings);
        let newest = reading.settings.iter().flat_map(|settings| &settings.assignments).map(|line| line.modified).max();
        let header = self.survey.header(sos_output::kernel(&self.survey.root), newest.unwrap_or(0));
        let mut events =
            vec![Event::Header(header), Event::Options(Options { mode: Mode::Audit, overrides, ..Options::default() })];
        events.extend(reading.settings.into_iter().map(Event::Settings));
        events.extend([Event::Node(reading.node), Event::End(End::default())]);
        (events, notices)
    }

    /// Every setting, as `audit --list` takes them.
    pub fn inventory(&self) -> Vec<Event> {
        let mut reading = self.survey.read_everything();
        for missing in self.missing_inputs(&reading.node, &reading.settings) {
            if !missing.is_command_output {
                reading.node.problems.push(missing.problem());
            }
        }
        reading.settings.into_iter().map(Event::Settings).chain([Event::Node(reading.node)]).collect()
    }

    /// The first program with this role that ran.
    fn running_program(&self, role: ProgramRole) -> Option<&String> {
        self.running.iter().flatten().find(|name| catalog::program(name).role == role)
    }

    /// Whether these are the settings of a runtime that did not run, while another runtime did.
    fn is_idle_runtime(&self, settings: &Settings) -> bool {
        let Some(unit) = catalog::unit(&settings.consumer.name).filter(|unit| catalog::is_runtime(unit.program)) else {
            return false;
        };
        self.running_program(ProgramRole::Runtime).is_some()
            && !self.running.iter().flatten().any(|name| name == unit.program)
    }

    fn missing_inputs(&self, node: &Node, all: &[Settings]) -> Vec<MissingInput> {
        let root = &self.survey.root;
        let mut missing = Vec::new();
        if let Some(damage) = root.store::<Bundle>().and_then(Bundle::damage) {
            missing.push(MissingInput {
                what: "the archive's end",
                reason: damage.to_owned(),
                may_hide_fault: true,
                is_command_output: false,
            });
        }
        if node.addresses.is_empty() {
            let has_endpoint = node.peers.iter().any(|peer| peer.is_api_endpoint);
            let input =
                MissingInput::command_output("the output of `ip address`", "so the node's own addresses are unknown");
            missing.push(MissingInput { may_hide_fault: !has_endpoint, ..input });
        }
        if self.running.is_none() {
            let input = MissingInput::command_output("the output of `ps`", "so what is installed is taken to run");
            missing.push(MissingInput { may_hide_fault: false, ..input });
        }
        if !root.exists(UNITS) {
            missing.push(MissingInput::file(UNITS, "so the settings of the runtime and the kubelet are unknown"));
        }
        let has_manifests = all.iter().any(|settings| settings.consumer.kind == ConsumerKind::StaticPod);
        // A supervisor, such as k3s, starts the runtime and the control plane without units or manifests.
        if self.running_program(ProgramRole::Supervisor).is_none() {
            if let Some(runtime) = self.running_program(ProgramRole::Runtime)
                && !has_unit_of(runtime, all)
            {
                missing.push(MissingInput::file("the runtime's unit", &format!("though {runtime} ran")));
            }
            if let Some(component) = self.running_program(ProgramRole::ControlPlane)
                && !has_manifests
            {
                missing.push(MissingInput::file(kubernetes::MANIFESTS, &format!("though {component} ran")));
            }
        }
        if !root.exists(PROFILE_DIRECTORY) {
            let has_login_proxy = all
                .iter()
                .any(|settings| settings.consumer.kind == ConsumerKind::Shell && settings.variables().has_proxy());
            let has_kubelet = self.running_program(ProgramRole::NodeAgent).is_some();
            let is_unbuilt = node.stage == Stage::NotStarted && !has_manifests && !has_kubelet;
            let input = MissingInput::file(PROFILE_DIRECTORY, "so a login may have other values");
            missing.push(MissingInput { may_hide_fault: is_unbuilt && !has_login_proxy, ..input });
        }
        missing
    }
}

fn has_unit_of(program: &str, all: &[Settings]) -> bool {
    all.iter().filter_map(|settings| catalog::unit(&settings.consumer.name)).any(|unit| unit.program == program)
}
