//! Hands each container's settings to the usual analysis, a batch at a time, and joins what that finds.

use std::time::{SystemTime, UNIX_EPOCH};

use foldhash::{HashMap, HashSet};

use super::{
    environment::{self, Environment},
    stores::Stores,
    workloads::{Container, Workload},
};
use crate::{
    analysis::gaps::Gap,
    catalog::{self, Destination, kubernetes::SYSTEM_NAMESPACE},
    diagnose::{Account, Beliefs, Code, Finding, Outcome, diagnose},
    event::{Consumer, End, Event, Header, Node, OBJECTS, Options, Overrides, Settings, Spec, Syntax},
    model::Model,
    report::{NodeReport, Report},
    text::{count, distinct, list},
};

/// A model has room for only so many specs, and some of the analysis compares each actor with every other.
const BATCH: usize = 128;
const MAX_OWNERS: usize = 4;

/// All that the input has.
#[derive(Default)]
pub struct Gathered {
    pub title: String,
    pub node: Node,
    pub workloads: Vec<Workload>,
    pub stores: Stores,
    pub notices: Vec<String>,
}

/// The containers that are judged together.
struct Batch {
    start: Vec<Event>,
    events: Vec<Event>,
    /// What a model tells containers apart by.
    keys: HashSet<(String, String)>,
    findings: Vec<Finding>,
    gaps: Vec<Gap>,
    outcome: Outcome,
    proxies: Vec<String>,
    allowed: u64,
}

pub fn report(mut gathered: Gathered, overrides: Overrides) -> Report {
    let mut batch = Batch::new(&gathered, overrides);
    let mut unknown = Vec::new();
    let (mut judged, mut with_proxy) = (0, 0);
    let mut owners_with_proxy = HashSet::default();
    let has_endpoint = gathered.node.peers.iter().any(|peer| peer.is_api_endpoint);
    for (workload, owner) in with_owners(&gathered.workloads) {
        for container in &workload.containers {
            let environment = environment::resolve(workload, container, &gathered.stores);
            judged += u64::from(workload.controller.is_none());
            unknown.extend(environment.unknown_objects.iter().cloned());
            // Its owner's template speaks for it, unless a webhook has added the proxy.
            let is_new = !environment.lines.is_empty()
                && owners_with_proxy.insert((&workload.namespace, owner, &container.name));
            if !is_new && (environment.lines.is_empty() || workload.controller.is_some()) {
                continue;
            }
            with_proxy += 1;
            if !has_endpoint && needs_endpoint(workload, container) {
                batch.gaps.push(Gap::UnknownEndpoint(container.name.clone()));
            }
            batch.add(workload, owner, container, environment);
        }
    }
    batch.judge();
    if gathered.workloads.is_empty() {
        batch.gaps.push(Gap::NoWorkloads);
    }
    if !unknown.is_empty() {
        batch.gaps.push(Gap::UnknownObjects(list(distinct(unknown), 4)));
    }
    gathered
        .notices
        .insert(0, format!("{} read, of which {with_proxy} with a proxy", count(judged.max(with_proxy), "container")));
    batch.into_report(gathered)
}

/// Each workload with the topmost of its owners that is known, and those that nobody made first.
fn with_owners(workloads: &[Workload]) -> Vec<(&Workload, &str)> {
    let by_name: HashMap<(&str, &str), &Workload> =
        workloads.iter().map(|own| ((&*own.namespace, &*own.name), own)).collect();
    let mut all: Vec<(&Workload, &str)> = Vec::new();
    for workload in workloads {
        let above = |name: &&str| by_name.get(&(workload.namespace.as_str(), *name))?.controller.as_deref();
        let top = std::iter::successors(workload.controller.as_deref(), above).take(MAX_OWNERS).last();
        all.push((workload, top.unwrap_or(&workload.name)));
    }
    all.sort_by_key(|(workload, _)| workload.controller.is_some());
    all
}

