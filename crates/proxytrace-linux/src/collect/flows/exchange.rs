//! One turn of a client and the reply to it.

use proxytrace_core::{
    event::{Micros, Outcome, Protocol, Request},
    target::Host,
    wire::{Verdict, http, socks, tls},
};

use super::reassembly::Reassembly;
use crate::{
    capture::{
        abi::{REPLY_BYTES, turn},
        record::{Direction, Segment},
    },
    collect::timing::STALL,
};

const TLS_ALERT: u8 = 0x15;
const TLS_HANDSHAKE: u8 = 0x16;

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

    pub fn into_reply(self) -> Reassembly {
        self.received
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

    pub fn is_hello(&self) -> bool {
        self.turn == turn::TLS_HELLO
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
        Some((Request::new(protocol, target), self.turn == turn::SOCKS_LOGIN))
    }

    pub fn server_name(&self) -> Option<Host> {
        if self.is_hello() { tls::server_name(self.sent.get()) } else { None }
    }

    /// `None` while the outcome is undecided.
    pub fn verdict(&self, input: Input) -> Option<Verdict> {
        let reply = self.received.get();
        let is_final = input == Input::Ended || self.is_reply_cut();
        let without_reply = |outcome| Some(Verdict { outcome, reply: None });
        match self.turn {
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
