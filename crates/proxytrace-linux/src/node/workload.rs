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
    cgroup_path::{CgroupPath, is_pod},
    live,
    logs::LogNames,
    process,
};
use crate::capture::{abi::Cgroups, cgroup_id};

const CACHED_CGROUPS: usize = 8192;
const SHORT_ID_LENGTH: usize = 12;
const MAX_NAME_LENGTH: usize = 320;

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

/// Finds workloads, and remembers them.
pub struct Workloads {
    unified: Option<Hierarchy>,
    legacy: Option<Hierarchy>,
    by_path: LruCache<String, Workload>,
    /// The node has version 1 hierarchies, and perhaps only those tell pods apart.
    has_legacy: bool,
    /// Set for a single look at the node, during which the log folders are listed only once.
    logs: Option<OnceCell<LogNames>>,
}

impl Workloads {
    /// Without a scope, only the paths in `/proc` are used.
    pub fn new(scope: Option<&Scope>) -> Self {
        Self {
            unified: scope.and_then(|scope| scope.unified.clone()).map(Hierarchy::new),
            legacy: scope.and_then(|scope| scope.legacy.clone()).map(|legacy| Hierarchy::new(legacy.mount)),
            by_path: LruCache::new(CACHED_CGROUPS),
            has_legacy: process::cgroups(std::process::id()).len() > 1,
            logs: if scope.is_none() { Some(OnceCell::new()) } else { None },
        }
    }

    /// Learns the cgroups while they exist.
    pub fn of_cgroups(&mut self, root: &Root, cgroups: Cgroups, pid: u32) -> Workload {
        let find = |hierarchy: &mut Option<Hierarchy>, id: u64| match hierarchy {
            Some(hierarchy) if id != 0 => hierarchy.workload(root, id, pid),
            _ => Workload::default(),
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
        if let Some(workload) = &known
            && (workload.pod.is_some() || has_all_ids)
        {
            return workload.clone();
        }
        let paths = process::cgroups(pid);
        let is_unnamed = known.as_ref().is_none_or(|known| *known == Workload::default() && self.legacy.is_some());
        let mut path = paths.iter().find(|path| is_pod(path));
        if path.is_none() && is_unnamed {
            path = paths.iter().find(|path| CgroupPath::parse(path) != CgroupPath::default());
        }
        let Some(path) = path else { return known.unwrap_or_default() };
        if let Some(known) = self.by_path.get(path) {
            return known.clone();
        }
        let workload = workload_at(root, self.logs.as_ref(), path, pid);
        self.by_path.insert(path.clone(), workload.clone());
        workload
    }
}

#[derive(Clone, Default)]
struct CachedWorkload {
    workload: Workload,
    /// Another look could add nothing.
    is_final: bool,
}

/// The workloads behind the ids of one hierarchy.
struct Hierarchy {
    mount: PathBuf,
    by_id: LruCache<u64, CachedWorkload>,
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
        if let Some(known) = &known
            && (known.is_final || !is_alive())
        {
            return known.workload.clone();
        }
        let Some(path) = self.path_of(id, pid) else { return known.unwrap_or_default().workload };
        let workload = workload_at(root, None, &path, pid);
        let is_final = workload.container.is_none() || is_alive();
        self.by_id.insert(id, CachedWorkload { workload: workload.clone(), is_final });
        workload
    }

    fn path_of(&mut self, id: u64, pid: u32) -> Option<String> {
        let mount = &self.mount;
        if let Ok(path) = cgroup_id::path(mount, id) {
            return path.map(|path| path.to_string_lossy().into_owned());
        }
        // Without CAP_DAC_READ_SEARCH the cgroup has to be searched for.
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

/// Names the workload in the cgroup at `path`. `logs` keeps the listings of the node's own root.
fn workload_at(node: &Root, logs: Option<&OnceCell<LogNames>>, path: &str, pid: u32) -> Workload {
    let parsed = CgroupPath::parse(path);
    let has_own_pids = process::namespace(pid, "pid") != process::namespace(1, "pid");
    // A pod may run an init too, but that does not make its files the node's.
    let outermost =
        path.split('/').find(|part| part.contains("kubepods") || CgroupPath::parse(part).container_id.is_some());
    let is_pod_of_node = outermost.is_some_and(|part| part.contains("kubepods"));
    let init = if has_own_pids && !is_pod_of_node { process::nested_init(pid) } else { None };
    let nested = init.and_then(|init| live::root_at(&format!("/proc/{init}/root"), "").ok());
    let root = nested.as_ref().unwrap_or(node);

    let short = |id: &str| id[..id.floor_char_boundary(SHORT_ID_LENGTH)].to_owned();
    let (pod, container) = match (&parsed.pod_uid, parsed.container_id) {
        (Some(uid), id) => {
            let annotated = || id.and_then(|id| annotations(root, id));
            let fresh = OnceCell::new();
            let cache = if nested.is_none() { logs.unwrap_or(&fresh) } else { &fresh };
            let logs = cache.get_or_init(|| LogNames::list(root));
            let pod = logs.pod(uid).or_else(|| Some(annotated()?.pod));
            let container = id.and_then(|id| logs.container(id).or_else(|| annotated()?.container));
            (Some(pod.unwrap_or_else(|| format!("unknown/{uid}"))), container.or(id.map(short)))
        }
        (None, id) => (None, id.map(|id| engine_name(node, id).unwrap_or_else(|| short(id)))),
    };
    let limit = |name: String| shorten(&name, MAX_NAME_LENGTH);
    Workload { pod: pod.map(limit), container: container.map(limit), unit: parsed.unit.map(str::to_owned), init }
}

struct Annotations {
    pod: String,
    container: Option<String>,
}

/// The pod and the container from the runtime's OCI file, whose other contents are secret.
fn annotations(root: &Root, id: &str) -> Option<Annotations> {
    let text = runtimes::oci_files(id).iter().find_map(|path| root.label_text(path))?;
    let config: serde_json::Value = serde_json::from_str(&text).ok()?;
    let get =
        |keys: [&str; 2]| keys.iter().find_map(|key| config["annotations"][format!("io.kubernetes.{key}")].as_str());
    let pod =
        format!("{}/{}", get(["cri.sandbox-namespace", "pod.namespace"])?, get(["cri.sandbox-name", "pod.name"])?);
    Some(Annotations { pod, container: get(["cri.container-name", "container.name"]).map(str::to_owned) })
}

fn engine_name(root: &Root, id: &str) -> Option<String> {
    let config: serde_json::Value = serde_json::from_str(&root.label_text(&runtimes::engine_file(id))?).ok()?;
    Some(config["Name"].as_str()?.trim_start_matches('/').to_owned())
}
