//! Reads the requests and replies of SOCKS 4, 4a and 5.

use std::net::{Ipv4Addr, Ipv6Addr};

use super::Verdict;
use crate::{
    event::{Outcome, Reply},
    target::{Host, Target},
};

pub const V5: u8 = 5;
/// The version of the exchange in which SOCKS 5 sends a password.
pub const LOGIN_VERSION: u8 = 1;
pub const CONNECT: u8 = 1;
pub const V5_IPV4: u8 = 1;
pub const V5_NAME: u8 = 3;
pub const V5_IPV6: u8 = 4;
const NO_ACCEPTABLE_METHOD: u8 = 0xff;
const V4_GRANTED: u8 = 90;

/// The target of a CONNECT request.
pub fn target(request: &[u8]) -> Option<Target> {
    let (host, port) = match request {
        [V5, CONNECT, 0, V5_IPV4, rest @ ..] => {
            let (address, port) = rest.split_first_chunk::<4>()?;
            (Host::Address(Ipv4Addr::from(*address).into()), port)
        }
        [V5, CONNECT, 0, V5_IPV6, rest @ ..] => {
            let (address, port) = rest.split_first_chunk::<16>()?;
            (Host::Address(Ipv6Addr::from(*address).to_canonical()), port)
        }
        [V5, CONNECT, 0, V5_NAME, length, rest @ ..] => {
            let (name, port) = rest.split_at_checked(usize::from(*length))?;
            (named(name), port)
        }
        // In SOCKS 4a, the address 0.0.0.x means that a name follows the user's id.
        [4, CONNECT, _, _, 0, 0, 0, 1..=255, rest @ ..] => {
            (named(rest.split(|byte| *byte == 0).nth(1)?), &request[2..])
        }
        [4, CONNECT, _, _, a, b, c, d, ..] => (Host::Address([*a, *b, *c, *d].into()), &request[2..]),
        _ => return None,
    };
    if !host.is_plain() {
        return None;
    }
    Some(Target::new(host, u16::from_be_bytes(*port.first_chunk()?)))
}

fn named(name: &[u8]) -> Host {
    Host::new(&String::from_utf8_lossy(name))
}

/// The failure that the reply to a greeting or a login shows. Returns `None` while the exchange goes on.
pub fn handshake_failure(reply: &[u8]) -> Option<Verdict> {
    match reply {
        [V5, NO_ACCEPTABLE_METHOD, ..] | [LOGIN_VERSION, 1..=255, ..] => {
            Some(Verdict { outcome: Outcome::AuthRequired, reply: None })
        }
        [] | [LOGIN_VERSION | V5, ..] => None,
        _ => Some(Verdict::WRONG_PROTOCOL),
    }
}

/// What the reply to a request shows. Returns `None` while too little has arrived to tell.
pub fn reply(reply: &[u8]) -> Option<Verdict> {
    let (code, reason) = match reply {
        [] | [0 | V5] => return None,
        [V5, 0, ..] | [0, V4_GRANTED, ..] => return Some(Verdict { outcome: Outcome::Served, reply: None }),
        [V5, code @ 2, ..] => (code, "not allowed"),
        [V5, code @ (3 | 4), ..] => (code, "unreachable"),
        [V5, code @ 5, ..] => (code, "connection refused"),
        [0 | V5, code, ..] => (code, "failure"),
        _ => return Some(Verdict::WRONG_PROTOCOL),
    };
    let reply = Reply { status: (*code).into(), reason: Some(format!("SOCKS {reason}")), ..Reply::default() };
    Some(Verdict { outcome: Outcome::Denied, reply: Some(reply) })
}
