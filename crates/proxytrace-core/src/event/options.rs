//! How proxytrace was started, and what the user told it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::process::ProcessId;
use crate::{proxy::Variables, target::Target};

/// How proxytrace was started.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Options {
    /// This is true if no traffic was watched.
    #[serde(rename = "audit_only")]
    #[schemars(with = "bool")]
    pub mode: Mode,
    /// The file name of COMMAND, without its arguments.
    pub command: Option<String>,
    /// Whether COMMAND's arguments seem to give a program a proxy, as `curl -x` does. It is absent if that is not known,
    /// as for a script.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proxy_in_arguments: Option<bool>,
    /// The proxy variables of proxytrace itself, which COMMAND inherits.
    pub shell: Variables,
    /// The proxy variables of the process that invoked proxytrace, if that process had a proxy and proxytrace has none.
    pub dropped: Option<Variables>,
    pub overrides: Overrides,
    /// This is present if proxytrace itself made the connections, as a probe.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probe: Option<ProbeRun>,
}

/// What the events of a probe do not show.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ProbeRun {
    /// The number of routes that could not be tried.
    pub untried_routes: usize,
    /// The `id` of the process that the user chose, if not every consumer was probed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub process: Option<ProcessId>,
    /// The other programs of that process's unit or container, and the unit's next start, which were probed too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_processes: Vec<ProcessId>,
}

impl ProbeRun {
    /// Whether the probe speaks for this process.
    pub fn covers(&self, id: ProcessId) -> bool {
        self.process.is_none_or(|chosen| chosen == id) || self.other_processes.contains(&id)
    }
}

/// Where the evidence comes from. A trace tells a watch from an audit by `audit_only`, and a probe by `probe`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "bool", into = "bool")]
pub enum Mode {
    /// The node's traffic was observed.
    #[default]
    Watch,
    /// Only the node's files and processes were read.
    Audit,
    /// proxytrace itself made the connections, each with the settings of the process that it names.
    Probe,
    /// Kubernetes objects were read, and there is no node.
    Objects,
}

impl Mode {
    pub fn has_traffic(self) -> bool {
        matches!(self, Self::Watch | Self::Probe)
    }
}

impl From<bool> for Mode {
    fn from(audit_only: bool) -> Self {
        if audit_only { Self::Audit } else { Self::Watch }
    }
}

impl From<Mode> for bool {
    fn from(mode: Mode) -> Self {
        !mode.has_traffic()
    }
}

/// What the user said about the cluster, and which findings they silenced.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Overrides {
    /// The service ranges that the user named.
    #[schemars(with = "Vec<String>")]
    pub service_cidr: Vec<ipnet::IpNet>,
    /// The pod ranges that the user named.
    #[schemars(with = "Vec<String>")]
    pub pod_cidr: Vec<ipnet::IpNet>,
    /// The networks of the nodes that the user named.
    #[schemars(with = "Vec<String>")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub node_cidr: Vec<ipnet::IpNet>,
    /// The proxies of `--expect-proxy`. If there are any, a setting that names another is a fault.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub expected_proxies: Vec<Target>,
    /// The flags that each kubectl command of a fix needs. They are never recorded.
    #[serde(skip)]
    pub kubectl_flags: Vec<String>,
    /// The cluster domain that the user named.
    pub cluster_domain: Option<String>,
    /// The entries of `--internal`, which cover targets that must be reached direct.
    pub internal: Vec<String>,
    /// The entries of `--external`, which cover targets that count as outside the cluster.
    pub external: Vec<String>,
    /// The findings that the user silenced, each as `CODE` or `CODE:TARGET`.
    pub allow: Vec<String>,
}

impl Overrides {
    /// Lets `newer` overrule these.
    pub fn overrule(&mut self, newer: &Self) {
        if !newer.service_cidr.is_empty() {
            self.service_cidr.clone_from(&newer.service_cidr);
        }
        if !newer.pod_cidr.is_empty() {
            self.pod_cidr.clone_from(&newer.pod_cidr);
        }
        if !newer.node_cidr.is_empty() {
            self.node_cidr.clone_from(&newer.node_cidr);
        }
        if !newer.expected_proxies.is_empty() {
            self.expected_proxies.clone_from(&newer.expected_proxies);
        }
        if !newer.kubectl_flags.is_empty() {
            self.kubectl_flags.clone_from(&newer.kubectl_flags);
        }
        if newer.cluster_domain.is_some() {
            self.cluster_domain.clone_from(&newer.cluster_domain);
        }
        self.external.retain(|entry| !newer.internal.contains(entry));
        self.internal.extend_from_slice(&newer.internal);
        self.external.extend_from_slice(&newer.external);
        self.allow.extend_from_slice(&newer.allow);
    }
}
