//! Where a node names the servers of its images and packages, and which of those lie on the internet.

use crate::target::{Host, is_within};

/// Files, and folders of files, whose URLs lead to packages.
pub const PACKAGE_SOURCES: [&str; 12] = [
    "/etc/apt/sources.list",
    "/etc/apt/sources.list.d",
    "/etc/apt/mirrors",
    "/etc/yum.repos.d",
    "/etc/zypp/repos.d",
    "/etc/apk/repositories",
    "/etc/pip.conf",
    "/root/.pip/pip.conf",
    "/root/.config/pip/pip.conf",
    "/etc/npmrc",
    "/root/.npmrc",
    "/root/.config/helm/repositories.yaml",
];

/// The files from which a supervisor writes its runtime's configuration, at its next start.
pub const SUPERVISOR_REGISTRIES: [&str; 2] = ["/etc/rancher/k3s/registries.yaml", "/etc/rancher/rke2/registries.yaml"];
/// Configurations that may name the registry of the cluster's own images.
pub const SUPERVISOR_CONFIGS: [&str; 2] = ["/etc/rancher/k3s/config.yaml", "/etc/rancher/rke2/config.yaml"];
/// The keys of a manifest or a configuration whose value starts with a registry.
pub const IMAGE_KEYS: [&str; 4] = ["image", "imageRepository", "pause-image", "system-default-registry"];

/// The flags of a runtime that name its configuration file.
pub const CONFIG_FLAGS: [&str; 2] = ["config", "config-file"];
/// The flags of a runtime that name a registry of the site's own.
pub const MIRROR_FLAGS: [&str; 2] = ["registry-mirror", "insecure-registry"];

/// The domains of public registries and repositories.
const PUBLIC_DOMAINS: &[&str] = &[
    "almalinux.org",
    "alpinelinux.org",
    "canonical.com",
    "centos.org",
    "cloud.google.com",
    "daocloud.io",
    "debian.org",
    "docker.com",
    "docker.io",
    "elastic.co",
    "fedoraproject.org",
    "gcr.io",
    "ghcr.io",
    "github.com",
    "github.io",
    "githubusercontent.com",
    "gitlab.com",
    "grafana.com",
    "hashicorp.com",
    "helm.sh",
    "k0sproject.io",
    "k8s.io",
    "kubernetes.io",
    "launchpad.net",
    "launchpadcontent.net",
    "microsoft.com",
    "nodesource.com",
    "npmjs.org",
    "nvcr.io",
    "nvidia.com",
    "opensuse.org",
    "oracle.com",
    "postgresql.org",
    "public.ecr.aws",
    "pypi.org",
    "quay.io",
    "rancher.com",
    "rancher.io",
    "redhat.com",
    "redhat.io",
    "rockylinux.org",
    "suse.com",
    "ubuntu.com",
];

/// The DNS labels that companies often use for their own hosts.
pub const INNER_LABELS: [&str; 11] =
    ["artifactory", "corp", "harbor", "inner", "int", "internal", "intra", "intranet", "lan", "nexus", "private"];

/// Whether this host is a well-known server on the internet.
pub fn is_public(host: &Host) -> bool {
    host.name().is_some_and(|name| PUBLIC_DOMAINS.iter().any(|domain| is_within(name, domain)))
}
