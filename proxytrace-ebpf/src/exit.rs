//! `sched_process_exit`: which watched processes fail. That can tell a rejected certificate from a health check.

use core::ops::Range;

use aya_ebpf::{helpers::generated::bpf_get_current_task, macros::btf_tracepoint, programs::BtfTracePointContext};

use crate::{
    abi::{Head, kind, lost},
    kernel::{offset, read},
    process, ring,
};

/// By convention, these say that a signal stopped the program.
const AFTER_SIGNAL: Range<u8> = 129..160;

#[btf_tracepoint(function = "sched_process_exit")]
pub fn on_exit(_: BtfTracePointContext) -> u32 {
    // SAFETY: the helper takes no arguments.
    let task = unsafe { bpf_get_current_task() };
    let [_signal, status, ..] = read::<u32>(task + offset!(task_exit_code)).to_le_bytes();
    if status == 0 || AFTER_SIGNAL.contains(&status) {
        return 0;
    }
    // Another thread's key has the thread's own start, so only the leader is found.
    if let Some(pid) = process::described_pid(task) {
        ring::write(lost::OTHER, |head: &mut Head| {
            *head = ring::head(kind::FAILED_EXIT, 0, pid);
            true
        });
    }
    0
}
