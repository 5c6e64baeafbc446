//! A process beside the files that gave it its variables.

use std::{borrow::Cow, cell::OnceCell};

use super::{Finding, Subject};
use crate::{
    event::{Assignment, ConsumerKind, Process, Settings, Syntax},
    model::{Model, is_runtime, usual_unit},
    proxy::{ProxyUrl, Purpose, Variable, Variables, list::Entry},
    settings::systemd::MICROK8S_CONTAINERD,
    target::{Host, Target},
};

const SEARCHED_BYTES: usize = 512 << 10;

/// Units that start a containerd of their own, by installer.
const EMBEDDING_UNITS: [(&str, &[&str]); 4] = [
    ("k3s", &["k3s.service", "k3s-agent.service"]),
    ("rke2", &["rke2-server.service", "rke2-agent.service"]),
    ("k0s", &["k0scontroller.service", "k0sworker.service"]),
    ("microk8s", &[MICROK8S_CONTAINERD]),
];

pub struct View<'a> {
    pub process: Cow<'a, Process>,
    /// Its environment, with what Docker's `daemon.json` overrides.
    pub variables: Variables,
    pub settings: Option<&'a Settings>,
    pub proxies: Vec<(Variable, ProxyUrl)>,
    /// Its pod, container or unit, and its program.
    pub owner: String,
    /// It stands for what its files would start.
    pub is_imagined: bool,
    listed: OnceCell<Vec<Entry>>,
}

impl<'a> View<'a> {
    pub fn of(model: &'a Model, process: &'a Process) -> Self {
        Self::new(Cow::Borrowed(process), settings_of(model, process), false)
    }

    pub fn imagined(process: Process, settings: Option<&'a Settings>) -> Self {
        Self::new(Cow::Owned(process), settings, true)
    }

    fn new(process: Cow<'a, Process>, settings: Option<&'a Settings>, is_imagined: bool) -> Self {
        let mut variables = process.environment.variables.clone();
        let overrides = |set: &&Assignment| set.syntax == Syntax::DockerJson && set.modified <= process.started;
        let own = settings.filter(|_| process.name == "dockerd").into_iter().flat_map(Settings::effective);
        own.filter(overrides).for_each(|set| variables.set(set.variable.clone()));
        let proxies = variables.proxies().filter(|(variable, _)| variable.for_containerd().is_none());
        let proxies = proxies.map(|(variable, url)| (variable.clone(), url)).collect();
        let owner = format!("{}\0{}", process.tenant(), process.name);
        Self { process, variables, settings, proxies, owner, is_imagined, listed: OnceCell::new() }
    }

    pub fn name(&self) -> &str {
        &self.process.name
    }

    pub fn has_proxy(&self) -> bool {
        !self.proxies.is_empty()
    }

    pub fn kind(&self) -> Option<ConsumerKind> {
        self.settings.map(|settings| settings.consumer.kind)
    }

    pub fn has_parent(&self, name: &str) -> bool {
        self.process.parents.iter().any(|parent| parent == name)
    }

    /// k3s and RKE2 add the cluster to their own `NO_PROXY` after they start.
    pub fn rewrites_its_list(&self) -> bool {
        matches!(self.name().split('-').next(), Some("k3s" | "rke2")) && !self.process.is_contained()
    }

    /// Whether the node cannot be built without it.
    pub fn is_critical(&self) -> bool {
        let name = self.name();
        self.process.command || is_runtime(name) || matches!(name, "kubelet" | "kubeadm") || self.rewrites_its_list()
    }

