//! Finds the faults of a handshake that trusting the root authority does not cure, and knows who refuses each.

use proxytrace_core::{dialect::Client, event::TlsFlaw, trust::Runtime};
use x509_cert::{
    Certificate,
    der::{
        Decode,
        oid::{AssociatedOid, ObjectIdentifier},
    },
    ext::pkix::{AuthorityKeyIdentifier, KeyUsage},
};

use super::{certificate::Trust, tls::Handshake};

/// SHA-1 with RSA, in both of its spellings, and with ECDSA.
const SHA_1_SIGNATURES: [ObjectIdentifier; 3] = [
    ObjectIdentifier::new_unwrap("1.2.840.113549.1.1.5"),
    ObjectIdentifier::new_unwrap("1.3.14.3.2.29"),
    ObjectIdentifier::new_unwrap("1.2.840.10045.4.1"),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reaction {
    Accepts,
    /// It depends on a version or a build that is not known.
    Depends,
    Refuses,
}

enum Library {
    Go,
    OpenSsl,
    /// OpenSSL, with strict checks from Python 3.13.
    Python,
    Java,
    /// A program that is built with GnuTLS or with OpenSSL.
    Either,
    /// A shell, whose commands are mostly Go's and OpenSSL's, or a program that was not recognised.
    Unknown,
}

fn library(client: Option<Client>) -> Library {
    match client.and_then(Client::trust) {
        Some(Runtime::Go) => Library::Go,
        Some(Runtime::Curl | Runtime::Node | Runtime::Npm | Runtime::Dnf | Runtime::DotNet) => Library::OpenSsl,
        Some(Runtime::Python | Runtime::Requests | Runtime::Pip) => Library::Python,
        Some(Runtime::Java) => Library::Java,
        Some(_) => Library::Either,
        None => Library::Unknown,
    }
}

/// What a current release of the client does about the fault.
pub fn reaction(client: Option<Client>, flaw: TlsFlaw) -> Reaction {
    use Library::*;
    match (flaw, library(client)) {
        (TlsFlaw::NegativeSerial, Go | Unknown) => Reaction::Refuses,
        // Java allows SHA-1 under a private authority, and the probe cannot verify such a signature.
        (TlsFlaw::Sha1Signature, Java) => Reaction::Depends,
        (TlsFlaw::Sha1Signature | TlsFlaw::OwnAuthority, _) => Reaction::Refuses,
        (TlsFlaw::LegacyRenegotiation, OpenSsl | Python | Unknown) => Reaction::Refuses,
        (TlsFlaw::LegacyRenegotiation, Either) => Reaction::Depends,
        (TlsFlaw::NoAuthorityKeyId | TlsFlaw::NoKeyUsage, Python) => Reaction::Depends,
        _ => Reaction::Accepts,
    }
}

pub fn matters_without_verification(flaw: TlsFlaw) -> bool {
    matches!(flaw, TlsFlaw::NegativeSerial | TlsFlaw::LegacyRenegotiation)
}

pub fn of_handshake(handshake: &Handshake, trust: &Trust) -> Vec<TlsFlaw> {
    let sent: Vec<Certificate> = handshake.chain.iter().filter_map(|der| Certificate::from_der(der).ok()).collect();
    let stored_issuer = sent.last().and_then(|top| stored_issuer_of(top, trust));
    let path = path_below_root(&sent, trust);
    let mut authorities = sent.iter().skip(1).chain(&stored_issuer);
    let checks = [
        (TlsFlaw::NegativeSerial, sent.iter().any(has_negative_serial)),
        (TlsFlaw::Sha1Signature, path.iter().any(|own| SHA_1_SIGNATURES.contains(&own.signature_algorithm().oid))),
        (TlsFlaw::LegacyRenegotiation, handshake.has_legacy_renegotiation),
        (TlsFlaw::NoAuthorityKeyId, path.iter().any(|own| !has_extension(own, AuthorityKeyIdentifier::OID))),
        (TlsFlaw::NoKeyUsage, !path.is_empty() && authorities.any(|own| !has_extension(own, KeyUsage::OID))),
        (TlsFlaw::IssuerNotSent, sent.len() == 1 && path.len() == 1 && stored_issuer.is_none()),
    ];
    checks.into_iter().filter(|(_, is_present)| *is_present).map(|(flaw, _)| flaw).collect()
}

pub fn names_trusted_issuer(handshake: &Handshake, trust: &Trust) -> bool {
    let mut sent = handshake.chain.iter().filter_map(|der| Certificate::from_der(der).ok());
    sent.any(|certificate| stored_issuer_of(&certificate, trust).is_some())
}

/// The certificates whose signatures a client checks. Servers often send old cross-signed roots after those.
fn path_below_root<'a>(sent: &'a [Certificate], trust: &Trust) -> Vec<&'a Certificate> {
    let mut path = Vec::new();
    for certificate in sent {
        if certificate.tbs_certificate().issuer() == certificate.tbs_certificate().subject() {
            break;
        }
        path.push(certificate);
        if stored_issuer_of(certificate, trust).is_some() {
            break;
        }
    }
    path
}

fn stored_issuer_of(certificate: &Certificate, trust: &Trust) -> Option<Certificate> {
    let mut stored = trust.authorities.iter().filter_map(|der| Certificate::from_der(der).ok());
    stored.find(|own| own.tbs_certificate().subject() == certificate.tbs_certificate().issuer())
}

fn has_negative_serial(certificate: &Certificate) -> bool {
    certificate.tbs_certificate().serial_number().as_bytes().first().is_some_and(|first| *first >= 0x80)
}

fn has_extension(certificate: &Certificate, id: ObjectIdentifier) -> bool {
    certificate.tbs_certificate().extensions().into_iter().flatten().any(|extension| extension.extn_id == id)
}
