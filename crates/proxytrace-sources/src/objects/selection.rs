//! Chooses the containers that have a proxy, and turns them and their cluster into events.

use std::{
    rc::Rc,
    sync::Arc,
    time::{SystemTime, UNIX_EPOCH},
};

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use jiff::Timestamp;
use proxytrace_core::{
    catalog::{self, deployers::OTHER_TEMPLATE, kubernetes::SYSTEM_NAMESPACE},
    event::{
        Consumer, End, Event, Header, ManagedBy, Mode, Node, OBJECTS, Options, Overrides, Problem, Settings, Spec,
        Syntax,
    },
    objects::{ContainerEvents, Declaration, Dial, ObjectsRead, Rendering},
    proxy::Variable,
    text::{count, distinct, list},
};

use super::{
    cluster::ClusterFacts,
    compose,
    dials::{self, Services},
    environment::{self, Environment, KnownVariables},
    resources::Resources,
    stores::Stores,
    unjudged::Unjudged,
    workloads::{Container, Workload},
};
use crate::settings::mention;

/// A chain of owners is followed this far.
const MAX_OWNERS: usize = 4;

/// All that was taken from the input.
#[derive(Default)]
pub struct ParsedInput {
    pub title: String,
    pub workloads: Vec<Workload>,
    pub stores: Stores,
    pub services: Services,
    pub resources: Resources,
    /// The one URL that matters, if the user has asked about one.
    pub asked: Option<Dial>,
    /// The env files that belong to a project of Compose, by their names as stores.
    pub compose_files: HashSet<String>,
    pub unjudged: Unjudged,
    pub problems: Vec<Problem>,
    pub binary_files: Vec<String>,
    pub notices: Vec<String>,
    /// The folders that each command has rendered.
    pub rendered: IndexMap<&'static str, Vec<String>>,
}

/// The containers of the input, sorted by what can be said of them.
#[derive(Default)]
struct Selection {
    containers: Vec<ContainerEvents>,
    containers_read: u64,
    /// The objects that containers without a proxy take variables from, and that are not in the input.
    unknown_objects: Vec<String>,
    /// Something suggests that one of the unknown objects holds a proxy.
    expects_proxy: bool,
}

pub fn read(
    mut input: ParsedInput,
    facts: ClusterFacts,
    by_file: HashMap<Rc<str>, ClusterFacts>,
    overrides: Overrides,
) -> ObjectsRead {
    compose::merge_files(&mut input.workloads);
    let own_clusters = own_clusters(&mut input, &facts, by_file);
    let facts = facts.complete();
    let selection = select(&mut input, &own_clusters);
    // The workloads are freed early, because each may have its own copy of a long list.
    drop(input.workloads);
    let with_proxy = selection.containers.len() as u64;
    let containers = count(selection.containers_read.max(with_proxy), "container");
    let mut notices = vec![format!("{containers} read, of which {with_proxy} with a proxy")];
    notices.extend(input.notices);
    notices.extend(
        input.rendered.iter().map(|(command, folders)| format!("rendered with `{command}`: {}", list(folders, 6))),
    );
    if !input.binary_files.is_empty() {
        notices.push(format!("binary files were not searched: {}", list(&input.binary_files, 3)));
    }

    let mut problems = distinct(input.problems);
    problems.extend(input.unjudged.into_problems());
    ObjectsRead {
        cluster: cluster_events(input.title, facts.node, overrides),
        containers: selection.containers,
        problems,
        unlisted_nodes: facts.unlisted_nodes,
        node_ranges: facts.node_ranges,
        conflicting_range: facts.conflicting_range,
        unknown_objects: distinct(selection.unknown_objects),
        expects_proxy: selection.expects_proxy,
        notices,
        ..ObjectsRead::default()
    }
}

/// The cluster of each file that defines one. A file without a service range takes that of the whole input, if there is one.
fn own_clusters(
    input: &mut ParsedInput,
    all: &ClusterFacts,
    by_file: HashMap<Rc<str>, ClusterFacts>,
) -> HashMap<Rc<str>, Arc<Node>> {
    let mut clusters = HashMap::default();
    for (path, own) in by_file.into_iter().filter(|(_, own)| own.has_service_range() || !all.has_service_range()) {
        let has_workloads =
            || input.workloads.iter().any(|workload| workload.defines_cluster && workload.input == path);
        if let Some(range) = own.conflicting_range.as_ref().filter(|_| has_workloads()) {
            let reason =
                format!("{} names another service range, {}: audit one cluster at a time", range.source, range.network);
            input.problems.push(Problem::new(&*path, reason));
        }
        clusters.insert(path, Arc::new(own.complete().node));
    }
    clusters
}

fn cluster_events(title: String, node: Node, overrides: Overrides) -> Vec<Event> {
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
        Event::Node(node),
        Event::End(End::default()),
    ]
}

