//! Decides which bytes of a TCP connection may leave the kernel.
//!
//! A *turn* is what the client sends before the server speaks again. Its first bytes decide
//! how much of it, and of the reply, is copied. The reply starts where the turn acknowledged.

use aya_ebpf::{helpers::generated::bpf_skb_load_bytes, programs::SkBuffContext};
use aya_log_ebpf::debug;

use crate::{
    abi::{FlowRecord, REPLY_BYTES, REQUEST_BYTES, kind, lost, turn},
    headers::{Segment, TCP, load, transport_start},
    kernel::opaque,
    ring::{self, WithBytes},
    socket::Mark,
};

const PREFIX: u32 = 16;
/// Enough to tell `HTTP/1.1 400` from a TLS record or a SOCKS reply.
const GLIMPSE: u32 = 12;
const LOOPBACK_DEVICE: u32 = 1;
const TLS_HANDSHAKE: u8 = 0x16;

#[inline(always)]
pub fn sent(packet: &SkBuffContext, mark: &mut Mark, segment: &Segment) {
    if segment.syn {
        note_syn(mark, segment.sequence);
    }
    if segment.length == 0 {
        return;
    }
    let is_new = segment.sequence.wrapping_sub(mark.sent_end) as i32 >= 0;
    if is_new && !segment.syn {
        let has_spoken = mark.sent_end != mark.request_start;
        if has_spoken && segment.acknowledged != mark.reply_start {
            start_turn(mark);
        }
        mark.reply_start = segment.acknowledged;
    }
    let end = segment.sequence.wrapping_add(segment.length);
    if end.wrapping_sub(mark.sent_end) as i32 > 0 {
        mark.sent_end = end;
    }

    let offset = segment.sequence.wrapping_sub(mark.request_start);
    if mark.turn == turn::UNDECIDED && !decide(packet, mark, segment, offset) {
        return;
    }
    if offset < mark.request_limit {
        mark.copied = true;
        mark.request_limit = copy(packet, mark, segment, kind::SENT, offset, mark.request_limit);
        if offset == 0 && mark.turn != turn::TLS_HELLO {
            note_redirect(packet, mark);
        }
    }
}

/// This hook runs after NAT, so a packet that a redirect takes has another port than its socket dialled.
#[inline(always)]
fn note_redirect(packet: &SkBuffContext, mark: &Mark) -> Option<()> {
    // SAFETY: the context is valid.
    if unsafe { opaque(&(*packet.skb.skb).ifindex) } != LOOPBACK_DEVICE {
        return None;
    }
    let port = u32::from(u16::from_be(load(packet, transport_start(packet, TCP)? + 2)?));
    if port != mark.flow.port {
        ring::write_flow(ring::head(kind::REDIRECTED, 0, port), &mark.flow);
    }
    None
}

#[inline(always)]
pub fn received(packet: &SkBuffContext, mark: &mut Mark, segment: &Segment) {
    // Fast Open: the reply may come with the SYN.
    if segment.syn {
        mark.reply_start = segment.sequence;
    }
    let offset = segment.sequence.wrapping_sub(mark.reply_start);
    if offset < mark.reply_limit {
        mark.reply_limit = copy(packet, mark, segment, kind::RECEIVED, offset, mark.reply_limit);
    }
}

/// Only a repeated SYN is reported, since a dial that ends says for itself whether one left.
#[inline(always)]
fn note_syn(mark: &mut Mark, first_byte: u32) {
    match mark.syns {
        0 => (mark.request_start, mark.sent_end) = (first_byte, first_byte),
        1 => _ = ring::write_flow(ring::head(kind::SYN_REPEATED, 0, 0), &mark.flow),
        _ => return,
    }
    mark.syns += 1;
}

#[inline(always)]
fn start_turn(mark: &mut Mark) {
    mark.previous_turn = mark.turn;
    mark.turn = turn::UNDECIDED;
    mark.turn_number = mark.turn_number.wrapping_add(1);
    mark.request_start = mark.sent_end;
    mark.prefix_length = 0;
    mark.reply_limit = 0;
}

/// Adds the segment to the turn's prefix. Returns whether that settled what the turn is.
#[inline(always)]
fn decide(packet: &SkBuffContext, mark: &mut Mark, segment: &Segment, offset: u32) -> bool {
    if offset > mark.prefix_length || offset >= PREFIX {
        return false;
    }
    if offset == 0 {
        mark.prefix = [0; 4];
    }
    let length = ring::bounded::<16>(segment.length.min(PREFIX - offset));
    let at = (opaque(&offset) & (PREFIX - 1)) as usize;
    // SAFETY: `at + length` is at most 31, and the prefix has 32 bytes.
    unsafe {
        let to = mark.prefix.as_mut_ptr().byte_add(at).cast();
        bpf_skb_load_bytes(packet.skb.skb.cast(), segment.start, to, length);
    }
    mark.prefix_length = offset + length;

    let total = offset + segment.length;
    mark.turn = classify(mark.prefix[0], mark.prefix[1], total, mark.previous_turn.into()) as u8;
    (mark.request_limit, mark.reply_limit) = match mark.turn {
        turn::UNDECIDED => return false,
        turn::CONNECT | turn::ABSOLUTE_URI => (REQUEST_BYTES, REPLY_BYTES),
        turn::TLS_HELLO => (REQUEST_BYTES, GLIMPSE),
        turn::SOCKS_GREETING | turn::SOCKS_REQUEST => (total.min(512), GLIMPSE),
        // The login's first byte says that there is one; the rest is the password.
        turn::SOCKS_LOGIN => (1, GLIMPSE),
        turn::TUNNEL_HANDSHAKE => (GLIMPSE, 0),
        _ => (0, 0),
    };
    if mark.request_limit != 0 {
        debug!(packet, "connection {}: turn {} is of kind {}", mark.flow.id, mark.turn_number, mark.turn);
        if offset != 0 {
            send_prefix(mark);
        }
    }
    true
}

