//! How the pods that an audit finds would route the API server and the services.

use foldhash::HashSet;

use super::attempt::{Attempt, Evidence};
use crate::{
    analysis::{
        actors::Actor,
        cluster::{Confidence, Internal},
        context::Context,
    },
    catalog::{Destination, Role, kubernetes::SERVICE_NAME},
    dialect::Decision,
    event,
    proxy::Variable,
    target::{Host, Scheme, Target, Url},
};

/// An attempt for each of those that a pod would send to its proxy.
pub fn attempts<'a>(context: &Context<'a>) -> Vec<Attempt<'a>> {
    if !context.is_audit() {
        return Vec::new();
    }
    let is_relay = |actor: &Actor| matches!(actor.program.role, Role::ProxyServer | Role::Sidecar);
    let in_pods = context.actors.iter().filter(|actor| actor.is_running() && actor.process.pod.is_some());
    let in_pods: Vec<&Actor> = in_pods.collect();
    // Beside a known client or a daemon, an unknown program is taken for the script that started it.
    let container = |actor: &&'a Actor| (actor.tenant.as_str(), actor.process.container.as_deref());
    let is_known = |actor: &&Actor| actor.process.client.is_some() || actor.is_daemon() || is_relay(actor);
    let with_known: HashSet<_> = in_pods.iter().filter(|actor| is_known(actor)).map(container).collect();
    let judged = in_pods.iter().filter(|actor| is_known(actor) || !with_known.contains(&container(actor)));
    let judged = judged.filter(|actor| actor.knows_its_variables() && !actor.is_daemon() && !is_relay(actor));
    judged.flat_map(|actor| of_pod(context, actor)).collect()
}

fn of_pod<'a>(context: &Context, actor: &'a Actor<'a>) -> Vec<Attempt<'a>> {
    let names = [
        (Destination::ServiceNames, SERVICE_NAME.to_owned()),
        (Destination::ClusterDomain, format!("{SERVICE_NAME}.{}", context.cluster.domain)),
    ];
    let by_name = names.iter().filter_map(|(destination, name)| proxied(context, actor, *destination, Host::new(name)));
    let mut attempts: Vec<Attempt> = by_name.collect();
    // A program that spells its services in one way needs only that one exempted.
    if let [Attempt { internal: Some(internal), .. }] = &mut attempts[..] {
        internal.confidence = Confidence::Likely;
    }
    let api = api_service(context, actor).and_then(|(destination, host)| proxied(context, actor, destination, host));
    api.into_iter().chain(attempts).collect()
}

/// Where the pod is told that the API server is or, failing that, the first address of the service range.
fn api_service(context: &Context, actor: &Actor) -> Option<(Destination, Host)> {
    if let Some(told) = actor.variables.get("KUBERNETES_SERVICE_HOST") {
        return Some((Destination::ApiEndpoint, Host::new(told.value())));
    }
    let range = context.cluster.ranges.iter().find(|range| range.role == event::Role::Service && !range.assumed)?;
    Some((Destination::ServiceRange, Host::Address(range.network.hosts().next()?)))
}

fn proxied<'a>(context: &Context, actor: &'a Actor<'a>, destination: Destination, host: Host) -> Option<Attempt<'a>> {
    let target = Target::new(host, Scheme::Https.default_port());
    let proxy = proxy_for(context, actor, &target)?.url()?.target?;
    let known = context.cluster.classify(&target, None, &actor.process)?;
    Some(Attempt {
        target: Some(target),
        proxy: Some(proxy),
        internal: Some(Internal { confidence: Confidence::Certain, ..known }),
        ..Attempt::new(actor, Evidence::Predicted { destination, is_assumed: false })
    })
}

/// Of an unknown client, only what holds for all: none exempts a host that no entry is meant for.
fn proxy_for<'a>(context: &Context, actor: &'a Actor<'a>, target: &Target) -> Option<&'a Variable> {
    let Some(client) = actor.process.client else {
        let proxy = actor.variables.first_of(&["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"]);
        return proxy.filter(|_| context.listed(actor).entry_for(target).is_none());
    };
    [Scheme::Https, Scheme::Http].into_iter().find_map(|scheme| {
        match client.decide(&actor.variables, &Url::behind(scheme, target))? {
            // The API server speaks only TLS.
            Decision::Proxied { proxy, .. } if scheme == Scheme::Https || target.host.name().is_some() => Some(proxy),
            _ => None,
        }
    })
}
