//! Reads the parts of a TLS handshake that are not encrypted. A TLS library would refuse a hello that is cut short.

use crate::target::Host;

const SERVER_NAME: [u8; 2] = [0, 0];

/// The server name (SNI) in a client's hello.
pub fn server_name(hello: &[u8]) -> Option<Host> {
    // The record header, the handshake header, the version and the random.
    let [0x16, _, _, _, _, 1, ..] = hello else { return None };
    let rest = hello.get(5 + 4 + 2 + 32..)?;
    let (_session, rest) = field(rest, 1)?;
    let (_ciphers, rest) = field(rest, 2)?;
    let (_compression, rest) = field(rest, 1)?;
    let mut extensions = rest.get(2..)?;
    loop {
        let (kind, rest) = extensions.split_first_chunk()?;
        let (body, rest) = field(rest, 2)?;
        if *kind == SERVER_NAME {
            let (name, _) = field(body.get(3..)?, 2)?;
            return Some(super::phrase::host_or_mask(str::from_utf8(name).ok()?));
        }
        extensions = rest;
    }
}

/// Splits off a field that starts with its length in `width` bytes.
fn field(bytes: &[u8], width: usize) -> Option<(&[u8], &[u8])> {
    let (length, rest) = bytes.split_at_checked(width)?;
    rest.split_at_checked(length.iter().fold(0, |length, byte| length << 8 | usize::from(*byte)))
}

/// Whether the client's answer to the server's hello is an alert.
pub fn is_abort(flight: &[u8]) -> bool {
    match flight {
        // A ChangeCipherSpec record may come first.
        [0x14, 3, _, 0, 1, 1, rest @ ..] => is_abort(rest),
        // TLS 1.3 encrypts an alert, but no other record is as short: 2 bytes, a type and a 16-byte tag.
        [0x15, 3, ..] | [0x17, 3, 3, 0, 19, ..] => true,
        _ => false,
    }
}
