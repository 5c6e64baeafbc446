//! One turn of a client and the reply to it, put together from segments in any order.

use std::ops::Range;

use proxytrace_core::{
    event::{Micros, Outcome, Protocol, Request},
    target::Host,
    wire::{Verdict, http, socks, tls},
};

use crate::{
    capture::{
        abi::{REPLY_BYTES, REQUEST_BYTES, turn},
        record::{Direction, Segment},
    },
    collect::timing::STALL,
};

const MAX_RANGES_AHEAD: usize = 64;
const TLS_ALERT: u8 = 0x15;
const TLS_HANDSHAKE: u8 = 0x16;

/// The bytes of one direction.
#[derive(Default)]
struct Reassembly {
    bytes: Vec<u8>,
    /// Ranges that arrived past a gap.
    ahead: Vec<Range<usize>>,
    /// How many bytes from the start have no gap.
    contiguous: usize,
}

impl Reassembly {
    fn add(&mut self, offset: usize, bytes: &[u8]) {
        let end = offset + bytes.len();
        let has_too_many_gaps = offset > self.contiguous && self.ahead.len() >= MAX_RANGES_AHEAD;
        if end > REQUEST_BYTES as usize || has_too_many_gaps {
            return;
        }
        self.bytes.resize(self.bytes.len().max(end), 0);
        self.bytes[offset..end].copy_from_slice(bytes);
        self.ahead.push(offset..end);
        while let Some(index) = self.ahead.iter().position(|range| range.start <= self.contiguous) {
            self.contiguous = self.contiguous.max(self.ahead.swap_remove(index).end);
        }
    }

    fn get(&self) -> &[u8] {
        &self.bytes[..self.contiguous]
    }
}

/// Whether more bytes of an exchange can arrive.
#[derive(Clone, Copy, PartialEq)]
pub enum Input {
    MayContinue,
    Ended,
}

pub struct Exchange {
    pub turn_number: u16,
    /// One of the constants in [`turn`].
    pub turn: u8,
    pub began: Micros,
    pub is_long_stall_reported: bool,
    sent: Reassembly,
    received: Reassembly,
}

impl Exchange {
    pub fn new(turn_number: u16, turn: u8, began: Micros) -> Self {
        Self {
            turn_number,
            turn,
            began,
            is_long_stall_reported: false,
            sent: Reassembly::default(),
            received: Reassembly::default(),
        }
    }

    pub fn add(&mut self, segment: Segment) {
        match segment.direction {
            Direction::Sent => self.sent.add(segment.offset, segment.bytes),
            Direction::Received => self.received.add(segment.offset, segment.bytes),
        }
    }

    /// When the lack of an answer becomes a stall.
    pub fn stalls_at(&self) -> Option<Micros> {
        // A plain request may be waiting for a slow origin, which is nobody's fault.
        if self.turn == turn::ABSOLUTE_URI { None } else { Some(self.began + STALL) }
    }

    pub fn is_answered(&self) -> bool {
        let reply = self.received.get();
        if self.is_http() { self.is_reply_cut() || http::has_final_head(reply) } else { !reply.is_empty() }
    }

    /// Whether the peer began to serve the request, and has not ended its head.
    pub fn has_unfinished_reply(&self) -> bool {
        self.is_http() && !self.is_reply_cut() && http::is_unfinished(self.received.get())
    }

    fn is_http(&self) -> bool {
        matches!(self.turn, turn::CONNECT | turn::ABSOLUTE_URI)
    }

    /// Whether the kernel copies no more of the reply.
    fn is_reply_cut(&self) -> bool {
        self.received.get().len() >= REPLY_BYTES as usize
    }

    fn is_answered_in_http(&self) -> bool {
        self.received.get().starts_with(b"HTTP/")
    }

    /// The request, and whether it carries credentials.
    pub fn request(&self) -> Option<(Request, bool)> {
        let (protocol, target) = match self.turn {
            turn::CONNECT | turn::ABSOLUTE_URI if let Some(request) = http::request(self.sent.get()) => {
                return Some(request);
            }
            // The request line was too long to be copied whole, and the answer shows that it is a request.
            turn::CONNECT if self.is_answered_in_http() => (Protocol::Connect, None),
            turn::ABSOLUTE_URI if self.is_answered_in_http() => (Protocol::Http, None),
            turn::SOCKS_GREETING | turn::SOCKS_LOGIN => (Protocol::Socks, None),
            turn::SOCKS_REQUEST => (Protocol::Socks, socks::target(self.sent.get())),
            turn::TLS_HELLO => (Protocol::Tls, None),
            _ => return None,
        };
        Some((Request { protocol, target, client: None }, self.turn == turn::SOCKS_LOGIN))
    }

    pub fn server_name(&self) -> Option<Host> {
        if self.turn == turn::TLS_HELLO { tls::server_name(self.sent.get()) } else { None }
    }

    /// `None` while the outcome is undecided.
    pub fn verdict(&self, input: Input) -> Option<Verdict> {
        let reply = self.received.get();
        let is_final = input == Input::Ended || self.is_reply_cut();
        let without_reply = |outcome| Some(Verdict { outcome, reply: None });
        match self.turn {
            turn::TUNNEL_HANDSHAKE if tls::is_abort(self.sent.get()) => without_reply(Outcome::TlsAborted),
            _ if reply.is_empty() => None,
            turn::CONNECT => http::reply(reply, Protocol::Connect, is_final),
            turn::ABSOLUTE_URI => {
                let asked = self.request().and_then(|(request, _)| request.target);
                http::reply_to_plain(reply, asked.as_ref(), is_final)
            }
            turn::SOCKS_GREETING | turn::SOCKS_LOGIN => socks::handshake_failure(reply),
            // A reply that ends before its status has served nobody.
            turn::SOCKS_REQUEST if is_final => socks::reply(reply).or(without_reply(Outcome::Closed)),
            turn::SOCKS_REQUEST => socks::reply(reply),
            turn::TLS_HELLO if matches!(reply[0], TLS_ALERT | TLS_HANDSHAKE) => without_reply(Outcome::Connected),
            turn::TLS_HELLO => Some(Verdict::WRONG_PROTOCOL),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn segments_may_repeat_and_overtake_each_other() {
        let mut assembly = Reassembly::default();
        assembly.add(6, b"ghi");
        assembly.add(0, b"abc");
        assembly.add(0, b"ab");
        assert_eq!(assembly.get(), b"abc");
        assembly.add(2, b"cdef");
        assert_eq!(assembly.get(), b"abcdefghi");
    }
}
