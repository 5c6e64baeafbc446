//! What only the whole of a cluster's objects shows: a proxy that one workload alone has, and the API server's calls.

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use proxytrace_core::{
    catalog::deployers::API_SERVER,
    dialect::{Client, ClientRoute},
    objects::{ContainerEvents, Dial, DialCertainty, Extension, LoneProxy, ObjectsRead},
    target::Target,
    text::{distinct, list},
};

/// Fewer workloads than this make no rule.
const MIN_USUAL: usize = 3;

/// Marks each container whose proxy no other workload has, where most have one and the same.
pub fn mark_lone_proxies(containers: &mut [ContainerEvents]) {
    let mut workloads = IndexMap::<Target, HashSet<&str>>::new();
    for container in containers.iter().filter(|container| container.cluster.is_none()) {
        for proxy in proxies_of(container) {
            workloads.entry(proxy).or_default().insert(&container.spec.pod);
        }
    }
    let counts: HashMap<Target, usize> = workloads.iter().map(|(proxy, own)| (proxy.clone(), own.len())).collect();
    let all = workloads.values().flatten().collect::<HashSet<_>>().len();
    let usual = workloads.iter().find(|(_, own)| own.len() >= MIN_USUAL && 2 * own.len() > all);
    let Some((usual, others)) = usual.map(|(proxy, own)| (proxy.clone(), own.len())) else { return };
    for container in containers.iter_mut().filter(|container| container.cluster.is_none()) {
        let lone = proxies_of(container).into_iter().find(|proxy| counts[proxy] == 1);
        container.declaration.lone_proxy = lone.map(|own| LoneProxy { own, usual: usual.clone(), others });
    }
}

/// A relay in the pod is left out, and so is a value that is not known.
fn proxies_of(container: &ContainerEvents) -> Vec<Target> {
    let known = container.settings.effective().filter(|line| !line.uncertain);
    known.filter_map(|line| line.variable.url()?.target).filter(|proxy| !proxy.host.is_loopback()).collect()
}

fn is_api_server(container: &ContainerEvents) -> bool {
    container.is_daemon && container.spec.container.as_deref() == Some(API_SERVER)
}

/// Gives each API server the URLs of the webhooks and APIServices. A daemon's other URLs are those of its table.
pub fn give_daemons_their_dials(read: &mut ObjectsRead) {
    let dial = |extension: &Extension| {
        Some(Dial { url: extension.url.clone()?, source: extension.name.clone(), certainty: DialCertainty::Given })
    };
    for daemon in read.containers.iter_mut().filter(|container| container.is_daemon) {
        let extensions = if is_api_server(daemon) { &read.extensions[..] } else { &[] };
        daemon.declaration.dials = extensions.iter().filter_map(dial).collect();
    }
}

/// Says of each webhook and APIService whether the API server would send it to the proxy.
pub fn routes_of_extensions(read: &ObjectsRead) -> Vec<String> {
    let servers: Vec<&ContainerEvents> = read.containers.iter().filter(|container| is_api_server(container)).collect();
    let mut by_sentence = IndexMap::<String, Vec<String>>::new();
    for extension in &read.extensions {
        let at = extension.url.as_ref().map(|url| format!(" ({})", url.target)).unwrap_or_default();
        let (route, meaning) = route_of(extension, &servers, read.has_api_server);
        let failure = extension.failure.as_ref().map(|reason| format!("; it is failing, with {reason}{meaning}"));
        let sentence = format!("{route}{}", failure.unwrap_or_default());
        by_sentence.entry(sentence).or_default().push(format!("{}{at}", extension.name));
    }
    let whole = |(sentence, names): (String, Vec<String>)| format!("{}: {sentence}", distinct(names).join(", "));
    by_sentence.into_iter().map(whole).collect()
}

/// The route in words, and what it means for a failure.
fn route_of(extension: &Extension, servers: &[&ContainerEvents], has_api_server: bool) -> (String, &'static str) {
    if !has_api_server {
        return ("the route is unknown, because the API server's pod was not read".to_owned(), "");
    }
    let mut proxied = Vec::new();
    for server in servers {
        let is_known = server.settings.effective().all(|line| !line.uncertain);
        let Some(url) = extension.url.as_ref().filter(|_| is_known) else {
            return ("the route is unknown, because its address or a variable of the API server is".to_owned(), "");
        };
        let variables = server.settings.variables();
        if Client::GO.decide(&variables, url).is_some_and(|decision| decision.route() == ClientRoute::Proxy) {
            proxied.extend(&server.spec.owner);
        }
    }
    if proxied.is_empty() {
        return ("the API server would dial direct".to_owned(), ", so the proxy is not the cause");
    }
    (format!("the API server in {} would send it to the proxy", list(proxied, 3)), ", and that is the likely cause")
}
