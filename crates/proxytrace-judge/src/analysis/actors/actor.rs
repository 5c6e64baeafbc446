//! One program of a unit, a pod or a login, with the files that gave it its variables.

use std::{borrow::Cow, sync::Arc};

use proxytrace_core::{
    catalog::add_ons::AddOn,
    catalog::{self, Destination, Program, ProgramRole, Unit, Workload, runtimes},
    event::{Assignment, ConsumerKind, Process, Settings, Syntax},
    objects::{Declaration, Definition},
    proxy::{LISTS, ProxyUrl, Purpose, Variable, Variables, value::Value},
    target::{Scheme, Target, Url},
};

use super::line::ActorLine;
use crate::model::ProcessKind;

/// How many bytes of lists may be searched for one actor. It is bounded because a workload chooses their length.
const SEARCHED_BYTES: usize = 512 << 10;

/// Where an actor's variables were read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum VariableSource {
    /// They were read from the running process.
    Process,
    /// They come from the files, because the process's environment could not be read whole.
    Inferred,
    /// They come from the files, because no such process runs.
    Files,
    /// They are those of the shell that started proxytrace.
    Invoker,
}

/// A variable or key that names a proxy, with its parsed value.
#[derive(Clone)]
pub struct ProxySetting {
    pub variable: Variable,
    pub url: ProxyUrl,
}

/// One program in one unit, login or workload, with one set of proxy variables.
pub struct Actor<'a> {
    pub process: Cow<'a, Process>,
    pub program: &'static Program,
    pub source: VariableSource,
    /// Its environment, with what a daemon's own file overrides, and its program's keys.
    pub variables: Variables,
    /// The variables and keys that name a proxy for the process itself.
    pub proxies: Vec<ProxySetting>,
    /// The files to edit for it.
    pub settings: Option<&'a Settings>,
    /// For a spec, what its input says beside its variables.
    pub declaration: Option<&'a Declaration>,
    /// The catalog's row for the unit, if those files belong to one of the cluster's units.
    pub unit: Option<&'static Unit>,
    /// Its workload, pod, container, unit or user.
    pub tenant: String,
    /// Its tenant and its program.
    pub owner: String,
    /// A hash of the owner and the variables. Only a success with the same key can excuse this actor's failures.
    pub key: u64,
    /// When its processes appeared, and in how many pods. `None` for an actor that is not running.
    pub group: Option<&'a ProcessKind>,
    /// The actor that a restart would give, if the files have changed since the process started.
    pub next_start: Option<Box<Actor<'a>>>,
    /// If this actor is another's `next_start`, the variables that the process runs with now.
    pub running_with: Option<Variables>,
    pub(super) lines: Vec<ActorLine<'a>>,
}

impl<'a> Actor<'a> {
    /// A process that was seen.
    pub fn running(process: &'a Process, settings: Option<&'a Settings>, group: Option<&'a ProcessKind>) -> Self {
        let actor = Self::new(Cow::Borrowed(process), settings, VariableSource::Process, group);
        let mut variables = process.environment.variables.clone();
        let has_proxy_line = || actor.effective_lines(Purpose::Proxy).next().is_some();
        if !process.environment.is_whole() && actor.has_own_files() && has_proxy_line() {
            let inferred = actor.file_variables().iter().chain(variables.iter()).cloned().collect();
            return Self { source: VariableSource::Inferred, ..actor }.with_variables(inferred);
        }
        if actor.program.has_own_proxy_file {
            for line in actor.lines.iter().filter(|line| line.is_effective) {
                if line.assignment.syntax == Syntax::DockerJson && line.assignment.modified <= process.started {
                    variables.set(line.assignment.variable.clone());
                }
            }
        }
        actor.with_variables(variables)
    }

    /// What these files would start.
    pub fn from_files(process: Process, settings: &'a Settings) -> Self {
        let actor = Self::new(Cow::Owned(process), Some(settings), VariableSource::Files, None);
        let variables = actor.file_variables();
        actor.with_variables(variables)
    }

