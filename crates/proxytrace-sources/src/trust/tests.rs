//! The certificates in `tests/data/authorities/` were made with OpenSSL and keytool, and are valid for a century.

use std::{fs, path::PathBuf};

use proxytrace_core::event::UnixMillis;

use super::{Certificate, keystore_certificates, parse_authorities, pem, pem_certificates};
use crate::settings::testing::damaged;

/// 2040.
const NOW: UnixMillis = 2_208_988_800_000;

fn sample(name: &str) -> Vec<u8> {
    fs::read(PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../tests/data/authorities").join(name)).unwrap()
}

fn text(name: &str) -> String {
    String::from_utf8(sample(name)).unwrap()
}

fn der(name: &str) -> Vec<u8> {
    pem_certificates(&sample(name)).remove(0)
}

fn refusal(bytes: &[u8], now: UnixMillis) -> String {
    parse_authorities(bytes, now).unwrap_err().to_string()
}

#[test]
fn an_authority_is_read_however_it_was_saved() {
    let pem = text("root.crt");
    let utf16 = |to_bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{pem}").encode_utf16().flat_map(to_bytes).collect();
    let bare: String = pem.lines().filter(|line| !line.starts_with('-')).collect();
    let texts = [
        pem.clone(),
        pem.replace('\n', "\r\n"),
        pem.replace('\n', "\r"),
        pem.replace('\n', " "),
        pem.replace('\n', "\\n"),
        pem.replace('\n', "\n    "),
        format!("\u{feff}{pem}\u{feff}{pem}"),
        format!("0 s:CN = Root\n{}{}", pem.trim_end(), pem.trim_end()),
        bare,
        text("root.trusted"),
    ];
    let binary =
        [utf16(u16::to_le_bytes), utf16(u16::to_be_bytes), der("root.crt"), [der("root.crt"), b"\r\n".into()].concat()];
    for bytes in texts.map(String::into_bytes).into_iter().chain(binary) {
        let [authority] = &parse_authorities(&bytes, NOW).unwrap()[..] else { panic!() };
        assert_eq!(authority.subject, "CN=Example Corp Root,O=Example Corp");
        assert_eq!(format!("sha256 Fingerprint={}\n", authority.fingerprint), text("root.fingerprint"));
        assert_eq!(authority.pem(), pem);
    }
}

#[test]
fn a_chain_is_read_from_a_bundle_and_from_pkcs7() {
    for bytes in [[sample("issuing.crt"), sample("root.crt")].concat(), sample("chain.p7b"), sample("chain.p7c")] {
        let mut chain = parse_authorities(&bytes, NOW).unwrap();
        chain.sort_by_key(Certificate::is_root);
        assert_eq!(chain.iter().map(Certificate::is_root).collect::<Vec<_>>(), [false, true]);
        assert!(chain[0].is_issued_by(&chain[1]));
    }
}

#[test]
fn what_is_no_valid_authority_is_refused_with_the_reason() {
    let key = |label: &str| format!("-----BEGIN {label}-----\nc2VjcmV0\n-----END {label}-----\n");
    let root = text("root.crt");
    let cases: [(Vec<u8>, &str); 12] = [
        (format!("{root}{}", key("PRIVATE KEY")).into(), "private key"),
        (key("ENCRYPTED PRIVATE KEY").into(), "private key"),
        (vec![0x30, 0x06, 0x02, 0x01, 0x01, 0x04, 0x01, 0x07], "private key"),
        (key("CERTIFICATE REQUEST").into(), "CERTIFICATE REQUEST, which is no certificate"),
        (
            sample("leaf.crt"),
            "leaf certificate, not an authority\nhelp: give only the authority that issued it, \"CN=Example Corp Issuing",
        ),
        ([sample("leaf.crt"), sample("root.crt")].concat(), "\"CN=www.example.com\" is a leaf"),
        (sample("store.p12"), "keystore"),
        (sample("store.jks"), "keystore"),
        (root[..root.len() / 2].into(), "cut short"),
        (der("root.crt")[..200].into(), "cut short"),
        (b"<html>blocked</html>".into(), "no certificate"),
        (vec![b' '; 2 << 20], "larger than 1 MiB"),
    ];
    for (bytes, reason) in cases {
        let message = refusal(&bytes, NOW);
        assert!(message.contains(reason) && message.contains("\nhelp: ") && !message.contains("c2Vj"), "{message}");
    }
    assert!(refusal(root.as_bytes(), NOW * 3).contains("expired on 21"));
    assert!(refusal(root.as_bytes(), 0).contains("is not valid before 20"));
}

#[test]
fn a_keystore_has_what_java_sees_in_it() {
    let root = vec![der("root.crt")];
    let read = |name, password| keystore_certificates(&sample(name), password).map_err(|error| error.to_string());
    assert_eq!(read("store.jks", None), Ok(root.clone()));
    assert_eq!(read("store.p12", Some("changeit")), Ok(root.clone()));
    assert_eq!(read("open.p12", None), Ok(root));
    assert_eq!(read("openssl.p12", Some("changeit")), Ok(Vec::new()));
    assert!(read("store.p12", None).unwrap_err().contains("trustStorePassword"));
    assert!(read("store.p12", Some("wrong")).is_err());
    assert!(read("root.crt", None).unwrap_err().contains("not a valid JKS"));
}

#[test]
fn a_bundle_that_was_joined_without_a_line_end_is_damaged() {
    let bundle = pem::parse(format!("{}{}", text("root.crt").trim_end(), text("issuing.crt")).as_bytes());
    assert_eq!((bundle.certificates.len(), bundle.damaged_line), (0, Some(1)));
}

#[test]
fn no_damage_breaks_a_reader() {
    let mut random = fastrand::Rng::with_seed(21);
    let samples = ["root.crt", "chain.p7b", "chain.p7c", "store.jks", "open.p12"].map(sample);
    for mut bytes in samples.into_iter().chain([der("root.crt")]).cycle().zip(0..3000).map(|(bytes, _)| bytes) {
        let index = random.usize(..bytes.len());
        match (random.u8(..3), str::from_utf8(&bytes)) {
            (0, _) => drop(bytes.drain(index..)),
            (1, Ok(text)) => bytes = damaged(text, &mut random).into_bytes(),
            _ => bytes[index] = random.u8(..),
        }
        for authority in parse_authorities(&bytes, NOW).unwrap_or_default() {
            assert!(authority.is_authority);
            assert_eq!(pem_certificates(authority.pem().as_bytes()), [authority.der]);
        }
        assert!(keystore_certificates(&bytes, None).unwrap_or_default().len() <= 1);
        assert!(pem_certificates(&bytes).len() <= 1);
    }
}
