//! The table of units that carry a cluster. The units that only one distribution has are in that distribution's file.

use super::{
    distribution::Distribution,
    distributions::DISTRIBUTIONS,
    unit::{Impact, OwnFile, Unit},
};

/// The units that distributions share, in the order in which they are restarted.
const UNITS: &[Unit] = &[
    Unit::new("containerd.service", "containerd"),
    Unit { environment_files: &["/etc/default/crio", "/etc/sysconfig/crio"], ..Unit::new("crio.service", "crio") },
    Unit {
        own_file: Some(OwnFile::DaemonJson("/etc/docker/daemon.json")),
        restart_stops: Impact::Containers,
        ..Unit::new("docker.service", "dockerd")
    },
    Unit {
        environment_files: &["/etc/default/kubelet", "/etc/sysconfig/kubelet"],
        ..Unit::new("kubelet.service", "kubelet")
    },
];

/// The beginnings of the names of units that install packages or provision the node.
const UNINTERRUPTIBLE: &[&str] =
    &["apt-daily", "unattended-upgrades", "dnf-", "yum-", "packagekit", "snapd", "cloud-", "rc-local"];
/// The beginnings of the names of units that hold a login.
const OF_LOGINS: &[&str] = &["user@", "ssh", "getty@", "serial-getty@"];

/// Whether a restart of the unit with this name could break off work that must finish.
pub fn is_uninterruptible(unit: &str) -> bool {
    UNINTERRUPTIBLE.iter().any(|start| unit.starts_with(start)) || holds_logins(unit)
}

/// Whether the processes of the unit with this name may be those of someone who has logged in.
pub fn holds_logins(unit: &str) -> bool {
    OF_LOGINS.iter().any(|start| unit.starts_with(start))
}

/// Every unit that carries a cluster, in the order in which they are restarted.
pub fn units() -> impl Iterator<Item = &'static Unit> {
    UNITS.iter().chain(DISTRIBUTIONS.iter().flat_map(|distribution| distribution.units))
}

/// What is known of the unit with this name, if it carries a cluster.
pub fn unit(name: &str) -> Option<&'static Unit> {
    units().find(|unit| unit.name == name)
}

/// The distribution that the unit with this name belongs to, if only one has it.
pub fn distribution_of(unit: &str) -> Option<&'static Distribution> {
    DISTRIBUTIONS.iter().copied().find(|distribution| distribution.units.iter().any(|own| own.name == unit))
}

/// A unit with a lower rank restarts first. The cluster's units come in the catalog's order, and all others last.
pub fn restart_rank(unit: &str) -> usize {
    units().position(|known| known.name == unit).unwrap_or(usize::MAX)
}
