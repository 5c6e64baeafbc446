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

/// The ConfigMaps in `kube-system` that hold objects of the kinds in [`KEYS`].
pub const CONFIG_MAPS: [&str; 3] = ["kubeadm-config", "kubelet-config", "kube-proxy"];

/// The name that stands for a workload when a component's variables come from kubeadm's configuration.
pub const EXTRA_ENVS: &str = "clusterconfiguration/extraEnvs";

/// The components that kubeadm's configuration gives `extraEnvs`, and the key of each.
pub const COMPONENTS: [(&str, &str); 3] = [
    ("kube-apiserver", "apiServer"),
    ("kube-controller-manager", "controllerManager"),
    ("kube-scheduler", "scheduler"),
];

/// The kind of kubeadm's configuration that describes the [`COMPONENTS`].
pub const INSTALLER_CONFIG: &str = "ClusterConfiguration";

/// The versions of [`INSTALLER_CONFIG`] that have no `extraEnvs`.
pub const VERSIONS_WITHOUT_EXTRA_ENVS: [&str; 3] =
    ["kubeadm.k8s.io/v1beta1", "kubeadm.k8s.io/v1beta2", "kubeadm.k8s.io/v1beta3"];
/// The reason why the key is dropped in those versions.
pub const EXTRA_ENVS_IGNORED: &str = "kubeadm ignores extraEnvs before kubeadm.k8s.io/v1beta4";

/// The kind that keeps an earlier template of a workload.
pub const REVISION: &str = "ControllerRevision";

/// The kinds whose owner scales them to zero when its template changes.
pub const REPLICA_SETS: [&str; 2] = ["ReplicaSet", "ReplicationController"];

/// The kinds that run once. For an operator's kind, "Succeeded" may instead mean that it is installed.
pub const RUNS_TO_COMPLETION: [&str; 5] = ["Pod", "Job", "Workflow", "TaskRun", "PipelineRun"];

/// The key of Tekton's list of containers.
pub const STEPS: &str = "steps";
/// The key beside [`STEPS`] whose variables every step gets.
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
    /// The kind by which a container refers to the object, or to the object that is made from it.
    pub referred_as: &'static str,
    pub path: &'static [&'static str],
    pub encoding: Encoding,
}

/// The maps that hold variables. If two maps of one object have the same key, the later one counts.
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

/// The first default service range whose API server this list covers, which is as good a guess as any. Kubernetes' own
/// default is tried first.
pub fn usual_range_in(list: &NoProxyList) -> Option<IpNet> {
    let distributions = [distribution(None)].into_iter().chain(DISTRIBUTIONS.iter().copied());
    let ranges = distributions.map(|distribution| distribution.default_service_range).chain(OTHER_SERVICE_RANGES);
    ranges.flat_map(str::parse).find(|range| list.covers_host(&api_service_in(*range)))
}

/// With this key, Flux's sources name the Secret that holds their proxy.
pub const PROXY_SECRET: &str = "proxySecretRef";
/// These keys hold a record of what an object was, or of who wrote it.
pub const RECORDS: [&str; 3] =
    ["managedFields", "kubectl.kubernetes.io/last-applied-configuration", "kapp.k14s.io/original"];

/// The keys above the pod's spec in each kind that a strategic merge patch can reach.
pub const POD_SPECS: [(&[&str], &[&str]); 3] = [
    (&["Pod"], &["spec"]),
    (&["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Job"], &["spec", "template", "spec"]),
    (&["CronJob"], &["spec", "jobTemplate", "spec", "template", "spec"]),
];

pub const SERVICE: &str = "Service";
/// The kind that describes a custom resource, whose schema may have a proxy's keys.
pub const DEFINITION_KIND: &str = "CustomResourceDefinition";
/// The key of a ConfigMap that holds a chart's values.
pub const VALUES_KEY: &str = "values.yaml";