    /// The same process, were it started from its files now.
    pub(super) fn restarted(&self) -> Self {
        let actor = Self::new(self.process.clone(), self.settings, VariableSource::Files, self.group);
        let variables = actor.file_variables();
        Self { running_with: Some(self.variables.clone()), ..actor.with_variables(variables) }
    }

    /// A command that the user's own shell would start.
    pub fn invoker(process: Process, profile: &'a Settings, variables: Variables) -> Self {
        Self::new(Cow::Owned(process), Some(profile), VariableSource::Invoker, None).with_variables(variables)
    }

    fn new(
        process: Cow<'a, Process>,
        settings: Option<&'a Settings>,
        source: VariableSource,
        group: Option<&'a ProcessKind>,
    ) -> Self {
        let unit = settings.and_then(catalog::unit_of);
        let lines = settings.map(|settings| ActorLine::all(settings, component_of(&process, unit)));
        let tenant = tenant_of(&process, settings, group);
        Self {
            program: catalog::program(&process.name),
            owner: format!("{tenant}\0{}", process.name),
            tenant,
            key: group.map_or(0, |group| group.actor),
            group,
            unit,
            process,
            source,
            settings,
            declaration: None,
            variables: Variables::default(),
            proxies: Vec::new(),
            next_start: None,
            running_with: None,
            lines: lines.unwrap_or_default(),
        }
    }

    fn with_variables(self, mut variables: Variables) -> Self {
        for key in self.process.own_settings.keys() {
            variables.set(key.clone());
        }
        let own = variables.proxies().filter(|(variable, _)| !variable.has_prefix());
        let proxies = own.map(|(variable, url)| ProxySetting { variable: variable.clone(), url }).collect();
        Self { variables, proxies, ..self }
    }

    /// Its program's file name.
    pub fn name(&self) -> &str {
        &self.process.name
    }

