//! Decides which targets belong to the cluster, and says how that is known.
//!
//! The rules rest on this: an internal target must be reached direct, and an outside one may need the proxy. For
//! example, `10.96.0.1` is certainly internal if it lies in the service range, and the bare name `registry` is likely
//! to be.

use std::net::IpAddr;

use foldhash::HashSet;
use proxytrace_core::{
    catalog::{self, kubernetes, ports},
    event::{Node, Outcome, Peer, Process, Range, Role, Route},
    proxy::list::ListEntry,
    target::{Host, Target, is_link_local, is_private, is_public, is_within},
};

use crate::model::Model;

/// How certain it is that a target is internal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Confidence {
    Likely,
    /// The process's own list says so.
    Listed,
    Certain,
}

/// Why a target counts as internal.
#[derive(Clone, Debug, PartialEq)]
pub enum InternalEvidence {
    /// An entry of `--internal`.
    Declared(String),
    /// A range of `--node-cidr`.
    NodeRange(ipnet::IpNet),
    Loopback,
    LinkLocal,
    OwnAddress,
    OwnName,
    Peer(Peer),
    Range(Range),
    /// The process's `KUBERNETES_SERVICE_HOST`.
    ServiceHost,
    ServiceName,
    ClusterDomain(String),
    PodRoute(Route),
    /// A name without a dot.
    OneLabel,
    /// A name of two labels that looks like `SERVICE.NAMESPACE`.
    ServiceAndNamespace,
    /// A private address, on a port that the cluster's daemons use.
    ClusterPort(u16),
    /// An entry of the process's own list, as it is written.
    Listed(String),
}

/// The verdict that a target is internal, with the evidence for it.
#[derive(Clone, Debug, PartialEq)]
pub struct Internal {
    pub confidence: Confidence,
    pub evidence: InternalEvidence,
}

/// The cluster as the node's files and the user's flags describe it.
pub struct ClusterScope<'a> {
    pub node: &'a Node,
    /// The service and pod ranges, with the user's flags applied.
    pub ranges: Vec<Range>,
    pub domain: String,
    /// What `--node-cidr` names.
    pub node_ranges: &'a [ipnet::IpNet],
    /// What `--internal` names.
    pub declared: Vec<ListEntry>,
    /// What `--external` names.
    excluded: Vec<ListEntry>,
    /// API endpoints that may be reachable only through the proxy.
    outside_endpoints: Vec<&'a Host>,
    namespaces: HashSet<&'a str>,
}

impl<'a> ClusterScope<'a> {
    /// What the node and the user's flags say of the cluster.
    pub fn new(model: &'a Model) -> Self {
        let node = &model.node;
        let overrides = &model.options.overrides;
        let mut ranges = ranges_of(node, Role::Service, &overrides.service_cidr, "--service-cidr");
        ranges.extend(ranges_of(node, Role::Pod, &overrides.pod_cidr, "--pod-cidr"));
        let found_domain = node.domain.as_ref().and_then(|domain| domain.name.name());
        let domain = overrides.cluster_domain.as_deref().or(found_domain).unwrap_or(kubernetes::DEFAULT_DOMAIN);
        let endpoints = node.peers.iter().filter(|peer| peer.is_api_endpoint).map(|peer| &peer.host);
        let pod_namespaces =
            model.active_processes().filter_map(|process| Some(process.pod.as_ref()?.split_once('/')?.0));
        Self {
            node,
            ranges,
            domain: domain.trim_matches('.').to_ascii_lowercase(),
            node_ranges: &overrides.node_cidr,
            declared: overrides.internal.iter().map(|text| ListEntry::new(text)).collect(),
            excluded: overrides.external.iter().map(|text| ListEntry::new(text)).collect(),
            outside_endpoints: endpoints.filter(|endpoint| may_need_proxy(model, endpoint)).collect(),
            namespaces: pod_namespaces.chain(node.namespaces.iter().map(String::as_str)).collect(),
        }
    }

    /// Whether `--external` names the host.
    pub fn is_excluded(&self, host: &Host) -> bool {
        self.excluded.iter().any(|entry| entry.covers(host))
    }

    /// Whether the host is outside whatever it looks like: the user says so, or it is an API endpoint that may need the
    /// proxy.
    pub fn is_outside(&self, host: &Host) -> bool {
        let is_declared = self.declared.iter().any(|entry| entry.covers(host));
        self.is_excluded(host) || (self.outside_endpoints.contains(&host) && !is_declared)
    }