/// Resolves every container's variables, which takes them out of what is unjudged.
fn select(input: &mut ParsedInput, own_clusters: &HashMap<Rc<str>, Arc<Node>>) -> Selection {
    let mut selection = Selection::default();
    let mut known = KnownVariables::default();
    // For each container of each owner, the sets of variables that are judged, each with its index in the selection.
    let mut judged = HashMap::<_, HashMap<Vec<Variable>, usize>>::default();
    for Owned { workload, owner, managed_by, last_restart } in with_owners(&input.workloads) {
        for container in &workload.containers {
            let mut environment = environment::resolve(workload, container, &input.stores, &mut known);
            input.unjudged.remove(environment.judged.drain(..));
            // Compose's env files are judged in the services that take them.
            if workload.has_ended
                || (workload.is_env_file() && input.compose_files.contains(&compose::store_name(&workload.input)))
            {
                continue;
            }
            input.problems.append(&mut environment.problems);
            if workload.controller.is_none() {
                selection.containers_read += 1;
            }
            for object in &environment.unknown_objects {
                selection.expects_proxy |= environment.expects_proxy || mention::suggests_proxy(object);
                selection.unknown_objects.push(object.clone());
            }
            if environment.lines.is_empty() && input.asked.is_none() {
                continue;
            }
            let stale_variable = stale_variable(container, last_restart, &environment);
            // An owner's template speaks for its pods, unless a webhook or an older template gave them other values.
            let of_owner = judged.entry((&workload.namespace, owner, &container.name)).or_default();
            let name = if of_owner.is_empty() { owner } else { &workload.name };
            let variables = environment.lines.iter().map(|line| line.variable.clone()).collect();
            let index = *of_owner.entry(variables).or_insert(selection.containers.len());
            if let Some(first) = selection.containers.get_mut(index).filter(|_| workload.controller.is_some()) {
                first.declaration.stale_variable = first.declaration.stale_variable.take().or(stale_variable);
                continue;
            }
            let mut events = container_events(workload, name, container, environment);
            let variables = events.settings.variables();
            events.spec.managed_by = managed_by.map(|manager| input.resources.with_key(manager, &variables));
            if name != owner && workload.controller.is_some() && workload.position.is_live() {
                let manager =
                    ManagedBy { kind: OTHER_TEMPLATE.to_owned(), name: owner.to_owned(), ..ManagedBy::default() };
                events.spec.managed_by = Some(manager);
            }
            for manager in events.spec.references.iter_mut().filter_map(|reference| reference.managed_by.as_mut()) {
                *manager = input.resources.with_key(manager, &variables);
            }
            events.declaration.stale_variable = stale_variable;
            events.declaration.dials = match &input.asked {
                Some(asked) => vec![Dial { certainty: input.services.certainty_of(asked), ..asked.clone() }],
                None => dials::of_container(workload, container, &input.stores, &input.services),
            };
            events.cluster = own_clusters.get(&workload.input).filter(|_| workload.defines_cluster).cloned();
            selection.containers.push(events);
        }
    }
    selection
}

/// A variable whose key was written after the container started, unless its pods are being replaced since then.
fn stale_variable(container: &Container, last_restart: Option<Timestamp>, environment: &Environment) -> Option<String> {
    let started = container.started?;
    let read = last_restart.map_or(started, |restart| restart.max(started));
    let is_newer = |(_, written): &&(&str, Timestamp)| *written > read;
    // Of the keys that have one time, the list is the likeliest to have changed.
    environment.written.iter().rfind(is_newer).map(|(name, _)| (*name).to_owned())
}

/// A workload among its owners.
struct Owned<'a> {
    workload: &'a Workload,
    /// The name of the topmost owner, or else its own.
    owner: &'a str,
    /// What would undo a change to it, or to the nearest owner that has such a thing.
    managed_by: Option<&'a ManagedBy>,
    last_restart: Option<Timestamp>,
}

/// The workloads that have no owner come first.
#[expect(clippy::disallowed_methods, reason = "owners may run in a circle, and a workload is judged under any name")]
fn with_owners(workloads: &[Workload]) -> Vec<Owned<'_>> {
    let by_name: HashMap<(&str, &str), &Workload> =
        workloads.iter().map(|workload| ((&*workload.namespace, &*workload.name), workload)).collect();
    let mut all = Vec::new();
    for workload in workloads {
        let above = |own: &&Workload| by_name.get(&(workload.namespace.as_str(), own.controller.as_deref()?)).copied();
        let chain: Vec<&Workload> = std::iter::successors(Some(workload), above).take(MAX_OWNERS).collect();
        let top = chain[chain.len() - 1];
        let owned = Owned {
            workload,
            owner: top.controller.as_deref().unwrap_or(&top.name),
            managed_by: chain.iter().find_map(|own| own.managed_by.as_ref()),
            last_restart: chain.iter().filter_map(|own| own.last_restart).max(),
        };
        all.push((workload.controller.is_some(), chain.len(), owned));
    }
    // A template comes before the pods that are made from it.
    all.sort_by_key(|(has_owner, depth, _)| (*has_owner, *depth));
    all.into_iter().map(|(.., owned)| owned).collect()
}

fn container_events(
    workload: &Workload,
    owner: &str,
    container: &Container,
    environment: Environment,
) -> ContainerEvents {
    let consumer = Consumer::of_workload(&workload.namespace, owner, &container.name);
    let spec = Spec {
        pod: consumer.pod().unwrap_or_default(),
        container: Some(container.name.clone()),
        owner: Some(owner.to_owned()),
        references: environment.references,
        managed_by: None,
    };
    let mut settings = Settings { assignments: environment.lines, ..Settings::new(consumer) };
    if !workload.position.is_live() {
        let syntax = if workload.is_env_file() { Syntax::EnvironmentFile } else { Syntax::Manifest };
        settings.place_to_add = Some((workload.position.path.to_string(), syntax));
    }
    let is_daemon = workload.namespace == SYSTEM_NAMESPACE && catalog::program(&container.name).is_daemon();
    let mut declaration = Declaration {
        generated: environment.generated,
        aliased: environment.aliased,
        unknown_objects: environment.unknown_objects,
        java_variable: environment.java_variable,
        ..container.declaration.clone()
    };
    if let Some(template) = workload
        .position
        .template
        .as_ref()
        .filter(|_| declaration.rendering.is_none() && workload.input != workload.position.path)
    {
        declaration.rendering = Some(Rendering { folder: template.package.clone(), patch_head: None });
    }
    ContainerEvents { settings, spec, is_daemon, declaration, cluster: None }
}
