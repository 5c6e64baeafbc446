//! `sockops`: each TCP dial, in the caller's context.

use aya_ebpf::{
    bindings::BPF_SOCK_OPS_TCP_CONNECT_CB, helpers::generated::bpf_get_socket_cookie, macros::sock_ops,
    programs::SockOpsContext,
};

use crate::{
    abi::{kind, lost, turn},
    kernel::opaque,
    process, ring, socket,
};

const AF_INET: u32 = 2;

#[sock_ops]
pub fn on_connect(context: SockOpsContext) -> u32 {
    if context.op() == BPF_SOCK_OPS_TCP_CONNECT_CB {
        record_dial(&context);
    }
    1
}

#[inline(always)]
fn record_dial(context: &SockOpsContext) {
    let Some(task) = process::current() else { return };
    // SAFETY: the kernel passes a valid context, in which `sk` is a socket or null.
    let (ops, sk) = unsafe { (&*context.ops, (*context.ops).__bindgen_anon_2.sk) };
    if sk.is_null() {
        return;
    }
    let Some(mark) = socket::add_mark(sk.cast()) else {
        return ring::count_lost(lost::DIALS);
    };
    // SAFETY: the helper takes this program's context.
    let cookie = unsafe { bpf_get_socket_cookie(context.ops.cast()) };

    // A socket may dial again after a failure: that is a new connection.
    mark.dials = mark.dials.wrapping_add(1);
    mark.flow.id = cookie << 8 | u64::from(mark.dials);
    mark.flow.port = u32::from_be(opaque(&ops.remote_port));
    let [a, b, c, d] = &ops.remote_ip6;
    let (v4, v6) = (opaque(&ops.remote_ip4), [opaque(a), opaque(b), opaque(c), opaque(d)]);
    mark.flow.address = if opaque(&ops.family) == AF_INET { socket::mapped_v4(v4) } else { v6 };
    process::identify(task, &mut mark.flow);

    mark.dialling = ring::write_flow(ring::head(kind::DIAL, 0, 0), &mark.flow);
    mark.turn = if mark.dialling { turn::UNDECIDED } else { turn::IGNORED };
    mark.previous_turn = turn::UNDECIDED;
    mark.turn_number = 0;
    mark.prefix_length = 0;
    mark.reply_limit = 0;
    mark.syns = 0;
    mark.copied = false;
}
