//! `inet_sock_set_state`: how a dial failed, and who ended a connection that is being followed.

use aya_ebpf::{macros::btf_tracepoint, programs::BtfTracePointContext};

use crate::{
    abi::{closed, ended, kind, lost, phase},
    cgroup, course,
    kernel::{member, offset, read, setting, untyped},
    process, ring,
    socket::{self, SocketState},
};

const ESTABLISHED: u32 = 1;
const SYN_SENT: u32 = 2;
const SYN_RECEIVED: u32 = 3;
const FIN_WAIT1: u32 = 4;
const CLOSE: u32 = 7;
const CLOSE_WAIT: u32 = 8;
const ECONNRESET: u32 = 104;

#[btf_tracepoint(function = "inet_sock_set_state")]
pub fn on_state(context: BtfTracePointContext) -> u32 {
    let (old, new): (u32, u32) = (context.arg(1), context.arg(2));
    if new == SYN_SENT && setting!(sockets_may_lack_cgroup) != 0 {
        count_if_without_cgroup(untyped(context.arg(0)));
    }
    let is_wanted = new == CLOSE || old == ESTABLISHED || (old == SYN_SENT && new == SYN_RECEIVED);
    if !is_wanted {
        return 0;
    }
    let sk: *const u8 = context.arg(0);
    let cookie: u64 = member(sk, offset!(sock_cookie));
    if cookie == 0 {
        return 0;
    }
    let Some(state) = socket::state_of(cookie) else { return 0 };

    if state.common.phase == phase::COURSE {
        let sk = untyped(sk as u64);
        course::report_end(sk, state.as_course(), how_it_ended(sk, new));
        socket::remove_state(cookie, state);
        return 0;
    }
    if old == SYN_SENT {
        end_dial(untyped(sk as u64), state, new);
    } else if old == ESTABLISHED && state.copied {
        ring::write_flow(ring::head(kind::CLOSED, how_it_ended(untyped(sk as u64), new), 0), &state.flow);
    }
    if new == CLOSE {
        socket::remove_state(cookie, state);
    }
    0
}

/// A [`closed`], for a socket that leaves the established state.
#[inline(always)]
fn how_it_ended(sk: u64, new: u32) -> u8 {
    match new {
        FIN_WAIT1 => closed::BY_CLIENT,
        CLOSE_WAIT => closed::BY_PEER,
        // A client that closes with unread bytes sends a reset itself, and has no error.
        _ => match read(sk + offset!(sock_error)) {
            0 => closed::BY_CLIENT,
            ECONNRESET => closed::RESET,
            _ => closed::TIMED_OUT,
        },
    }
}

#[inline(always)]
fn end_dial(sk: u64, state: &mut SocketState, new: u32) {
    state.common.phase = phase::TURNS;
    let (how, errno) = match (new, state.syns) {
        // Both sides dialled at once.
        (SYN_RECEIVED, _) => (ended::ESTABLISHED, 0),
        (_, 0) => (ended::WITHOUT_SYN, dial_error(sk)),
        _ => (ended::AFTER_SYN, dial_error(sk)),
    };
    ring::write_flow(ring::head(kind::DIAL_ENDED, how, errno), &state.flow);
}

/// Before Linux 5.15 a socket has one word for its cgroup or for its `net_cls` class. Once a class
/// is in use it has no cgroup, and only the root's hooks run for it.
#[inline(always)]
fn count_if_without_cgroup(sk: u64) {
    const NO_POINTER: u64 = 3;
    let word: u64 = read(sk + offset!(sock_cgroup_word));
    if word != 0 && word & NO_POINTER == 0 {
        return;
    }
    if process::current().is_some_and(|task| cgroup::in_scope() || process::is_loader(task)) {
        ring::count_lost(lost::WITHOUT_CGROUP);
    }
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
