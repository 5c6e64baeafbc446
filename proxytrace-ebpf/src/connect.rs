//! `sockops`: each TCP dial, in the caller's context, and its success.

use aya_ebpf::{
    bindings::{BPF_SOCK_OPS_ACTIVE_ESTABLISHED_CB, BPF_SOCK_OPS_TCP_CONNECT_CB},
    helpers::generated::bpf_get_socket_cookie,
    macros::sock_ops,
    programs::SockOpsContext,
};

use crate::{
    abi::{ended, kind, lost, phase},
    course,
    kernel::opaque,
    process, ring,
    socket::{self, SocketState},
};

const AF_INET: u32 = 2;
const TIME_BITS: u64 = 24;

#[sock_ops]
pub fn on_connect(context: SockOpsContext) -> u32 {
    match context.op() {
        BPF_SOCK_OPS_TCP_CONNECT_CB => record_dial(&context),
        BPF_SOCK_OPS_ACTIVE_ESTABLISHED_CB => record_success(&context),
        _ => {}
    }
    1
}

#[inline(always)]
fn record_dial(context: &SockOpsContext) {
    // SAFETY: the kernel passes a valid context.
    let ops = unsafe { &*context.ops };
    let cookie = cookie_of(context);
    let head = ring::head(kind::DIAL, 0, 0);

    let mut state = SocketState::default();
    state.common.phase = phase::DIALLING;
    state.common.local_port = opaque(&ops.local_port) as u16;
    // A socket may dial again after a failure: that is a new connection.
    state.flow.id = cookie << TIME_BITS | head.time & ((1 << TIME_BITS) - 1);
    state.flow.port = u32::from_be(opaque(&ops.remote_port));
    let [a, b, c, d] = &ops.remote_ip6;
    let (v4, v6) = (opaque(&ops.remote_ip4), [opaque(a), opaque(b), opaque(c), opaque(d)]);
    state.flow.address = if opaque(&ops.family) == AF_INET { socket::mapped_v4(v4) } else { v6 };
    if !process::identify_quickly(&mut state.flow) {
        let Some(task) = process::current() else { return };
        process::identify(task, &mut state.flow);
    }

    if !socket::add_state(cookie, &state) {
        return ring::count_lost(lost::DIALS);
    }
    if !ring::write_flow(head, &state.flow) {
        socket::remove_state(cookie, &state);
    }
}

/// Success is recorded here, because the kernel skips the tracepoint when that would interrupt itself.
#[inline(always)]
fn record_success(context: &SockOpsContext) {
    if let Some(state) = socket::state_of(cookie_of(context)) {
        state.common.phase = phase::TURNS;
        // Under Fast Open the request went out before there was anything to acknowledge.
        // SAFETY: the kernel passes a valid context.
        state.reply_start = opaque(unsafe { &(*context.ops).rcv_nxt });
        ring::write_flow(ring::head(kind::DIAL_ENDED, ended::ESTABLISHED, 0), &state.flow);
        course::begin_if_due(state);
    }
}

#[inline(always)]
fn cookie_of(context: &SockOpsContext) -> u64 {
    // SAFETY: the helper takes this program's context.
    unsafe { bpf_get_socket_cookie(context.ops.cast()) }
}
