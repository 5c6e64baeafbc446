//! One turn of a client and the reply to it, put together from segments in any order.

use proxytrace_core::{
    event::{Micros, Outcome, Protocol, Request},
    target::Host,
    wire::{Verdict, http, socks, tls},
};

use crate::capture::abi::{REPLY_BYTES, REQUEST_BYTES, turn};

#[derive(Default)]
struct Assembly {
    bytes: Vec<u8>,
    /// Ranges that arrived past a gap.
    ahead: Vec<(usize, usize)>,
    whole: usize,
}

impl Assembly {
    fn add(&mut self, offset: usize, bytes: &[u8]) {
        let end = offset + bytes.len();
        if end > REQUEST_BYTES as usize || offset > self.whole && self.ahead.len() >= 64 {
            return;
        }
        self.bytes.resize(self.bytes.len().max(end), 0);
        self.bytes[offset..end].copy_from_slice(bytes);
        self.ahead.push((offset, end));
        while let Some(index) = self.ahead.iter().position(|(start, _)| *start <= self.whole) {
            self.whole = self.whole.max(self.ahead.swap_remove(index).1);
        }
    }

    fn get(&self) -> &[u8] {
        &self.bytes[..self.whole]
    }
}

pub struct Exchange {
    pub number: u16,
    pub kind: u8,
    pub began: Micros,
    sent: Assembly,
    received: Assembly,
}

impl Exchange {
    pub fn new(number: u16, kind: u8, began: Micros) -> Self {
        Self { number, kind, began, sent: Assembly::default(), received: Assembly::default() }
    }

    pub fn add(&mut self, is_sent: bool, offset: usize, bytes: &[u8]) {
        if is_sent { &mut self.sent } else { &mut self.received }.add(offset, bytes);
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
        matches!(self.kind, turn::CONNECT | turn::ABSOLUTE_URI)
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
        let (protocol, target) = match self.kind {
            turn::CONNECT | turn::ABSOLUTE_URI if let Some(request) = http::request(self.sent.get()) => {
                return Some(request);
            }
            // Its line was too long to be copied whole, and the answer shows that it is a request.
            turn::CONNECT if self.is_answered_in_http() => (Protocol::Connect, None),
            turn::ABSOLUTE_URI if self.is_answered_in_http() => (Protocol::Http, None),
            turn::SOCKS_GREETING | turn::SOCKS_LOGIN => (Protocol::Socks, None),
            turn::SOCKS_REQUEST => (Protocol::Socks, socks::target(self.sent.get())),
            turn::TLS_HELLO => (Protocol::Tls, None),
            _ => return None,
        };
        Some((Request { protocol, target, client: None }, self.kind == turn::SOCKS_LOGIN))
    }

    pub fn server_name(&self) -> Option<Host> {
        (self.kind == turn::TLS_HELLO).then(|| tls::server_name(self.sent.get()))?
    }

    /// `None` while it is undecided. `is_over` says that nothing more will arrive.
    pub fn verdict(&self, is_over: bool) -> Option<Verdict> {
        let reply = self.received.get();
        let is_all = is_over || self.is_reply_cut();
        let plain = |outcome| Some(Verdict { outcome, reply: None });
        match self.kind {
            turn::TUNNEL_HANDSHAKE if tls::is_abort(self.sent.get()) => plain(Outcome::TlsAborted),
            _ if reply.is_empty() => None,
            turn::CONNECT => http::reply(reply, Protocol::Connect, is_all),
            turn::ABSOLUTE_URI => {
                let asked = self.request().and_then(|(request, _)| request.target);
                http::reply_to_plain(reply, asked.as_ref(), is_all)
            }
            turn::SOCKS_GREETING | turn::SOCKS_LOGIN => socks::handshake_failure(reply),
            // A reply that ends before its status has served nobody.
            turn::SOCKS_REQUEST if is_all => socks::reply(reply).or(plain(Outcome::Closed)),
            turn::SOCKS_REQUEST => socks::reply(reply),
            turn::TLS_HELLO if matches!(reply[0], 0x15 | 0x16) => plain(Outcome::Connected),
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
        let mut assembly = Assembly::default();
        assembly.add(6, b"ghi");
        assembly.add(0, b"abc");
        assembly.add(0, b"ab");
        assert_eq!(assembly.get(), b"abc");
        assembly.add(2, b"cdef");
        assert_eq!(assembly.get(), b"abcdefghi");
    }
}
