//! Which cgroups a task is in, and whether it is watched.

use aya_ebpf::{macros::map, maps::CgroupArray};

use crate::{
    abi::Cgroups,
    kernel::{offset, read, setting},
};

/// More than there are controllers.
const HIERARCHIES: u32 = 20;
const DEPTH: u32 = 32;

#[map]
static SCOPE: CgroupArray = CgroupArray::with_max_entries(1, 0);

/// Tracepoints fire for the whole machine, so each of their programs asks this first.
#[inline(always)]
pub fn in_scope() -> bool {
    SCOPE.current_task_under_cgroup(0) == Ok(true)
}

/// No program can be attached to a version 1 cgroup, so each program asks this of every task.
#[inline(always)]
pub fn in_legacy_scope(task: u64) -> bool {
    setting!(legacy_scope) == 0 || is_below(legacy_cgroup(read(task + offset!(task_cgroups)))) != 0
}

#[inline(always)]
pub fn of(task: u64) -> Cgroups {
    let set: u64 = read(task + offset!(task_cgroups));
    let unified = id_of(read(set + offset!(css_set_cgroup)));
    let legacy = if setting!(legacy_hierarchy) == 0 { 0 } else { id_of(legacy_cgroup(set)) };
    Cgroups { unified, legacy }
}

#[inline(always)]
fn id_of(cgroup: u64) -> u64 {
    read(read::<u64>(cgroup + offset!(cgroup_node)) + offset!(node_id))
}

/// The set's cgroup in the loader's version 1 hierarchy. Global, so that the verifier walks its loop once.
#[unsafe(no_mangle)]
#[inline(never)]
pub extern "C" fn legacy_cgroup(set: u64) -> u64 {
    let head = set + offset!(css_set_links);
    let mut entry = head;
    for _ in 0..HIERARCHIES {
        entry = read(entry);
        if entry == head {
            break;
        }
        let cgroup: u64 = read(entry - offset!(link_entry) + offset!(link_cgroup));
        let root: u64 = read(cgroup + offset!(cgroup_root));
        if read::<u32>(root + offset!(root_hierarchy)) == setting!(legacy_hierarchy) {
            return cgroup;
        }
    }
    0
}

/// 1 if `cgroup` is the watched version 1 cgroup, or lies below that.
#[unsafe(no_mangle)]
#[inline(never)]
pub extern "C" fn is_below(mut cgroup: u64) -> u32 {
    for _ in 0..DEPTH {
        if cgroup == 0 {
            break;
        }
        if id_of(cgroup) == setting!(legacy_scope) {
            return 1;
        }
        // A cgroup starts with its own state, so this pointer to the parent's is one to the parent.
        cgroup = read(cgroup + offset!(cgroup_parent));
    }
    0
}
