//! From a cgroup to the pod, container or unit. Only files are asked: the runtime and the API
//! server may be what is broken.

use std::{
    cell::OnceCell,
    fs,
    os::unix::fs::MetadataExt,
    path::PathBuf,
    time::{Duration, Instant},
};

use hashlink::LruCache;
use proxytrace_core::{catalog::runtimes, text::shorten};
use proxytrace_sources::node::root::Root;

use super::{
    cgroup::{self, Scope},
    logs::Logs,
    process,
};
use crate::capture::{abi::Cgroups, cgroup_id};

const CACHED_CGROUPS: usize = 8192;

/// The unit, pod or container that a process belongs to.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Workload {
    pub pod: Option<String>,
    pub container: Option<String>,
    pub unit: Option<String>,
    /// The PID of the nested init that it runs under.
    pub init: Option<u32>,
}

impl Workload {
    /// Whether its files are not the node's.
    pub fn has_own_files(&self) -> bool {
        self.pod.is_some() || self.container.is_some() || self.init.is_some()
    }
}

/// What a cgroup's path says by itself.
#[derive(Debug, Default, PartialEq)]
struct Shape<'a> {
    pod_uid: Option<String>,
    container_id: Option<&'a str>,
    unit: Option<&'a str>,
}

impl<'a> Shape<'a> {
    fn of(path: &'a str) -> Self {
        let mut shape = Self::default();
        let is_hex = |text: &str, length| text.len() == length && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        // Below a user's own manager, the user chooses the names.
        for part in path.split('/').take_while(|part| !part.starts_with("user@")) {
            let uid = part
                .rsplit_once("pod")
                .and_then(|(_, rest)| rest.split(['.', ':']).next())
                .map(|uid| uid.replace('_', "-"));
            if let Some(uid) = uid.filter(|uid| path.contains("kubepods") && is_hex(&uid.replace('-', ""), 32)) {
                shape = Self { pod_uid: Some(uid), ..Self::default() };
            }
            if let Some(id) =
                part.split(['-', '.', ':']).find(|word| is_hex(word, 64)).filter(|_| !part.contains("conmon"))
            {
                (shape.container_id, shape.unit) = (Some(id), None);
            } else if part.ends_with(".service") && shape.pod_uid.is_none() {
                shape.unit = Some(part);
            }
        }
        shape
    }
}

/// Whether this cgroup is a pod's.
pub fn is_pod(cgroup_path: &str) -> bool {
    Shape::of(cgroup_path).pod_uid.is_some()
}

/// Finds workloads, and remembers them.
pub struct Workloads {
    unified: Option<Hierarchy>,
    legacy: Option<Hierarchy>,
    by_path: LruCache<String, Workload>,
    /// Only the version 1 hierarchies may tell pods apart.
    has_legacy: bool,
    /// Set for one look at the node, during which they are taken to stay as they are.
    logs: Option<OnceCell<Logs>>,
}

impl Workloads {
    /// Without a scope, only the paths in `/proc` are used.
    pub fn new(scope: Option<&Scope>) -> Self {
        Self {
            unified: scope.and_then(|scope| scope.unified.clone()).map(Hierarchy::new),
            legacy: scope.and_then(|scope| scope.legacy.clone()).map(|legacy| Hierarchy::new(legacy.mount)),
            by_path: LruCache::new(CACHED_CGROUPS),
            has_legacy: process::cgroups(std::process::id()).len() > 1,
            logs: scope.is_none().then(OnceCell::new),
        }
    }

