//! kubespray, which runs kubeadm from Ansible.

use crate::catalog::{cluster_config::KUBEADM_CONFIG, distribution::Distribution};

pub const DISTRIBUTION: Distribution = Distribution {
    name: "kubespray",
    marks: &["/etc/kubernetes/kubeadm-config.yaml", "/etc/kubernetes/kubeadm-client.conf"],
    default_service_range: "10.233.0.0/18",
    default_pod_range: Some("10.233.64.0/18"),
    config_files: &[
        ("/etc/kubernetes/kubeadm-config.yaml", KUBEADM_CONFIG),
        ("/etc/kubernetes/kubelet-config.yaml", KUBEADM_CONFIG),
    ],
    shell_copied_by: Some("kubeadm"),
    undone_by: Some(
        "kubespray writes the node's files again from its inventory: put new entries in additional_no_proxy too",
    ),
    ..Distribution::PLAIN
};