    /// What `assignment` is to this process: below k3s and its like, `CONTAINERD_` is stripped.
    pub fn receives<'b>(&self, assignment: &'b Assignment) -> Option<Cow<'b, Variable>> {
        let Some(stripped) = assignment.variable.for_containerd() else {
            return Some(Cow::Borrowed(&assignment.variable));
        };
        let unit = self.settings?.consumer.name.as_str();
        let is_embedded = EMBEDDING_UNITS[..3].iter().any(|(_, units)| units.contains(&unit));
        (is_embedded && (self.name() == "containerd" || self.has_parent("containerd"))).then_some(Cow::Owned(stripped))
    }

    /// The lines of its files that are meant for it, whether or not they take effect.
    pub fn assignments(&self, purpose: Purpose) -> impl DoubleEndedIterator<Item = &'a Assignment> {
        let all = self.settings.into_iter().flat_map(|settings| &settings.assignments);
        all.filter(move |set| set.variable.purpose() == purpose && self.receives(set).is_some())
    }

    pub fn is_effective(&self, assignment: &Assignment) -> bool {
        self.settings.is_some_and(|settings| settings.effective().any(|set| std::ptr::eq(set, assignment)))
    }

    /// The line that gave it `variable`. A line that only repeats another leads to that one.
    pub fn origin(&self, variable: &Variable) -> Option<&'a Assignment> {
        let gives = |set: &&Assignment| {
            let is_same = |given: Cow<Variable>| given.is(variable.name()) && given.has_same_value(variable);
            set.dropped.is_none() && self.receives(set).is_some_and(is_same)
        };
        let rank =
            |set: &&Assignment| (self.is_effective(set), !set.derived, set.variable.name().ends_with(variable.name()));
        self.assignments(variable.purpose()).filter(gives).max_by_key(rank)
    }

    /// Like [`Self::origin`], and also a line whose list was only added to, as k3s does.
    pub fn line_behind(&self, list: &Variable) -> Option<&'a Assignment> {
        let starts_it = |line: &&Assignment| {
            let rest = list.value().strip_prefix(line.variable.value());
            self.is_effective(line) && !line.derived && rest.is_some_and(|rest| rest.starts_with(','))
        };
        self.origin(list).or_else(|| self.assignments(Purpose::Exemptions).rfind(starts_it))
    }

    /// A login's files say little about a process that got none of their values.
    pub fn comes_from_files(&self) -> bool {
        self.kind().is_some_and(|kind| kind != ConsumerKind::Shell)
            || self.variables.iter().any(|own| self.origin(own).is_some())
    }

    /// The variable that names `proxy`.
    pub fn naming(&self, proxy: &Target) -> Option<&(Variable, ProxyUrl)> {
        let names = |url: &ProxyUrl| url.target.as_ref().is_none_or(|target| target.host == proxy.host);
        let fit = |(variable, url): &&(Variable, ProxyUrl)| {
            (
                proxy.port.is_some_and(|port| url.ports().contains(&port)),
                !url.flaws.is_empty(),
                variable.is("https_proxy"),
            )
        };
        self.proxies.iter().rev().filter(|(_, url)| names(url)).max_by_key(fit)
    }

    /// For how many targets its lists may be searched. A workload chooses how long they are.
    pub fn affords(&self, most: usize) -> usize {
        (SEARCHED_BYTES / self.variables.bytes().max(1)).clamp(1, most)
    }

    /// Its name in a sentence.
    pub fn title(&self) -> &str {
        if self.is_imagined && self.kind() == Some(ConsumerKind::Shell) {
            "a command from the shell"
        } else {
            self.name()
        }
    }

    pub fn subject(&self, pid: u32) -> Subject {
        let Process { name, pod, container, unit, .. } = self.process.as_ref().clone();
        Subject {
            name,
            pid: (!self.is_imagined).then_some(pid),
            pod,
            container,
            unit,
            variables: self.variables.clone(),
        }
    }

    /// Says who it is, and what its variables are.
    pub fn introduce(&self, finding: &mut Finding) {
        let Process { pod, container, unit, .. } = self.process.as_ref();
        let places = [("pod", pod), ("container", container), ("unit", unit)];
        let place = places
            .into_iter()
            .find_map(|(kind, name)| Some(format!(" in {kind} {}", name.as_ref()?)))
            .unwrap_or_default();
        let parent = self
            .process
            .parents
            .first()
            .filter(|parent| is_runtime(parent) && *parent != self.name() && pod.is_none() && container.is_none());
        let parent = parent.map(|parent| format!(", started by {parent}")).unwrap_or_default();
        if let Some(pid) = finding.process.pid {
            finding.detail("process", format!("pid {pid}{place}{parent}"));
        }
        let mut by_value = indexmap::IndexMap::<&str, Vec<&str>>::new();
        for variable in self.variables.iter().filter(|variable| variable.purpose() != Purpose::ApiServer) {
            by_value.entry(variable.value()).or_default().push(variable.name());
        }
        for (value, names) in by_value {
            finding.detail("env", format!("{}={}", names.join(","), crate::text::shorten(value, 200)));
        }
    }

    /// What its lists, and the lines meant for it, set out to exempt.
    pub fn listed(&self) -> &[Entry] {
        self.listed.get_or_init(|| {
            let is_own = self.comes_from_files();
            let in_files =
                self.assignments(Purpose::Exemptions).filter(|set| is_own && !set.cancelled).map(|set| &set.variable);
            let lists = self.variables.spellings("no_proxy").chain(in_files).map(Variable::value);
            crate::text::distinct(lists).into_iter().flat_map(Entry::all).collect()
        })
    }

    pub fn lists(&self, host: &Host) -> Option<&Entry> {
        self.listed().iter().find(|entry| entry.covers(host))
    }
}

