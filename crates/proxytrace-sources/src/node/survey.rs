//! Reads all of a node's files that matter: those that describe the cluster, and every consumer's settings.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use hashlink::LruCache;
use proxytrace_core::{
    catalog::{self, DISTRIBUTIONS, Distribution, Fact, ProgramRole, kubernetes},
    event::{self, Assignment, Consumer, ConsumerKind, Header, Node, Problem, Settings, Syntax, UnixMillis},
    target::{Host, Url},
    text::{distinct, file_name},
};

use super::{
    cluster::ClusterReader,
    command_line::{CommandLine, flag_values},
    distribution, extra_variables,
    kubelet::Kubelet,
    mirrors::{self, ExtraSources},
    network::{self, Tables},
    root::Root,
    unit_reader,
    users::{self, User},
};
use crate::settings::{Files, at_most, cron, manifest, openrc, profile, report, systemd, tools, units, wrapper};

/// Past this many, the unit that has been idle for longest is no longer read.
const MAX_UNITS: usize = 128;
const MAX_NESTED_INITS: usize = 8;
const MAX_COMMANDS: usize = 32;

type Units = LruCache<String, ()>;

/// Reads the node again and again, and remembers which units and commands to include.
pub struct Survey {
    pub root: Root,
    tables: fn(&Root) -> Tables,
    invoker: User,
    is_privileged: bool,
    /// Until a cron job is seen to run, only the jobs that set a proxy are read.
    has_seen_cron_job: bool,
    /// Units that were seen at work, by the nested init they run under.
    units: BTreeMap<Option<u32>, Units>,
    /// The command line of each cluster program, kept after it exits.
    commands: BTreeMap<String, CommandLine>,
    /// Other units that start at boot with a proxy of their own, and their programs.
    enabled_units: BTreeMap<String, String>,
    /// The runtime that is read for a set-up, although it is not installed.
    expected_runtime: Option<&'static str>,
    /// The usual names of the units whose programs a bundle lists as running.
    pub(super) running_units: Option<BTreeSet<&'static str>>,
    /// The node's name and addresses as a bundle lists them. Its files count first.
    pub(super) listed_name: Option<String>,
    pub(super) listed_addresses: Vec<IpAddr>,
    /// The distribution that a bundle's collector is made for.
    pub(super) distribution: Option<&'static Distribution>,
    /// What a bundle says of the cluster outside the node's files.
    pub(super) facts: Vec<KnownFact>,
    /// What could not be read or followed between readings.
    problems: Vec<Problem>,
}

pub(super) struct KnownFact {
    pub fact: Fact,
    pub value: String,
    pub source: String,
}

/// Whoever started proxytrace.
pub struct Invoker {
    pub user: User,
    /// proxytrace runs as root, perhaps through sudo.
    pub is_privileged: bool,
    /// What could not be read while finding out who the user is.
    pub problems: Vec<Problem>,
}

/// What one pass over the node's files gave.
pub struct SurveyResult {
    pub node: Node,
    pub settings: Vec<Settings>,
    pub hosts: Vec<(IpAddr, Vec<Host>)>,
}

impl Survey {
    /// As root would see these files.
    pub fn of_root(root: Root, tables: fn(&Root) -> Tables) -> Self {
        Self::new(root, tables, Invoker { user: User::root(), is_privileged: true, problems: Vec::new() })
    }

    /// As the invoker sees these files. `tables` reads the node's network.
    pub fn new(root: Root, tables: fn(&Root) -> Tables, invoker: Invoker) -> Self {
        Self {
            root,
            tables,
            invoker: invoker.user,
            is_privileged: invoker.is_privileged,
            has_seen_cron_job: false,
            units: BTreeMap::from([(None, Units::new(MAX_UNITS))]),
            commands: BTreeMap::new(),
            enabled_units: BTreeMap::new(),
            expected_runtime: None,
            running_units: None,
            listed_name: None,
            listed_addresses: Vec::new(),
            distribution: None,
            facts: Vec::new(),
            problems: invoker.problems,
        }
    }

    /// Returns whether this adds to what is read.
    pub fn notice_cron_job(&mut self) -> bool {
        !std::mem::replace(&mut self.has_seen_cron_job, true)
    }

    /// Returns whether this adds to what is read.
    pub fn notice_unit(&mut self, unit: Option<&str>, init: Option<u32>) -> bool {
        let is_new_root = !self.units.contains_key(&init);
        if is_new_root {
            // Nested nodes that have ended make room.
            self.units.retain(|init, _| init.is_none_or(|init| self.root.nested(init).is_some()));
        }
        if is_new_root && self.units.len() > MAX_NESTED_INITS {
            let reason = format!("only the files of {MAX_NESTED_INITS} containers with an init of their own are read");
            let problem = Problem::new("a nested node", reason);
            let is_new = !self.problems.contains(&problem);
            report(&mut self.problems, problem);
            return is_new;
        }
        let units = self.units.entry(init).or_insert_with(|| Units::new(MAX_UNITS));
        let is_new_unit = unit.is_some_and(|unit| units.insert(unit.to_owned(), ()).is_none());
        is_new_unit || is_new_root
    }

