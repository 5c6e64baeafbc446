//! minikube.

use crate::catalog::{cluster_config::KUBEADM_CONFIG, distribution::Distribution};

pub const DISTRIBUTION: Distribution = Distribution {
    name: "minikube",
    marks: &["/var/tmp/minikube", "/var/lib/minikube"],
    default_pod_range: Some("10.244.0.0/16"),
    config_files: &[("/var/tmp/minikube/kubeadm.yaml", KUBEADM_CONFIG)],
    undone_by: Some("`minikube start` passes on the variables of the shell that runs it: set them there too"),
    ..Distribution::PLAIN
};
