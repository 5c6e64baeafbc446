//! The Kubernetes objects that describe a cluster.

use super::cluster_config::Fact;
use crate::event::Role;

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
