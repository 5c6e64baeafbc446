//! How the shell and each daemon would route each part of the cluster, and an attempt for each wrong route.

use std::{
    collections::BTreeMap,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
};

use ipnet::IpNet;
use proxytrace_core::{
    catalog::objects::api_service_in,
    catalog::{self, Destination, Role, kubernetes::SERVICE_NAME, ports},
    dialect::{Client, Decision, Route},
    event::{self, Mirror, MirrorKind, Peer, Stage},
    proxy::Variables,
    target::{Host, Scheme, Target, Url},
};

use super::attempt::{Attempt, Defect, Evidence};
use crate::analysis::{
    actors::Actor,
    cluster::{ClusterScope, Confidence, Internal},
    context::Context,
};

/// How many entries inside one range are tried. The first address that none is meant for is tried in any case.
const MAX_EDGES: usize = 64;
/// Every daemon, and every installer, reads the variables in this way.
const CLIENT: Client = Client::Go;

/// Who would take which route to where.
pub struct RouteTable<'a> {
    pub columns: Vec<Column>,
    /// Each actor with one cell for each column.
    pub rows: Vec<(&'a Actor<'a>, Vec<Cell>)>,
}

/// A place in or outside the cluster.
pub struct Column {
    pub destination: Destination,
    pub range: Option<IpNet>,
    samples: Vec<Sample>,
}

/// A host that stands for its column.
#[derive(Clone)]
struct Sample {
    host: Host,
    is_assumed: bool,
}

/// One actor's way to one place.
pub struct Cell {
    pub routing: Routing,
    pub mark: Option<Mark>,
}

/// The route that an actor would take to all the hosts of a place.
#[derive(Clone, Copy, PartialEq)]
pub enum Routing {
    All(Route),
    Mixed,
    Unknown,
}

/// What is wrong with a cell of the table of routes.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mark {
    /// It is the wrong route, and this program will go there.
    Wrong,
    /// It is the wrong route, but this program is not expected to go there.
    Harmless,
}

/// Fills the table, and returns an attempt for each wrong route that matters.
pub fn attempts<'a>(context: &Context<'a>, observed: &[Attempt]) -> (Vec<Attempt<'a>>, RouteTable<'a>) {
    let columns = columns(&context.cluster);
    let mut attempts = Vec::new();
    let mut rows = Vec::new();
    for actor in row_actors(context) {
        let variables = context.acted_on(actor);
        let mut needed = Vec::new();
        let mut after_restart = Vec::new();
        let mut cells = Vec::new();
        for column in &columns {
            let (routing, wrong) = route(context, actor, &variables, column);
            let is_needed = needs(context, actor, column.destination, observed);
            cells.push(cell(actor, routing, !wrong.is_empty(), is_needed));
            if !is_needed {
                continue;
            }
            if let Some(next) = &actor.next_start
                && wrong.is_empty()
            {
                after_restart.extend(route(context, next, &context.acted_on(next), column).1);
            }
            needed.extend(wrong);
        }
        match actor.uncertain_line() {
            Some(line) if !needed.is_empty() => {
                attempts.push(Attempt::new(actor, Evidence::Setting(Defect::Unknown(line))))
            }
            _ => attempts.extend(needed),
        }
        attempts.extend(after_restart);
        rows.push((actor, cells));
    }
    (attempts, RouteTable { columns, rows })
}

impl RouteTable<'_> {
    /// Whether the actor's variables would send a service's name or address to the proxy.
    pub fn would_proxy_services(&self, context: &Context, actor: &Actor) -> bool {
        self.would_proxy(context, actor, [Destination::ServiceRange, Destination::ServiceNames])
    }

    /// Whether they would send the API endpoint, or another node, to the proxy.
    pub fn would_proxy_nodes(&self, context: &Context, actor: &Actor) -> bool {
        self.would_proxy(context, actor, [Destination::ApiEndpoint, Destination::Nodes])
    }

    fn would_proxy(&self, context: &Context, actor: &Actor, destinations: [Destination; 2]) -> bool {
        let variables = context.acted_on(actor);
        let mut columns = self.columns.iter().filter(|column| destinations.contains(&column.destination));
        columns.any(|column| !route(context, actor, &variables, column).1.is_empty())
    }
}

fn cell(actor: &Actor, routing: Routing, is_wrong: bool, is_needed: bool) -> Cell {
    if !is_wrong {
        return Cell { routing, mark: None };
    }
    if actor.uncertain_line().is_some() {
        return Cell { routing: Routing::Unknown, mark: None };
    }
    Cell { routing, mark: Some(if is_needed { Mark::Wrong } else { Mark::Harmless }) }
}

