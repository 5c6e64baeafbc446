//! Who tries which URL, by which route and with which login.

use proxytrace_core::{
    catalog,
    dialect::Client,
    event::{Event, Node, Problem, Process, ProcessId, Stage},
    image::Image,
    probe::{ClientRole, ProbeClient, ProbeRoute},
    proxy::ProxyUrl,
    target::{Scheme, Url},
    text::distinct,
};
use proxytrace_sources::node::{
    Root, Survey,
    image_sources::{self, ImageSource},
    registries::{self, Registry},
};

use super::{
    route::{Proxy, Route},
    send::{Goal, Server},
};
use crate::node::process;

/// A file of authorities that a process trusts.
const AUTHORITIES_VARIABLE: &str = "SSL_CERT_FILE";

#[derive(Default)]
pub struct ProbePlan {
    pub requests: Vec<ProbeRequest>,
    pub pulls: Vec<PlannedPull>,
    /// The registry settings that could not be used.
    pub problems: Vec<Problem>,
    /// What cannot be tried, and why.
    pub omissions: Vec<String>,
    /// The consumers that do not run, as processes.
    idle_processes: Vec<Process>,
}

/// One consumer's pull of an image.
#[derive(Clone)]
pub struct PlannedPull {
    pub process: ProcessId,
    pub image: Image,
    pub sources: Vec<ImageSource>,
}

/// One consumer on one route.
#[derive(Clone)]
pub struct ProbeRequest {
    pub process: ProcessId,
    pub pid: u32,
    pub name: String,
    pub client: Option<Client>,
    pub route: Route,
    /// The files of authorities that the consumer trusts beside the node's. `None` if the certificate is not judged.
    pub authorities: Option<Vec<String>>,
    pub goal: Goal,
    pub server: Server,
    /// The route is that of the consumer's files, and not of its process.
    pub is_for_next_start: bool,
}

impl ProbePlan {
    /// Without URLs, the runtimes' registries are tried. The survey must have recorded the logins of the files.
    pub fn new(clients: &[ProbeClient], node: &Node, survey: &Survey, urls: &[Url]) -> Self {
        let root = &survey.root;
        let mut plan = Self::default();
        let pulling_role = pulling_role(clients);
        let is_embedded = catalog::distribution(node.installer.as_deref()).generates_registries();
        let mut registries_by_client = Vec::new();
        for client in clients {
            let mut own = Vec::new();
            if client.role == pulling_role {
                let files = catalog::registries::files_of(&client.process.name, is_embedded);
                own = registries::read(root, files, &mut plan.problems);
            }
            registries_by_client.push(own);
        }
        let first_registry = registries_by_client.iter().flatten().next().map(|registry| registry.url.clone());
        let api_server = if node.stage == Stage::NotStarted { None } else { survey.api_server() };

        for (client, registries) in clients.iter().zip(&registries_by_client) {
            let first_own_request = plan.requests.len();
            let registry_urls: Vec<Url> = registries.iter().map(|registry| registry.url.clone()).collect();
            let (wanted, goal) = match urls {
                [] if client.role == pulling_role => (&registry_urls[..], Goal::Target),
                [] => (first_registry.as_slice(), Goal::Proxy),
                _ if client.role == ClientRole::Packages => (urls, Goal::Proxy),
                _ => (urls, Goal::Target),
            };
            for url in wanted {
                match goal {
                    Goal::Target => plan.add_for_target(root, client, url, registries),
                    Goal::Proxy => plan.add_for_proxy(root, client, url),
                }
            }
            if urls.is_empty()
                && let Some(registry) = &first_registry
            {
                plan.add_other_proxies(root, client, registry, first_own_request);
            }
            if let Some(url) = &api_server
                && client.needs_api_server
                && !wanted.contains(url)
            {
                plan.add(root, client, url, Goal::Target);
            }
            if !client.is_running() && plan.requests.len() > first_own_request {
                plan.idle_processes.push(client.process.clone());
            }
        }
        // The cluster has an authority of its own.
        for request in plan.requests.iter_mut().filter(|request| Some(&request.route.url) == api_server.as_ref()) {
            request.authorities = None;
            request.server = Server::KubernetesApi;
        }
        plan
    }

    /// A pull of the image for each runtime. Its routes are known only as it goes.
    pub fn for_image(clients: &[ProbeClient], node: &Node, root: &Root, image: &Image) -> Self {
        let mut plan = Self::default();
        let is_embedded = catalog::distribution(node.installer.as_deref()).generates_registries();
        for client in clients.iter().filter(|client| client.role == pulling_role(clients)) {
            let files = catalog::registries::files_of(&client.process.name, is_embedded);
            let sources = image_sources::read(root, files, image, &mut plan.problems);
            plan.pulls.push(PlannedPull { process: client.process.id, image: image.clone(), sources });
            if !client.is_running() {
                plan.idle_processes.push(client.process.clone());
            }
        }
        plan
    }

    pub fn routes(&self) -> Vec<&Route> {
        distinct(self.requests.iter().map(|request| &request.route))
    }

