//! The names of pods and containers, from the folders in which the kubelet keeps their logs.

use proxytrace_core::catalog::kubernetes;
use proxytrace_sources::{node::root::Root, settings::Files};

/// A shorter piece of a container's id does not identify it.
const MIN_ID_PREFIX: usize = 12;

pub struct LogNames {
    /// Each is a [`PodFolder`].
    pods: Vec<String>,
    /// `POD_NAMESPACE_CONTAINER-ID.log`, where a long name cuts the id short.
    containers: Vec<String>,
}

/// The name of a pod's log folder, which is `NAMESPACE_POD_UID`.
pub struct PodFolder<'a> {
    namespace: &'a str,
    name: &'a str,
    uid: &'a str,
}

impl<'a> PodFolder<'a> {
    pub fn parse(folder: &'a str) -> Option<Self> {
        let (rest, uid) = folder.rsplit_once('_')?;
        let (namespace, name) = rest.split_once('_')?;
        Some(Self { namespace, name, uid })
    }

    /// `namespace/name`.
    pub fn pod(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }
}

impl LogNames {
    pub fn list(root: &Root) -> Self {
        // A failure to list is no problem, because a pod can be named in other ways.
        let names = |directory| root.list(directory).names(&mut Vec::new());
        Self { pods: names(kubernetes::POD_LOGS), containers: names(kubernetes::CONTAINER_LOGS) }
    }

    /// `namespace/name`.
    pub fn pod(&self, uid: &str) -> Option<String> {
        let mut folders = self.pods.iter().filter_map(|name| PodFolder::parse(name));
        folders.find(|folder| folder.uid == uid).map(|folder| folder.pod())
    }

    pub fn container(&self, id: &str) -> Option<String> {
        let mut split = self.containers.iter().filter_map(|name| name.strip_suffix(".log")?.rsplit_once('-'));
        let (names, _) = split.find(|(_, prefix)| prefix.len() >= MIN_ID_PREFIX && id.starts_with(prefix))?;
        names.rsplit('_').next().map(str::to_owned)
    }
}
