//! Decides which bytes of a TCP connection may leave the kernel.
//!
//! A *turn* is what the client sends before the server speaks again. Its first bytes decide
//! how much of it, and of the reply, is copied. The reply starts at the sequence number that the turn acknowledged.

use aya_ebpf::{helpers::generated::bpf_skb_load_bytes, programs::SkBuffContext};
use aya_log_ebpf::debug;

use crate::{
    abi::{FlowRecord, REPLY_BYTES, REQUEST_BYTES, StreamPosition, kind, lost, turn},
    course::TLS_HANDSHAKE,
    headers::{Segment, TCP, load, transport_start},
    kernel::opaque,
    ring::{self, WithBytes},
    socket::SocketState,
};

const PREFIX: u32 = 16;
/// Enough to tell `HTTP/1.1 400` from a TLS record or a SOCKS reply.
const FIRST_BYTES: u32 = 12;
const LOOPBACK_DEVICE: u32 = 1;
/// The first byte of a SOCKS message is its version.
const SOCKS4: u8 = 4;
const SOCKS5: u8 = 5;
const SOCKS_LOGIN_VERSION: u8 = 1;

#[inline(always)]
pub fn sent(packet: &SkBuffContext, state: &mut SocketState, segment: &Segment) {
    if segment.syn {
        note_syn(state, segment.sequence);
    }
    if segment.length == 0 {
        return;
    }
    let is_new = segment.sequence.wrapping_sub(state.sent_end) as i32 >= 0;
    if is_new && !segment.syn {
        let has_spoken = state.sent_end != state.request_start;
        if has_spoken && segment.acknowledged != state.reply_start {
            start_turn(state);
        }
        state.reply_start = segment.acknowledged;
    }
    let end = segment.sequence.wrapping_add(segment.length);
    if end.wrapping_sub(state.sent_end) as i32 > 0 {
        state.sent_end = end;
    }

    let offset = segment.sequence.wrapping_sub(state.request_start);
    if state.common.turn == turn::UNDECIDED && !decide(packet, state, segment, offset) {
        return;
    }
    let limit = state.common.request_limit.into();
    if offset < limit {
        state.copied = true;
        state.common.request_limit = copy(packet, state, segment, kind::SENT, offset, limit) as u16;
        if offset == 0 && state.common.turn != turn::TLS_HELLO {
            note_redirect(packet, state);
        }
    }
}

/// This hook runs after NAT, so a packet that a redirect takes has another port than its socket dialled.
#[inline(always)]
fn note_redirect(packet: &SkBuffContext, state: &SocketState) -> Option<()> {
    // SAFETY: the context is valid.
    if unsafe { opaque(&(*packet.skb.skb).ifindex) } != LOOPBACK_DEVICE {
        return None;
    }
    let port = u32::from(u16::from_be(load(packet, transport_start(packet, TCP)? + 2)?));
    if port != state.flow.port {
        ring::write_flow(ring::head(kind::REDIRECTED, 0, port), &state.flow);
    }
    None
}

#[inline(always)]
pub fn received(packet: &SkBuffContext, state: &mut SocketState, segment: &Segment) {
    // Fast Open: the reply may come with the SYN.
    if segment.syn {
        state.reply_start = segment.sequence;
    }
    let offset = segment.sequence.wrapping_sub(state.reply_start);
    let limit = state.common.reply_limit.into();
    if offset < limit {
        state.common.reply_limit = copy(packet, state, segment, kind::RECEIVED, offset, limit) as u16;
    }
}

/// Only a repeated SYN is reported, since a dial that ends says for itself whether one left.
#[inline(always)]
fn note_syn(state: &mut SocketState, first_byte: u32) {
    match state.syns {
        0 => (state.request_start, state.sent_end) = (first_byte, first_byte),
        1 => _ = ring::write_flow(ring::head(kind::SYN_REPEATED, 0, 0), &state.flow),
        _ => return,
    }
    state.syns += 1;
}

#[inline(always)]
fn start_turn(state: &mut SocketState) {
    state.previous_turn = state.common.turn;
    state.common.turn = turn::UNDECIDED;
    state.turn_number = state.turn_number.wrapping_add(1);
    state.request_start = state.sent_end;
    state.prefix_length = 0;
    state.common.reply_limit = 0;
}

