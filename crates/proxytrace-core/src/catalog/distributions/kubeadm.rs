//! kubeadm. It leaves no mark of its own.

use crate::{
    catalog::{
        cluster_config::KUBEADM_CONFIG,
        distribution::Distribution,
        program::{Program, ProgramRole, Setup},
    },
    event::ConsumerKind,
};

pub const DISTRIBUTION: Distribution = Distribution {
    name: "kubeadm",
    programs: &[Program {
        names: &["kubeadm"],
        role: ProgramRole::Installer,
        config: Some(KUBEADM_CONFIG),
        is_recorded_as_parent: true,
        setup: Some(Setup { create: "init", join: "join", reset: "kubeadm reset" }),
        ..Program::COMPONENT
    }],
    shell_copied_by: Some("kubeadm"),
    undone_by: Some(
        "`kubeadm upgrade` writes the manifests again from the shell that runs it, and `kubeadm join` adds no node to them",
    ),
    rewritten: &[ConsumerKind::StaticPod],
    ..Distribution::PLAIN
};
