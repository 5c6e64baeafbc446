//! The phrases that several sentences share: who, where to, and how it ended.

use std::net::IpAddr;

use proxytrace_core::{
    catalog::add_ons::AddOn,
    catalog::objects::api_service_in,
    catalog::{Destination, kubernetes},
    event::{Answer, ConsumerKind, Outcome, Range, Reply},
    proxy::ProxyScheme,
    target::Host,
    text::distinct,
};

use crate::analysis::{
    actors::{Actor, SHELL},
    attempts::{Attempt, Evidence},
    cluster::{ClusterScope, InternalEvidence},
    context::Context,
};

/// An actor's name in a sentence.
pub fn title(actor: &Actor) -> String {
    if let Some((_, owner, container)) = actor.settings.and_then(|settings| settings.consumer.workload()) {
        if let Some(definition) = actor.definition() {
            return format!("{} in {owner}", definition.subject);
        }
        return if owner.is_empty() {
            format!("a program with {container}")
        } else {
            format!("the container {container} of {owner}")
        };
    }
    if actor.is_running() && actor.name() != SHELL {
        return actor.name().to_owned();
    }
    let title = match actor.consumer_kind() {
        Some(ConsumerKind::Shell) => "a command from the shell",
        Some(ConsumerKind::Container) => "a new container",
        _ => actor.name(),
    };
    title.to_owned()
}

/// The pod, container or unit that an attempt was made in, such as `pod shop/cart`.
pub fn place(attempt: &Attempt) -> Option<String> {
    let process = &attempt.actor.process;
    if let Some(pod) = attempt.pod {
        return Some(format!("pod {pod}"));
    }
    if let Some(container) = &process.container {
        return Some(format!("container {container}"));
    }
    process.unit.as_ref().map(|unit| format!("unit {unit}"))
}

/// The name of the sidecar that took the attempt's connection, or that may have.
pub fn sidecar<'a>(context: &Context<'a>, attempt: &Attempt<'a>) -> Option<&'a str> {
    attempt.taken_by.or_else(|| Some(context.sidecar_of(attempt.actor)?.name()))
}

/// The name server that the attempt asked, if the program chose it, and neither the node nor the cluster did.
pub fn own_resolver(context: &Context, attempt: &Attempt) -> Option<IpAddr> {
    let Evidence::Lookup { resolver, .. } = attempt.evidence else { return None };
    let is_inside = context.cluster.classify(&Host::Address(resolver).into(), None, &attempt.actor.process).is_some();
    if is_inside || context.model.node.resolvers.contains(&resolver) { None } else { Some(resolver) }
}

/// An attempt's target. For a prediction, it is the range or the names that the sample target stands for.
pub fn target(context: &Context, attempt: &Attempt) -> Option<String> {
    let target = attempt.target.as_ref()?;
    let Evidence::Predicted { destination: predicted, .. } = attempt.evidence else { return Some(target.to_string()) };
    Some(match predicted {
        Destination::ApiEndpoint | Destination::Nodes | Destination::Mirrors | Destination::Metadata => {
            let mut node_ranges = context.cluster.node_ranges.iter();
            let sampled = node_ranges.find(|range| api_service_in(**range) == target.host);
            sampled.map_or(target.host.to_string(), ToString::to_string)
        }
        Destination::ServiceRange | Destination::PodRange => {
            context.cluster.range_of(&target.host)?.network.to_string()
        }
        _ => destination(context, predicted),
    })
}

/// A destination in a word or two.
pub fn destination(context: &Context, destination: Destination) -> String {
    match destination {
        Destination::ApiEndpoint => "API server".to_owned(),
        Destination::Nodes => "nodes".to_owned(),
        Destination::ServiceRange => "services".to_owned(),
        Destination::PodRange => "pods".to_owned(),
        Destination::ServiceNames => ".svc".to_owned(),
        Destination::ClusterDomain => format!(".{}", context.cluster.domain),
        Destination::Mirrors => "mirrors".to_owned(),
        Destination::Metadata => "metadata".to_owned(),
        Destination::Outside => "outside".to_owned(),
    }
}

/// The [`target`] without its port, which no entry of a list needs.
pub fn host(context: &Context, attempt: &Attempt) -> String {
    match &attempt.target {
        Some(target) if !matches!(attempt.evidence, Evidence::Predicted { .. }) => target.host.to_string(),
        _ => target(context, attempt).unwrap_or_default(),
    }
}

/// The targets of these attempts, each once.
pub fn targets<'a>(context: &Context, attempts: impl Iterator<Item = &'a Attempt<'a>>) -> Vec<String> {
    distinct(attempts.filter_map(|attempt| target(context, attempt)))
}

/// How an attempt ended.
pub fn result(attempt: &Attempt) -> String {
    match attempt.evidence {
        // A bare 200 would read as a success, in the evidence of a fault.
        Evidence::Connection { outcome: Outcome::Served, .. }
            if attempt.proxy.is_some() && attempt.internal.is_some() =>
        {
            "served by the proxy, which such a target should not need".to_owned()
        }
        Evidence::Connection { outcome, reply, .. } => outcome.describe(reply),
        Evidence::Lookup { answer, .. } => answer.describe().to_owned(),
        Evidence::Predicted { .. } | Evidence::Named(_) | Evidence::Replayed | Evidence::Setting(_) => String::new(),
    }
}

