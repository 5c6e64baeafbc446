//! microk8s. Its `stop` and `start` take the whole cluster down, so one daemon is restarted alone.

use crate::{
    catalog::{
        cluster_config::ConfigFormat,
        distribution::Distribution,
        unit::{Impact, OwnFile, Unit},
    },
    event::Syntax,
};

const CONTAINERD_FILE: &str = "/var/snap/microk8s/current/args/containerd-env";

pub const DISTRIBUTION: Distribution = Distribution {
    name: "microk8s",
    marks: &["/var/snap/microk8s"],
    default_service_range: "10.152.183.0/24",
    default_pod_range: Some("10.1.0.0/16"),
    config_files: &[
        ("/var/snap/microk8s/current/args/kube-apiserver", ConfigFormat::Arguments),
        ("/var/snap/microk8s/current/args/kube-proxy", ConfigFormat::Arguments),
        ("/var/snap/microk8s/current/args/kubelet", ConfigFormat::Arguments),
    ],
    units: &[
        Unit {
            own_file: Some(OwnFile::Shell(CONTAINERD_FILE)),
            place_to_add: Some((CONTAINERD_FILE, Syntax::Shell)),
            restart_stops: Impact::Containers,
            ..Unit::new("snap.microk8s.daemon-containerd.service", "containerd")
        },
        Unit { restart_stops: Impact::ControlPlane, ..Unit::new("snap.microk8s.daemon-kubelite.service", "kubelite") },
    ],
    runtime_tasks: Some("/var/snap/microk8s/common/run/containerd/io.containerd.runtime.v2.task/k8s.io"),
    ..Distribution::PLAIN
};
