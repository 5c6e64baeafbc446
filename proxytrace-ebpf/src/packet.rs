//! `cgroup_skb`, both ways: finds the transport header of packets that matter.

use aya_ebpf::{
    bindings::bpf_sock,
    helpers::generated::{bpf_get_socket_cookie, bpf_sk_fullsock, bpf_skb_load_bytes},
    macros::cgroup_skb,
    programs::SkBuffContext,
};

use crate::{
    abi::{closed, kind, turn},
    dns,
    kernel::opaque,
    ring,
    socket::{self, TCP, UDP},
    stream::{self, Segment},
};

const ALLOW: i32 = 1;
const EXTENSION_HEADERS: u32 = 4;
const SYN: u8 = 0x02;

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
    let sk = socket_of(packet)?;
    if opaque(&sk.protocol) == u32::from(UDP) {
        return dns::sent(packet, sk, transport_start(packet, UDP)?);
    }
    let cookie = cookie_of(packet);
    let mark = socket::mark_of(cookie)?;
    if mark.turn != turn::IGNORED {
        stream::sent(packet, mark, &segment(packet)?);
    }
    // From here on its packets leave at the look-up above.
    if mark.turn == turn::IGNORED && !mark.dialling {
        if mark.copied {
            ring::write_flow(ring::head(kind::CLOSED, closed::NOT_FOLLOWED, 0), &mark.flow);
        }
        socket::remove_mark(cookie);
    }
    None
}

#[inline(always)]
fn inspect_received(packet: &SkBuffContext) -> Option<()> {
    let sk = socket_of(packet)?;
    if opaque(&sk.protocol) == u32::from(UDP) {
        dns::received(packet, dns::asker(sk)?, transport_start(packet, UDP)?);
        return None;
    }
    let mark = socket::mark_of(cookie_of(packet))?;
    if mark.reply_limit != 0 {
        stream::received(packet, mark, &segment(packet)?);
    }
    None
}

#[inline(always)]
pub fn cookie_of(packet: &SkBuffContext) -> u64 {
    // SAFETY: the helper takes this program's context.
    unsafe { bpf_get_socket_cookie(packet.skb.skb.cast()) }
}

#[inline(always)]
fn socket_of(packet: &SkBuffContext) -> Option<&'static mut bpf_sock> {
    // SAFETY: the context is valid, and the verifier tracks both pointers and their null checks.
    unsafe {
        let sk = (*packet.skb.skb).__bindgen_anon_2.sk;
        if sk.is_null() { None } else { bpf_sk_fullsock(sk).as_mut() }
    }
}

/// The integers at `start` in the packet.
#[inline(always)]
pub fn load<T: Default>(packet: &SkBuffContext, start: u32) -> Option<T> {
    let mut value = T::default();
    let (skb, size) = (packet.skb.skb.cast(), size_of::<T>() as u32);
    // SAFETY: the helper checks the packet's bounds, and writes exactly the size of `value`.
    (unsafe { bpf_skb_load_bytes(skb, start, (&raw mut value).cast(), size) } == 0).then_some(value)
}

/// Goes by the packet's version, not the socket's family: a v4-mapped socket sends IPv4.
#[inline(always)]
fn transport_start(packet: &SkBuffContext, protocol: u8) -> Option<u32> {
    let header: [u8; 10] = load(packet, 0)?;
    if header[0] >> 4 == 4 {
        return (header[9] == protocol).then_some(u32::from(header[0] & 0xf) * 4);
    }
    let (mut next, mut start) = (header[6], 40);
    for _ in 0..EXTENSION_HEADERS {
        const HOP_BY_HOP: u8 = 0;
        const ROUTING: u8 = 43;
        const DESTINATION: u8 = 60;
        if !matches!(next, HOP_BY_HOP | ROUTING | DESTINATION) {
            break;
        }
        let [following, length]: [u8; 2] = load(packet, start)?;
        next = following;
        start += (u32::from(length) + 1) * 8;
    }
    (next == protocol).then_some(start)
}

#[inline(always)]
fn segment(packet: &SkBuffContext) -> Option<Segment> {
    let tcp = transport_start(packet, TCP)?;
    let [sequence, acknowledged, control]: [u32; 3] = load(packet, tcp + 4)?;
    let [words, flags, ..] = control.to_ne_bytes();
    let start = tcp + u32::from(words >> 4) * 4;
    let syn = flags & SYN != 0;
    Some(Segment {
        sequence: u32::from_be(sequence).wrapping_add(syn.into()),
        acknowledged: u32::from_be(acknowledged),
        start,
        length: packet.len().saturating_sub(start),
        syn,
    })
}
