//! DNS over UDP: every question, and the answers on sockets that asked one.

use core::ptr;

use aya_ebpf::{
    bindings::{BPF_SK_STORAGE_GET_F_CREATE, bpf_sock},
    btf_maps::SkStorage,
    helpers::generated::bpf_sk_storage_get,
    macros::btf_map,
    programs::SkBuffContext,
};

use crate::{
    abi::{Flow, kind, lost},
    headers::{UDP, cookie_of, load, transport_start},
    kernel::opaque,
    process, ring,
    socket::{self, DNS_PORT},
};

const UDP_HEADER: u32 = 8;
/// Docker rewrites this resolver's port before the packet is seen here.
const DOCKER_RESOLVER: u32 = u32::from_ne_bytes([127, 0, 0, 11]);

/// Who asked each socket's latest question. Socket storage is freed with its socket, whose end no tracepoint reports.
#[btf_map]
static ASKERS: SkStorage<Flow> = SkStorage::new();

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
    let Some(flow) = storage(sk, BPF_SK_STORAGE_GET_F_CREATE.into()) else {
        ring::count_lost(lost::OTHER);
        return None;
    };
    flow.id = cookie_of(packet);
    flow.address = address;
    flow.port = DNS_PORT.into();
    process::identify(task, flow);
    let head = ring::head(kind::DNS_QUESTION, 0, 0);
    ring::write_packet(packet, &head, flow, start, packet.len().saturating_sub(start).min(512));
    None
}

#[inline(always)]
pub fn received(packet: &SkBuffContext, sk: &mut bpf_sock) -> Option<()> {
    let flow = storage(sk, 0)?;
    let udp = transport_start(packet, UDP)?;
    if load::<u16>(packet, udp)? == DNS_PORT.to_be() {
        let (head, start) = (ring::head(kind::DNS_ANSWER, 0, 0), udp + UDP_HEADER);
        ring::write_packet(packet, &head, flow, start, packet.len().saturating_sub(start));
    }
    None
}

#[inline(always)]
fn storage(sk: &mut bpf_sock, flags: u64) -> Option<&'static mut Flow> {
    let map = (&raw const ASKERS).cast_mut().cast();
    // SAFETY: the verifier checks that this is a socket; new storage is zeroed, a valid `Flow`.
    unsafe { bpf_sk_storage_get(map, (&raw mut *sk).cast(), ptr::null_mut(), flags).cast::<Flow>().as_mut() }
}
