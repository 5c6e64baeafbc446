//! Decides which peers are proxies: those that a setting names, and those that are sent a proxy's requests.
//!
//! A connection shows only an address, and its route depends on what that address is. For example, `HTTPS_PROXY` names
//! `proxy.corp:3128`, and `proxy.corp` was dialled at `192.168.50.1`, so a bare dial to `192.168.50.1:3128` went to the
//! proxy.

use std::net::{IpAddr, SocketAddr};

use foldhash::{HashMap, HashSet};
use proxytrace_core::{
    catalog::ports,
    event::{Outcome, Protocol},
    proxy::{ProxyScheme, ProxyUrl, login::MASK},
    target::{Host, Target, is_private},
};

use super::{
    actors::{Actor, ProxySetting},
    cluster::{ClusterScope, InternalEvidence},
    mentions::{self, KnownProxy, ProxyConfidence},
    proxy_use,
};
use crate::model::{ConnectionKey, Model};

/// The proxy that a connection went to.
#[derive(Clone, Debug, PartialEq)]
pub struct UsedProxy {
    pub proxy: Target,
    /// Some setting names the proxy. An unnamed proxy may be a tunnel's end, a gateway or a sidecar.
    pub is_named: bool,
    /// The proxy is a Service, and only the port suggests that the peer is one of its pods.
    pub is_inferred: bool,
}

/// The node's proxies, and what the traffic has shown of them.
pub struct Proxies<'a> {
    /// The best one to suggest comes first.
    pub known: Vec<KnownProxy<'a>>,
    /// The addresses at which each name was dialled.
    addresses: HashMap<&'a str, HashSet<IpAddr>>,
    /// The peers that were sent a request that only a proxy takes.
    asked: HashSet<SocketAddr>,
    /// Each peer with each protocol in which it has answered.
    spoken: HashSet<(SocketAddr, ProxyScheme)>,
    /// The Services' addresses that were dialled as they are, and so are not rewritten inside `connect()`.
    dialled_services: HashSet<IpAddr>,
    search_domains: &'a [Host],
}

/// The scheme of a proxy URL that leads a client to speak this protocol.
pub fn scheme_of(protocol: Protocol) -> ProxyScheme {
    match protocol {
        Protocol::Tls => ProxyScheme::Https,
        Protocol::Socks => ProxyScheme::Socks("socks5"),
        Protocol::Connect | Protocol::Http => ProxyScheme::Http,
    }
}

/// Whether the peer must have understood the request for this to come of it.
fn is_answer_of_proxy(outcome: Outcome) -> bool {
    matches!(outcome, Outcome::Served | Outcome::Denied | Outcome::AuthRequired) || outcome.is_failed_course()
}

