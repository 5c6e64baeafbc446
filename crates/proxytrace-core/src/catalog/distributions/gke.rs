//! Google's GKE. Its default service range is not a private one.

use crate::catalog::distribution::{Distribution, KubeletFiles};

const KUBELET_CONFIG: &str = "/home/kubernetes/kubelet-config.yaml";

pub const DISTRIBUTION: Distribution = Distribution {
    name: "gke",
    marks: &[KUBELET_CONFIG],
    default_service_range: "34.118.224.0/20",
    kubelet: KubeletFiles {
        kubeconfigs: &["/var/lib/kubelet/kubeconfig", "/var/lib/kubelet/bootstrap-kubeconfig"],
        configs: &[KUBELET_CONFIG],
        ..KubeletFiles::NONE
    },
    is_hosted: true,
    undone_by: Some("GKE replaces a node to upgrade or repair it: change whatever wrote this file too"),
    ..Distribution::PLAIN
};
