//! Azure's AKS. It writes the variables to `/etc/environment` and to systemd's defaults.

use crate::catalog::distribution::{Distribution, KubeletFiles};

pub const DISTRIBUTION: Distribution = Distribution {
    name: "aks",
    marks: &["/opt/azure/containers", "/var/log/azure/aks"],
    default_service_range: "10.0.0.0/16",
    default_pod_range: Some("10.244.0.0/16"),
    kubelet: KubeletFiles {
        kubeconfigs: &["/var/lib/kubelet/kubeconfig", "/var/lib/kubelet/bootstrap-kubeconfig"],
        configs: &["/etc/default/kubeletconfig.json"],
        ..KubeletFiles::NONE
    },
    is_hosted: true,
    undone_by: Some(
        "AKS writes these files for each new or upgraded node: make the change with `az aks update --http-proxy-config` too",
    ),
    ..Distribution::PLAIN
};
