//! SOCKS 4, 4a and 5.

use std::net::{Ipv4Addr, Ipv6Addr};

use super::Verdict;
use crate::{
    event::{Outcome, Reply},
    target::{Host, Target},
};

const NO_ACCEPTABLE_METHOD: u8 = 0xff;
const V4_GRANTED: u8 = 90;

pub fn target(request: &[u8]) -> Option<Target> {
    let (host, port) = match request {
        [5, 1, 0, 1, rest @ ..] => {
            rest.split_first_chunk::<4>().map(|(v4, port)| (Host::Address(Ipv4Addr::from(*v4).into()), port))?
        }
        [5, 1, 0, 4, rest @ ..] => rest
            .split_first_chunk::<16>()
            .map(|(v6, port)| (Host::Address(Ipv6Addr::from(*v6).to_canonical()), port))?,
        [5, 1, 0, 3, length, rest @ ..] => {
            rest.split_at_checked(usize::from(*length)).map(|(name, port)| (named(name), port))?
        }
        [4, 1, _, _, 0, 0, 0, 1..=255, rest @ ..] => (named(rest.split(|byte| *byte == 0).nth(1)?), &request[2..]),
        [4, 1, _, _, a, b, c, d, ..] => (Host::Address([*a, *b, *c, *d].into()), &request[2..]),
        _ => return None,
    };
    host.is_plain().then_some(Target::new(host, u16::from_be_bytes(*port.first_chunk()?)))
}

fn named(name: &[u8]) -> Host {
    Host::new(&String::from_utf8_lossy(name))
}

/// What ends the exchange at the greeting or the login; `None` while it goes on.
pub fn handshake_failure(reply: &[u8]) -> Option<Verdict> {
    match reply {
        [5, NO_ACCEPTABLE_METHOD, ..] | [1, 1..=255, ..] => {
            Some(Verdict { outcome: Outcome::AuthRequired, reply: None })
        }
        [] | [1 | 5, ..] => None,
        _ => Some(Verdict::WRONG_PROTOCOL),
    }
}

pub fn reply(reply: &[u8]) -> Option<Verdict> {
    let (code, reason) = match reply {
        [] | [0 | 5] => return None,
        [5, 0, ..] | [0, V4_GRANTED, ..] => return Some(Verdict { outcome: Outcome::Served, reply: None }),
        [5, code @ 2, ..] => (code, "not allowed"),
        [5, code @ (3 | 4), ..] => (code, "unreachable"),
        [5, code @ 5, ..] => (code, "connection refused"),
        [0 | 5, code, ..] => (code, "failure"),
        _ => return Some(Verdict::WRONG_PROTOCOL),
    };
    let reply = Reply { status: (*code).into(), reason: Some(format!("SOCKS {reason}")), ..Reply::default() };
    Some(Verdict { outcome: Outcome::Denied, reply: Some(reply) })
}
