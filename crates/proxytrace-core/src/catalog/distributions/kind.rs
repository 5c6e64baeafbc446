//! kind, whose nodes are containers.

use crate::catalog::{cluster_config::KUBEADM_CONFIG, distribution::Distribution};

pub const DISTRIBUTION: Distribution = Distribution {
    name: "kind",
    marks: &["/kind"],
    default_service_range: "10.96.0.0/16",
    default_pod_range: Some("10.244.0.0/16"),
    config_files: &[("/kind/kubeadm.conf", KUBEADM_CONFIG)],
    runs_in_container: true,
    undone_by: Some(
        "a kind node writes its systemd defaults again when it restarts: set the variables in the shell that creates the next cluster too",
    ),
    ..Distribution::PLAIN
};
