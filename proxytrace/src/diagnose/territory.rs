//! Which targets belong to the cluster, and how that is known.

use std::net::IpAddr;

use super::view::View;
use crate::{
    event::{Node, Range, Role, Route},
    model::Model,
    proxy::list::Entry,
    target::{Host, Target, is_private, is_within},
};

const DEFAULT_DOMAIN: &str = "cluster.local";
/// etcd, the API server, RKE2's supervisor and the kubelet.
pub const CLUSTER_PORTS: [u16; 5] = [2379, 2380, 6443, 9345, 10250];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Confidence {
    Likely,
    /// Only the process's own list says so.
    Listed,
    Certain,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Internal {
    pub confidence: Confidence,
    pub reason: String,
}

pub struct Territory<'a> {
    pub node: &'a Node,
    /// With the user's flags applied.
    pub ranges: Vec<Range>,
    pub domain: String,
    /// What `--internal` names.
    pub declared: Vec<Entry>,
    excluded: Vec<Entry>,
}

impl<'a> Territory<'a> {
    pub fn new(model: &'a Model) -> Self {
        let (node, overrides) = (&model.node, &model.options.overrides);
        let mut ranges = Vec::new();
        for (role, given, flag) in
            [(Role::Service, &overrides.service_cidr, "--service-cidr"), (Role::Pod, &overrides.pod_cidr, "--pod-cidr")]
        {
            ranges.extend(given.iter().map(|network| Range {
                role,
                network: network.trunc(),
                source: flag.to_owned(),
                assumed: false,
            }));
            ranges.extend(node.ranges.iter().filter(|range| range.role == role && given.is_empty()).cloned());
        }
        let domain = overrides.cluster_domain.as_deref().or(node.domain.as_ref().and_then(|domain| domain.name.name()));
        let entries = |texts: &[String]| texts.iter().map(|text| Entry::new(text)).collect();
        Self {
            node,
            ranges,
            domain: domain.unwrap_or(DEFAULT_DOMAIN).trim_matches('.').to_ascii_lowercase(),
            declared: entries(&overrides.internal),
            excluded: entries(&overrides.external),
        }
    }

    pub fn facts(&self) -> Vec<String> {
        let ranges = self.ranges.iter().map(|range| describe(range).trim_start_matches("in the ").to_owned());
        let found = self.node.domain.as_ref().filter(|domain| domain.name.name() == Some(&self.domain));
        let source = match found {
            Some(domain) => format!("from {}", domain.source),
            None if self.domain == DEFAULT_DOMAIN => "assumed".to_owned(),
            None => "from --cluster-domain".to_owned(),
        };
        ranges.chain([format!("cluster domain {}, {source}", self.domain)]).collect()
    }

    pub fn is_excluded(&self, host: &Host) -> bool {
        self.excluded.iter().any(|entry| entry.covers(host))
    }

    /// `address` is what a name was dialled at.
    pub fn classify(&self, target: &Target, address: Option<IpAddr>, by: &View) -> Option<Internal> {
        let hosts = || [target.host.clone()].into_iter().chain(address.map(Host::Address));
        if hosts().any(|host| self.is_excluded(&host)) {
            return None;
        }
        let known = hosts().filter_map(|host| self.certain(&host, by).or_else(|| self.likely(&host, target.port)));
        known.reduce(|first, second| if second.confidence > first.confidence { second } else { first })
    }

    fn certain(&self, host: &Host, by: &View) -> Option<Internal> {
        let is = |other: &Host| other == host || other.name().is_some() && other.name() == host.name();
        let under = |domain: &str| host.name().is_some_and(|name| is_within(name, domain));
        let address = host.address();
        let reason = if let Some(entry) = self.declared.iter().find(|entry| entry.covers(host)) {
            format!("named by --internal {}", entry.text)
        } else if host.is_loopback() || address.is_some_and(|address| address.is_unspecified()) {
            "a loopback address".to_owned()
        } else if address.is_some_and(is_link_local) {
            "a link-local address".to_owned()
        } else if address.is_some_and(|address| self.node.addresses.contains(&address)) {
            "this node's own address".to_owned()
        } else if self.node.names.iter().any(is) {
            "this node's own name".to_owned()
        } else if let Some(peer) = self.node.peers.iter().find(|peer| !peer.assumed && is(&peer.host)) {
            format!(
                "{}, from {}",
                if peer.is_api_endpoint { "the cluster's API endpoint" } else { "a node" },
                peer.source
            )
        } else if let Some(range) = self.range_of(host).filter(|range| range.role == Role::Service && !range.assumed) {
            describe(range)
        } else if by.variables.get("KUBERNETES_SERVICE_HOST").is_some_and(|api| is(&Host::new(api.value()))) {
            "the process's KUBERNETES_SERVICE_HOST".to_owned()
        } else if under("svc") {
            "a service name, ending in .svc".to_owned()
        } else if under(&self.domain) {
            format!("in the cluster domain {}", self.domain)
        } else {
            let route = self.route_to(address?).filter(|route| route.is_pod_network())?;
            format!("a pod address, routed into {}", route.device)
        };
        Some(Internal { confidence: Confidence::Certain, reason })
    }

    fn likely(&self, host: &Host, port: Option<u16>) -> Option<Internal> {
        let labels = host.name().map(|name| name.split('.').count());
        let has_public_suffix =
            || host.name().and_then(|name| psl::suffix(name.as_bytes())).is_some_and(|suffix| suffix.is_known());
        let reason = if let Some(range) = self.range_of(host) {
            describe(range)
        } else if let Some(peer) = self.node.peers.iter().find(|peer| peer.host == *host) {
            format!("it looks like a node in {}", peer.source)
        } else if labels == Some(1) {
            "a name of one label".to_owned()
        } else if labels == Some(2) && !has_public_suffix() {
            "it looks like SERVICE.NAMESPACE".to_owned()
        } else {
            let port = port.filter(|port| CLUSTER_PORTS.contains(port) && host.address().is_some_and(is_private))?;
            format!("a private address on the cluster port {port}")
        };
        Some(Internal { confidence: Confidence::Likely, reason })
    }

    pub fn range_of(&self, host: &Host) -> Option<&Range> {
        let address = host.address()?;
        self.ranges.iter().find(|range| range.network.contains(&address))
    }

    /// The most specific route that has no gateway or leads into a container network.
    pub fn route_to(&self, address: IpAddr) -> Option<&'a Route> {
        self.node
            .routes
            .iter()
            .filter(|route| route.network.contains(&address))
            .max_by_key(|route| route.network.prefix_len())
    }

    /// The node's addresses, without those of its container networks.
    pub fn own_addresses(&self) -> impl Iterator<Item = IpAddr> {
        let is_own = |address: &IpAddr| {
            self.route_to(*address).is_none_or(|route| !route.is_container_network())
                && self.range_of(&Host::Address(*address)).is_none_or(|range| range.role == Role::Pod)
        };
        self.node.addresses.iter().copied().filter(is_own)
    }
}

pub fn describe(range: &Range) -> String {
    let how = if range.assumed { "assumed from" } else { "from" };
    format!("in the {} {}, {how} {}", range.role.noun(), range.network, range.source)
}

pub fn is_link_local(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(v4) => v4.is_link_local(),
        IpAddr::V6(v6) => v6.is_unicast_link_local(),
    }
}
