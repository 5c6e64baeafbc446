//! Where runtimes' registries are configured, and where a node keeps the certificate authorities that it trusts.

use super::{program::ProgramRole, programs::program};

/// The files of one runtime. Each may have a directory `PATH.d/`, which is read after it.
pub struct RegistryFiles {
    pub configs: &'static [&'static str],
    /// This directory has one for each registry, with that registry's authorities and perhaps its mirrors.
    pub hosts: &'static str,
    /// The registry of the image for pods' sandboxes, unless the configuration names another image.
    pub default: &'static str,
}

const CONTAINERD: RegistryFiles = RegistryFiles {
    configs: &["/etc/containerd/config.toml", "/var/snap/microk8s/current/args/containerd.toml"],
    hosts: "/etc/containerd/certs.d",
    default: "registry.k8s.io",
};

const EMBEDDED: RegistryFiles = RegistryFiles {
    configs: &[
        "/var/lib/rancher/k3s/agent/etc/containerd/config.toml",
        "/var/lib/rancher/rke2/agent/etc/containerd/config.toml",
        "/etc/k0s/containerd.toml",
    ],
    default: DOCKER_HUB,
    ..CONTAINERD
};

const CRIO: RegistryFiles = RegistryFiles {
    configs: &["/etc/crio/crio.conf", "/etc/containers/registries.conf"],
    hosts: "/etc/containers/certs.d",
    ..CONTAINERD
};

/// The path to the key in CRI-O's configuration that names the image for pods' sandboxes.
pub const PAUSE_IMAGE_KEY: [&str; 3] = ["crio", "image", "pause_image"];

const DOCKER: RegistryFiles =
    RegistryFiles { configs: &["/etc/docker/daemon.json"], hosts: "/etc/docker/certs.d", default: DOCKER_HUB };

pub const ALL: [&RegistryFiles; 4] = [&CONTAINERD, &EMBEDDED, &CRIO, &DOCKER];

/// The registry of an image that names none.
pub const DOCKER_HUB: &str = "docker.io";
/// The host that serves [`DOCKER_HUB`].
pub const DOCKER_HUB_HOST: &str = "registry-1.docker.io";

/// Go reads the first of these files that exists, and every file in [`AUTHORITY_DIRECTORIES`].
pub const AUTHORITY_BUNDLES: [&str; 5] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/ssl/cert.pem",
];
pub const AUTHORITY_DIRECTORIES: [&str; 2] = ["/etc/ssl/certs", "/etc/pki/tls/certs"];

/// The files of the runtime with this name. An unknown program gets those of containerd, the most common runtime.
pub fn files_of(name: &str, is_embedded: bool) -> &'static RegistryFiles {
    match name {
        "crio" => &CRIO,
        "dockerd" => &DOCKER,
        _ if is_embedded || program(name).role == ProgramRole::Supervisor => &EMBEDDED,
        _ => &CONTAINERD,
    }
}

/// The registry that an image's name starts with.
pub fn registry_of(image: &str) -> &str {
    match image.split_once('/') {
        Some((first, _)) if first.contains(['.', ':']) || first == "localhost" => first,
        _ => DOCKER_HUB,
    }
}