/// Adds the segment to the turn's prefix. Returns whether that settled what the turn is.
#[inline(always)]
fn decide(packet: &SkBuffContext, state: &mut SocketState, segment: &Segment, offset: u32) -> bool {
    if offset > state.prefix_length || offset >= PREFIX {
        return false;
    }
    if offset == 0 {
        state.prefix = [0; 4];
    }
    let length = ring::bounded::<16>(segment.length.min(PREFIX - offset));
    let at = (opaque(&offset) & (PREFIX - 1)) as usize;
    // SAFETY: `at + length` is at most 31, and the prefix has 32 bytes.
    unsafe {
        let to = state.prefix.as_mut_ptr().byte_add(at).cast();
        bpf_skb_load_bytes(packet.skb.skb.cast(), segment.start, to, length);
    }
    state.prefix_length = offset + length;

    let total = offset + segment.length;
    state.common.turn = classify(state.prefix[0], state.prefix[1], total, state.previous_turn.into()) as u8;
    let (request_limit, reply_limit) = match state.common.turn {
        turn::UNDECIDED => return false,
        turn::CONNECT | turn::ABSOLUTE_URI => (REQUEST_BYTES, REPLY_BYTES),
        turn::TLS_HELLO => (REQUEST_BYTES, FIRST_BYTES),
        turn::SOCKS_GREETING | turn::SOCKS_REQUEST => (total.min(512), FIRST_BYTES),
        // The login's first byte says that there is one; the rest is the password.
        turn::SOCKS_LOGIN => (1, FIRST_BYTES),
        _ => (0, 0),
    };
    (state.common.request_limit, state.common.reply_limit) = (request_limit as u16, reply_limit as u16);
    if request_limit != 0 {
        debug!(packet, "connection {}: turn {} is of kind {}", state.flow.id, state.turn_number, state.common.turn);
        if offset != 0 {
            send_prefix(state);
        }
    }
    true
}

#[inline(always)]
fn send_prefix(state: &SocketState) {
    ring::write(lost::OTHER, |out: &mut WithBytes<FlowRecord, 16>| {
        let position = StreamPosition { turn_number: state.turn_number, offset: 0 };
        out.record.head = ring::head(kind::SENT, state.common.turn, position.pack());
        out.record.head.length = state.prefix_length as u16;
        out.record.flow = state.flow;
        out.bytes[..8].copy_from_slice(&state.prefix[0].to_le_bytes());
        out.bytes[8..].copy_from_slice(&state.prefix[1].to_le_bytes());
        true
    });
}

/// Copies the segment up to `limit`. Returns the limit, lowered if an HTTP head ends here.
#[inline(always)]
fn copy(packet: &SkBuffContext, state: &SocketState, segment: &Segment, kind: u8, offset: u32, limit: u32) -> u32 {
    let length = segment.length.min(limit - offset);
    let head = ring::head(kind, state.common.turn, StreamPosition { turn_number: state.turn_number, offset }.pack());
    ring::write_packet(packet, &head, &state.flow, segment.start, length);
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
        turn::CONNECT | turn::SOCKS_REQUEST => turn::TUNNEL_DATA,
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
        (turn::UNDECIDED, TLS_HANDSHAKE | SOCKS4 | SOCKS5) if length == 1 => turn::UNDECIDED,
        (turn::UNDECIDED, TLS_HANDSHAKE) if second == 3 => turn::TLS_HELLO,
        (turn::UNDECIDED, SOCKS5) if (1..=8).contains(&second) && length <= 2 + u32::from(second) => {
            turn::SOCKS_GREETING
        }
        (turn::UNDECIDED, SOCKS4) if second == 1 && (9..300).contains(&length) => turn::SOCKS_REQUEST,
        (turn::SOCKS_GREETING, SOCKS_LOGIN_VERSION) => turn::SOCKS_LOGIN,
        (turn::SOCKS_GREETING | turn::SOCKS_LOGIN, SOCKS5) => turn::SOCKS_REQUEST,
        (turn::CONNECT | turn::SOCKS_REQUEST, TLS_HANDSHAKE) => turn::TUNNEL_HELLO,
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