    /// Adds each unit that has a wanted line, even if the unit is idle.
    pub fn notice_units_with(&mut self, is_wanted: impl Fn(&Assignment) -> bool) {
        let mut names = systemd::names(&self.root, &mut self.problems);
        names.retain(|name| systemd::read(&self.root, name, None).settings.effective().any(&is_wanted));
        for name in at_most(names, MAX_UNITS, "/etc/systemd/system", "units with a proxy", &mut self.problems) {
            self.notice_unit(Some(&name), None);
        }
    }

    /// Lets an audit judge the cluster's units under any name, and each other unit that starts at boot with a proxy of
    /// its own.
    pub fn notice_enabled_units(&mut self) {
        let renamed = unit_reader::renamed(&self.root, &mut self.problems);
        for name in at_most(&renamed, MAX_UNITS / 4, "/etc/systemd/system", "units of the cluster", &mut self.problems)
        {
            self.notice_unit(Some(name), None);
        }
        let mut found = Vec::new();
        for name in unit_reader::enabled_names(&self.root, &mut self.problems) {
            if catalog::unit(&name).is_some() || renamed.contains(&name) {
                continue;
            }
            let unit = units::read(&self.root, &name, None);
            let Some(line) = unit.settings.assignments.iter().find(|line| unit_reader::is_own_line(line)) else {
                continue;
            };
            let program = unit.command.first().map_or("", |path| file_name(path));
            if !catalog::program(program).is_daemon() {
                found.push((name, program.to_owned()));
            } else if self.root.is_bundle() {
                // On a live node, its process is judged.
                let reason = format!("it gives {program} a proxy in a unit that proxytrace does not know");
                report(&mut self.problems, Problem::new(&line.path, reason).at(line.line));
            }
        }
        for (name, program) in
            at_most(found, MAX_UNITS / 2, "/etc/systemd/system", "units with a proxy", &mut self.problems)
        {
            self.notice_unit(Some(&name), None);
            self.enabled_units.insert(name, program);
        }
    }

    /// Whether this consumer would be in a reading, if it had files.
    pub fn reads(&self, consumer: &Consumer) -> bool {
        let is_usual = consumer.kind != ConsumerKind::Unit || catalog::unit(&consumer.name).is_some();
        is_usual || self.units.values().any(|units| units.contains_key(&consumer.name))
    }

    /// Call this only for a process that belongs to the node, because a command line names files to read.
    pub fn notice_command(&mut self, name: &str, arguments: Vec<String>, directory: String) {
        let program = catalog::program(name);
        if !program.describes_cluster() || arguments.len() < 2 {
            return;
        }
        if self.commands.len() == MAX_COMMANDS && !self.commands.contains_key(name) {
            let reason = format!("only those of {MAX_COMMANDS} of the cluster's programs are read");
            return report(&mut self.problems, Problem::new("a command line", reason));
        }
        // An installer that is asked for its version must not displace the one that builds the node.
        if let Some(setup) = &program.setup {
            let builds_node = arguments.iter().any(|word| word == setup.create || word == setup.join);
            if !builds_node && flag_values(&arguments, "config").next().is_none() {
                return;
            }
        }
        self.commands.insert(name.to_owned(), CommandLine { arguments, directory });
    }

    /// Lets the installer's configuration describe the cluster, as if the installer ran with it.
    pub fn notice_config(&mut self, path: &str) {
        let name = catalog::distribution(None).programs[0].names[0];
        let arguments = [name, "--config", path].map(str::to_owned).into();
        self.commands.insert(name.to_owned(), CommandLine::in_root(arguments));
    }

    /// Where the kubelet is told that the API server is.
    pub fn api_server(&self) -> Option<Url> {
        let mut cluster = ClusterReader { root: &self.root, node: &mut Node::default() };
        let (_, kubelet) = self.recognise(&mut cluster);
        kubelet.servers(&mut cluster).into_iter().find_map(|server| server.url.parse().ok())
    }