    /// The events to judge, given the result of each request: first the processes that they name, then the results.
    pub fn events_to_judge(&self, results: Vec<Event>) -> Vec<Event> {
        let mut kept = Vec::new();
        let mut named = Vec::new();
        for (request, result) in self.requests.iter().zip(results) {
            let works = matches!(&result, Event::Connection(connection) if connection.outcome.is_success());
            // A next start that would work must not pass for a restart that has mended the running process.
            if request.is_for_next_start && works {
                continue;
            }
            named.push(request.process);
            kept.push(result);
        }
        let processes = self.idle_processes.iter().filter(|process| named.contains(&process.id));
        processes.cloned().map(Event::Process).chain(kept).collect()
    }

    fn add_for_target(&mut self, root: &Root, client: &ProbeClient, url: &Url, registries: &[Registry]) {
        if is_direct(client, url) && !matches!(client.role, ClientRole::Runtime | ClientRole::Shell) {
            return;
        }
        let Some(request) = self.add(root, client, url, Goal::Target) else { return };
        let registry = registries
            .iter()
            .find(|registry| registry.url.target.host == url.target.host && registry.url.port() == url.port());
        request.authorities = authorities(client, registry);
        if registry.is_some() {
            request.server = Server::Registry;
        }
    }

    fn add_for_proxy(&mut self, root: &Root, client: &ProbeClient, url: &Url) {
        // A package manager may have a proxy for one scheme alone.
        let plain = with_scheme(url, Scheme::Http);
        if let Some(proxied) = [url, &plain].into_iter().find(|url| !is_direct(client, url)) {
            self.add(root, client, proxied, Goal::Proxy);
        }
    }

    /// Tries the client's proxy for each scheme, unless one of its own requests has that proxy already.
    fn add_other_proxies(&mut self, root: &Root, client: &ProbeClient, registry: &Url, first_own_request: usize) {
        for scheme in [Scheme::Https, Scheme::Http] {
            let url = with_scheme(registry, scheme);
            let ProbeRoute::Proxied { url: wanted, .. } = client.route_to(&url) else { continue };
            let mut tried = self.requests[first_own_request..].iter().filter_map(|own| own.route.proxy.as_ref());
            if !tried.any(|proxy| is_same_proxy(proxy, &wanted)) {
                self.add(root, client, &url, Goal::Proxy);
            }
        }
    }

    fn add(&mut self, root: &Root, client: &ProbeClient, url: &Url, goal: Goal) -> Option<&mut ProbeRequest> {
        let name = &client.process.name;
        let request = match ProbeRequest::new(root, client, url, goal) {
            Ok(request) => request,
            Err(reason) => {
                self.omit(name, url, reason);
                return None;
            }
        };
        if self.repeats_running_process(&request) {
            return None;
        }
        self.requests.push(request);
        self.requests.last_mut()
    }

    pub(super) fn omit(&mut self, name: &str, url: &Url, reason: &str) {
        self.omissions.push(format!("{url} was not tried for {name}: {reason}"));
    }

    /// Whether the request is for a next start, and the consumer has that route already.
    pub(super) fn repeats_running_process(&self, request: &ProbeRequest) -> bool {
        let is_same = |other: &ProbeRequest| other.name == request.name && other.route == request.route;
        request.is_for_next_start && self.requests.iter().any(is_same)
    }
}

impl ProbeRequest {
    /// The error says why the route cannot be tried.
    pub(super) fn new(root: &Root, client: &ProbeClient, url: &Url, goal: Goal) -> Result<Self, &'static str> {
        Ok(Self {
            process: client.process.id,
            pid: client.process.pid,
            name: client.process.name.clone(),
            client: client.process.client,
            route: Route::new(root, url, client.route_to(url))?,
            authorities: None,
            goal,
            server: Server::Other,
            is_for_next_start: client.is_next_start,
        })
    }
}

/// The files of authorities that the client trusts beside the node's. `None` if it does not verify this registry.
pub(super) fn authorities(client: &ProbeClient, registry: Option<&Registry>) -> Option<Vec<String>> {
    if registry.is_some_and(|registry| registry.is_insecure) {
        return None;
    }
    let pid = if client.process.command { std::process::id() } else { client.process.pid };
    let mut authorities = registry.map(|registry| registry.authorities.clone()).unwrap_or_default();
    authorities.extend(process::variable(pid, AUTHORITIES_VARIABLE));
    Some(authorities)
}

/// The role of the clients that pull images: the runtimes, or the shell where there is none.
fn pulling_role(clients: &[ProbeClient]) -> ClientRole {
    let has_runtime = clients.iter().any(|client| client.role == ClientRole::Runtime);
    if has_runtime { ClientRole::Runtime } else { ClientRole::Shell }
}

fn is_direct(client: &ProbeClient, url: &Url) -> bool {
    matches!(client.route_to(url), ProbeRoute::Direct)
}

/// The same host, at the usual port of this scheme.
fn with_scheme(url: &Url, scheme: Scheme) -> Url {
    Url { scheme, target: url.target.host.clone().into() }
}

fn is_same_proxy(proxy: &Proxy, url: &ProxyUrl) -> bool {
    let has_host = url.target.as_ref().is_some_and(|target| target.host == proxy.target.host);
    has_host && proxy.target.port == url.ports().first().copied()
}
