//! Canonical's `k8s` snap. Each component has a unit, and a file of arguments.

use crate::catalog::{
    cluster_config::ConfigFormat,
    distribution::{Distribution, KubeletFiles},
    unit::{Impact, Unit},
};

const KUBELET_ARGUMENTS: &str = "/var/snap/k8s/common/args/kubelet";

pub const DISTRIBUTION: Distribution = Distribution {
    name: "canonical-k8s",
    marks: &["/var/snap/k8s"],
    default_service_range: "10.152.183.0/24",
    default_pod_range: Some("10.1.0.0/16"),
    config_files: &[
        ("/var/snap/k8s/common/args/kube-apiserver", ConfigFormat::Arguments),
        ("/var/snap/k8s/common/args/kube-proxy", ConfigFormat::Arguments),
        (KUBELET_ARGUMENTS, ConfigFormat::Arguments),
    ],
    kubelet: KubeletFiles { arguments: Some(KUBELET_ARGUMENTS), ..KubeletFiles::NONE },
    units: &[
        Unit { restart_stops: Impact::Containers, ..Unit::new("snap.k8s.containerd.service", "containerd") },
        Unit::new("snap.k8s.kubelet.service", "kubelet"),
        Unit {
            restart_stops: Impact::ControlPlane,
            is_optional: true,
            ..Unit::new("snap.k8s.kube-apiserver.service", "kube-apiserver")
        },
    ],
    runtime_tasks: Some("/run/containerd/io.containerd.runtime.v2.task/k8s.io"),
    ..Distribution::PLAIN
};
