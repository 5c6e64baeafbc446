//! The client's side of SOCKS 5.

use std::{
    io::{self, ErrorKind, Read, Write},
    net::IpAddr,
};

use proxytrace_core::{
    target::{Host, Target},
    wire::{self, Verdict},
};

use super::route::Login;

const VERSION: u8 = 5;
const NO_LOGIN: u8 = 0;
const WITH_PASSWORD: u8 = 2;
const LOGIN_VERSION: u8 = 1;
const CONNECT: u8 = 1;
const IPV4: u8 = 1;
const NAME: u8 = 3;
const IPV6: u8 = 4;

/// Asks for a tunnel to the target, with this login.
pub fn ask(stream: &mut (impl Read + Write), target: &Target, login: Option<&Login>) -> io::Result<Verdict> {
    let methods: &[u8] = if login.is_some() { &[NO_LOGIN, WITH_PASSWORD] } else { &[NO_LOGIN] };
    let mut answer = exchange(stream, &[&[VERSION], &with_length(methods)[..]].concat(), 2)?;
    if let Some(Login { user, password }) = login
        && answer == [VERSION, WITH_PASSWORD]
    {
        answer = exchange(stream, &[vec![LOGIN_VERSION], with_length(user), with_length(password)].concat(), 2)?;
    }
    if let Some(failure) = wire::socks::handshake_failure(&answer) {
        return Ok(failure);
    }
    let address = match &target.host {
        Host::Address(IpAddr::V4(v4)) => [&[IPV4], &v4.octets()[..]].concat(),
        Host::Address(IpAddr::V6(v6)) => [&[IPV6], &v6.octets()[..]].concat(),
        Host::Name(name) => [vec![NAME], with_length(name.as_bytes())].concat(),
    };
    let port = target.port.unwrap_or_default().to_be_bytes();
    let reply = exchange(stream, &[&[VERSION, CONNECT, 0], &address[..], &port].concat(), 5)?;
    // The rest of the address that the proxy has bound, and its port.
    let rest = match reply[3] {
        IPV4 => 3,
        IPV6 => 15,
        _ => usize::from(reply[4]),
    };
    stream.read_exact(&mut vec![0; rest + 2])?;
    wire::socks::reply(&reply).ok_or(ErrorKind::InvalidData.into())
}

fn with_length(bytes: &[u8]) -> Vec<u8> {
    let bytes = &bytes[..bytes.len().min(u8::MAX.into())];
    [&[bytes.len() as u8], bytes].concat()
}

fn exchange(stream: &mut (impl Read + Write), message: &[u8], length: usize) -> io::Result<Vec<u8>> {
    stream.write_all(message)?;
    let mut answer = vec![0; length];
    stream.read_exact(&mut answer).map(|()| answer)
}