impl<'a> Proxies<'a> {
    /// Gathers the proxies that settings name, and what their peers have answered.
    pub fn new(model: &'a Model, actors: &'a [Actor<'a>], cluster: &ClusterScope) -> Self {
        let mut proxies = Self {
            known: Vec::new(),
            addresses: HashMap::default(),
            asked: HashSet::default(),
            spoken: HashSet::default(),
            dialled_services: HashSet::default(),
            search_domains: &model.node.search_domains,
        };
        for key in model.connections.keys() {
            proxies.learn_connection(key);
            if cluster.is_service(&Host::Address(key.peer.ip())) {
                proxies.dialled_services.insert(key.peer.ip());
            }
        }
        for open in &model.existing {
            proxies.learn_address(open.name.as_ref(), open.peer);
        }
        let mut known = mentions::in_settings(model, actors);
        let is_named = |key: &ConnectionKey| {
            let mut urls =
                known.iter().filter(|known| known.confidence != ProxyConfidence::Tenant).map(|known| &known.url);
            urls.any(|url| proxies.leads_to(url, key.peer, key.name.as_ref()))
        };
        known.extend(mentions::in_traffic(model, actors, cluster, is_named));
        let served = model.connections.keys().filter(|key| key.outcome == Outcome::Served);
        let served: HashSet<SocketAddr> = served.map(|key| key.peer).collect();
        known.sort_by_cached_key(|known| {
            let works = served.iter().any(|peer| proxies.leads_to(&known.url, *peer, None));
            (known.confidence, !works, known.is_uncertain(), !known.url.flaws.is_empty())
        });
        Self { known, ..proxies }
    }

    fn learn_connection(&mut self, key: &'a ConnectionKey) {
        self.learn_address(key.name.as_ref(), key.peer);
        let Some(request) = &key.request else { return };
        if request.is_for_proxy() {
            self.asked.insert(key.peer);
        }
        if key.outcome.is_success() || is_answer_of_proxy(key.outcome) {
            self.spoken.insert((key.peer, scheme_of(request.protocol)));
        }
    }

    fn learn_address(&mut self, name: Option<&'a Host>, peer: SocketAddr) {
        if let Some(name) = name.and_then(Host::name) {
            self.addresses.entry(name).or_default().insert(peer.ip());
        }
    }

    /// The URLs that name a proxy for this actor. Another tenant's do not count: anyone can call anything a proxy.
    fn urls<'b>(&'b self, actor: &'b Actor) -> impl Iterator<Item = &'b ProxyUrl> {
        let shared =
            self.known.iter().filter(|known| known.confidence == ProxyConfidence::Node).map(|known| &known.url);
        actor.proxies.iter().map(|setting| &setting.url).chain(shared)
    }

    /// The proxy that this connection went to, if its peer is one.
    pub fn via(&self, cluster: &ClusterScope, actor: &Actor, key: &ConnectionKey) -> Option<UsedProxy> {
        let named = self.urls(actor).find(|url| self.leads_to(url, key.peer, key.name.as_ref()));
        if let Some(proxy) = named.and_then(|url| url.target.clone()) {
            return Some(UsedProxy {
                proxy: Target::new(proxy.host, key.peer.port()),
                is_named: true,
                is_inferred: false,
            });
        }
        let dialled = proxy_use::dialled(key.peer, key.name.as_ref());
        let Some(request) = &key.request else { return self.via_service(cluster, actor, &dialled, key.peer) };
        let is_for_proxy = match request.protocol {
            Protocol::Connect | Protocol::Http => true,
            // Other protocols can start as SOCKS does, so only an answer in SOCKS tells.
            Protocol::Socks => is_answer_of_proxy(key.outcome),
            Protocol::Tls => false,
        };
        let is_for_itself =
            request.target.as_ref().is_some_and(|target| proxy_use::is_peer_itself(target, key.peer, &dialled));
        if !is_for_proxy || is_for_itself {
            return None;
        }
        // A Service's address may be rewritten to a pod's inside `connect()`.
        match actor.proxy_targets().find(|proxy| cluster.is_service(&proxy.host)) {
            Some(service) if !key.peer.ip().is_loopback() => {
                Some(UsedProxy { proxy: service.clone(), is_named: true, is_inferred: false })
            }
            _ => Some(UsedProxy { proxy: dialled, is_named: false, is_inferred: false }),
        }
    }

    /// The actor's proxy, if that is a Service and this bare dial went to one of its pods.
    fn via_service(
        &self,
        cluster: &ClusterScope,
        actor: &Actor,
        dialled: &Target,
        peer: SocketAddr,
    ) -> Option<UsedProxy> {
        let service = self.rewritten_service(cluster, actor, dialled)?;
        let was_asked = self.asked.contains(&peer);
        // Any other Service may have its pods on a web port too.
        let has_its_port = service.port == Some(peer.port()) && !ports::is_web(peer.port());
        if !was_asked && !has_its_port {
            return None;
        }
        Some(UsedProxy { proxy: service.clone(), is_named: true, is_inferred: !was_asked })
    }

    /// The actor's proxy, if that is a Service whose address the node may have rewritten to the one that was dialled.
    fn rewritten_service<'b>(&self, cluster: &ClusterScope, actor: &'b Actor, dialled: &Target) -> Option<&'b Target> {
        let address = dialled.host.address()?;
        if !is_private(address) || cluster.is_service(&dialled.host) {
            return None;
        }
        let is_rewritten = |proxy: &&Target| match proxy.host.name() {
            None => {
                let was_dialled = proxy.host.address().is_some_and(|own| self.dialled_services.contains(&own));
                cluster.is_service(&proxy.host) && !was_dialled
            }
            Some(name) => {
                let evidence = cluster.classify(proxy, None, &actor.process).map(|internal| internal.evidence);
                let is_short_name =
                    matches!(evidence, Some(InternalEvidence::OneLabel | InternalEvidence::ServiceAndNamespace));
                let is_service = cluster.is_service(&proxy.host) || (is_short_name && actor.process.pod.is_some());
                is_service && !self.addresses.keys().any(|dialled| is_or_extends(dialled, name))
            }
        };
        actor.proxy_targets().find(is_rewritten)
    }

    /// Whether a dial may have been to a pod of the Service that is the actor's proxy.
    pub fn may_be_behind_service(&self, cluster: &ClusterScope, actor: &Actor, target: &Target) -> bool {
        let Some(service) = self.rewritten_service(cluster, actor, target) else { return false };
        // A Service may forward to a different port from its own.
        let has_no_known_address = self.dialled_services.is_empty() && self.asked.is_empty();
        service.port == target.port || (has_no_known_address && target.port.is_some_and(may_be_proxy_port))
    }

    /// Whether a client with this proxy URL would dial this peer.
    fn leads_to(&self, url: &ProxyUrl, peer: SocketAddr, dialled_name: Option<&Host>) -> bool {
        let Some(Target { host, .. }) = &url.target else { return false };
        if !url.ports().contains(&peer.port()) {
            return false;
        }
        let Some(name) = host.name() else { return host.address() == Some(peer.ip()) };
        if dialled_name.is_some_and(|dialled| self.is_name_of(host, dialled)) {
            return true;
        }
        if host.is_loopback() {
            return peer.ip().is_loopback();
        }
        match self.addresses.get(name) {
            Some(addresses) => addresses.contains(&peer.ip()),
            // The name was resolved where that could not be seen. The port alone proves nothing.
            None => dialled_name.is_none() && self.asked.contains(&peer),
        }
    }

    /// Whether a dial without a name may have been to the actor's proxy, whose address was never seen.
    pub fn may_be_proxy(&self, actor: &Actor, target: &Target) -> bool {
        let has_no_known_address = |proxy: &Target| {
            let has_no_address = proxy.host.name().is_some_and(|name| !self.addresses.contains_key(name));
            has_no_address && !proxy.host.is_loopback() && proxy.port == target.port
        };
        target.host.address().is_some_and(|address| !address.is_loopback())
            && actor.proxy_targets().any(has_no_known_address)
    }

    /// Whether `asked` is the proxy's name, perhaps with a search domain.
    fn is_name_of(&self, proxy: &Host, asked: &Host) -> bool {
        let (Some(proxy), Some(asked)) = (proxy.name(), asked.name()) else { return false };
        let Some(rest) = asked.strip_prefix(proxy) else { return false };
        let Some(domain) = rest.strip_prefix('.') else { return rest.is_empty() };
        domain.contains("svc.") || self.search_domains.iter().any(|known| known.name() == Some(domain))
    }

    /// The proxy whose name this look-up asks for, if it asks for one.
    pub fn named(&self, actor: &Actor, name: &Host) -> Option<Target> {
        // A client that cannot parse the URL takes its scheme for the host.
        let word = name.name().unwrap_or_default().trim_matches(['"', '\'']);
        if matches!(word, "http" | "https" | MASK)
            && let Some(ProxySetting { url: flawed, .. }) =
                actor.proxies.iter().find(|setting| !setting.url.flaws.is_empty())
        {
            return Some(flawed.target.clone().unwrap_or(name.clone().into()));
        }
        self.urls(actor).filter_map(|url| url.target.clone()).find(|proxy| self.is_name_of(&proxy.host, name))
    }

    /// The proxy that this actor should have, if it needs one.
    pub fn for_use_by(&self, actor: &Actor) -> Option<&KnownProxy<'a>> {
        let trusts = |known: &KnownProxy| known.confidence != ProxyConfidence::Tenant || !actor.process.is_privileged();
        self.known.iter().find(|known| !known.is_package_cache() && trusts(known))
    }

    /// Whether the peer has answered anyone in the protocol of this scheme.
    pub fn has_spoken(&self, peer: SocketAddr, scheme: ProxyScheme) -> bool {
        self.spoken.contains(&(peer, scheme))
    }

    /// Whether anyone on the node takes this peer for a proxy. `host` is its name, or else its address.
    pub fn is_proxy(&self, peer: SocketAddr, host: &Host) -> bool {
        let name = if host.name().is_some() { Some(host) } else { None };
        self.known.iter().any(|known| self.leads_to(&known.url, peer, name))
    }

    /// Whether this host is one that a proxy runs on.
    pub fn is_proxy_host(&self, actor: &Actor, host: &Host) -> bool {
        let mut proxies = self.urls(actor).filter_map(|url| url.target.as_ref());
        !host.is_loopback() && proxies.any(|proxy| proxy.host == *host)
    }
}

/// Whether `dialled` is `name`, perhaps with a search domain.
fn is_or_extends(dialled: &str, name: &str) -> bool {
    dialled.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

pub fn may_be_proxy_port(port: u16) -> bool {
    !ports::is_cluster(port) && ports::non_http_service(port).is_none()
}
