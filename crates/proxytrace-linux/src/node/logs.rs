//! The names of pods and containers, from the folders in which the kubelet keeps their logs.

use proxytrace_core::catalog::kubernetes;
use proxytrace_sources::{node::root::Root, settings::Files};

pub struct Logs {
    /// `NAMESPACE_POD_UID`.
    pods: Vec<String>,
    /// `POD_NAMESPACE_CONTAINER-ID.log`, where a long name cuts the id short.
    containers: Vec<String>,
}

impl Logs {
    pub fn list(root: &Root) -> Self {
        // Without these, a pod is only named otherwise.
        let names = |directory| root.list(directory).names(&mut Vec::new());
        Self { pods: names(kubernetes::POD_LOGS), containers: names(kubernetes::CONTAINER_LOGS) }
    }

    /// `namespace/name`.
    pub fn pod(&self, uid: &str) -> Option<String> {
        let names = self.pods.iter().find_map(|name| name.strip_suffix(uid)?.strip_suffix('_'))?;
        names.split_once('_').map(|(namespace, pod)| format!("{namespace}/{pod}"))
    }

    pub fn container(&self, id: &str) -> Option<String> {
        let mut split = self.containers.iter().filter_map(|name| name.strip_suffix(".log")?.rsplit_once('-'));
        let (names, _) = split.find(|(_, prefix)| prefix.len() >= 12 && id.starts_with(prefix))?;
        names.rsplit('_').next().map(str::to_owned)
    }
}
