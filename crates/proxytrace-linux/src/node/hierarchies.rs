//! Finds the node's cgroup hierarchies, and opens cgroup2 where it is not mounted.

use std::{
    fs::{self, File},
    os::{
        fd::{AsFd, AsRawFd},
        unix::fs::MetadataExt,
    },
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};
use procfs::process::{MountInfo, Process};
use rustix::{
    fs::{Mode, OFlags},
    mount::{FsMountFlags, FsOpenFlags, MountAttrFlags},
    thread::UnshareFlags,
};

/// The version 1 hierarchies in which both systemd and the runtimes make their cgroups, the likeliest first.
const PREFERRED: [&str; 4] = ["name=systemd", "pids", "memory", "cpu"];
pub const MOUNT_ONE: &str =
    "run `mount -t cgroup2 none /sys/fs/cgroup/unified`, or any empty directory; `proxytrace audit` needs none";

/// A version 1 hierarchy.
#[derive(Clone)]
pub struct Legacy {
    pub mount: PathBuf,
    pub number: u32,
}

struct Mount {
    /// The mount point as proxytrace reaches it.
    path: PathBuf,
    info: MountInfo,
}

#[derive(Default)]
pub struct Hierarchies {
    /// A cgroup2 mount whose root is that of PID 1's cgroup namespace. One above that is the outer machine's.
    pub unified: Option<PathBuf>,
    /// The one that best tells pods and units apart comes first.
    pub legacy: Vec<Legacy>,
}

impl Hierarchies {
    pub fn find() -> Self {
        let find = || {
            enter_namespace_of_node()?;
            let own = mounts(std::process::id(), "/");
            let of_node = mounts(1, "/proc/1/root");
            let is_whole = |mount: &&Mount| mount.info.fs_type == "cgroup2" && mount.info.root == "/";
            let unified = own.iter().chain(&of_node).find(is_whole).map(|mount| mount.path.clone());
            // A pod's own version 1 mounts show only the pod.
            Some(Self { unified, legacy: legacy(if of_node.is_empty() { &own } else { &of_node }) })
        };
        // A thread of its own enters the namespace, so that the rest of the process stays where it is.
        std::thread::spawn(find).join().ok().flatten().unwrap_or_default()
    }
}

/// `mountinfo` gives roots as the reader's cgroup namespace sees them.
fn enter_namespace_of_node() -> Option<()> {
    let inode = |pid: &str| fs::metadata(format!("/proc/{pid}/ns/cgroup")).map(|status| status.ino()).ok();
    if inode("1").is_none_or(|node| Some(node) == inode("self")) {
        return Some(());
    }
    rustix::thread::move_into_link_name_space(File::open("/proc/1/ns/cgroup").ok()?.as_fd(), None).ok()
}

/// The cgroup mounts of this process that no other hides.
fn mounts(pid: u32, root: &str) -> Vec<Mount> {
    let all = Process::new(pid as i32).and_then(|process| process.mountinfo()).into_iter().flatten();
    let visible = |mount: MountInfo| {
        let path = Path::new(root).join(mount.mount_point.strip_prefix("/").ok()?);
        if mount_id(&path)? == mount.mnt_id { Some(Mount { path, info: mount }) } else { None }
    };
    all.filter(|mount| mount.fs_type.starts_with("cgroup")).filter_map(visible).collect()
}

fn mount_id(path: &Path) -> Option<i32> {
    let directory = File::open(path).ok()?;
    let info = fs::read_to_string(format!("/proc/self/fdinfo/{}", directory.as_raw_fd())).ok()?;
    info.lines().find_map(|line| line.strip_prefix("mnt_id:"))?.trim().parse().ok()
}

fn legacy(mounts: &[Mount]) -> Vec<Legacy> {
    let mut hierarchies: Vec<_> = Process::myself().and_then(|own| own.cgroups()).into_iter().flatten().collect();
    hierarchies.sort_by_key(|hierarchy| PREFERRED.map(|name| !hierarchy.controllers.iter().any(|own| own == name)));
    let mounted = |hierarchy: procfs::ProcessCGroup| {
        let controller = hierarchy.controllers.first()?;
        let mount = mounts
            .iter()
            .find(|mount| !mount.info.root.starts_with("/..") && has_controller(&mount.info, controller))?;
        Some(Legacy { mount: mount.path.clone(), number: hierarchy.hierarchy })
    };
    hierarchies.into_iter().filter_map(mounted).collect()
}

/// `controller` is such as `memory` or `name=systemd`.
fn has_controller(mount: &MountInfo, controller: &str) -> bool {
    let (option, value) = controller.split_once('=').map_or((controller, None), |(name, value)| (name, Some(value)));
    mount.fs_type == "cgroup" && mount.super_options.get(option).is_some_and(|own| own.as_deref() == value)
}

/// The cgroup2 directory that every task is in, on a node that has only version 1.
///
/// Its mount is in no namespace, and ends with the descriptor.
pub fn open_unmounted() -> Result<File> {
    let cgroup = |process: Process| process.cgroups().ok()?.into_iter().find(|cgroup| cgroup.hierarchy == 0);
    let path = |pid: u32| Some(cgroup(Process::new(pid as i32).ok()?)?.pathname);
    let has_mount = Process::new(1)?.mountinfo()?.iter().any(|mount| mount.fs_type == "cgroup2");
    // Otherwise the node does use cgroup2, and some of its tasks may be in other cgroups than this one.
    ensure!(
        !has_mount && path(1) == path(std::process::id()),
        "the node's cgroup2 hierarchy is not mounted whole\nhelp: {MOUNT_ONE}"
    );
    let opened = std::thread::spawn(mount_detached).join().ok().context("cannot open cgroup2")?;
    opened.map_err(|error| {
        anyhow!("this node has_controller only cgroup v1, and cgroup2 cannot be opened: {error}\nhelp: {MOUNT_ONE}")
    })
}

#[allow(unsafe_code, reason = "unshare is unsafe for some flags")]
fn mount_detached() -> std::io::Result<File> {
    // A mount from the first cgroup namespace would reset the options of every other cgroup2 mount.
    // SAFETY: this flag changes nothing but the namespace of this thread, which ends afterwards.
    unsafe { rustix::thread::unshare_unsafe(UnshareFlags::NEWCGROUP) }?;
    let context = rustix::mount::fsopen("cgroup2", FsOpenFlags::FSOPEN_CLOEXEC)?;
    rustix::mount::fsconfig_create(&context)?;
    let mount = rustix::mount::fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, MountAttrFlags::MOUNT_ATTR_RDONLY)?;
    Ok(rustix::fs::openat(mount, ".", OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?.into())
}