fn settings_of<'a>(model: &'a Model, process: &Process) -> Option<&'a Settings> {
    let of_kind = |kind| {
        let all = model.settings.values();
        all.filter(move |settings| settings.consumer.kind == kind && settings.consumer.root == process.root)
    };
    let runs_it = |settings: &&Settings| settings.program.as_ref() == Some(&process.name);
    if let Some(pod) = process.pod.as_ref().filter(|pod| !pod.starts_with("unknown/")) {
        // The kubelet appends the node's name.
        let is_its = |settings: &&Settings| {
            pod.strip_prefix(&settings.consumer.name).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
        };
        return of_kind(ConsumerKind::StaticPod)
            .filter(is_its)
            .max_by_key(|settings| (runs_it(settings), settings.consumer.name.len()));
    }
    let by_program = of_kind(ConsumerKind::StaticPod).find(runs_it);
    if by_program.is_some() || process.is_contained() {
        return by_program;
    }

    let unit = |name: &str| of_kind(ConsumerKind::Unit).find(|settings| settings.consumer.name == name);
    let usual = usual_unit(process).and_then(|usual| {
        let is_its = |(installer, units): &&(&str, &[&str])| {
            units.contains(&usual)
                || usual == "containerd.service" && model.node.installer.as_deref() == Some(installer)
        };
        let embedding = EMBEDDING_UNITS.iter().find(is_its).into_iter().flat_map(|(_, units)| *units);
        let candidates: Vec<_> = embedding.chain([&usual]).filter_map(|name| unit(name)).collect();
        candidates.iter().find(|settings| !settings.assignments.is_empty()).or(candidates.first()).copied()
    });
    let own = process.unit.as_deref().and_then(unit);
    let is_login =
        process.parents.iter().any(|parent| ["sshd", "login", "sudo", "su", "tmux"].contains(&parent.as_str()));
    let shell = of_kind(ConsumerKind::Shell).next();
    let explains = |settings: &&Settings| {
        let variables = &process.environment.variables;
        settings
            .effective()
            .any(|set| variables.get(set.variable.name()).is_some_and(|own| own.has_same_value(&set.variable)))
    };
    match (own, usual) {
        (Some(own), _) if !own.assignments.is_empty() && !process.command && !is_login => Some(own),
        // A daemon that was started by hand is still configured in its unit.
        (Some(own), Some(usual)) => Some(if process.command || is_login { usual } else { own }),
        (None, Some(usual)) => Some(usual),
        (Some(own), None) if !process.command && !is_login => shell.filter(explains).or(Some(own)),
        _ => shell,
    }
}
