//! Which peers are proxies. A peer is one only if some setting names it.

use std::net::{IpAddr, SocketAddr};

use foldhash::{HashMap, HashSet};

use super::view::View;
use crate::{
    event::{Outcome, Protocol},
    model::{ConnectionKey, Model},
    proxy::{ProxyScheme, ProxyUrl, Variables},
    target::{Host, Target},
};

const MAX_KNOWN: usize = 32;

/// A proxy that is set somewhere on the node.
pub struct Known {
    pub url: ProxyUrl,
    /// A file and line, or a process.
    pub source: String,
    /// The list that is set beside it.
    pub list: String,
    /// Whether the node's own files or processes name it, and not just a user or a workload.
    is_trusted: bool,
}

pub struct Proxies<'a> {
    /// The best one to suggest comes first.
    pub known: Vec<Known>,
    addresses: HashMap<&'a str, HashSet<IpAddr>>,
    schemes: HashMap<SocketAddr, ProxyScheme>,
    search_domains: &'a [Host],
}

impl<'a> Proxies<'a> {
    pub fn new(model: &'a Model, views: &[View]) -> Self {
        let spoken = |key: &ConnectionKey| match key
            .request
            .as_ref()
            .filter(|_| key.outcome.is_success() || matches!(key.outcome, Outcome::Denied | Outcome::AuthRequired))?
            .protocol
        {
            Protocol::Tls => Some((key.peer, ProxyScheme::Https)),
            Protocol::Socks => Some((key.peer, ProxyScheme::Socks("socks5"))),
            Protocol::Connect | Protocol::Http => Some((key.peer, ProxyScheme::Http)),
        };
        let schemes = model.connections.keys().filter_map(spoken).collect();
        let mut proxies = Self {
            known: Vec::new(),
            schemes,
            addresses: HashMap::default(),
            search_domains: &model.node.search_domains,
        };
        for settings in model.settings.values() {
            let variables = settings.variables();
            for assignment in settings.effective().chain(settings.assignments.iter().filter(|set| !set.cancelled)) {
                proxies.learn(assignment.variable.url(), || assignment.location(), &variables, true);
            }
        }
        for variables in model.options.dropped.iter().chain([&model.options.shell]) {
            variables
                .proxies()
                .for_each(|(_, url)| proxies.learn(Some(url), || "your shell".to_owned(), variables, true));
        }
        for is_trusted in [true, false] {
            for view in views.iter().filter(|view| view.process.is_privileged() == is_trusted) {
                let source = || format!("the environment of {}", view.name());
                view.proxies
                    .iter()
                    .for_each(|(_, url)| proxies.learn(Some(url.clone()), source, &view.variables, is_trusted));
            }
        }
        let peers = model.connections.keys().map(|key| (&key.name, key.peer));
        for (name, peer) in peers.chain(model.existing.iter().map(|open| (&open.name, open.peer))) {
            if let Some(name) = name.as_ref().and_then(Host::name) {
                proxies.addresses.entry(name).or_default().insert(peer.ip());
            }
        }
        let served = crate::text::distinct(
            model.connections.keys().filter(|key| key.outcome == Outcome::Served).map(|key| key.peer),
        );
        let mut known = std::mem::take(&mut proxies.known);
        known.sort_by_cached_key(|known| {
            let works = served.iter().any(|peer| proxies.is_at(&known.url, *peer, None, true));
            (!known.is_trusted, !works, !known.url.flaws.is_empty())
        });
        Self { known, ..proxies }
    }

    fn learn(&mut self, url: Option<ProxyUrl>, source: impl Fn() -> String, beside: &Variables, is_trusted: bool) {
        let is_new = |url: &ProxyUrl| url.target.is_some() && self.known.iter().all(|known| known.url != *url);
        if let Some(url) = url.filter(|url| self.known.len() < MAX_KNOWN && is_new(url)) {
            let list =
                beside.first_of(&["NO_PROXY", "no_proxy"]).map(|list| list.value().to_owned()).unwrap_or_default();
            self.known.push(Known { url, source: source(), list, is_trusted });
        }
    }

    /// Another tenant's variables do not count: anyone can call anything a proxy.
    fn urls<'b>(&'b self, by: &'b View) -> impl Iterator<Item = &'b ProxyUrl> {
        let shared = self.known.iter().filter(|known| known.is_trusted).map(|known| &known.url);
        by.proxies.iter().map(|(_, url)| url).chain(shared)
    }

    /// The proxy that `peer` is. `was_asked` says that the client sent it a request for a proxy.
    pub fn at(&self, by: &View, peer: SocketAddr, name: Option<&Host>, was_asked: bool) -> Option<Target> {
        let url = self.urls(by).find(|url| self.is_at(url, peer, name, was_asked))?;
        Some(Target::new(url.target.clone()?.host, peer.port()))
    }

    fn is_at(&self, url: &ProxyUrl, peer: SocketAddr, name: Option<&Host>, was_asked: bool) -> bool {
        let Some(host) = url.target.as_ref().map(|target| &target.host).filter(|_| url.ports().contains(&peer.port()))
        else {
            return false;
        };
        let Some(own_name) = host.name() else { return host.address() == Some(peer.ip()) };
        match (name, self.addresses.get(own_name)) {
            (Some(name), _) if self.is_name_of(host, name) => true,
            _ if host.is_loopback() => peer.ip().is_loopback(),
            (_, Some(addresses)) => addresses.contains(&peer.ip()),
            // The name was resolved where it could not be seen, so only the port is left.
            (None, None) => was_asked || !matches!(peer.port(), 80 | 443 | 8080) && !peer.ip().is_loopback(),
            (Some(_), None) => false,
        }
    }

    fn is_name_of(&self, proxy: &Host, asked: &Host) -> bool {
        let Some(rest) = asked.name().zip(proxy.name()).and_then(|(asked, proxy)| asked.strip_prefix(proxy)) else {
            return false;
        };
        rest.is_empty()
            || rest.strip_prefix('.').is_some_and(|domain| {
                domain.contains("svc.") || self.search_domains.iter().any(|known| known.name() == Some(domain))
            })
    }

    /// The proxy that a DNS question asks for.
    pub fn named(&self, by: &View, name: &Host) -> Option<Target> {
        // A client that cannot parse the URL takes its scheme for the host.
        let is_misread = |url: &ProxyUrl| {
            !url.flaws.is_empty()
                && name.name().is_some_and(|name| {
                    matches!(name.trim_matches(['"', '\'']), "http" | "https" | crate::proxy::list::MASK)
                })
        };
        let misread = by
            .proxies
            .iter()
            .find(|(_, url)| is_misread(url))
            .map(|(_, url)| url.target.clone().unwrap_or(name.clone().into()));
        misread.or_else(|| {
            self.urls(by).filter_map(|url| url.target.clone()).find(|proxy| self.is_name_of(&proxy.host, name))
        })
    }

    /// The proxy that `by` should have.
    pub fn for_use_by(&self, by: &View) -> Option<&Known> {
        // A user's or a workload's proxy is no evidence that the node's own programs need one.
        self.known.iter().find(|known| known.is_trusted || !by.process.is_privileged())
    }

    /// The scheme with which the proxy there has answered anyone.
    pub fn speaks(&self, address: IpAddr, port: u16) -> Option<ProxyScheme> {
        self.schemes.get(&SocketAddr::new(address, port)).copied()
    }

    pub fn is_proxy_host(&self, by: &View, host: &Host) -> bool {
        !host.is_loopback() && self.urls(by).any(|url| url.target.as_ref().is_some_and(|proxy| proxy.host == *host))
    }
}