/// The shell, then one run of each daemon.
fn row_actors<'a>(context: &Context<'a>) -> impl Iterator<Item = &'a Actor<'a>> {
    let mut candidates: Vec<_> =
        context.actors.iter().filter(|actor| actor.is_daemon() || actor.is_login_shell()).collect();
    // The last run counts, and one in a unit for more than the same program run by hand.
    candidates.sort_by_key(|actor| (actor.process.unit.is_some(), !actor.is_running(), actor.order()));
    let mut latest = BTreeMap::new();
    for actor in candidates {
        // Each object of an input is a daemon of its own.
        let object = if actor.is_spec() { actor.tenant.as_str() } else { "" };
        latest.insert((!actor.is_login_shell(), actor.program.role, &actor.process.root, actor.name(), object), actor);
    }
    latest.into_values()
}

/// Whether this actor goes there in the life of this node.
fn needs(context: &Context, actor: &Actor, destination: Destination, observed: &[Attempt]) -> bool {
    if actor.is_login_shell() {
        return shell_needs(context, destination);
    }
    if destination == Destination::Mirrors {
        return actor.program.is_runtime() && !is_idle_runtime(context, actor) && !is_below_engine(context, actor);
    }
    if !actor.program.destinations.contains(&destination) || is_idle_runtime(context, actor) {
        return false;
    }
    if destination != Destination::Outside {
        return true;
    }
    // A supervisor needs the outside for its runtime, which may have a proxy of its own.
    !actor.gives_runtime_a_proxy()
        && !is_below_engine(context, actor)
        && !reaches_outside_directly(context, actor, observed)
}

fn shell_needs(context: &Context, destination: Destination) -> bool {
    if !context.is_audit() && context.watched_installer().is_none() {
        return false;
    }
    // Until the cluster is built, its variables are those that the control plane will get.
    if context.distribution.shell_copied_by.is_some() && context.model.node.stage != Stage::Finished {
        return !matches!(destination, Destination::ClusterDomain | Destination::Mirrors | Destination::Outside);
    }
    destination == Destination::ApiEndpoint
}

/// Whether it is a runtime that is installed beside the cluster's own, and does not run.
pub fn is_idle_runtime(context: &Context, actor: &Actor) -> bool {
    if actor.is_running() || !actor.program.is_runtime() {
        return false;
    }
    if context.distribution.embeds_runtime() {
        return actor.unit.is_some_and(|unit| catalog::distribution_of(unit.name).is_none());
    }
    let mut others = context.actors.iter().filter(|other| other.program.role == Role::Runtime && other.is_daemon());
    if actor.program.role == Role::Engine {
        return others.next().is_some();
    }
    others.any(|other| other.is_running() && other.name() != actor.name())
}

/// Whether it is a runtime that only serves an engine, which pulls the images itself.
fn is_below_engine(context: &Context, actor: &Actor) -> bool {
    let may_serve_cluster =
        context.model.node.stage != Stage::NotStarted || context.watched_installer().is_some() || context.is_audit();
    let has_engine = || context.actors.iter().any(|other| other.program.role == Role::Engine && other.is_running());
    actor.program.role == Role::Runtime && !may_serve_cluster && has_engine()
}

fn reaches_outside_directly(context: &Context, actor: &Actor, observed: &[Attempt]) -> bool {
    let own = observed.iter().filter(|attempt| attempt.actor.owner == actor.owner);
    own.filter(|attempt| attempt.worked() && attempt.proxy.is_none()).any(|attempt| {
        let address = attempt.peer().map(|peer| peer.ip());
        attempt
            .target
            .as_ref()
            .is_some_and(|target| context.cluster.classify(target, address, &actor.process).is_none())
    })
}

fn columns(cluster: &ClusterScope) -> Vec<Column> {
    let column = |destination, samples| Column { destination, range: None, samples };
    let named =
        |destination, name: &str| column(destination, vec![Sample { host: Host::new(name), is_assumed: false }]);
    let sample = |peer: &Peer| Sample { host: peer.host.clone(), is_assumed: peer.assumed };
    let (endpoints, nodes): (Vec<&Peer>, Vec<&Peer>) = cluster.node.peers.iter().partition(|peer| peer.is_api_endpoint);
    let mut endpoints: Vec<Sample> = endpoints.into_iter().map(sample).collect();
    if endpoints.is_empty() {
        let own = cluster.own_addresses().next();
        endpoints.extend(own.map(|address| Sample { host: Host::Address(address), is_assumed: false }));
    }
    // Components reach other nodes by address unless they are told otherwise.
    let is_other_address =
        |peer: &&Peer| peer.host.address().is_some_and(|address| !cluster.node.addresses.contains(&address));
    let nodes = nodes.into_iter().filter(is_other_address).map(sample).collect();

    let mut columns = vec![column(Destination::ApiEndpoint, endpoints), column(Destination::Nodes, nodes)];
    for range in &cluster.ranges {
        let network = range.network;
        columns.push(Column {
            destination: if range.role == event::Role::Service {
                Destination::ServiceRange
            } else {
                Destination::PodRange
            },
            range: Some(network),
            samples: vec![Sample { host: api_service_in(network), is_assumed: range.assumed }],
        });
    }
    columns.push(named(Destination::ServiceNames, SERVICE_NAME));
    columns.push(named(Destination::ClusterDomain, &format!("{SERVICE_NAME}.{}", cluster.domain)));
    let is_declared = |mirror: &&Mirror| {
        mirror.kind == MirrorKind::Images && cluster.declared.iter().any(|entry| entry.covers(&mirror.host))
    };
    let mirrors = cluster.node.mirrors.iter().filter(is_declared);
    let mirrors = mirrors.map(|mirror| Sample { host: mirror.host.clone(), is_assumed: false });
    columns.push(column(Destination::Mirrors, mirrors.collect()));
    columns.push(named(Destination::Outside, "registry.outside.invalid"));
    columns.retain(|column| !column.samples.is_empty());
    columns
}

