//! The client's side of SOCKS 5.

use std::{
    io::{self, ErrorKind, Read, Write},
    net::IpAddr,
};

use proxytrace_core::{
    target::{Host, Target},
    wire::{
        self, Verdict,
        socks::{CONNECT, LOGIN_VERSION, V5, V5_IPV4, V5_IPV6, V5_NAME},
    },
};

use crate::probe::route::Login;

const NO_LOGIN: u8 = 0;
const WITH_PASSWORD: u8 = 2;

/// Asks for a tunnel to the target, with this login.
pub fn ask(stream: &mut (impl Read + Write), target: &Target, login: Option<&Login>) -> io::Result<Verdict> {
    let methods: &[u8] = if login.is_some() { &[NO_LOGIN, WITH_PASSWORD] } else { &[NO_LOGIN] };
    let mut answer = exchange(stream, &[&[V5], &with_length(methods)[..]].concat(), 2)?;
    if let Some(Login { user, password }) = login
        && answer == [V5, WITH_PASSWORD]
    {
        answer = exchange(stream, &[vec![LOGIN_VERSION], with_length(user), with_length(password)].concat(), 2)?;
    }
    if let Some(failure) = wire::socks::handshake_failure(&answer) {
        return Ok(failure);
    }
    let address = match &target.host {
        Host::Address(IpAddr::V4(v4)) => [&[V5_IPV4], &v4.octets()[..]].concat(),
        Host::Address(IpAddr::V6(v6)) => [&[V5_IPV6], &v6.octets()[..]].concat(),
        Host::Name(name) => [vec![V5_NAME], with_length(name.as_bytes())].concat(),
    };
    let port = target.port.unwrap_or_default().to_be_bytes();
    let reply = exchange(stream, &[&[V5, CONNECT, 0], &address[..], &port].concat(), 5)?;
    // The rest of the address that the proxy has bound, and its port.
    let rest = match reply[3] {
        V5_IPV4 => 3,
        V5_IPV6 => 15,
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
