//! `cgroup_skb`, both ways. Most packets leave here before any helper is called.

use aya_ebpf::{bindings::bpf_sock, helpers::generated::bpf_sk_fullsock, macros::cgroup_skb, programs::SkBuffContext};

use crate::{
    abi::{closed, kind, turn},
    dns,
    headers::{self, Segment, TCP, UDP, cookie_of},
    kernel::opaque,
    ring, socket, stream,
};

const ALLOW: i32 = 1;

#[cgroup_skb]
pub fn on_egress(packet: SkBuffContext) -> i32 {
    inspect_sent(&packet);
    ALLOW
}

#[cgroup_skb]
pub fn on_ingress(packet: SkBuffContext) -> i32 {
    inspect_received(&packet);
    ALLOW
}

#[inline(always)]
fn inspect_sent(packet: &SkBuffContext) -> Option<()> {
    let segment = marked_segment(packet, |sk| dns::sent(packet, sk, headers::transport_start(packet, UDP)?))?;
    if segment.length == 0 && !segment.syn {
        return None;
    }
    let cookie = cookie_of(packet);
    let mark = socket::mark_of(cookie)?;
    if mark.turn != turn::IGNORED {
        stream::sent(packet, mark, &segment);
    }
    if mark.turn == turn::IGNORED && !mark.dialling {
        if mark.copied {
            ring::write_flow(ring::head(kind::CLOSED, closed::NOT_FOLLOWED, 0), &mark.flow);
        }
        socket::remove_mark(cookie, mark);
    }
    None
}

#[inline(always)]
fn inspect_received(packet: &SkBuffContext) -> Option<()> {
    let segment = marked_segment(packet, |sk| dns::received(packet, sk))?;
    if segment.length == 0 {
        return None;
    }
    stream::received(packet, socket::mark_of(cookie_of(packet))?, &segment);
    None
}

/// The packet as a TCP segment, if its socket may have a mark. A UDP socket goes to `on_datagram`.
#[inline(always)]
fn marked_segment(packet: &SkBuffContext, on_datagram: impl FnOnce(&mut bpf_sock) -> Option<()>) -> Option<Segment> {
    // SAFETY: the context is valid, and the verifier tracks this pointer and its null check.
    let common = unsafe { (*packet.skb.skb).__bindgen_anon_2.sk.as_mut() }?;
    let may_have_mark = socket::may_have_mark(opaque(&common.src_port));
    if let Some(segment) = headers::usual_segment(packet) {
        return may_have_mark.then_some(segment);
    }
    // SAFETY: the same.
    let sk = unsafe { bpf_sk_fullsock(common).as_mut() }?;
    if opaque(&sk.protocol) == u32::from(UDP) {
        on_datagram(sk);
        return None;
    }
    if !may_have_mark {
        return None;
    }
    headers::segment(packet, headers::transport_start(packet, TCP)?)
}