    /// Reads the node and every consumer's settings anew.
    pub fn read(&self) -> SurveyResult {
        let mut node = Node { problems: self.problems.clone(), ..Node::default() };
        let hosts = network::read_hosts(&self.root, &mut node.problems);
        network::describe(&self.root, self.network_tables(), &mut node);
        let mut settings = vec![profile::read(&self.root, &self.invoker.home)];
        let mut cluster = ClusterReader { root: &self.root, node: &mut node };
        for known in &self.facts {
            cluster.learn(known.fact, &known.value, &known.source);
        }
        for (program, command) in self.commands.iter().rev() {
            cluster.read_command(program, &command.arguments, &command.directory);
        }
        let mut nested_roots = Vec::new();
        let kubeconfigs = distinct([&self.invoker.home, &User::root().home].map(|home| format!("{home}/.kube/config")));
        let mut mirror_sources =
            ExtraSources { installer_configs: self.installer_configs(), kubeconfigs, ..ExtraSources::default() };
        for (init, units) in &self.units {
            let prefix = init.map(|init| format!("/proc/{init}/root"));
            let nested = init.and_then(|init| self.root.nested(init));
            if init.is_some() && nested.is_none() {
                continue;
            }
            let mut cluster = ClusterReader { root: nested.as_ref().unwrap_or(&self.root), node: &mut node };
            let (_, kubelet) = self.recognise(&mut cluster);
            read_static_pods(&mut cluster, &kubelet, prefix.as_deref(), &mut settings);
            let seen = units.iter().map(|(name, ())| name.as_str()).collect();
            let running = self.running_units.as_ref();
            settings.extend(unit_reader::read(&mut cluster, &seen, running, prefix.as_deref(), &mut mirror_sources));
            nested_roots.extend(nested);
        }
        for unit in &mut settings {
            if unit.consumer.kind == ConsumerKind::Unit && unit.consumer.root.is_none() {
                unit.program = self.enabled_units.get(&unit.consumer.name).cloned();
            }
        }
        node.problems.extend(systemd::unread_defaults(&self.root));
        settings.extend(self.read_programs());
        // Seen from its host, a node in a container is where the cluster is described.
        let root = nested_roots.iter().find(|root| is_contained_node(root)).unwrap_or(&self.root);
        let mut cluster = ClusterReader { root, node: &mut node };
        let (distribution, kubelet) = self.recognise(&mut cluster);
        distribution::read(&mut cluster, distribution, &kubelet, &hosts);
        let mut cluster = ClusterReader { root: &self.root, node: &mut node };
        if let Some(place) = &distribution.extra_variables {
            extra_variables::read(&mut cluster, place, &mut settings);
        }
        for path in self.installer_configs() {
            extra_variables::read_installer_config(&mut cluster, &path, &mut settings);
        }
        node.mirrors = mirrors::read(root, &mirror_sources, &hosts, &mut node.problems);
        SurveyResult { node, settings, hosts }
    }

    fn installer_configs(&self) -> Vec<String> {
        let mut paths = Vec::new();
        for (name, command) in &self.commands {
            if catalog::program(name).setup.is_some() {
                paths.extend(command.paths("config"));
            }
        }
        paths
    }

    /// Like [`Self::read`], and also the units that are idle and the homes of other people.
    pub fn read_everything(&self) -> SurveyResult {
        let mut reading = self.read();
        let mut names = systemd::names(&self.root, &mut reading.node.problems);
        names.extend(openrc::names(&self.root, &mut reading.node.problems));
        names.retain(|name| {
            catalog::unit(name).is_none() && reading.settings.iter().all(|own| own.consumer.name != *name)
        });
        reading.settings.extend(names.iter().map(|name| units::read(&self.root, name, None).settings));
        for user in users::people_and_root(&self.root, &mut reading.node.problems) {
            if user.uid == self.invoker.uid {
                continue;
            }
            reading.settings.extend(user.login_settings(&self.root));
            // Every reading has the programs of root already.
            if user.uid != 0 {
                reading.settings.extend(user.program_settings(&self.root));
            }
        }
        let kubeconfigs = [kubernetes::ADMIN_KUBECONFIG, kubernetes::KUBELET_KUBECONFIG];
        reading.settings.extend(kubeconfigs.map(|path| tools::read_kubeconfigs(&self.root, &[path.to_owned()])));
        reading
    }

    /// Every setting, with a place for the package manager's proxy, and for the runtime's if none is installed yet.
    pub fn read_for_setup(&mut self) -> Vec<Settings> {
        let mut all = self.read_everything().settings;
        let pulls_images = |unit: &catalog::Unit| catalog::program(unit.program).pulls_images();
        let has_runtime = all.iter().filter_map(catalog::unit_of).any(pulls_images);
        all.retain(|settings| !settings.assignments.is_empty());
        if !has_runtime && let Some(usual) = catalog::units().find(|unit| pulls_images(unit)) {
            self.notice_unit(Some(usual.name), None);
            self.expected_runtime = Some(usual.name);
            let settings = systemd::read(&self.root, usual.name, None).settings;
            all.push(Settings { program: Some(usual.program.to_owned()), ..settings });
        }
        if let Some(manager) = catalog::PACKAGE_MANAGERS.iter().find(|manager| self.root.exists(manager.mark)) {
            let settings = tools::read(&self.root, manager.tool, 0, &User::root().home);
            all.push(Settings { place_to_add: Some((manager.file.to_owned(), manager.syntax)), ..settings });
        }
        all
    }

