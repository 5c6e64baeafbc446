//! `inet_sock_set_state`: how a dial ended, and who closed a connection that is being read.

use core::ffi::c_void;

use aya_ebpf::{macros::btf_tracepoint, programs::BtfTracePointContext};

use crate::{
    abi::{ended, kind},
    kernel::{offset, read, untyped},
    ring, socket,
};

const ESTABLISHED: u32 = 1;
const SYN_SENT: u32 = 2;
const FIN_WAIT1: u32 = 4;

#[btf_tracepoint(function = "inet_sock_set_state")]
pub fn on_state(context: BtfTracePointContext) -> u32 {
    let (old, new): (u32, u32) = (context.arg(1), context.arg(2));
    if old != SYN_SENT && old != ESTABLISHED {
        return 0;
    }
    let sk: *mut c_void = context.arg(0);
    let Some(mark) = socket::mark_of(sk) else { return 0 };

    if old == SYN_SENT && mark.dialling {
        mark.dialling = false;
        let (how, errno) = match (new, mark.syns) {
            (ESTABLISHED, _) => (ended::ESTABLISHED, 0),
            (_, 0) => (ended::WITHOUT_SYN, dial_error(untyped(sk as u64))),
            _ => (ended::AFTER_SYN, dial_error(untyped(sk as u64))),
        };
        ring::write_flow(ring::head(kind::DIAL_ENDED, how, errno), &mark.flow);
    } else if old == ESTABLISHED && mark.copied {
        let by_peer = new != FIN_WAIT1;
        ring::write_flow(ring::head(kind::CLOSED, by_peer.into(), 0), &mark.flow);
    }
    0
}

/// A non-blocking client may have taken `sk_err` already; an ICMP error is still in the queue.
#[inline(always)]
fn dial_error(sk: u64) -> u32 {
    let error: u32 = read(sk + offset!(sock_error));
    if error != 0 {
        return error;
    }
    let queue = sk + offset!(sock_error_queue);
    let last: u64 = read(queue + size_of::<u64>() as u64);
    if last != queue {
        return read(last + offset!(skb_control) + offset!(extended_errno));
    }
    read(sk + offset!(sock_soft_error))
}