/// How an attempt ended, in a few words. A tunnel's 200 says nothing of what happened inside it.
pub fn short_result(attempt: &Attempt) -> String {
    match attempt.reply() {
        Some(reply) if reply.status >= 300 || attempt.outcome() == Some(Outcome::Denied) => status_line(reply),
        _ if attempt.outcome() == Some(Outcome::Served) && attempt.internal.is_some() => {
            "needlessly proxied".to_owned()
        }
        _ if attempt.outcome() == Some(Outcome::Served) => "served".to_owned(),
        _ if attempt.answer() == Some(Answer::NoRoute) => "not dialled, as DNS has no route".to_owned(),
        _ if attempt.answer().is_some() => format!("not dialled, as DNS {}", result(attempt)),
        _ => result(attempt),
    }
}

/// Such as `403 Forbidden`.
pub fn status_line(reply: &Reply) -> String {
    Reply { error: None, ..reply.clone() }.to_string()
}

/// The protocol that a scheme stands for.
pub fn protocol(scheme: ProxyScheme) -> &'static str {
    match scheme {
        ProxyScheme::Http => "plain HTTP",
        ProxyScheme::Https => "TLS",
        ProxyScheme::Socks(_) => "SOCKS",
    }
}

/// Why a target counts as internal.
pub fn why_internal(evidence: &InternalEvidence) -> String {
    match evidence {
        InternalEvidence::Declared(entry) => format!("named by --internal {entry}"),
        InternalEvidence::NodeRange(range) => format!("in the nodes' network {range}"),
        InternalEvidence::Loopback => "a loopback address".to_owned(),
        InternalEvidence::LinkLocal => "a link-local address".to_owned(),
        InternalEvidence::OwnAddress => "this node's own address".to_owned(),
        InternalEvidence::OwnName => "this node's own name".to_owned(),
        InternalEvidence::Peer(peer) if peer.assumed => format!("it looks like a node in {}", peer.source),
        InternalEvidence::Peer(peer) if peer.is_api_endpoint => {
            format!("the cluster's API endpoint, from {}", peer.source)
        }
        InternalEvidence::Peer(peer) => format!("a node, from {}", peer.source),
        InternalEvidence::Range(found) => format!("in the {}", range(found)),
        InternalEvidence::ServiceHost => "the process's KUBERNETES_SERVICE_HOST".to_owned(),
        InternalEvidence::ServiceName => "a service name, ending in .svc".to_owned(),
        InternalEvidence::ClusterDomain(domain) => format!("in the cluster domain {domain}"),
        InternalEvidence::PodRoute(route) => format!("a pod address, routed into {}", route.device),
        InternalEvidence::OneLabel => "a name of one label".to_owned(),
        InternalEvidence::ServiceAndNamespace => "it looks like SERVICE.NAMESPACE".to_owned(),
        InternalEvidence::ClusterPort(port) => format!("a private address on the cluster port {port}"),
        InternalEvidence::Listed(entry) => format!("its settings exempt {entry}"),
    }
}

fn range(range: &Range) -> String {
    let how = if range.assumed { "assumed from" } else { "from" };
    format!("{} {}, {how} {}", range.role.noun(), range.network, range.source)
}

/// The cluster's ranges and domain, each with its source.
pub fn cluster(cluster: &ClusterScope) -> Vec<String> {
    let found = cluster.node.domain.as_ref().filter(|domain| domain.name.name() == Some(&cluster.domain));
    let source = match found {
        Some(domain) => format!("from {}", domain.source),
        None if cluster.domain == kubernetes::DEFAULT_DOMAIN => "assumed".to_owned(),
        None => "from --cluster-domain".to_owned(),
    };
    let mut facts: Vec<String> = cluster.ranges.iter().map(range).collect();
    facts.push(format!("cluster domain {}, {source}", cluster.domain));
    facts
}

/// Whether the actor is a real process. A probe makes up one with PID 0 for a consumer that is not running.
pub fn is_real_process(context: &Context, actor: &Actor) -> bool {
    actor.is_running() && !(context.is_probe() && actor.process.pid == 0)
}

/// The attempt's library with its release or, if that is not known, its program.
pub fn client(attempt: &Attempt) -> String {
    match (attempt.library, attempt.user_agent) {
        (Some(library), _) if !attempt.is_library_inferred => library.to_string(),
        (_, Some(named)) => named.library_name().to_owned(),
        _ => title(attempt.actor),
    }
}

/// Such as "Prometheus ignores the proxy variables for scrapes".
pub fn ignores_variables(add_on: &AddOn) -> String {
    let releases = add_on.below.as_ref().map(|version| format!(" before {version}")).unwrap_or_default();
    let traffic = add_on.ignores_for.as_ref().map(|traffic| format!(" for {traffic}")).unwrap_or_default();
    format!("{}{releases} ignores the proxy variables{traffic}", add_on.title)
}
