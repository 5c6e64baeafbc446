//! Reads a bundle as TLS libraries do: a block's first and last line must each stand alone.

use base64::{Engine, engine::general_purpose::STANDARD};

use super::asn1;

const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
const END: &str = "-----END CERTIFICATE-----";

#[derive(Default)]
pub struct Bundle {
    /// As DER.
    pub certificates: Vec<Vec<u8>>,
    /// The first line at which a certificate starts that cannot be read.
    pub damaged_line: Option<u32>,
    /// How many of the certificates come before that line.
    pub before_damage: usize,
    /// The first line that only some libraries take for the start of a certificate.
    pub unclear_line: Option<u32>,
}

impl Bundle {
    fn note_damage(&mut self, line: u32) {
        if self.damaged_line.is_none() {
            self.damaged_line = Some(line);
            self.before_damage = self.certificates.len();
        }
    }
}

/// The certificates of a bundle, as DER.
pub fn pem_certificates(bytes: &[u8]) -> Vec<Vec<u8>> {
    parse(bytes).certificates
}

pub fn parse(bytes: &[u8]) -> Bundle {
    let mut bundle = Bundle::default();
    let mut open: Option<(u32, String)> = None;
    for (line, number) in String::from_utf8_lossy(bytes).lines().zip(1..) {
        let line = line.trim_end();
        if !line.contains("-----") {
            if let Some((_, body)) = &mut open {
                body.push_str(line.trim_start());
            }
            continue;
        }
        if let Some((start, body)) = open.take() {
            match STANDARD.decode(body) {
                Ok(der) if line == END && is_whole(&der) => bundle.certificates.push(der),
                _ => bundle.note_damage(start),
            }
        }
        if line == BEGIN {
            open = Some((number, String::new()));
        } else if line.contains("-----BEGIN ") && line.contains(" CERTIFICATE-----") && !line.starts_with('#') {
            bundle.unclear_line.get_or_insert(number);
        }
    }
    if let Some((start, _)) = open {
        bundle.note_damage(start);
    }
    bundle
}

/// Whether the bytes have a certificate's outline. A strict parser would refuse some public roots that clients take.
fn is_whole(der: &[u8]) -> bool {
    let has_signature = asn1::at(der, &[2]).is_some();
    let has_key = asn1::at(der, &[0, 5]).is_some();
    has_signature && has_key
}