    /// Learns the cgroups while they exist.
    pub fn of_cgroups(&mut self, root: &Root, cgroups: Cgroups, pid: u32) -> Workload {
        let find = |hierarchy: &mut Option<Hierarchy>, id: u64| {
            hierarchy
                .as_mut()
                .filter(|_| id != 0)
                .map(|hierarchy| hierarchy.workload(root, id, pid))
                .unwrap_or_default()
        };
        let unified = find(&mut self.unified, cgroups.unified);
        if unified.pod.is_some() {
            return unified;
        }
        // A runtime that knows only version 1 leaves its containers in its own unit's cgroup2.
        let legacy = find(&mut self.legacy, cgroups.legacy);
        let tells_more = legacy.pod.is_some() || (legacy.container.is_some() && unified.container.is_none());
        if tells_more || unified == Workload::default() { legacy } else { unified }
    }

    pub fn of_process(&mut self, root: &Root, cgroups: Option<Cgroups>, pid: u32) -> Workload {
        let known = cgroups.map(|cgroups| self.of_cgroups(root, cgroups, pid));
        let has_all_ids = !self.has_legacy || cgroups.is_some_and(|cgroups| cgroups.legacy != 0);
        if let Some(workload) = known.clone().filter(|workload| workload.pod.is_some() || has_all_ids) {
            return workload;
        }
        let paths = process::cgroups(pid);
        let is_unnamed = known.as_ref().is_none_or(|known| *known == Workload::default() && self.legacy.is_some());
        let named = || paths.iter().find(|path| is_unnamed && Shape::of(path) != Shape::default());
        let Some(path) = paths.iter().find(|path| is_pod(path)).or_else(named) else {
            return known.unwrap_or_default();
        };
        if let Some(known) = self.by_path.get(path) {
            return known.clone();
        }
        let workload = name(root, self.logs.as_ref(), path, pid);
        self.by_path.insert(path.clone(), workload.clone());
        workload
    }
}

/// The workloads behind the ids of one hierarchy.
struct Hierarchy {
    mount: PathBuf,
    /// With whether a further look could add nothing.
    by_id: LruCache<u64, (Workload, bool)>,
    /// Walks take at most a tenth of the time, however fast cgroups come and go.
    next_walk: Instant,
}

impl Hierarchy {
    fn new(mount: PathBuf) -> Self {
        Self { mount, by_id: LruCache::new(CACHED_CGROUPS), next_walk: Instant::now() }
    }

    fn workload(&mut self, root: &Root, id: u64, pid: u32) -> Workload {
        let known = self.by_id.get(&id).cloned();
        // Only a living process shows whether a container has an init of its own.
        let is_alive = || process::namespace(pid, "pid").is_some();
        if let Some((known, _)) = known.clone().filter(|(_, is_settled)| *is_settled || !is_alive()) {
            return known;
        }
        let Some(path) = self.path_of(id, pid) else { return known.unwrap_or_default().0 };
        let workload = name(root, None, &path, pid);
        self.by_id.insert(id, (workload.clone(), workload.container.is_none() || is_alive()));
        workload
    }

    fn path_of(&mut self, id: u64, pid: u32) -> Option<String> {
        let mount = &self.mount;
        if let Ok(path) = cgroup_id::path(mount, id) {
            return path.map(|path| path.to_string_lossy().into_owned());
        }
        // Without CAP_DAC_READ_SEARCH it has to be searched for.
        let is_right = |path: &String| {
            fs::metadata(mount.join(path.trim_start_matches('/'))).is_ok_and(|status| status.ino() == id)
        };
        let mut found = process::cgroups(pid).into_iter().find(is_right);
        let began = Instant::now();
        if found.is_none() && began + Duration::from_millis(500) >= self.next_walk {
            cgroup::walk(mount, |candidate, path| {
                if candidate == id {
                    found = path.strip_prefix(mount).ok().map(|path| path.to_string_lossy().into_owned());
                }
            });
            self.next_walk = self.next_walk.max(began) + began.elapsed() * 10;
        }
        found
    }
}

