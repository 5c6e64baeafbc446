//! Reads the trusted certificates of a Java keystore: JKS, JCEKS or PKCS#12. No key is ever decrypted.
//!
//! Sources: `JavaKeyStore.java` and `PKCS12KeyStore.java` in openjdk/jdk, and RFC 7292.

use anyhow::{Context, Result, bail, ensure};
use pkcs5::EncryptionScheme;
use sha1::{Digest, Sha1};
use x509_cert::der::{
    Decode, Encode,
    asn1::{AnyRef, ObjectIdentifier},
};

use super::asn1::{at, below, is_identifier, values};

const DAMAGED: &str = "it is not a valid JKS or PKCS#12 keystore";
const WRONG_PASSWORD: &str = "the program's trustStorePassword does not open it";
pub const CHECKSUM_BYTES: usize = 20;
/// Java's default is 10,000. The file chooses the number, and so how long reading it takes.
const MAX_ITERATIONS: u32 = 1_000_000;

pub const DATA: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.7.1");
pub const CERTIFICATE_BAG: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.12.10.1.3");
/// Java trusts only a certificate with this attribute, which OpenSSL does not write unasked.
pub const TRUSTED_KEY_USAGE: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.16.840.1.113894.746875.1.1");
/// It marks the certificate of a key, which Java trusts too.
const LOCAL_KEY_ID: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.9.21");

/// The certificates that Java trusts if it opens the keystore with this password, as DER.
pub fn keystore_certificates(bytes: &[u8], password: Option<&str>) -> Result<Vec<Vec<u8>>> {
    if is_jks(bytes) {
        // Without a password, Java skips the checksum.
        if let Some(password) = password {
            let (contents, checksum) = bytes.split_last_chunk::<CHECKSUM_BYTES>().context(DAMAGED)?;
            ensure!(jks_checksum(contents, password) == checksum, WRONG_PASSWORD);
        }
        return jks(&mut Fields(&bytes[4..])).context(DAMAGED);
    }
    ensure!(is_pkcs12(bytes), DAMAGED);
    let parts = at(bytes, &[1, 1, 0, 0]).and_then(|parts| values(parts.value())).context(DAMAGED)?;
    let mut certificates = Vec::new();
    let mut iterations = 0;
    for part in parts {
        let bags = if is_identifier(below(part, &[0]), DATA) {
            below(part, &[1, 0]).context(DAMAGED)?.value().to_vec()
        } else {
            decrypt(part, password, &mut iterations)?
        };
        certificates.extend(trusted_in_bags(&bags).context(DAMAGED)?);
    }
    // Only decrypting shows that a password is right, because the file's checksum is not read.
    let is_unproven = password.is_some() && iterations == 0 && at(bytes, &[2]).is_some();
    ensure!(!is_unproven, "whether the program's trustStorePassword opens it is not known: `keytool -list` shows that");
    Ok(certificates)
}

pub fn jks_checksum(contents: &[u8], password: &str) -> Vec<u8> {
    let password: Vec<u8> = password.encode_utf16().flat_map(u16::to_be_bytes).collect();
    Sha1::new().chain_update(password).chain_update("Mighty Aphrodite").chain_update(contents).finalize().to_vec()
}

pub fn is_jks(bytes: &[u8]) -> bool {
    matches!(bytes, [0xfe, 0xed, 0xfe, 0xed, ..] | [0xce, 0xce, 0xce, 0xce, ..])
}

pub fn is_pkcs12(bytes: &[u8]) -> bool {
    at(bytes, &[0]).is_some_and(|version| version.value() == [3]) && is_identifier(at(bytes, &[1, 0]), DATA)
}

/// The rest of a JKS file.
struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn bytes(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    fn number(&mut self, width: usize) -> Option<usize> {
        Some(self.bytes(width)?.iter().fold(0, |number, byte| number << 8 | usize::from(*byte)))
    }

    /// Bytes that follow their length.
    fn counted(&mut self, width: usize) -> Option<&'a [u8]> {
        let length = self.number(width)?;
        self.bytes(length)
    }

    fn certificate(&mut self, version: usize) -> Option<Vec<u8>> {
        if version == 2 {
            let _type = self.counted(2)?;
        }
        Some(self.counted(4)?.to_vec())
    }
}

fn jks(fields: &mut Fields) -> Option<Vec<Vec<u8>>> {
    const KEY: usize = 1;
    const TRUSTED: usize = 2;
    let version = fields.number(4)?;
    let mut certificates = Vec::new();
    for _ in 0..fields.number(4)? {
        let tag = fields.number(4)?;
        let _alias = fields.counted(2)?;
        let _date = fields.bytes(8)?;
        match tag {
            TRUSTED => certificates.push(fields.certificate(version)?),
            KEY => {
                let _key = fields.counted(4)?;
                // Of a key's chain, Java trusts only the first.
                for index in 0..fields.number(4)? {
                    let certificate = fields.certificate(version)?;
                    if index == 0 {
                        certificates.push(certificate);
                    }
                }
            }
            _ => return None,
        }
    }
    Some(certificates)
}

/// `iterations` counts the work for the whole file.
fn decrypt(part: AnyRef, password: Option<&str>, iterations: &mut u32) -> Result<Vec<u8>> {
    let Some(password) = password else {
        bail!("its certificates are encrypted, and without -Djavax.net.ssl.trustStorePassword Java sees none of them");
    };
    let algorithm = below(part, &[1, 0, 1, 1]).and_then(|algorithm| algorithm.to_der().ok()).context(DAMAGED)?;
    let encrypted = below(part, &[1, 0, 1, 2]).context(DAMAGED)?;
    let unknown = "it is encrypted in a way that proxytrace does not read: `keytool -list` shows what it holds";
    let scheme = EncryptionScheme::from_der(&algorithm).ok().context(unknown)?;
    let derivation = scheme.pbes2().and_then(|parameters| parameters.kdf.pbkdf2()).context(unknown)?;
    *iterations = iterations.saturating_add(derivation.iteration_count);
    ensure!(*iterations <= MAX_ITERATIONS, "its encryption takes more than {MAX_ITERATIONS} rounds");
    scheme.decrypt(password, encrypted.value()).ok().context(WRONG_PASSWORD)
}

fn trusted_in_bags(bags: &[u8]) -> Option<Vec<Vec<u8>>> {
    let mut certificates = Vec::new();
    for bag in values(at(bags, &[])?.value())? {
        let attributes = below(bag, &[2]).and_then(|attributes| values(attributes.value())).unwrap_or_default();
        let has = |name| attributes.iter().any(|attribute| is_identifier(below(*attribute, &[0]), name));
        if is_identifier(below(bag, &[0]), CERTIFICATE_BAG) && (has(TRUSTED_KEY_USAGE) || has(LOCAL_KEY_ID)) {
            certificates.push(below(bag, &[1, 0, 1, 0])?.value().to_vec());
        }
    }
    Some(certificates)
}