fn is_daemon(workload: &Workload, container: &Container) -> bool {
    workload.namespace == SYSTEM_NAMESPACE && catalog::program(&container.name).is_daemon()
}

fn needs_endpoint(workload: &Workload, container: &Container) -> bool {
    is_daemon(workload, container) && catalog::program(&container.name).destinations.contains(&Destination::ApiEndpoint)
}

impl Batch {
    fn new(gathered: &Gathered, overrides: Overrides) -> Self {
        let clock = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_millis() as i64);
        let start = vec![
            Event::Header(Header {
                node: gathered.title.clone(),
                distribution: OBJECTS.to_owned(),
                clock,
                ..Header::default()
            }),
            Event::Options(Options { audit_only: true, overrides, ..Options::default() }),
            Event::Node(Node { problems: Vec::new(), ..gathered.node.clone() }),
            Event::End(End::default()),
        ];
        Self {
            start,
            events: Vec::new(),
            keys: HashSet::default(),
            findings: Vec::new(),
            gaps: Vec::new(),
            outcome: Outcome::Clean,
            proxies: Vec::new(),
            allowed: 0,
        }
    }

    fn add(&mut self, workload: &Workload, owner: &str, container: &Container, environment: Environment) {
        let consumer = Consumer::of_workload(&workload.namespace, owner, &container.name);
        let pod = consumer.pod().unwrap_or_default();
        // A node runs each daemon once.
        let key = (if is_daemon(workload, container) { String::new() } else { pod.clone() }, container.name.clone());
        if self.keys.len() == BATCH || self.keys.contains(&key) {
            self.judge();
        }
        self.keys.insert(key);
        let syntax = environment.lines.first().map_or(Syntax::Manifest, |line| line.syntax);
        let place_to_add = (workload.spot.line > 0).then(|| (workload.spot.path.to_string(), syntax));
        self.events.push(Event::Settings(Settings {
            assignments: environment.lines,
            place_to_add,
            ..Settings::new(consumer)
        }));
        let (container, owner) = (Some(container.name.clone()), Some(owner.to_owned()));
        self.events.push(Event::Spec(Spec { pod, container, owner, references: environment.references }));
    }

    fn judge(&mut self) {
        let model: Model = self.start.iter().cloned().chain(self.events.drain(..)).collect();
        let diagnosis = diagnose(&model);
        self.keys.clear();
        // A container needs no proxy, and nothing of one that its list makes harmless.
        let gaps = diagnosis.account.gaps().iter().chain(diagnosis.account.allowed_gaps());
        self.gaps.extend(gaps.filter(|gap| !matches!(gap, Gap::NoProxy | Gap::UnknownValue)).cloned());
        self.outcome = self.outcome.max(diagnosis.account.of_findings);
        if diagnosis.findings.iter().any(|finding| finding.code == Code::UnknownSetting) {
            self.gaps.push(Gap::UnknownEntry);
        }
        self.findings.extend(diagnosis.findings);
        self.proxies.extend(diagnosis.proxies);
        self.allowed += diagnosis.allowed;
    }

    fn into_report(mut self, gathered: Gathered) -> Report {
        let model: Model = self.start.into_iter().chain([Event::Node(gathered.node)]).collect();
        let mut diagnosis = diagnose(&model);
        diagnosis.beliefs = Beliefs::default();
        diagnosis.account = Account::new(&model.options.overrides, &[]);
        diagnosis.account.of_findings = self.outcome;
        diagnosis.account.add_gaps(model.node.problems.iter().cloned().map(Gap::UnreadFile));
        diagnosis.account.add_gaps(distinct(self.gaps));
        (diagnosis.proxies, diagnosis.allowed) = (distinct(self.proxies), self.allowed);
        self.findings.sort_by_key(Finding::rank);
        let nodes = vec![NodeReport::new(&model, diagnosis, gathered.notices)];
        Report { findings: self.findings, nodes, differences: Vec::new(), failures: Vec::new() }
    }
}
