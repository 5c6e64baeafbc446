//! What objects say of their cluster: its ranges, its domain, its endpoint and its nodes.

use std::net::IpAddr;

use crate::{
    catalog::{
        self, Fact,
        objects::{CONFIG_MAPS, KEYS},
    },
    event::Role,
    node::cluster::Cluster,
    settings::yaml::{self, Node},
};

/// More nodes are named by their network, and no list has each.
const MAX_NODES: usize = 64;

/// `name` is such as `service/kubernetes`. Returns the API server's Service address, if this is that Service.
pub fn learn(cluster: &mut Cluster, kind: &str, name: &str, object: &Node) -> Option<IpAddr> {
    let source = name.trim_end_matches('/');
    for (_, key, fact) in KEYS.iter().filter(|(own, ..)| *own == kind) {
        for value in object.at(key).iter().flat_map(|node| node.texts()) {
            cluster.learn(*fact, value, source);
        }
    }
    let namespace = object.text_at(&["metadata", "namespace"]);
    match (kind, name) {
        ("Node", _) if cluster.node.peers.len() < MAX_NODES => {
            let addresses = object.at(&["status", "addresses"]).map(Node::items).unwrap_or_default();
            let internal = addresses.iter().filter(|address| address.text_at(&["type"]) == Some("InternalIP"));
            internal
                .filter_map(|address| address.text_at(&["address"]))
                .for_each(|address| cluster.learn(Fact::Node, address, source));
        }
        ("ConfigMap", _) if CONFIG_MAPS.iter().any(|own| name.strip_prefix("configmap/") == Some(own)) => {
            let texts = object.at(&["data"]).into_iter().flat_map(Node::members).filter_map(|(_, value)| value.text());
            for inner in texts.filter_map(|text| yaml::parse(text).ok()).flatten() {
                let kind = inner.text_at(&[catalog::objects::KIND]).filter(|kind| kind.ends_with("Configuration"));
                learn(cluster, kind.unwrap_or_default(), name, &inner);
            }
        }
        (_, "service/kubernetes") if namespace == Some("default") => {
            return object.text_at(&["spec", "clusterIP"])?.parse().ok();
        }
        (_, "endpoints/kubernetes") if namespace == Some("default") => {
            let subsets = object.at(&["subsets"]).map(Node::items).unwrap_or_default();
            let addresses = subsets.iter().filter_map(|subset| subset.at(&["addresses"])).flat_map(Node::items);
            addresses
                .filter_map(|address| address.text_at(&["ip"]))
                .for_each(|address| cluster.learn(Fact::ApiEndpoint, address, source));
        }
        _ => {}
    }
    None
}

/// The flags of a component of the cluster.
pub fn learn_flags(cluster: &mut Cluster, name: &str, container: &Node) {
    let words = ["command", "args"].into_iter().filter_map(|key| container.at(&[key])).flat_map(Node::texts);
    let words: Vec<String> = words.take(512).map(str::to_owned).collect();
    if words.first().is_some_and(|program| catalog::program(crate::text::file_name(program)).describes_cluster()) {
        cluster.read_flags(&words, &format!("in {name}"));
    }
}

/// Without a range, the one address that matters most is enough. Without that, the usual range is assumed.
pub fn complete(cluster: &mut Cluster, api_service: Option<IpAddr>) {
    if let Some(address) = api_service.filter(|_| !cluster.has(Role::Service)) {
        cluster.add_range(Role::Service, address.into(), "service/kubernetes, which is one address in it", false);
    }
    if !cluster.has(Role::Service)
        && let Ok(range) = catalog::distribution(None).default_service_range.parse()
    {
        cluster.add_range(Role::Service, range, "Kubernetes' default; give --service-cidr if yours differs", true);
    }
}
