//! Chooses the containers to judge, and accounts for all that could not be.

use std::time::{SystemTime, UNIX_EPOCH};

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use proxytrace_core::{
    catalog::{self, Destination, kubernetes::SYSTEM_NAMESPACE, objects::usual_range_in},
    event::{Consumer, End, Event, Header, Mode, OBJECTS, Options, Overrides, Problem, Role, Settings, Spec, Syntax},
    objects::{Candidate, ObjectsRead},
    proxy::{NoProxyList, Variable},
    target::Host,
    text::{count, distinct, list},
};

use super::{
    cluster::ClusterFacts,
    environment::{self, Environment, KnownVariables},
    stores::Stores,
    unjudged::Unjudged,
    workloads::{Container, Workload},
};
use crate::settings::{manifest::container::LISTS, mention};

const MAX_OWNERS: usize = 4;

/// All that was taken from the input.
#[derive(Default)]
pub struct ParsedInput {
    pub title: String,
    pub workloads: Vec<Workload>,
    pub stores: Stores,
    pub unjudged: Unjudged,
    pub problems: Vec<Problem>,
    pub binary_files: Vec<String>,
    pub notices: Vec<String>,
}

/// The containers of the input, sorted by what can be said of them.
#[derive(Default)]
struct Selection {
    candidates: Vec<Candidate>,
    containers_read: u64,
    /// The objects that containers without a proxy take variables from, and that are not in the input.
    unknown_objects: Vec<String>,
    /// Something suggests that one of the unknown objects holds a proxy.
    expects_proxy: bool,
}

pub fn read(mut input: ParsedInput, facts: ClusterFacts, overrides: Overrides) -> ObjectsRead {
    let selection = select(&mut input);
    // The workloads are freed early, because each may have its own copy of a long list.
    drop(input.workloads);
    let with_proxy = selection.candidates.len() as u64;
    let containers = count(selection.containers_read.max(with_proxy), "container");
    let mut notices = vec![format!("{containers} read, of which {with_proxy} with a proxy")];
    notices.extend(input.notices);
    if !input.binary_files.is_empty() {
        notices.push(format!("binary files were not searched: {}", list(&input.binary_files, 3)));
    }

    let mut problems = input.problems;
    problems.extend(input.unjudged.into_problems());
    problems.extend(selection.candidates.iter().filter_map(|candidate| unlisted_node(candidate, &facts)));
    if overrides.service_cidr.is_empty() && with_proxy > 0 {
        notices.extend(other_default_ranges(&selection.candidates, &facts));
        if let Some(range) = &facts.conflicting_range {
            let reason = format!("it names another service range, {}: audit one cluster at a time", range.network);
            problems.push(Problem::new(&range.source, reason));
        }
    }
    let problems = distinct(problems);

    let mut without_endpoint = Vec::new();
    let mut unknown_objects = None;
    if !facts.node.peers.iter().any(|peer| peer.is_api_endpoint) {
        let daemons = selection.candidates.iter().filter(|candidate| dials(candidate, Destination::ApiEndpoint));
        without_endpoint.extend(daemons.filter_map(|daemon| daemon.spec.container.clone()));
    }
    // Most charts take some Secret that is made elsewhere. That is a gap only where a proxy is in use.
    if !selection.unknown_objects.is_empty() {
        let names = list(distinct(selection.unknown_objects), 4);
        if with_proxy > 0 || selection.expects_proxy {
            unknown_objects = Some(names);
        } else {
            notices.push(format!("containers take variables from {names}, which were not read"));
        }
    }

    let start = opening_events(input.title, &facts, overrides);
    let node = proxytrace_core::event::Node { problems, ..facts.node };
    ObjectsRead { start, node, candidates: selection.candidates, without_endpoint, unknown_objects, notices }
}

fn opening_events(title: String, facts: &ClusterFacts, overrides: Overrides) -> Vec<Event> {
    let clock = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_millis() as i64);
    let tool_version = env!("CARGO_PKG_VERSION").to_owned();
    vec![
        Event::Header(Header {
            node: title,
            distribution: OBJECTS.to_owned(),
            tool_version,
            clock,
            ..Header::default()
        }),
        Event::Options(Options { mode: Mode::Objects, overrides, ..Options::default() }),
        Event::Node(facts.node.clone()),
        Event::End(End::default()),
    ]
}