/// `logs` keeps the listings of the node's own root.
fn name(node: &Root, logs: Option<&OnceCell<Logs>>, path: &str, pid: u32) -> Workload {
    let shape = Shape::of(path);
    let is_elsewhere = process::namespace(pid, "pid") != process::namespace(1, "pid");
    // A pod may run an init too, but that does not make its files the node's.
    let outermost = path.split('/').find(|part| part.contains("kubepods") || Shape::of(part).container_id.is_some());
    let is_pod_of_node = outermost.is_some_and(|part| part.contains("kubepods"));
    let init = (is_elsewhere && !is_pod_of_node).then(|| process::nested_init(pid)).flatten();
    let nested = init.and_then(|init| crate::node::live::root_at(&format!("/proc/{init}/root"), "").ok());
    let root = nested.as_ref().unwrap_or(node);

    let short = |id: &str| id[..id.floor_char_boundary(12)].to_owned();
    let (pod, container) = match (&shape.pod_uid, shape.container_id) {
        (Some(uid), id) => {
            let annotated = || id.and_then(|id| annotations(root, id));
            let fresh = OnceCell::new();
            let logs = logs.filter(|_| nested.is_none()).unwrap_or(&fresh).get_or_init(|| Logs::list(root));
            let pod = logs.pod(uid).or_else(|| annotated().map(|(pod, _)| pod));
            let container = id.and_then(|id| logs.container(id).or_else(|| annotated()?.1));
            (Some(pod.unwrap_or_else(|| format!("unknown/{uid}"))), container.or(id.map(short)))
        }
        (None, id) => (None, id.map(|id| engine_name(node, id).unwrap_or_else(|| short(id)))),
    };
    let limit = |name: String| shorten(&name, 320);
    Workload { pod: pod.map(limit), container: container.map(limit), unit: shape.unit.map(str::to_owned), init }
}

/// The pod and the container from the runtime's OCI file, whose other contents are secret.
fn annotations(root: &Root, id: &str) -> Option<(String, Option<String>)> {
    let text = runtimes::oci_files(id).iter().find_map(|path| root.label_text(path))?;
    let config: serde_json::Value = serde_json::from_str(&text).ok()?;
    let get =
        |keys: [&str; 2]| keys.iter().find_map(|key| config["annotations"][format!("io.kubernetes.{key}")].as_str());
    let pod =
        format!("{}/{}", get(["cri.sandbox-namespace", "pod.namespace"])?, get(["cri.sandbox-name", "pod.name"])?);
    Some((pod, get(["cri.container-name", "container.name"]).map(str::to_owned)))
}

fn engine_name(root: &Root, id: &str) -> Option<String> {
    let config: serde_json::Value = serde_json::from_str(&root.label_text(&runtimes::engine_file(id))?).ok()?;
    Some(config["Name"].as_str()?.trim_start_matches('/').to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    const UID: &str = "cd1d6ee0-6d80-4544-8c1f-c9dc32a785e0";

    #[test]
    fn every_driver_gives_the_pod_and_the_container() {
        let (id, escaped) = ("ab".repeat(32), UID.replace('-', "_"));
        for path in [
            format!(
                "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod{escaped}.slice/cri-containerd-{id}.scope"
            ),
            format!("/kubepods.slice/kubepods-pod{escaped}.slice/crio-{id}.scope/container"),
            format!("/kubepods/besteffort/pod{UID}/{id}"),
            format!("/system.slice/containerd.service/kubepods-burstable-pod{escaped}.slice:cri-containerd:{id}"),
            format!(
                "/../../kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-pod{escaped}.slice/docker-{id}.scope"
            ),
        ] {
            assert_eq!(
                Shape::of(&path),
                Shape { pod_uid: Some(UID.to_owned()), container_id: Some(&id), unit: None },
                "{path}"
            );
        }
    }

    #[test]
    fn a_user_cannot_pose_as_a_unit() {
        assert_eq!(Shape::of("/system.slice/containerd.service").unit, Some("containerd.service"));
        assert_eq!(Shape::of("/user.slice/user-1.slice/user@1.service/app.slice/containerd.service"), Shape::default());
    }
}
