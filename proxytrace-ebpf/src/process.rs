//! Who the current task is. Older kernels give socket programs no helper for this.

use aya_ebpf::{
    helpers::generated::{bpf_get_current_task, bpf_get_current_task_btf},
    macros::map,
    maps::LruHashMap,
};

use crate::{
    abi::{Flow, ProcessRecord, TaskKey, kind, lost},
    cgroup, environment,
    kernel::{member, offset, read, read_into, read_text, setting},
    ring,
};

const PF_KTHREAD: u32 = 0x0020_0000;
const PID_NAMESPACE_DEPTH: u64 = 6;
/// `struct upid`: the number, then its namespace.
const UPID_SIZE: u64 = 16;

/// Processes that the loader knows, with their numbers in its PID namespace.
#[map]
static DESCRIBED: LruHashMap<TaskKey, u32> = LruHashMap::with_max_entries(8192, 0);

/// The current task, unless it is not watched, or is a kernel thread, whose sockets (NFS, MPTCP) are no program's.
#[inline(always)]
pub fn current() -> Option<u64> {
    // SAFETY: the helper takes no arguments.
    let task = unsafe { bpf_get_current_task() };
    let is_program = read::<u32>(task + offset!(task_flags)) & PF_KTHREAD == 0;
    (is_program && cgroup::in_legacy_scope(task)).then_some(task)
}

/// Whether the task is the loader itself.
#[inline(always)]
pub fn is_loader(task: u64) -> bool {
    visible_pid(read(task + offset!(task_leader))) == setting!(loader_pid)
}

/// Fills in who owns `flow`, and describes that process if it is new.
#[inline(always)]
pub fn identify(task: u64, flow: &mut Flow) {
    flow.task = key_of(read(task + offset!(task_leader)));
    flow.cgroups = cgroup::of(task);
    flow.pid = match DESCRIBED.get_ptr(flow.task) {
        // SAFETY: the map's memory outlives this program's run.
        Some(pid) => unsafe { *pid },
        None => describe(task, 0),
    };
}

/// Does what [`identify`] does for a process that is known, with two helper calls in place of ten.
/// Returns whether it could.
#[inline(always)]
pub fn identify_quickly(flow: &mut Flow) -> bool {
    if setting!(has_typed_task) == 0 {
        return false;
    }
    // SAFETY: the helper takes no arguments.
    let task: *const u8 = unsafe { bpf_get_current_task_btf() }.cast();
    let leader: *const u8 = member(task, offset!(task_leader));
    flow.task.start = member(leader, offset!(task_start));
    flow.task.tgid = member::<u32>(leader, offset!(task_tgid)).into();
    let cgroup = member(member(task, offset!(task_cgroups)), offset!(css_set_cgroup));
    flow.cgroups.unified = member(member(cgroup, offset!(cgroup_node)), offset!(node_id));
    let Some(pid) = DESCRIBED.get_ptr(flow.task) else { return false };
    // SAFETY: the map's memory outlives this program's run.
    flow.pid = unsafe { *pid };
    true
}

/// The PID of this process, if it was watched.
#[inline(always)]
pub fn described_pid(leader: u64) -> Option<u32> {
    // SAFETY: the map's memory outlives this program's run.
    DESCRIBED.get_ptr(key_of(leader)).map(|pid| unsafe { *pid })
}

/// Sends the task's variables and then its record. Returns its PID.
///
/// Global, so that the verifier checks it once for each program and not at each call.
#[unsafe(no_mangle)]
#[inline(never)]
pub extern "C" fn describe(task: u64, path: u64) -> u32 {
    let leader: u64 = read(task + offset!(task_leader));
    let (key, pid) = (key_of(leader), visible_pid(leader));
    let thread: u32 = read(task + offset!(task_tid));
    let mm: u64 = read(task + offset!(task_mm));
    let start: u64 = read(mm + offset!(mm_env_start));
    let size = read::<u64>(mm + offset!(mm_env_end)).wrapping_sub(start);
    let scan = environment::scan(start, size, thread);

    let sent = ring::write(lost::OTHER, |record: &mut ProcessRecord| {
        record.head = ring::head(kind::PROCESS, scan.status(), thread);
        record.head.length = scan.chunks() as u16;
        record.task = key;
        record.pid = pid;
        record.cgroups = cgroup::of(task);
        record.environment_address = start;
        record.uid = read(read::<u64>(task + offset!(task_cred)) + offset!(cred_uid));
        let namespaces: u64 = read(task + offset!(task_nsproxy));
        record.network_namespace = read(read::<u64>(namespaces + offset!(nsproxy_net)) + offset!(net_inode));
        record.mount_namespace = read(read::<u64>(namespaces + offset!(nsproxy_mount)) + offset!(mount_inode));
        let file: u64 = read(mm + offset!(mm_executable));
        record.executable_inode = read(read::<u64>(file + offset!(file_inode)) + offset!(inode_number));
        let dentry: u64 = read(file + offset!(file_dentry));
        read_text(&mut record.executable, read(dentry + offset!(dentry_name)));
        read_into(&mut record.comm, leader + offset!(task_comm));
        record.path[0] = 0;
        if path != 0 {
            read_text(&mut record.path, path);
        }
        let mut ancestor = leader;
        for slot in &mut record.ancestors {
            ancestor = read(read::<u64>(ancestor + offset!(task_parent)) + offset!(task_leader));
            read_into(&mut slot.tgid, ancestor + offset!(task_tgid));
            read_into(&mut slot.comm, ancestor + offset!(task_comm));
            // What started a node that is itself a container says nothing of the node's settings.
            if visible_pid(ancestor) == 0 {
                slot.comm[0] = 0;
            }
        }
        true
    });
    // After a failed write, the next dial tries again.
    let _ = if sent { DESCRIBED.insert(key, pid, 0) } else { DESCRIBED.remove(key) };
    pid
}

#[inline(always)]
fn key_of(leader: u64) -> TaskKey {
    let tgid: u32 = read(leader + offset!(task_tgid));
    TaskKey { start: read(leader + offset!(task_start)), tgid: tgid.into() }
}

#[inline(always)]
fn visible_pid(leader: u64) -> u32 {
    let pid: u64 = read(leader + offset!(task_pid));
    let deepest = u64::from(read::<u32>(pid + offset!(pid_level)));
    for level in 0..PID_NAMESPACE_DEPTH {
        if level > deepest {
            break;
        }
        let number = pid + offset!(pid_numbers) + level * UPID_SIZE;
        let namespace: u64 = read(number + UPID_SIZE / 2);
        if read::<u32>(namespace + offset!(pid_namespace_inode)) == setting!(pid_namespace) {
            return read(number);
        }
    }
    0
}