    /// Says whether a target lies inside. `address` is what its name was dialled at.
    pub fn classify(&self, target: &Target, address: Option<IpAddr>, process: &Process) -> Option<Internal> {
        let hosts: Vec<Host> = [target.host.clone()].into_iter().chain(address.map(Host::Address)).collect();
        if hosts.iter().any(|host| self.is_outside(host)) {
            return None;
        }
        if let Some(evidence) = hosts.iter().find_map(|host| self.certain_evidence(host, process)) {
            return Some(Internal { confidence: Confidence::Certain, evidence });
        }
        let evidence = hosts.iter().find_map(|host| self.likely_evidence(host, target.port, process))?;
        Some(Internal { confidence: Confidence::Likely, evidence })
    }

    fn certain_evidence(&self, host: &Host, process: &Process) -> Option<InternalEvidence> {
        if let Some(entry) = self.declared.iter().find(|entry| entry.covers(host)) {
            return Some(InternalEvidence::Declared(entry.text.clone()));
        }
        if let Some(evidence) = self.own_evidence(host) {
            return Some(evidence);
        }
        if let Some(range) =
            self.node_ranges.iter().find(|range| host.address().is_some_and(|own| range.contains(&own)))
        {
            return Some(InternalEvidence::NodeRange(*range));
        }
        if let Some(peer) = self.node.peers.iter().find(|peer| !peer.assumed && is_same_host(&peer.host, host)) {
            return Some(InternalEvidence::Peer(peer.clone()));
        }
        if let Some(range) = self.range_of(host).filter(|range| range.role == Role::Service && !range.assumed) {
            return Some(InternalEvidence::Range(range.clone()));
        }
        let service_host = process.environment.variables.get("KUBERNETES_SERVICE_HOST");
        if service_host.is_some_and(|variable| is_same_host(&Host::new(variable.value()), host)) {
            return Some(InternalEvidence::ServiceHost);
        }
        match host.name() {
            Some(name) if is_within(name, "svc") => Some(InternalEvidence::ServiceName),
            Some(name) if is_within(name, &self.domain) => Some(InternalEvidence::ClusterDomain(self.domain.clone())),
            Some(_) => None,
            None => {
                let route = self.route_to(host.address()?)?;
                if route.is_pod_network() { Some(InternalEvidence::PodRoute(route.clone())) } else { None }
            }
        }
    }

    /// The evidence for a host that is this node, or that never leaves its link.
    fn own_evidence(&self, host: &Host) -> Option<InternalEvidence> {
        if host.is_loopback() {
            return Some(InternalEvidence::Loopback);
        }
        match host.address() {
            Some(address) if address.is_unspecified() => Some(InternalEvidence::Loopback),
            Some(address) if is_link_local(address) => Some(InternalEvidence::LinkLocal),
            Some(address) if self.node.addresses.contains(&address) => Some(InternalEvidence::OwnAddress),
            None if self.node.names.iter().any(|name| is_same_host(name, host)) => Some(InternalEvidence::OwnName),
            _ => None,
        }
    }

    fn likely_evidence(&self, host: &Host, port: Option<u16>, process: &Process) -> Option<InternalEvidence> {
        if let Some(range) = self.range_of(host) {
            return Some(InternalEvidence::Range(range.clone()));
        }
        if let Some(peer) = self.node.peers.iter().find(|peer| peer.host == *host) {
            return Some(InternalEvidence::Peer(peer.clone()));
        }
        let Some(name) = host.name() else {
            let port = port.filter(|port| ports::is_cluster(*port))?;
            return if is_private(host.address()?) { Some(InternalEvidence::ClusterPort(port)) } else { None };
        };
        if !host.is_plain() {
            return None;
        }
        let Some((_, rest)) = name.split_once('.') else { return Some(InternalEvidence::OneLabel) };
        if rest.contains('.') {
            return None;
        }
        // Only a pod's search list turns SERVICE.NAMESPACE into a service.
        let is_namespace = process.pod.is_some() && self.namespaces.contains(rest);
        let has_public_suffix = psl::suffix(name.as_bytes()).is_some_and(|suffix| suffix.is_known());
        if is_namespace || !has_public_suffix { Some(InternalEvidence::ServiceAndNamespace) } else { None }
    }

    /// Whether it is a Service's address or name, which the node may rewrite inside `connect()`.
    pub fn is_service(&self, host: &Host) -> bool {
        match host.name() {
            Some(name) => is_within(name, "svc") || is_within(name, &self.domain),
            None => self.range_of(host).is_some_and(|range| range.role == Role::Service),
        }
    }

    /// The service or pod range that holds this address.
    pub fn range_of(&self, host: &Host) -> Option<&Range> {
        let address = host.address()?;
        self.ranges.iter().find(|range| range.network.contains(&address))
    }

    /// Whether any pod range is known or assumed.
    pub fn has_pod_range(&self) -> bool {
        self.ranges.iter().any(|range| range.role == Role::Pod)
    }

