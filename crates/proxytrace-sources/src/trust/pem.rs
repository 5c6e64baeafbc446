//! Reads a bundle as TLS libraries do: a block's first and last line must each stand alone.

use base64::{Engine, engine::general_purpose::STANDARD};

const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
const END: &str = "-----END CERTIFICATE-----";

#[derive(Default)]
pub struct Bundle {
    /// As DER.
    pub certificates: Vec<Vec<u8>>,
    /// The first line at which a certificate starts that cannot be read.
    pub damaged_line: Option<u32>,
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
                Ok(der) if line == END => bundle.certificates.push(der),
                _ => _ = bundle.damaged_line.get_or_insert(start),
            }
        }
        if line == BEGIN {
            open = Some((number, String::new()));
        } else if line.contains(BEGIN) && !line.starts_with('#') {
            bundle.damaged_line.get_or_insert(number);
        }
    }
    if let Some((start, _)) = open {
        bundle.damaged_line.get_or_insert(start);
    }
    bundle
}
