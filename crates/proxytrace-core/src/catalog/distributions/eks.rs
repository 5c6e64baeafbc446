//! Amazon EKS. The service range is 172.20.0.0/16 in a VPC that uses 10.0.0.0/8, and pods have the VPC's addresses.

use crate::catalog::distribution::{Distribution, KubeletFiles};

pub const DISTRIBUTION: Distribution = Distribution {
    name: "eks",
    marks: &["/etc/eks"],
    default_service_range: "10.100.0.0/16",
    kubelet: KubeletFiles {
        kubeconfigs: &["/var/lib/kubelet/kubeconfig"],
        configs: &["/etc/kubernetes/kubelet/config.json", "/etc/kubernetes/kubelet/kubelet-config.json"],
        ..KubeletFiles::NONE
    },
    is_hosted: true,
    undone_by: Some("a new node gets its files from the launch template's user data: make the change there too"),
    ..Distribution::PLAIN
};