    /// Stops reading the runtime that a set-up expected, unless it was set up.
    pub fn forget_expected_runtime(&mut self, was_set_up: impl Fn(&str) -> bool) {
        if let Some(name) = self.expected_runtime.take_if(|name| !was_set_up(name))
            && let Some(units) = self.units.get_mut(&None)
        {
            units.remove(name);
        }
    }

    /// The settings of cron's jobs, and of the programs of root and of the invoker.
    fn read_programs(&self) -> Vec<Settings> {
        let mut all = cron::read_all(&self.root);
        let sets_proxy = |job: &Settings| job.assignments.iter().any(|line| line.syntax != Syntax::Pam);
        all.retain(|job| self.has_seen_cron_job || sets_proxy(job) || !job.problems.is_empty());
        all.extend(self.invoker.program_settings(&self.root));
        if self.invoker.uid != 0 {
            // Without sudo, only the system's files are read for root, and not those in root's home.
            let home = if self.is_privileged { User::root().home } else { "/nonexistent".to_owned() };
            all.extend(User { home, ..User::root() }.program_settings(&self.root));
        }
        all
    }

    /// The distribution under this root, and what its kubelet is told.
    fn recognise(&self, cluster: &mut ClusterReader) -> (&'static Distribution, Kubelet) {
        let running: Vec<&str> = self.commands.keys().map(String::as_str).collect();
        let distribution = self.distribution.unwrap_or_else(|| distribution::recognise(cluster.root, &running));
        let is_kubelet = |name: &str| catalog::program(name).role == ProgramRole::NodeAgent;
        let seen = self.commands.iter().filter(|(name, _)| is_kubelet(name));
        let mut commands: Vec<CommandLine> = seen.map(|(_, command)| command.clone()).collect();
        let usual = catalog::units().filter(|unit| is_kubelet(unit.program)).map(|unit| unit.name);
        let seen = self.units.values().flat_map(|units| units.iter()).map(|(name, ())| name.as_str());
        for name in distinct(usual.chain(seen.filter(|name| name.contains("kube")))) {
            let unit = units::read(cluster.root, name, None);
            if catalog::unit_of(&unit.settings).is_some_and(|known| is_kubelet(known.program)) {
                commands.push(CommandLine::in_root(wrapper::unwrapped(&unit.command)));
            }
        }
        (distribution, Kubelet::new(cluster, distribution, &commands))
    }

    fn network_tables(&self) -> Tables {
        let mut tables = (self.tables)(&self.root);
        tables.name = tables.name.or(self.listed_name.clone());
        if tables.addresses.is_empty() {
            tables.addresses.clone_from(&self.listed_addresses);
        }
        tables
    }

    /// The first line of this node's trace.
    pub fn header(&self, kernel: String, clock: UnixMillis) -> Header {
        let mut node = Node::default();
        network::describe(&self.root, self.network_tables(), &mut node);
        Header {
            format: event::FORMAT.to_owned(),
            version: event::FORMAT_VERSION,
            tool_version: env!("CARGO_PKG_VERSION").to_owned(),
            kernel,
            distribution: distribution::os_release(&self.root, "PRETTY_NAME").unwrap_or_default(),
            node: node.names.first().map_or("unnamed".to_owned(), Host::to_string),
            clock,
            anonymized: false,
            segment: None,
        }
    }
}

fn is_contained_node(root: &Root) -> bool {
    let contained = DISTRIBUTIONS.iter().filter(|distribution| distribution.runs_in_container);
    contained.flat_map(|distribution| distribution.marks).any(|mark| root.exists(mark))
}

fn read_static_pods(
    cluster: &mut ClusterReader,
    kubelet: &Kubelet,
    prefix: Option<&str>,
    settings: &mut Vec<Settings>,
) {
    let generated = DISTRIBUTIONS.iter().filter_map(|distribution| distribution.generated_manifests);
    let mut directories = vec![kubelet.manifests().unwrap_or(kubernetes::MANIFESTS)];
    directories.extend(generated);
    for directory in distinct(directories) {
        for manifest in manifest::read_all(cluster.root, directory, prefix) {
            let manifest = match manifest {
                Ok(manifest) => manifest,
                Err(problem) => {
                    report(&mut cluster.node.problems, problem);
                    continue;
                }
            };
            if manifest.settings.program.as_deref().is_some_and(|name| catalog::program(name).describes_cluster()) {
                cluster.read_flags(&manifest.command, &format!("in {}", file_name(&manifest.path)));
            }
            settings.push(manifest.settings);
        }
    }
}
