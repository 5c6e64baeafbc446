//! DNS over UDP: every question, and the answers on sockets that asked one.

use aya_ebpf::{bindings::bpf_sock, helpers::generated::bpf_get_socket_cookie, programs::SkBuffContext};

use crate::{
    abi::{kind, turn},
    kernel::opaque,
    packet::load,
    process, ring,
    socket::{self, DNS_PORT, Mark},
};

const UDP_HEADER: u32 = 8;
/// Docker rewrites this resolver's port before the packet is seen here.
const DOCKER_RESOLVER: u32 = u32::from_ne_bytes([127, 0, 0, 11]);

#[inline(always)]
pub fn sent(packet: &SkBuffContext, sk: &mut bpf_sock, udp: u32) -> Option<()> {
    let is_v4 = load::<u8>(packet, 0)? >> 4 == 4;
    let address = if is_v4 { socket::mapped_v4(load(packet, 16)?) } else { load(packet, 24)? };
    let is_dns = u16::from_be(load(packet, udp + 2)?) == DNS_PORT
        || u16::from_be(opaque(&sk.dst_port)) == DNS_PORT
        || is_v4 && address[3] == DOCKER_RESOLVER;
    if !is_dns {
        return None;
    }
    let start = udp + UDP_HEADER;
    let [flags, questions, answers]: [u16; 3] = load(packet, start + 2)?;
    const RESPONSE_OR_OPCODE: u16 = 0xf800;
    if u16::from_be(flags) & RESPONSE_OR_OPCODE != 0 || u16::from_be(questions) != 1 || answers != 0 {
        return None;
    }

    let task = process::current()?;
    let mark = socket::add_mark((&raw mut *sk).cast())?;
    mark.turn = turn::DNS;
    // SAFETY: the helper takes this program's context.
    mark.flow.id = unsafe { bpf_get_socket_cookie(packet.skb.skb.cast()) };
    mark.flow.address = address;
    mark.flow.port = DNS_PORT.into();
    process::identify(task, &mut mark.flow);
    let head = ring::head(kind::DNS_QUESTION, 0, 0);
    ring::write_packet(packet, &head, &mark.flow, start, packet.len().saturating_sub(start).min(512));
    None
}

#[inline(always)]
pub fn received(packet: &SkBuffContext, mark: &Mark, udp: u32) {
    if load(packet, udp) == Some(DNS_PORT.to_be()) {
        let (head, start) = (ring::head(kind::DNS_ANSWER, 0, 0), udp + UDP_HEADER);
        ring::write_packet(packet, &head, &mark.flow, start, packet.len().saturating_sub(start));
    }
}