/// Resolves every container's variables, which takes them out of what is unjudged.
fn select(input: &mut ParsedInput) -> Selection {
    let mut selection = Selection::default();
    let mut known = KnownVariables::default();
    // For each container of each owner, the sets of variables that are judged.
    let mut judged = HashMap::<_, HashSet<Vec<Variable>>>::default();
    for (workload, owner) in with_owners(&input.workloads) {
        for container in &workload.containers {
            let mut environment = environment::resolve(workload, container, &input.stores, &mut known);
            input.unjudged.remove(environment.judged.drain(..));
            if workload.has_ended {
                continue;
            }
            input.problems.append(&mut environment.problems);
            selection.containers_read += u64::from(workload.controller.is_none());
            for object in environment.unknown_objects.drain(..) {
                selection.expects_proxy |= environment.expects_proxy || mention::suggests_proxy(&object);
                selection.unknown_objects.push(object);
            }
            if environment.lines.is_empty() {
                continue;
            }
            // An owner's template speaks for its pods, unless a webhook or an older template gave them other values.
            let of_owner = judged.entry((&workload.namespace, owner, &container.name)).or_default();
            let name = if of_owner.is_empty() { owner } else { &workload.name };
            let is_new = of_owner.insert(environment.lines.iter().map(|line| line.variable.clone()).collect());
            if is_new || workload.controller.is_none() {
                selection.candidates.push(candidate(workload, name, container, environment));
            }
        }
    }
    selection
}

/// Each workload with the topmost of its owners that is known, with the workloads that have no owner first.
#[expect(clippy::disallowed_methods, reason = "owners may run in a circle, and a workload is judged under any name")]
fn with_owners(workloads: &[Workload]) -> Vec<(&Workload, &str)> {
    let by_name: HashMap<(&str, &str), &Workload> =
        workloads.iter().map(|own| ((&*own.namespace, &*own.name), own)).collect();
    let mut all: Vec<(&Workload, &str)> = Vec::new();
    for workload in workloads {
        let owner_of = |name: &&str| by_name.get(&(workload.namespace.as_str(), *name))?.controller.as_deref();
        let top = std::iter::successors(workload.controller.as_deref(), owner_of).take(MAX_OWNERS).last();
        all.push((workload, top.unwrap_or(&workload.name)));
    }
    all.sort_by_key(|(workload, _)| workload.controller.is_some());
    all
}

fn candidate(workload: &Workload, owner: &str, container: &Container, environment: Environment) -> Candidate {
    let consumer = Consumer::of_workload(&workload.namespace, owner, &container.name);
    let spec = Spec {
        pod: consumer.pod().unwrap_or_default(),
        container: Some(container.name.clone()),
        owner: Some(owner.to_owned()),
        references: environment.references,
    };
    let mut settings = Settings { assignments: environment.lines, ..Settings::new(consumer) };
    if !workload.position.is_live() {
        let syntax = if workload.is_env_file() { Syntax::EnvironmentFile } else { Syntax::Manifest };
        settings.place_to_add = Some((workload.position.path.to_string(), syntax));
    }
    let is_daemon = workload.namespace == SYSTEM_NAMESPACE && catalog::program(&container.name).is_daemon();
    Candidate { settings, spec, is_daemon }
}

/// Whether the container is one of the cluster's daemons, and has this destination.
fn dials(candidate: &Candidate, destination: Destination) -> bool {
    let name = candidate.spec.container.as_deref().unwrap_or_default();
    candidate.is_daemon && catalog::program(name).destinations.contains(&destination)
}

fn list_of(candidate: &Candidate) -> Option<Variable> {
    candidate.settings.variables().first_of(&LISTS).cloned()
}

/// The analysis knows only so many nodes, so a daemon's list is checked against the others here.
fn unlisted_node(candidate: &Candidate, facts: &ClusterFacts) -> Option<Problem> {
    if !dials(candidate, Destination::Nodes) {
        return None;
    }
    let entries = NoProxyList::parse(list_of(candidate)?.value());
    let address = facts.unlisted_nodes.iter().find(|address| !entries.covers_host(&Host::Address(**address)))?;
    let line = candidate.settings.assignments.last()?;
    let reason = format!("its list lacks the node {address}, and there are too many nodes to judge each");
    Some(Problem::new(&line.path, reason).at(line.line))
}

/// Says which containers pass only because their list fits some other distribution's default range.
fn other_default_ranges(candidates: &[Candidate], facts: &ClusterFacts) -> Vec<String> {
    let Some(assumed) = facts.node.ranges.iter().find(|range| range.role == Role::Service && range.assumed) else {
        return Vec::new();
    };
    let mut range_of_list = HashMap::default();
    let mut by_range = IndexMap::<_, Vec<String>>::new();
    for candidate in candidates {
        let Some(own) = list_of(candidate) else { continue };
        let range = range_of_list.entry(own.shared_value());
        let range = *range.or_insert_with(|| usual_range_in(&NoProxyList::parse(own.value())));
        if let Some(range) = range.filter(|range| *range != assumed.network) {
            let owner = candidate.spec.owner.clone().filter(|owner| !owner.is_empty());
            by_range.entry(range).or_default().extend(owner.or(candidate.spec.container.clone()));
        }
    }
    let notice = |(range, names)| {
        format!(
            "for {} the service range is assumed to be {range}, another usual one, because the list covers that and \
             not {}: give --service-cidr to be sure",
            list(distinct(names), 4),
            assumed.network
        )
    };
    by_range.into_iter().map(notice).collect()
}
