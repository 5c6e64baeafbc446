use std::net::IpAddr;

use ipnet::IpNet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::settings::Problem;
use crate::target::Host;

/// What is known of the node and its cluster. Each such event replaces the one before.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Node {
    pub names: Vec<Host>,
    /// The one on the default route comes first.
    pub addresses: Vec<IpAddr>,
    /// Networks that are reached without a gateway, or through a container network's device.
    pub routes: Vec<Route>,
    pub resolvers: Vec<IpAddr>,
    pub search_domains: Vec<Host>,
    /// The names of proxies that `/etc/hosts` resolves.
    pub static_names: Vec<Host>,
    pub ranges: Vec<Range>,
    pub domain: Option<Sourced>,
    /// API endpoints and other nodes.
    pub peers: Vec<Peer>,
    /// The namespaces of the pods on this node.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub namespaces: Vec<String>,
    /// The servers of images and packages that its files name, without the well-known public ones.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub mirrors: Vec<Mirror>,
    /// Such as `kubeadm`, `kubespray` or `k3s`.
    pub installer: Option<String>,
    pub stage: Stage,
    pub problems: Vec<Problem>,
    /// Its addresses were replaced before its files were shared, and a range no longer covers what it did.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_renumbered: bool,
}

/// How far kubeadm got on this node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    #[default]
    NotStarted,
    Unfinished,
    Finished,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Route {
    #[schemars(with = "String")]
    pub network: IpNet,
    pub device: String,
}

impl Route {
    pub fn is_pod_network(&self) -> bool {
        let devices = [
            "cni",
            "cbr",
            "cali",
            "cilium",
            "lxc",
            "flannel",
            "weave",
            "tunl",
            "vxlan.calico",
            "kube-bridge",
            "antrea",
            "ovn-k8s",
        ];
        // podman's bridge is named like a cluster's.
        devices.iter().any(|prefix| self.device.starts_with(prefix)) && !self.device.starts_with("cni-podman")
    }

    pub fn is_container_network(&self) -> bool {
        self.is_pod_network()
            || ["docker", "br-", "podman", "cni-podman", "virbr", "nerdctl"]
                .iter()
                .any(|prefix| self.device.starts_with(prefix))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Service,
    Pod,
}

impl Role {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Service => "service range",
            Self::Pod => "pod range",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Range {
    pub role: Role,
    #[schemars(with = "String")]
    pub network: IpNet,
    pub source: String,
    /// A default that nothing on the node confirms.
    pub assumed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Sourced {
    pub name: Host,
    pub source: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Peer {
    pub host: Host,
    pub is_api_endpoint: bool,
    pub source: String,
    /// It only looks like a node.
    pub assumed: bool,
}

/// A registry, a package repository, or another server that the node's files name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Mirror {
    pub host: Host,
    pub kind: MirrorKind,
    /// The files show that it is the site's own: it stands in for another, or has its own authority or a private address.
    pub is_own: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum MirrorKind {
    Images,
    Packages,
    /// The API server of a kubeconfig.
    Cluster,
}
