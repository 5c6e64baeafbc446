//! Talos. It has no systemd and no shell, and starts its daemons with the variables of the machine configuration.

use crate::catalog::distribution::{Distribution, KubeletFiles, Manager};

pub const DISTRIBUTION: Distribution = Distribution {
    name: "talos",
    system_id: Some("talos"),
    default_pod_range: Some("10.244.0.0/16"),
    kubelet: KubeletFiles {
        kubeconfigs: &["/etc/kubernetes/kubeconfig-kubelet", "/etc/kubernetes/bootstrap-kubeconfig"],
        configs: &["/etc/kubernetes/kubelet.yaml"],
        ..KubeletFiles::NONE
    },
    manager: Some(Manager {
        name: "Talos",
        file: None,
        how_to_change: "under machine.env, with `talosctl edit machineconfig`",
        how_to_trust: "as a TrustedRootsConfig document, with `talosctl edit machineconfig`",
    }),
    ..Distribution::PLAIN
};