    /// The most specific route to this address that has no gateway or leads into a container network.
    pub fn route_to(&self, address: IpAddr) -> Option<&'a Route> {
        let routes = self.node.routes.iter().filter(|route| route.network.contains(&address));
        routes.max_by_key(|route| route.network.prefix_len())
    }

    /// The node's addresses, without those of its container networks and of services.
    pub fn own_addresses(&self) -> impl Iterator<Item = IpAddr> {
        self.node.addresses.iter().copied().filter(|address| {
            let is_bridge = self.route_to(*address).is_some_and(Route::is_container_network);
            !is_bridge && !self.is_service(&Host::Address(*address))
        })
    }
}

/// The ranges that the user gave for this role or, without any, those that the node has.
fn ranges_of(node: &Node, role: Role, given: &[ipnet::IpNet], flag: &str) -> Vec<Range> {
    if given.is_empty() {
        return node.ranges.iter().filter(|range| range.role == role).cloned().collect();
    }
    let range =
        |network: &ipnet::IpNet| Range { role, network: network.trunc(), source: flag.to_owned(), assumed: false };
    given.iter().map(range).collect()
}

/// Whether an API endpoint may lie behind the proxy. One with a public address may, so the route that works decides.
fn may_need_proxy(model: &Model, endpoint: &Host) -> bool {
    let mut address = endpoint.address();
    let mut was_served_by_proxy = false;
    let mut was_denied = false;
    for key in model.connections.keys() {
        let request = key.request.as_ref().filter(|request| request.is_for_proxy());
        if let Some(request) = request {
            let is_for_endpoint = request.target.as_ref().is_some_and(|target| target.host == *endpoint);
            was_served_by_proxy |= is_for_endpoint && key.outcome == Outcome::Served;
            was_denied |= is_for_endpoint && key.outcome == Outcome::Denied;
        } else if key.name.as_ref() == Some(endpoint) || endpoint.address() == Some(key.peer.ip()) {
            if key.outcome.is_success() {
                return false;
            }
            address = Some(key.peer.ip());
        }
    }
    match address {
        Some(address) => is_public(address) && !model.node.addresses.contains(&address),
        // A provider's endpoint is public more often than not.
        None => {
            let is_hosted = catalog::distribution(model.node.installer.as_deref()).is_hosted;
            was_served_by_proxy || (is_hosted && !was_denied)
        }
    }
}

/// Whether two hosts are one, but for the dot that makes a name absolute.
fn is_same_host(first: &Host, second: &Host) -> bool {
    match first.name() {
        Some(name) => second.name() == Some(name),
        None => first == second,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::analysis::testing::Events;

    fn confidence(model: &Model, target: &str, pod: Option<&str>) -> Option<Confidence> {
        let process = Process { pod: pod.map(str::to_owned), ..Process::default() };
        let internal = ClusterScope::new(model).classify(&Target::from_authority(target).unwrap(), None, &process);
        internal.map(|internal| internal.confidence)
    }

    #[test]
    fn each_kind_of_target_has_its_confidence() {
        let model = Events::new().model();
        for target in ["10.96.0.1:443", "a.b.svc", "a.b.svc.cluster.local.", "169.254.0.9", "node1", "192.168.50.10"] {
            assert_eq!(confidence(&model, target, None), Some(Confidence::Certain), "{target}");
        }
        for target in ["10.244.3.3", "registry", "rancher.cattle-system", "10.1.1.1:10250"] {
            assert_eq!(confidence(&model, target, None), Some(Confidence::Likely), "{target}");
        }
        for target in ["10.1.1.1:443", "203.0.113.9:6443", "k8s.io"] {
            assert_eq!(confidence(&model, target, None), None, "{target}");
        }
    }

    #[test]
    fn a_known_namespace_beats_a_public_suffix_only_for_a_pod() {
        let model = Events::new().node(json!({"namespaces": ["shop"]})).model();
        assert_eq!(confidence(&model, "backend.shop", Some("other/a")), Some(Confidence::Likely));
        assert_eq!(confidence(&model, "backend.shop", None), None);
    }

    #[test]
    fn a_public_endpoint_is_inside_only_once_the_direct_way_has_worked() {
        let peer = json!({"host": "203.0.113.9", "is_api_endpoint": true, "source": "a file", "assumed": false});
        let events = Events::new().node(json!({"peers": [peer]})).process("a", json!({}), &[]);
        assert_eq!(confidence(&events.model(), "203.0.113.9:443", None), None);
        let events = events.dial("203.0.113.9:443", "connected");
        assert_eq!(confidence(&events.model(), "203.0.113.9:443", None), Some(Confidence::Certain));
    }
}
