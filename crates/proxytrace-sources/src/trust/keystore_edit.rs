//! Adds trusted certificates to a Java keystore, and leaves its entries as they are. keytool is not run for that,
//! because it is a file of whichever JDK the node has.
//!
//! Sources: `JavaKeyStore.java` and `PKCS12KeyStore.java` in openjdk/jdk, and RFC 7292.

use anyhow::{Context, Result, ensure};
use proxytrace_core::event::UnixMillis;
use x509_cert::der::{
    Encode, Tag, TagNumber,
    asn1::{AnyRef, ObjectIdentifier},
};

use super::{
    asn1::at,
    keystore::{CERTIFICATE_BAG, CHECKSUM_BYTES, DATA, TRUSTED_KEY_USAGE, is_jks, is_pkcs12, jks_checksum},
};

/// The password of every JDK's `cacerts`.
const USUAL_PASSWORD: &str = "changeit";
/// The magic number and the version of a JKS file. The number of entries follows.
const JKS_HEADER: [u8; 8] = [0xfe, 0xed, 0xfe, 0xed, 0, 0, 0, 2];
const HAS_PASSWORD: &str = "it has a password of its own";

const X509_CERTIFICATE: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.9.22.1");
const FRIENDLY_NAME: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.9.20");
const ANY_USAGE: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.5.29.37.0");
const EXPLICIT: Tag = Tag::ContextSpecific { constructed: true, number: TagNumber(0) };

/// An alias in lower-case ASCII, and a certificate as DER.
pub type Entry<'a> = (String, &'a [u8]);

pub fn is_keystore(bytes: &[u8]) -> bool {
    is_jks(bytes) || is_pkcs12(bytes)
}

/// A JKS file with only these entries.
pub fn new_keystore(entries: &[Entry]) -> Vec<u8> {
    jks(0, &[], entries, 0)
}

/// It takes the two kinds that JDKs come with: JKS with the usual password, and PKCS#12 with none.
pub fn extend_keystore(old: &[u8], entries: &[Entry], now: UnixMillis) -> Result<Vec<u8>> {
    if is_pkcs12(old) {
        let has_checksum = at(old, &[2]).is_some();
        ensure!(!has_checksum, HAS_PASSWORD);
        return pkcs12(old, entries).context("it is not a valid PKCS#12 keystore");
    }
    let unknown = "it is neither a JKS nor a PKCS#12 keystore";
    let (contents, checksum) = old.split_last_chunk::<CHECKSUM_BYTES>().context(unknown)?;
    let (count, old_entries) =
        contents.strip_prefix(&JKS_HEADER).and_then(<[u8]>::split_first_chunk).context(unknown)?;
    ensure!(jks_checksum(contents, USUAL_PASSWORD) == checksum, HAS_PASSWORD);
    Ok(jks(u32::from_be_bytes(*count), old_entries, entries, now))
}

fn jks(old_count: u32, old_entries: &[u8], entries: &[Entry], now: UnixMillis) -> Vec<u8> {
    const TRUSTED: u32 = 2;
    let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
    let count = old_count.saturating_add(entries.len() as u32);
    let mut bytes = [&JKS_HEADER[..], &count.to_be_bytes(), old_entries].concat();
    for (alias, der) in entries {
        bytes.extend(TRUSTED.to_be_bytes());
        bytes.extend(text(alias));
        bytes.extend(now.to_be_bytes());
        bytes.extend(text("X.509"));
        bytes.extend((der.len() as u32).to_be_bytes());
        bytes.extend(*der);
    }
    bytes.extend(jks_checksum(&bytes, USUAL_PASSWORD));
    bytes
}

/// The new entries are one more part, after the old ones.
fn pkcs12(old: &[u8], entries: &[Entry]) -> Option<Vec<u8>> {
    let bags: Option<Vec<Vec<u8>>> = entries.iter().map(certificate_bag).collect();
    let new_part = typed_bytes(DATA, &value(Tag::Sequence, &bags?.concat())?)?;
    let parts = value(Tag::Sequence, &[at(old, &[1, 1, 0, 0])?.value(), &new_part].concat())?;
    value(Tag::Sequence, &[at(old, &[0])?.to_der().ok()?, typed_bytes(DATA, &parts)?].concat())
}

fn certificate_bag((alias, der): &Entry) -> Option<Vec<u8>> {
    let attribute = |name: ObjectIdentifier, content: Vec<u8>| {
        value(Tag::Sequence, &[name.to_der().ok()?, value(Tag::Set, &content)?].concat())
    };
    let mut attributes = [
        attribute(FRIENDLY_NAME, value(Tag::BmpString, &utf16(alias))?)?,
        attribute(TRUSTED_KEY_USAGE, ANY_USAGE.to_der().ok()?)?,
    ];
    // DER orders the members of a set by their bytes.
    attributes.sort();
    let certificate = value(EXPLICIT, &typed_bytes(X509_CERTIFICATE, der)?)?;
    value(
        Tag::Sequence,
        &[CERTIFICATE_BAG.to_der().ok()?, certificate, value(Tag::Set, &attributes.concat())?].concat(),
    )
}

/// `SEQUENCE { kind, [0] EXPLICIT OCTET STRING }`.
fn typed_bytes(kind: ObjectIdentifier, bytes: &[u8]) -> Option<Vec<u8>> {
    value(Tag::Sequence, &[kind.to_der().ok()?, value(EXPLICIT, &value(Tag::OctetString, bytes)?)?].concat())
}

fn value(tag: Tag, content: &[u8]) -> Option<Vec<u8>> {
    AnyRef::new(tag, content).ok()?.to_der().ok()
}

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_be_bytes).collect()
}
