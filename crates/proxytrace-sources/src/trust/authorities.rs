//! Reads the file of `--ca`, however it was saved: PEM, DER or PKCS#7, with one authority or several.

use std::{fs::File, io::Read, path::Path};

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::{Engine, engine::general_purpose::STANDARD_PAD_INDIFFERENT};
use encoding_rs_io::DecodeReaderBytes;
use proxytrace_core::{
    event::UnixMillis,
    text::{distinct, printable, shorten},
};
use x509_cert::der::{DateTime, Encode, Tag, Tagged};

use super::{asn1, certificate::Certificate, keystore};

const MAX_BYTES: u64 = 1 << 20;
const MAX_AUTHORITIES: usize = 32;

const HELP: &str = "help: give the certificate of the proxy's authority, as PEM, DER or PKCS#7";
const PRIVATE_KEY: &str = "it holds a private key, which must not be put into a trust store\n\
    help: give only the authority's certificate, which `openssl x509 -in FILE -out ca.crt` copies out of a PEM file";

/// The authorities in a file, each once. `now` is the time at which they must be valid.
pub fn read_authorities(path: &Path, now: UnixMillis) -> Result<Vec<Certificate>> {
    let read = || {
        let mut bytes = Vec::new();
        let file = File::open(path).and_then(|file| Read::take(file, MAX_BYTES + 1).read_to_end(&mut bytes));
        file.map_err(|error| anyhow!("{error}\n{HELP}"))?;
        parse_authorities(&bytes, now)
    };
    read().with_context(|| format!("cannot use {}", path.display()))
}

pub fn parse_authorities(bytes: &[u8], now: UnixMillis) -> Result<Vec<Certificate>> {
    ensure!(bytes.len() as u64 <= MAX_BYTES, "it is larger than {} MiB\n{HELP}", MAX_BYTES >> 20);
    let encoded = distinct(certificates_in(bytes)?);
    ensure!(!encoded.is_empty(), "it holds no certificate\n{HELP}");
    ensure!(
        encoded.len() <= MAX_AUTHORITIES,
        "it holds {} certificates, and the limit is {MAX_AUTHORITIES}\nhelp: give only the proxy's own authority, without the public ones",
        encoded.len()
    );
    let mut authorities = Vec::new();
    for der in encoded {
        let certificate = Certificate::parse(&der).map_err(|error| anyhow!("{error}\n{HELP}"))?;
        check(&certificate, now)?;
        authorities.push(certificate);
    }
    Ok(authorities)
}

fn check(certificate: &Certificate, now: UnixMillis) -> Result<()> {
    let subject = printable(&certificate.subject);
    if !certificate.is_authority && certificate.is_root() {
        bail!("\"{subject}\" is a leaf certificate that signed itself, and it may not issue others\n{HELP}");
    }
    ensure!(
        certificate.is_authority,
        "\"{subject}\" is a leaf certificate, not an authority\nhelp: give only the authority that issued it, \"{}\"",
        printable(&certificate.issuer)
    );
    ensure!(
        now <= certificate.not_after,
        "\"{subject}\" expired on {}\nhelp: ask for the current authority, or check this machine's clock",
        date(certificate.not_after)
    );
    ensure!(
        certificate.not_before <= now,
        "\"{subject}\" is not valid before {}\nhelp: check this machine's clock",
        date(certificate.not_before)
    );
    Ok(())
}

fn date(time: UnixMillis) -> String {
    let since_1970 = std::time::Duration::from_millis(time.unsigned_abs());
    DateTime::from_unix_duration(since_1970).map_or("an unknown day".to_owned(), |date| date.to_string())
}

fn certificates_in(bytes: &[u8]) -> Result<Vec<Vec<u8>>> {
    // A sequence with a long length. No text starts like that.
    let is_der = matches!(bytes, [0x30, 0x80..=0x84, ..] | [0x30, _, 0x02, 0x01, ..]);
    if is_der || keystore::is_jks(bytes) {
        return from_der(bytes);
    }
    let mut decoded = Vec::new();
    DecodeReaderBytes::new(bytes).read_to_end(&mut decoded)?;
    let text = String::from_utf8_lossy(&decoded);
    // Neither a byte order mark in a joined file nor UTF-16 without one hides anything.
    let text = text.replace(['\u{feff}', '\0'], "");
    ensure!(!text.contains("PRIVATE KEY-----"), PRIVATE_KEY);
    if !text.contains("-----BEGIN ") {
        // Some consoles show a certificate as bare base64.
        return match base64(&text) {
            Some(der) if der.starts_with(&[0x30]) => from_der(&der),
            _ => Ok(Vec::new()),
        };
    }
    let mut certificates = Vec::new();
    for block in text.split("-----BEGIN ").skip(1) {
        certificates.extend(from_block(block)?);
    }
    Ok(certificates)
}

/// `block` starts with its label.
fn from_block(block: &str) -> Result<Vec<Vec<u8>>> {
    let damaged = || anyhow!("a block of it is cut short or damaged\nhelp: copy the file again, whole");
    let (label, rest) = block.split_once("-----").ok_or_else(damaged)?;
    let (body, _) = rest.split_once("-----END ").ok_or_else(damaged)?;
    let der = base64(body).ok_or_else(damaged)?;
    match label {
        "CERTIFICATE" | "X509 CERTIFICATE" | "PKCS7" | "CMS" => from_der(&der),
        // OpenSSL's own notes on the certificate follow it.
        "TRUSTED CERTIFICATE" => Ok(vec![asn1::at(&der, &[]).and_then(|own| own.to_der().ok()).ok_or_else(damaged)?]),
        "X509 CRL" => Ok(Vec::new()),
        _ => bail!("it holds a {}, which is no certificate\n{HELP}", printable(&shorten(label, 32))),
    }
}

/// Takes any spaces and line ends, also those that are written as `\n` in a JSON string.
fn base64(text: &str) -> Option<Vec<u8>> {
    let text: String = text.replace("\\n", "").replace("\\r", "").split_whitespace().collect();
    STANDARD_PAD_INDIFFERENT.decode(text).ok()
}

fn from_der(bytes: &[u8]) -> Result<Vec<Vec<u8>>> {
    if let Some(certificates) = asn1::pkcs7_certificates(bytes) {
        return Ok(certificates);
    }
    if keystore::is_jks(bytes) || keystore::is_pkcs12(bytes) {
        bail!(
            "it is a keystore, which may hold a private key\n\
             help: export only the authority, as with `keytool -exportcert -rfc` or `openssl pkcs12 -nokeys`"
        );
    }
    // A key starts with its version, and an encrypted one has only an algorithm and its bytes.
    let tag_at = |index| asn1::at(bytes, &[index]).map(|value| value.tag());
    ensure!(tag_at(0) != Some(Tag::Integer) && tag_at(1) != Some(Tag::OctetString), PRIVATE_KEY);
    // An editor may have added a line end.
    let values = [0, 1, 2].into_iter().find_map(|cut| {
        let (der, rest) = bytes.split_at_checked(bytes.len().checked_sub(cut)?)?;
        if rest.trim_ascii().is_empty() { asn1::values(der) } else { None }
    });
    let encoded = values.and_then(|values| values.iter().map(|value| value.to_der().ok()).collect());
    encoded.ok_or_else(|| anyhow!("it is cut short or damaged\nhelp: copy the file again, whole"))
}
