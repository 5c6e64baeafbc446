//! The Kubernetes objects that describe a cluster.

use ipnet::IpNet;

use super::{
    cluster_config::Fact,
    distributions::{DISTRIBUTIONS, distribution},
    kubernetes::OTHER_SERVICE_RANGES,
};
use crate::{event::Role, proxy::NoProxyList, target::Host};

/// The key that says what an object is.
pub const KIND: &str = "kind";

/// A kind, a path into it, and what the value there says.
pub const KEYS: [(&str, &[&str], Fact); 10] = [
    ("ServiceCIDR", &["spec", "cidrs"], Fact::Range(Role::Service)),
    ("ClusterConfiguration", &["networking", "serviceSubnet"], Fact::Range(Role::Service)),
    ("ClusterConfiguration", &["networking", "podSubnet"], Fact::Range(Role::Pod)),
    ("ClusterConfiguration", &["networking", "dnsDomain"], Fact::Domain),
    ("ClusterConfiguration", &["controlPlaneEndpoint"], Fact::ApiEndpoint),
    ("ClusterConfiguration", &["etcd", "external", "endpoints"], Fact::Node),
    ("InitConfiguration", &["localAPIEndpoint", "advertiseAddress"], Fact::ApiEndpoint),
    ("JoinConfiguration", &["discovery", "bootstrapToken", "apiServerEndpoint"], Fact::ApiEndpoint),
    ("KubeletConfiguration", &["clusterDomain"], Fact::Domain),
    ("KubeProxyConfiguration", &["clusterCIDR"], Fact::Range(Role::Pod)),
];

/// Those in the cluster's own namespace that hold such objects.
pub const CONFIG_MAPS: [&str; 3] = ["kubeadm-config", "kubelet-config", "kube-proxy"];

/// What stands for the workload of the components in kubeadm's configuration.
pub const EXTRA_ENVS: &str = "clusterconfiguration/extraEnvs";

/// The components that kubeadm's configuration gives `extraEnvs`, and the key of each.
pub const COMPONENTS: [(&str, &str); 3] = [
    ("kube-apiserver", "apiServer"),
    ("kube-controller-manager", "controllerManager"),
    ("kube-scheduler", "scheduler"),
];

/// The kind of kubeadm's configuration that has them.
pub const INSTALLER_CONFIG: &str = "ClusterConfiguration";

/// The versions of that kind without `extraEnvs`, and what becomes of the key there.
pub const NO_EXTRA_ENVS: ([&str; 3], &str) = (
    ["kubeadm.k8s.io/v1beta1", "kubeadm.k8s.io/v1beta2", "kubeadm.k8s.io/v1beta3"],
    "kubeadm ignores extraEnvs before kubeadm.k8s.io/v1beta4",
);

/// The kind that keeps an earlier template of a workload.
pub const REVISION: &str = "ControllerRevision";

/// The kinds whose owner scales them to zero when its template changes.
pub const REPLICA_SETS: [&str; 2] = ["ReplicaSet", "ReplicationController"];

/// The kinds that run once. Of an operator's kind, "Succeeded" may mean that it is installed.
pub const RUNS_TO_COMPLETION: [&str; 5] = ["Pod", "Job", "Workflow", "TaskRun", "PipelineRun"];

/// Tekton's list of containers, and the key beside it whose variables they all get.
pub const STEPS: &str = "steps";
pub const STEP_TEMPLATE: &str = "stepTemplate";

/// How the values of a map of variables are written.
#[derive(Clone, Copy)]
pub enum Encoding {
    Plain,
    Base64,
    Encrypted,
}

/// A map in an object that containers can take variables from.
pub struct StoreField {
    pub kind: &'static str,
    /// What a container calls the object, or the one that it becomes.
    pub referred_as: &'static str,
    pub path: &'static [&'static str],
    pub encoding: Encoding,
}

/// Of two fields with one key, the later counts.
pub const STORES: [StoreField; 5] = [
    StoreField { kind: "ConfigMap", referred_as: "configmap", path: &["data"], encoding: Encoding::Plain },
    StoreField { kind: "Secret", referred_as: "secret", path: &["data"], encoding: Encoding::Base64 },
    StoreField { kind: "Secret", referred_as: "secret", path: &["stringData"], encoding: Encoding::Plain },
    StoreField {
        kind: "SealedSecret",
        referred_as: "secret",
        path: &["spec", "encryptedData"],
        encoding: Encoding::Encrypted,
    },
    StoreField {
        kind: "SealedSecret",
        referred_as: "secret",
        path: &["spec", "template", "data"],
        encoding: Encoding::Plain,
    },
];

/// The API server's Service has the first address of the service range.
pub fn api_service_in(range: IpNet) -> Host {
    let first = range.hosts().find(|address| *address != range.addr());
    Host::Address(first.unwrap_or(range.addr()))
}

/// The default service range that this list is right for, which is as good a guess as any. Kubernetes' own comes first.
pub fn usual_range_in(list: &NoProxyList) -> Option<IpNet> {
    let distributions = [distribution(None)].into_iter().chain(DISTRIBUTIONS.iter().copied());
    let ranges = distributions.map(|distribution| distribution.default_service_range).chain(OTHER_SERVICE_RANGES);
    ranges.flat_map(str::parse).find(|range| list.covers_host(&api_service_in(*range)))
}
