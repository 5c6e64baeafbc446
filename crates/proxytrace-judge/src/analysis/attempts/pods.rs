//! How the pods that an audit finds would route the API server and the services.

use std::rc::Rc;

use foldhash::HashSet;
use proxytrace_core::{
    catalog::{
        Destination,
        kubernetes::{API_SERVICE_ENTRY, SERVICE_NAME},
        objects::api_service_in,
    },
    dialect::{Client, Decision},
    event,
    proxy::{NoProxyList, Purpose, Variable, value::split_entries},
    target::{Host, Scheme, Target, Url},
};

use super::attempt::{Attempt, Defect, Evidence};
use crate::analysis::{
    actors::Actor,
    cluster::{Confidence, Internal},
    context::Context,
};

/// An attempt for each of those that a pod would send to its proxy.
pub fn attempts<'a>(context: &Context<'a>) -> Vec<Attempt<'a>> {
    if !context.is_audit() {
        return Vec::new();
    }
    let in_pods =
        context.actors.iter().filter(|actor| actor.is_spec() || (actor.is_running() && actor.process.pod.is_some()));
    let in_pods: Vec<&Actor> = in_pods.collect();
    // Beside a known client or a daemon, an unknown program is taken for the script that started it.
    let container = |actor: &&'a Actor| (actor.tenant.as_str(), actor.process.container.as_deref());
    let is_known = |actor: &&Actor| actor.process.client.is_some() || actor.is_daemon() || actor.program.is_relay();
    let with_known: HashSet<_> = in_pods.iter().filter(|actor| is_known(actor)).map(container).collect();
    let judged = in_pods.iter().filter(|actor| is_known(actor) || !with_known.contains(&container(actor)));
    let judged = judged.filter(|actor| actor.knows_its_variables() && !actor.is_daemon() && !actor.program.is_relay());
    judged.flat_map(|actor| if actor.is_spec() { of_spec(context, actor) } else { of_pod(context, actor) }).collect()
}

/// Only what is known can accuse.
fn of_spec<'a>(context: &Context, actor: &'a Actor<'a>) -> Vec<Attempt<'a>> {
    let list = context.listed(actor);
    let unknown_lines = actor.effective_lines(Purpose::Exemptions).chain(actor.effective_lines(Purpose::Proxy));
    let mut unknown_lines = unknown_lines.map(|line| line.assignment).filter(|line| line.uncertain);
    let mut attempts = of_pod(context, actor);
    if names_api_service(actor) {
        attempts.retain(|attempt| {
            !matches!(attempt.evidence, Evidence::Predicted { destination: Destination::ServiceRange, .. })
        });
    }
    let Some(line) = unknown_lines.find(|line| split_entries(line.variable.value()).1 != [API_SERVICE_ENTRY]) else {
        return attempts;
    };
    // Of a proxy that is not known, no route is predicted.
    let covers_api =
        names_api_service(actor) || api_service(context, actor).is_none_or(|(_, host)| list.covers_host(&host));
    if attempts.is_empty() && covers_api && list.covers_host(&Host::new(SERVICE_NAME)) {
        return attempts;
    }
    vec![Attempt::new(actor, Evidence::Setting(Defect::Unknown(line)))]
}

fn names_api_service(actor: &Actor) -> bool {
    let mut lists =
        actor.effective_lines(Purpose::Exemptions).map(|line| line.assignment).filter(|line| line.uncertain);
    lists.any(|line| split_entries(line.variable.value()).1.contains(&API_SERVICE_ENTRY))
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
    let range = context.cluster.ranges.iter().find(|range| range.role == event::Role::Service)?;
    if range.assumed && (!actor.is_spec() || each_list_has_usual_range(context, actor)) {
        return None;
    }
    Some((Destination::ServiceRange, api_service_in(range.network)))
}

fn each_list_has_usual_range(context: &Context, actor: &Actor) -> bool {
    let lists: Vec<&Variable> = actor.variables.spellings("no_proxy").filter(|list| !list.value().is_empty()).collect();
    !lists.is_empty() && lists.iter().all(|list| context.has_usual_range(list))
}

/// Each spelling of a spec's list, with a client that prefers it. The spec does not say which client it runs.
fn lists_by_client(context: &Context, actor: &Actor) -> Vec<(Client, Rc<NoProxyList>)> {
    let mut lists = Vec::new();
    for (name, client) in [("NO_PROXY", Client::Go), ("no_proxy", Client::Curl8)] {
        if let Some(list) = actor.variables.first_of(&[name]) {
            lists.push((client, context.parsed(list)));
        }
    }
    lists
}

/// The client that would miss the entry for this target, because only the other spelling of a spec's list has it.
fn misled_client(context: &Context, actor: &Actor, target: &Target) -> Option<Client> {
    if !actor.is_spec() || actor.process.client.is_some() || context.listed(actor).entry_for(target).is_none() {
        return None;
    }
    let mut lists = lists_by_client(context, actor).into_iter();
    lists.find(|(_, list)| list.entry_for(target).is_none()).map(|(client, _)| client)
}

fn proxied<'a>(context: &Context, actor: &'a Actor<'a>, destination: Destination, host: Host) -> Option<Attempt<'a>> {
    let target = Target::new(host, Scheme::Https.default_port());
    let proxy = proxy_for(context, actor, &target)?.url()?.target?;
    let known = context.cluster.classify(&target, None, &actor.process)?;
    let is_assumed = context.cluster.range_of(&target.host).is_some_and(|range| range.assumed)
        && destination == Destination::ServiceRange;
    Some(Attempt {
        client: actor.process.client.or(misled_client(context, actor, &target)),
        target: Some(target),
        proxy: Some(proxy),
        internal: Some(Internal { confidence: Confidence::Certain, ..known }),
        ..Attempt::new(actor, Evidence::Predicted { destination, is_assumed })
    })
}

/// Of an unknown client, only what holds for all: none exempts a host that no entry is meant for.
fn proxy_for<'a>(context: &Context, actor: &'a Actor<'a>, target: &Target) -> Option<&'a Variable> {
    let Some(client) = actor.process.client else {
        if context.listed(actor).entry_for(target).is_some() && misled_client(context, actor, target).is_none() {
            return None;
        }
        let proxy = actor.variables.first_of(&["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"]);
        if proxy.is_none() && actor.is_spec() {
            return actor.variables.first_of(&["ALL_PROXY", "all_proxy"]);
        }
        return proxy;
    };
    [Scheme::Https, Scheme::Http].into_iter().find_map(|scheme| {
        match client.decide(&actor.variables, &Url::behind(scheme, target))? {
            // The API server speaks only TLS.
            Decision::Proxied { proxy, .. } if scheme == Scheme::Https || target.host.name().is_some() => Some(proxy),
            _ => None,
        }
    })
}