#[inline(always)]
fn send_prefix(mark: &Mark) {
    ring::write(lost::OTHER, |out: &mut WithBytes<FlowRecord, 16>| {
        out.record.head = ring::head(kind::SENT, mark.turn, u32::from(mark.turn_number) << 16);
        out.record.head.length = mark.prefix_length as u16;
        out.record.flow = mark.flow;
        out.bytes[..8].copy_from_slice(&mark.prefix[0].to_le_bytes());
        out.bytes[8..].copy_from_slice(&mark.prefix[1].to_le_bytes());
        true
    });
}

/// Copies the segment up to `limit`. Returns the limit, lowered if an HTTP head ends here.
#[inline(always)]
fn copy(packet: &SkBuffContext, mark: &Mark, segment: &Segment, kind: u8, offset: u32, limit: u32) -> u32 {
    let length = segment.length.min(limit - offset);
    let head = ring::head(kind, mark.turn, u32::from(mark.turn_number) << 16 | offset);
    ring::write_packet(packet, &head, &mark.flow, segment.start, length);
    if kind == kind::RECEIVED && is_interim(packet, segment) {
        return limit;
    }
    let last_four = load(packet, (segment.start + length).wrapping_sub(4));
    if last_four == Some(u32::from_ne_bytes(*b"\r\n\r\n")) { offset + length } else { limit }
}

/// Whether the segment starts with the status 100, 102 or 103, which the final head will follow.
#[inline(always)]
fn is_interim(packet: &SkBuffContext, segment: &Segment) -> bool {
    let status: Option<u32> = load(packet, segment.start + b"HTTP/1.1".len() as u32);
    matches!(status.map(u32::to_ne_bytes), Some([b' ', b'1', b'0', b'0' | b'2' | b'3']))
}

/// What a turn is, from its first 16 bytes, its length so far and the turn before it.
///
/// Global, so that its branches do not multiply the caller's for the verifier.
#[unsafe(no_mangle)]
#[inline(never)]
pub extern "C" fn classify(low: u64, high: u64, length: u32, previous: u32) -> u32 {
    let [first, second, ..] = low.to_le_bytes();
    let otherwise = match previous as u8 {
        turn::ABSOLUTE_URI | turn::BODY => turn::BODY,
        _ => turn::IGNORED,
    };
    u32::from(match (previous as u8, first) {
        (turn::UNDECIDED | turn::CONNECT | turn::ABSOLUTE_URI | turn::BODY, b'A'..=b'Z') => {
            if length < PREFIX {
                turn::UNDECIDED
            } else {
                classify_http(low, high).unwrap_or(otherwise)
            }
        }
        (turn::UNDECIDED, TLS_HANDSHAKE | 4 | 5) if length == 1 => turn::UNDECIDED,
        (turn::UNDECIDED, TLS_HANDSHAKE) if second == 3 => turn::TLS_HELLO,
        (turn::UNDECIDED, 5) if (1..=8).contains(&second) && length <= 2 + u32::from(second) => turn::SOCKS_GREETING,
        (turn::UNDECIDED, 4) if second == 1 && (9..300).contains(&length) => turn::SOCKS_REQUEST,
        (turn::SOCKS_GREETING, 1) => turn::SOCKS_LOGIN,
        (turn::SOCKS_GREETING | turn::SOCKS_LOGIN, 5) => turn::SOCKS_REQUEST,
        (turn::CONNECT | turn::SOCKS_REQUEST, TLS_HANDSHAKE) => turn::TUNNEL_HELLO,
        (turn::TUNNEL_HELLO, 0x14 | 0x15 | 0x17) => turn::TUNNEL_HANDSHAKE,
        _ => otherwise,
    })
}

#[inline(always)]
fn classify_http(low: u64, high: u64) -> Option<u8> {
    const fn word(text: &[u8]) -> u64 {
        let (mut word, mut index) = (0, 0);
        while index < text.len() {
            word |= (text[index] as u64) << (index * 8);
            index += 1;
        }
        word
    }
    if low == const { word(b"CONNECT ") } {
        // NATS starts with `CONNECT {`, and a password follows.
        let host = high as u8;
        // Some clients ask for a socket's path, or for nothing at all.
        let is_odd_target =
            matches!(host, b'/' | b'%' | b'.' | b'-' | b'*' | b'@') || high as u16 == u16::from_le_bytes(*b" H");
        return (host.is_ascii_alphanumeric() || matches!(host, b'[' | b':' | b'_') || is_odd_target)
            .then_some(turn::CONNECT);
    }
    macro_rules! method {
        ($($method:literal),*) => {$({
            const BITS: usize = $method.len() * 8;
            if low << (64 - BITS) == const { word($method) << (64 - BITS) } {
                let uri = ((low >> (BITS - 8) >> 8) | high << (64 - BITS)) << 8 >> 8;
                let absolute = uri == const { word(b"http://") }
                    || uri == const { word(b"https:/") }
                    || uri << 16 == const { word(b"ftp://") << 16 }
                    || uri << 16 == const { word(b"wss://") << 16 }
                    || uri << 24 == const { word(b"ws://") << 24 };
                return absolute.then_some(turn::ABSOLUTE_URI);
            }
        })*};
    }
    method!(b"GET ", b"HEAD ", b"POST ", b"PUT ", b"PATCH ", b"DELETE ", b"OPTIONS ");
    None
}
