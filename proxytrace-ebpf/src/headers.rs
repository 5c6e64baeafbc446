//! Reads a packet's headers.

use core::mem::MaybeUninit;

use aya_ebpf::{
    helpers::generated::{bpf_get_socket_cookie, bpf_skb_load_bytes},
    programs::SkBuffContext,
};

use crate::kernel::opaque;

pub const TCP: u8 = 6;
pub const UDP: u8 = 17;
const IPV4_HEADER: usize = 20;
const IPV6_HEADER: usize = 40;
const TCP_HEADER: usize = 20;
/// The first byte of an IPv4 header that has no options.
const PLAIN_IPV4: u8 = 0x45;
const EXTENSION_HEADERS: u32 = 4;
const SYN: u8 = 0x02;
const RST: u8 = 0x04;

pub struct Segment {
    /// Of the first payload byte.
    pub sequence: u32,
    pub acknowledged: u32,
    /// Where the payload starts in the packet.
    pub start: u32,
    pub length: u32,
    pub syn: bool,
}

impl Segment {
    /// `words` are the second to the fourth of the TCP header, which starts at `tcp`.
    #[inline(always)]
    fn new(packet: &SkBuffContext, tcp: u32, words: [u32; 3]) -> Self {
        let [sequence, acknowledged, control] = words;
        let [size, flags, ..] = control.to_ne_bytes();
        let start = tcp + u32::from(size >> 4) * 4;
        let syn = flags & SYN != 0;
        Self {
            sequence: u32::from_be(sequence).wrapping_add(syn.into()),
            acknowledged: u32::from_be(acknowledged),
            start,
            // Some firewalls put a text in a reset, which is not part of the stream.
            length: if flags & RST == 0 { packet.len().saturating_sub(start) } else { 0 },
            syn,
        }
    }
}

/// TCP straight after a plain IP header, read in place.
#[inline(always)]
pub fn plain_segment(packet: &SkBuffContext) -> Option<Segment> {
    let ip = in_place::<{ IPV4_HEADER + TCP_HEADER }>(packet)?;
    if ip[0] == PLAIN_IPV4 && ip[9] == TCP {
        return Some(segment_at::<IPV4_HEADER>(packet, ip));
    }
    if ip[0] >> 4 == 6 && ip[6] == TCP {
        return Some(segment_at::<IPV6_HEADER>(packet, in_place::<{ IPV6_HEADER + TCP_HEADER }>(packet)?));
    }
    None
}

#[inline(always)]
fn in_place<const N: usize>(packet: &SkBuffContext) -> Option<&[u8; N]> {
    // SAFETY: the context is valid.
    let (start, end) = unsafe { (opaque(&(*packet.skb.skb).data), opaque(&(*packet.skb.skb).data_end)) };
    if start as usize + N > end as usize {
        return None;
    }
    // SAFETY: these bytes are in the packet, as the verifier checks too.
    Some(unsafe { &*(start as usize as *const [u8; N]) })
}

#[inline(always)]
fn segment_at<const TCP_START: usize>(packet: &SkBuffContext, headers: &[u8]) -> Segment {
    // SAFETY: `headers` has the whole TCP header, and the kernel aligns a packet's words.
    let word = |index: usize| unsafe { headers.as_ptr().add(TCP_START).cast::<u32>().add(index).read_volatile() };
    Segment::new(packet, TCP_START as u32, [word(1), word(2), word(3)])
}

#[inline(always)]
pub fn segment(packet: &SkBuffContext, tcp: u32) -> Option<Segment> {
    Some(Segment::new(packet, tcp, load(packet, tcp + 4)?))
}

/// Goes by the packet's version, not the socket's family: a v4-mapped socket sends IPv4.
#[inline(always)]
pub fn transport_start(packet: &SkBuffContext, protocol: u8) -> Option<u32> {
    let header: [u8; 10] = load(packet, 0)?;
    if header[0] >> 4 == 4 {
        return (header[9] == protocol).then_some(u32::from(header[0] & 0xf) * 4);
    }
    let (mut next, mut start) = (header[6], IPV6_HEADER as u32);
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

/// The integers at `start` in the packet.
#[inline(always)]
pub fn load<T: Copy>(packet: &SkBuffContext, start: u32) -> Option<T> {
    let mut value = MaybeUninit::<T>::uninit();
    let (skb, size) = (packet.skb.skb.cast(), size_of::<T>() as u32);
    // SAFETY: the helper checks the packet's bounds, and writes exactly the size of `value`.
    unsafe { (bpf_skb_load_bytes(skb, start, value.as_mut_ptr().cast(), size) == 0).then(|| value.assume_init()) }
}

#[inline(always)]
pub fn cookie_of(packet: &SkBuffContext) -> u64 {
    // SAFETY: the helper takes this program's context.
    unsafe { bpf_get_socket_cookie(packet.skb.skb.cast()) }
}
