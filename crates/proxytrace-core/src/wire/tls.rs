//! Reads the parts of a TLS handshake that are not encrypted. A TLS library would refuse a hello that is cut short.

use x509_cert::{
    der::{AnyRef, Decode, Header, Reader, SliceReader, Tagged},
    name::Name,
};

use crate::{event::TlsVersion, target::Host, text::shorten};

const SERVER_NAME: [u8; 2] = [0, 0];
const HANDSHAKE: u8 = 0x16;
const CLIENT_HELLO: u8 = 1;
const SERVER_HELLO: u8 = 2;
const CERTIFICATE: u8 = 11;
/// The record's header, the message's header, the version and the random.
const BEFORE_SESSION: usize = 5 + 4 + 2 + 32;
const LONGEST_ISSUER: usize = 200;

/// What the server chose.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cipher {
    pub version: TlsVersion,
    /// By how many bytes an encrypted record is longer than its contents. It is too low for CBC, which pads.
    pub overhead: u8,
}

impl Cipher {
    fn of_suite(suite: [u8; 2]) -> Self {
        match suite {
            // A tag and the record's real type.
            [0x13, _] => Self { version: TlsVersion::V1_3, overhead: 17 },
            // ChaCha20 has only a tag.
            [0xcc, _] => Self { version: TlsVersion::V1_2, overhead: 16 },
            // A nonce and a tag.
            _ => Self { version: TlsVersion::V1_2, overhead: 24 },
        }
    }
}

/// The choice in the hello that a server's answer starts with.
pub fn cipher(answer: &[u8]) -> Option<Cipher> {
    let [HANDSHAKE, _, _, _, _, SERVER_HELLO, ..] = answer else { return None };
    let (_session, rest) = field(answer.get(BEFORE_SESSION..)?, 1)?;
    Some(Cipher::of_suite(*rest.first_chunk()?))
}

/// The issuer of the certificate in the start of a server's answer under TLS 1.2.
pub fn issuer(answer: &[u8]) -> Option<String> {
    let messages = handshake_messages(answer);
    let (_hello, rest) = field(messages.strip_prefix(&[SERVER_HELLO])?, 3)?;
    // The lengths of the message, of the chain and of its first certificate.
    let certificate = rest.strip_prefix(&[CERTIFICATE])?.get(3 * 3..)?;

    // The certificate is cut short, so only the headers of its two outer sequences can be read.
    let mut reader = SliceReader::new(certificate).ok()?;
    Header::decode(&mut reader).ok()?;
    Header::decode(&mut reader).ok()?;
    let has_version = AnyRef::decode(&mut reader).ok()?.tag().is_context_specific();
    if has_version {
        let _serial = reader.tlv_bytes().ok()?;
    }
    let _algorithm = reader.tlv_bytes().ok()?;
    Some(shorten(&Name::decode(&mut reader).ok()?.to_string(), LONGEST_ISSUER))
}

/// The contents of the handshake records that these bytes start with. The last may be cut short.
fn handshake_messages(mut records: &[u8]) -> Vec<u8> {
    let mut messages = Vec::new();
    while let [HANDSHAKE, _, _, high, low, rest @ ..] = records {
        let (contents, rest) = rest.split_at(rest.len().min(u16::from_be_bytes([*high, *low]).into()));
        messages.extend_from_slice(contents);
        records = rest;
    }
    messages
}

/// The server name (SNI) in a client's hello.
pub fn server_name(hello: &[u8]) -> Option<Host> {
    let [HANDSHAKE, _, _, _, _, CLIENT_HELLO, ..] = hello else { return None };
    let (_session, rest) = field(hello.get(BEFORE_SESSION..)?, 1)?;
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
