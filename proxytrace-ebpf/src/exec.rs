//! `sched_process_exec`: the environment, before the program can exit or overwrite it.

use aya_ebpf::{macros::btf_tracepoint, programs::BtfTracePointContext};

use crate::{
    cgroup::in_scope,
    kernel::{offset, read, untyped},
    process,
};

#[btf_tracepoint(function = "sched_process_exec")]
pub fn on_exec(context: BtfTracePointContext) -> u32 {
    if in_scope()
        && let Some(task) = process::current()
    {
        let path = read(untyped(context.arg(2)) + offset!(binprm_filename));
        process::describe(task, path);
    }
    0
}
