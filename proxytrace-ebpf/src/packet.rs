//! `cgroup_skb`, both ways. Most packets leave here before any helper is called.

use aya_ebpf::{bindings::bpf_sock, helpers::generated::bpf_sk_fullsock, macros::cgroup_skb, programs::SkBuffContext};

use crate::{
    abi::{closed, kind, phase, turn},
    course, dns,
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
    let segment = followed_segment(packet, |sk| dns::sent(packet, sk, headers::transport_start(packet, UDP)?))?;
    if segment.length == 0 && !segment.syn {
        return None;
    }
    let cookie = cookie_of(packet);
    let state = socket::state_of(cookie)?;
    if state.common.phase == phase::COURSE {
        course::sent(packet, state.as_course(), &segment);
        return None;
    }
    if state.common.turn != turn::IGNORED {
        stream::sent(packet, state, &segment);
    }
    if state.common.phase == phase::DIALLING {
        return None;
    }
    course::begin_if_due(state);
    if state.common.turn == turn::IGNORED {
        if state.copied {
            ring::write_flow(ring::head(kind::CLOSED, closed::NOT_FOLLOWED, 0), &state.flow);
        }
        socket::remove_state(cookie, state);
    }
    None
}

#[inline(always)]
fn inspect_received(packet: &SkBuffContext) -> Option<()> {
    let segment = followed_segment(packet, |sk| dns::received(packet, sk))?;
    if segment.length == 0 {
        return None;
    }
    let state = socket::state_of(cookie_of(packet))?;
    if state.common.phase == phase::COURSE {
        course::received(packet, state.as_course(), &segment);
    } else {
        stream::received(packet, state, &segment);
    }
    None
}

/// The packet as a TCP segment, if its socket may have a state. A UDP socket goes to `on_datagram`.
#[inline(always)]
fn followed_segment(packet: &SkBuffContext, on_datagram: impl FnOnce(&mut bpf_sock) -> Option<()>) -> Option<Segment> {
    // SAFETY: the context is valid, and the verifier tracks this pointer and its null check.
    let common = unsafe { (*packet.skb.skb).__bindgen_anon_2.sk.as_mut() }?;
    let may_have_state = socket::may_have_state(opaque(&common.src_port));
    if let Some(segment) = headers::plain_segment(packet) {
        return may_have_state.then_some(segment);
    }
    // SAFETY: the same.
    let sk = unsafe { bpf_sk_fullsock(common).as_mut() }?;
    if opaque(&sk.protocol) == u32::from(UDP) {
        on_datagram(sk);
        return None;
    }
    if !may_have_state {
        return None;
    }
    headers::segment(packet, headers::transport_start(packet, TCP)?)
}