/// The column's hosts and, in a range, those where an entry of the actor's list starts or has just ended.
fn samples(context: &Context, column: &Column, actor: &Actor) -> Vec<Sample> {
    let mut samples = column.samples.clone();
    let Some(range) = column.range else { return samples };
    let is_assumed = samples[0].is_assumed;
    let list = context.listed(actor);
    let listed: Vec<IpNet> = list.entries().iter().filter_map(|entry| entry.range()).collect();
    let mut inside: Vec<IpNet> = listed.into_iter().filter(|listed| range.contains(listed)).collect();
    for inside in inside.iter().take(MAX_EDGES) {
        let edges = [inside.addr()].into_iter().chain(successor(inside.broadcast()));
        let edges = edges.filter(|address| range.contains(address));
        samples.extend(edges.map(|address| Sample { host: Host::Address(address), is_assumed }));
    }
    if inside.len() > MAX_EDGES {
        inside.sort();
        let unlisted = first_unlisted(range, &inside);
        samples.extend(unlisted.map(|address| Sample { host: Host::Address(address), is_assumed }));
    }
    samples
}

/// The first host of the range that lies in none of these sorted networks.
fn first_unlisted(range: IpNet, sorted: &[IpNet]) -> Option<IpAddr> {
    let mut address = successor(range.network())?;
    for network in sorted {
        if network.contains(&address) {
            address = successor(network.broadcast())?;
        }
    }
    if range.contains(&address) { Some(address) } else { None }
}

fn successor(address: IpAddr) -> Option<IpAddr> {
    Some(match address {
        IpAddr::V4(v4) => Ipv4Addr::from_bits(v4.to_bits().checked_add(1)?).into(),
        IpAddr::V6(v6) => Ipv6Addr::from_bits(v6.to_bits().checked_add(1)?).into(),
    })
}

/// How the actor would route a column, and the attempts that would go wrong.
fn route<'a>(
    context: &Context,
    actor: &'a Actor<'a>,
    variables: &Variables,
    column: &Column,
) -> (Routing, Vec<Attempt<'a>>) {
    if !actor.knows_its_variables() {
        return (Routing::Unknown, Vec::new());
    }
    let destination = column.destination;
    let port = if destination == Destination::ApiEndpoint { ports::API_SERVER } else { 443 };
    let mut routes = Vec::new();
    let mut wrong = Vec::new();
    for Sample { host, is_assumed } in samples(context, column, actor) {
        let target = Target::new(host, port);
        let Some(decision) = CLIENT.decide(variables, &Url::behind(Scheme::Https, &target)) else { continue };
        routes.push(decision.route());
        let attempt =
            Attempt { client: Some(CLIENT), ..Attempt::new(actor, Evidence::Predicted { destination, is_assumed }) };
        match decision {
            Decision::Fails(proxy) => wrong.push(Attempt { proxy: proxy.url().and_then(|url| url.target), ..attempt }),
            Decision::Proxied { proxy, .. } if destination == Destination::Outside || proxy.scope().is_some() => {}
            Decision::Proxied { proxy, .. } => {
                let Some(known) = context.cluster.classify(&target, None, &actor.process) else { continue };
                let internal = Some(Internal { confidence: Confidence::Certain, ..known });
                wrong.push(Attempt {
                    target: Some(target),
                    proxy: proxy.url().and_then(|url| url.target),
                    internal,
                    ..attempt
                });
            }
            _ if destination == Destination::Outside && lacks_proxy(context, actor) => {
                wrong.push(Attempt { target: Some(target), ..attempt });
            }
            _ => {}
        }
    }
    let routing = match routes.first() {
        None => Routing::Unknown,
        Some(first) if routes.iter().all(|route| route == first) => Routing::All(*first),
        Some(_) => Routing::Mixed,
    };
    (routing, wrong)
}

/// Whether the node surely has a proxy that this actor, which goes outside directly, should use.
fn lacks_proxy(context: &Context, actor: &Actor) -> bool {
    // A supervisor may hold a proxy only for its runtime.
    let passes_it_on = !actor.has_proxy() && actor.variables.proxies().next().is_some() && !actor.program.is_runtime();
    !passes_it_on && context.proxies.for_use_by(actor).is_some_and(|known| !known.is_uncertain())
}