    /// The catalog's row for it, if it is known to ignore the proxy variables.
    pub fn add_on(&self) -> Option<&'static AddOn> {
        // A mesh dials for its pods, and is to be left as it is.
        if matches!(self.program.role, ProgramRole::Sidecar | ProgramRole::NodeMesh) {
            return None;
        }
        AddOn::named(self.process.ignores_variables_as.as_deref()?)
    }

    /// The object that its pods are replicas of.
    pub fn workload(&self) -> Option<&'a Workload> {
        self.group?.workload.as_ref()
    }

    /// A number that is greater for an actor with a newer process.
    pub fn order(&self) -> u64 {
        self.group.map_or(0, |group| group.order)
    }

    /// Whether it is a process that was seen, and not one that would be started.
    pub fn is_running(&self) -> bool {
        matches!(self.source, VariableSource::Process | VariableSource::Inferred)
    }

    /// Whether it stands for any command that a login shell would start.
    pub fn is_login_shell(&self) -> bool {
        !self.is_running() && self.has_login_files()
    }

    /// Whether its files are a login's. That holds for the login shell, and for each command that a login ran.
    pub fn has_login_files(&self) -> bool {
        self.consumer_kind() == Some(ConsumerKind::Shell)
    }

    /// Whether its files are a systemd unit's.
    pub fn has_unit_files(&self) -> bool {
        self.consumer_kind() == Some(ConsumerKind::Unit)
    }

    /// Whether its file is a static pod's manifest.
    pub fn is_static_pod(&self) -> bool {
        self.consumer_kind() == Some(ConsumerKind::StaticPod)
    }

    /// Whether it is started from files of its own, as a unit or a static pod is.
    pub fn has_own_files(&self) -> bool {
        self.has_unit_files() || self.is_static_pod()
    }

    /// Whether its unit is a supervisor's, which passes its list on with the cluster's ranges and names added.
    pub fn is_in_unit_that_extends_list(&self) -> bool {
        self.unit.is_some_and(|unit| unit.extends_its_list)
    }

    /// Whether its variables were worked out from its files, and not read from a process.
    pub fn has_variables_from_files(&self) -> bool {
        matches!(self.source, VariableSource::Files | VariableSource::Inferred)
    }

    /// The host and port of each proxy that its variables and keys name.
    pub fn proxy_targets(&self) -> impl Iterator<Item = &Target> {
        self.proxies.iter().filter_map(|setting| setting.url.target.as_ref())
    }

    /// Whether it is a container that is known only from a Kubernetes object.
    pub fn is_spec(&self) -> bool {
        self.consumer_kind() == Some(ConsumerKind::Workload)
    }

    /// Where a spec's list is written, or else its proxy. Several specs may take theirs from one ConfigMap.
    pub fn location_of_list(&self) -> Option<String> {
        if !self.is_spec() {
            return None;
        }
        let mut lines = self.effective_lines(Purpose::Exemptions).chain(self.effective_lines(Purpose::Proxy));
        let line = lines.next().map(|line| line.assignment).or(self.settings?.assignments.first())?;
        // An object of a live cluster has no lines, and may have several containers.
        let (_, owner, _) = self.settings?.consumer.workload()?;
        let is_own = line.line == 0 && line.path.starts_with(&format!("{owner} "));
        if is_own || self.has_lists_in_several_objects() {
            return Some(self.tenant.clone());
        }
        self.declaration?.place_of_list(self.settings?)
    }

    /// Whether a live spec has lists of several objects. Their sum must not go into one that other workloads read.
    pub fn has_lists_in_several_objects(&self) -> bool {
        let lists: Vec<&ActorLine> = self.effective_lines(Purpose::Exemptions).collect();
        let differ = |pair: &[&ActorLine]| {
            pair[0].assignment.path != pair[1].assignment.path && !pair[0].variable.has_same_value(&pair[1].variable)
        };
        self.is_live_spec() && lists.windows(2).any(differ)
    }

    /// Where its settings stand, if it is a spec and no container of a pod.
    pub fn definition(&self) -> Option<&'a Definition> {
        self.declaration?.definition.as_ref()
    }

    /// Whether its own list need not cover this part of the cluster: its platform adds that, or it is in no cluster.
    pub fn is_spared(&self, destination: Destination) -> bool {
        self.declaration.is_some_and(|own| own.is_outside_cluster || own.exempted.contains(&destination))
    }

    /// Whether this variable would only be one more spelling. A spec's source often has no key for that.
    pub fn has_other_spelling_of(&self, name: &str) -> bool {
        if self.variables.get(name).is_some() {
            return false;
        }
        let has_same_case = |setting: &ProxySetting| {
            setting.variable.name().starts_with(char::is_uppercase) == name.starts_with(char::is_uppercase)
        };
        self.variables.spellings(name).next().is_some() || !self.proxies.iter().any(has_same_case)
    }

    /// Whether it is a spec that was read from a live cluster, and so is in no file.
    pub fn is_live_spec(&self) -> bool {
        self.is_spec() && self.settings.is_some_and(|settings| settings.place_to_add.is_none())
    }

    /// Whether it is one of the cluster's daemons, and not a workload of the same name.
    pub fn is_daemon(&self) -> bool {
        if matches!(self.consumer_kind(), Some(ConsumerKind::CronJob | ConsumerKind::Container | ConsumerKind::Tool)) {
            return false;
        }
        // An installer runs the daemons' programs only to ask for their versions.
        self.program.is_daemon() && self.process.belongs_to_node() && !self.has_parent(ProgramRole::Installer)
    }

    /// Whether it is a daemon that runs from a DaemonSet, with a copy of the installer's variables.
    pub fn is_add_on(&self) -> bool {
        self.program.role == ProgramRole::AddOn && self.is_daemon()
    }

    /// Whether the node cannot be built without it.
    pub fn is_critical(&self) -> bool {
        self.process.command || self.program.is_critical()
    }

    /// Whether it adds the cluster's ranges and names to its own list after it starts.
    pub fn extends_its_list(&self) -> bool {
        if self.program.role != ProgramRole::Supervisor || self.process.is_contained() {
            return false;
        }
        let name = self.process.unit.as_deref().or(self.program.unit);
        self.unit.or(name.and_then(catalog::unit)).is_some_and(|unit| unit.extends_its_list)
    }

    /// Whether it is a component that would get its supervisor's list, with the cluster's ranges and names added.
    pub fn inherits_extended_list(&self) -> bool {
        let replaces_list =
            |line: &ActorLine| line.is_effective && line.was_prefixed() && line.variable.name() == LISTS[0];
        self.source == VariableSource::Files
            && self.is_in_unit_that_extends_list()
            && !self.lines.iter().any(replaces_list)
    }

    /// Whether it descends from a program with this role.
    pub fn has_parent(&self, role: ProgramRole) -> bool {
        self.process.parents.iter().any(|parent| catalog::program(parent).role == role)
    }

    /// The actor's settings, if an edit of their files would reach it.
    pub fn editable_settings(&self) -> Option<&'a Settings> {
        if self.comes_from_files() { self.settings } else { None }
    }

    /// The kind of the consumer that it takes its settings from.
    pub fn consumer_kind(&self) -> Option<ConsumerKind> {
        self.settings.map(|settings| settings.consumer.kind)
    }

    /// Whether its variables or keys name a proxy for more than single hosts.
    pub fn has_proxy(&self) -> bool {
        self.proxies.iter().any(|setting| setting.variable.scope().is_none())
    }

    /// Whether it is a supervisor whose variables name a proxy for its runtime alone.
    pub fn gives_runtime_a_proxy(&self) -> bool {
        let in_files = self.lines.iter().filter(|line| line.is_effective).map(|line| line.variable.as_ref());
        let is_for_runtime =
            |variable: &Variable| variable.handed_to(runtimes::EMBEDDED).is_some() && variable.url().is_some();
        self.program.role == ProgramRole::Supervisor && self.variables.iter().chain(in_files).any(is_for_runtime)
    }

    /// Whether its files have a variable for this one of the programs that it starts.
    pub fn has_variable_for(&self, component: &str) -> bool {
        self.lines.iter().any(|line| line.is_effective && line.variable.handed_to(component).is_some())
    }

    /// Whether it is a supervisor whose runtime has variables of its own, and so is judged by itself.
    pub fn has_separate_runtime(&self) -> bool {
        self.program.role == ProgramRole::Supervisor && self.has_variable_for(runtimes::EMBEDDED)
    }

    /// Whether nothing is missing from `variables`.
    pub fn knows_its_variables(&self) -> bool {
        self.source != VariableSource::Process || self.process.environment.is_whole()
    }

    /// The variable or key that names this proxy, and is the likeliest to have been used for this URL.
    pub fn variable_naming(&self, proxy: &Target, wanted: Option<&Url>) -> Option<&ProxySetting> {
        let names_proxy = |url: &ProxyUrl| {
            // A client may find any port in a flawed URL.
            let has_port = !url.flaws.is_empty() || proxy.port.is_none_or(|port| url.ports().contains(&port));
            url.target.as_ref().is_none_or(|target| target.host == proxy.host && has_port)
        };
        let scheme = wanted.map_or(Scheme::Https, |wanted| wanted.scheme);
        self.proxies.iter().rev().filter(|setting| names_proxy(&setting.url)).max_by_key(
            |ProxySetting { variable, url }| {
                let has_port = proxy.port.is_some_and(|port| url.ports().contains(&port));
                let is_for_host = wanted.is_some_and(|wanted| variable.is_scoped_to(wanted));
                let is_for_all = variable.is_key() && variable.scope().is_none();
                let is_for_scheme = match variable.tool() {
                    Some(tool) => variable.name() == tool.proxy_key(scheme),
                    None => variable.is("https_proxy"),
                };
                (has_port, is_for_host, is_for_all, !url.flaws.is_empty(), is_for_scheme)
            },
        )
    }

    /// For how many targets its lists may be searched, up to `most`.
    pub fn max_targets(&self, most: usize) -> usize {
        (SEARCHED_BYTES / self.variables.bytes().max(1)).clamp(1, most)
    }

    /// The lines of its files that are meant for it, whether or not they take effect.
    pub fn lines(&self, purpose: Purpose) -> impl DoubleEndedIterator<Item = &ActorLine<'a>> {
        let own = self.lines.iter().filter(|line| line.variable.is_general());
        own.filter(move |line| line.variable.purpose() == purpose)
    }

    /// The lines of its files that take effect.
    pub fn effective_lines(&self, purpose: Purpose) -> impl DoubleEndedIterator<Item = &ActorLine<'a>> {
        self.lines(purpose).filter(|line| line.is_effective)
    }

    /// What is known of the variables that its files would give it now.
    pub fn file_variables(&self) -> Variables {
        let effective = self.lines.iter().filter(|line| line.is_effective);
        effective.map(|line| self.certain_part(line)).collect()
    }

    /// The line's variable. A list that is set under a condition keeps only the entries that it has either way.
    fn certain_part(&self, line: &ActorLine) -> Variable {
        let list = line.variable.as_ref();
        if list.purpose() != Purpose::Exemptions || !matches!(line.assignment.value(), Value::Conditional(_)) {
            return list.clone();
        }
        let mut entries: Vec<&str> = list.value().split(',').collect();
        let sets_same_list =
            |other: &&ActorLine| other.variable.name() == list.name() && other.assignment.dropped.is_none();
        for alternative in self.lines.iter().rev().filter(sets_same_list) {
            entries.retain(|entry| alternative.variable.value().split(',').any(|other| other == *entry));
            if !alternative.assignment.uncertain {
                return list.with_value(&entries.join(","));
            }
        }
        // If the proxy is also set under a condition, the two conditions are assumed to be the same.
        if self.effective_lines(Purpose::Proxy).any(|proxy| !proxy.assignment.uncertain) {
            entries.clear();
        }
        list.with_value(&entries.join(","))
    }

    /// A line whose value is not known, if `variables` rests on one.
    pub fn uncertain_line(&self) -> Option<&'a Assignment> {
        if !self.has_variables_from_files() {
            return None;
        }
        let uncertain = self.lines.iter().filter(|line| line.is_effective && line.assignment.uncertain);
        uncertain
            .map(|line| line.assignment)
            .min_by_key(|line| (line.variable.purpose() == Purpose::Proxy, line.derived))
    }

    /// The values of its lists and of the lines meant for it, each once.
    pub fn list_values(&self) -> Vec<Arc<str>> {
        let is_list =
            |list: &&Variable| list.is("no_proxy") || (list.is_key() && list.purpose() == Purpose::Exemptions);
        let mut lists: Vec<&Variable> = self.variables.iter().filter(is_list).collect();
        if self.comes_from_files() {
            let lines = self.lines(Purpose::Exemptions).filter(|line| !line.assignment.cancelled);
            lists.extend(lines.map(|line| line.variable.as_ref()));
        }
        // There are few, and comparing long lists is quicker than hashing them.
        let mut values = Vec::new();
        for value in lists.into_iter().map(Variable::shared_value) {
            if !values.contains(&value) {
                values.push(value);
            }
        }
        values
    }
}

/// The workload, pod, container, unit or user that a process belongs to.
fn tenant_of(process: &Process, settings: Option<&Settings>, group: Option<&ProcessKind>) -> String {
    if let Some(workload) = group.and_then(|group| group.workload.as_ref()) {
        return format!("{}/{workload}", workload.namespace);
    }
    match settings {
        Some(settings) if settings.consumer.kind == ConsumerKind::Workload => settings.consumer.name.clone(),
        _ => process.tenant(),
    }
}

/// The supervisor's component that this process is or descends from. It gets the variables with that prefix.
fn component_of(process: &Process, unit: Option<&Unit>) -> Option<&'static str> {
    let is_in_lineage = |component: &&str| process.parents.iter().chain([&process.name]).any(|name| name == component);
    unit?.components.iter().copied().find(is_in_lineage)
}
