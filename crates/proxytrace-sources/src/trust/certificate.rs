//! What matters of one certificate.

use anyhow::{Result, anyhow};
use base64::{Engine, engine::general_purpose::STANDARD};
use proxytrace_core::{
    event::{Authority, UnixMillis},
    text::shorten,
};
use sha2::{Digest, Sha256};
use x509_cert::{
    certificate::Version,
    der::{Decode, Encode, asn1::ObjectIdentifier},
    ext::pkix::{AuthorityKeyIdentifier, BasicConstraints, ExtendedKeyUsage, KeyUsage, SubjectKeyIdentifier},
    time::Time,
};

const LONGEST_NAME: usize = 256;
const SERVER_AUTHENTICATION: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.6.1.5.5.7.3.1");
const NAME_CONSTRAINTS: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.5.29.30");

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Certificate {
    pub der: Vec<u8>,
    pub subject: String,
    pub issuer: String,
    /// The SHA-256 hash, as `openssl x509 -fingerprint` prints it.
    pub fingerprint: String,
    pub not_before: UnixMillis,
    pub not_after: UnixMillis,
    /// It may issue other certificates.
    pub is_authority: bool,
    /// No extended key usage keeps it from vouching for servers.
    is_for_servers: bool,
    /// The extension that limits the names it may vouch for, as DER.
    name_constraints: Option<Vec<u8>>,
    subject_der: Vec<u8>,
    public_key: Vec<u8>,
    key_id: Option<Vec<u8>>,
    issuer_key_id: Option<Vec<u8>>,
}

impl Certificate {
    pub fn parse(der: &[u8]) -> Result<Self> {
        let invalid = |error| anyhow!("it is not a valid certificate ({error})");
        let certificate = x509_cert::Certificate::from_der(der).map_err(invalid)?;
        let fields = certificate.tbs_certificate();
        let is_ca = match fields.get_extension::<BasicConstraints>().map_err(invalid)? {
            Some((_, constraints)) => constraints.ca,
            // Version 1 has no extensions, and clients take such a root for an authority.
            None => fields.version() == Version::V1 && fields.subject() == fields.issuer(),
        };
        let usage = fields.get_extension::<KeyUsage>().ok().flatten();
        let key_id = fields.get_extension::<SubjectKeyIdentifier>().ok().flatten();
        let issuer_key_id = fields.get_extension::<AuthorityKeyIdentifier>().ok().flatten();
        let purposes = fields.get_extension::<ExtendedKeyUsage>().ok().flatten();
        let constraints =
            fields.extensions().into_iter().flatten().find(|extension| extension.extn_id == NAME_CONSTRAINTS);
        let millis = |time: Time| time.to_unix_duration().as_millis() as UnixMillis;
        let pairs: Vec<String> = Sha256::digest(der).iter().map(|byte| format!("{byte:02X}")).collect();
        Ok(Self {
            der: der.to_vec(),
            subject: shorten(&fields.subject().to_string(), LONGEST_NAME),
            issuer: shorten(&fields.issuer().to_string(), LONGEST_NAME),
            fingerprint: pairs.join(":"),
            not_before: millis(fields.validity().not_before),
            not_after: millis(fields.validity().not_after),
            is_authority: is_ca && usage.is_none_or(|(_, usage)| usage.key_cert_sign()),
            is_for_servers: purposes.is_none_or(|(_, purposes)| purposes.0.contains(&SERVER_AUTHENTICATION)),
            name_constraints: constraints.map(|extension| extension.extn_value.as_bytes().to_vec()),
            subject_der: fields.subject().to_der().map_err(invalid)?,
            public_key: fields.subject_public_key_info().subject_public_key.raw_bytes().to_vec(),
            key_id: key_id.map(|(_, id)| id.0.as_bytes().to_vec()),
            issuer_key_id: issuer_key_id.and_then(|(_, id)| Some(id.key_identifier?.as_bytes().to_vec())),
        })
    }

    pub fn is_root(&self) -> bool {
        self.is_issued_by(self)
    }

    /// Whether it names the other as its issuer. No signature is checked.
    pub fn is_issued_by(&self, other: &Self) -> bool {
        let has_other_key = matches!((&self.issuer_key_id, &other.key_id), (Some(named), Some(own)) if named != own);
        self.issuer == other.subject && !has_other_key
    }

    /// Whether OpenSSL may take one for the other. It tells two authorities of one name apart only by their Subject Key
    /// Identifiers, and tries no second one after a wrong signature.
    pub fn is_mistaken_for(&self, other: &Self) -> bool {
        let have_own_ids = matches!((&self.key_id, &other.key_id), (Some(own), Some(others)) if own != others);
        self.subject == other.subject && self.public_key != other.public_key && !have_own_ids
    }

    /// Whether a store that holds the certificate `der` trusts what this authority signs.
    pub(super) fn is_trusted_through(&self, der: &[u8], now: UnixMillis) -> bool {
        if der == self.der {
            return true;
        }
        // Parsing takes long, and most certificates of a store have nothing to do with this one.
        let holds = |bytes: &[u8]| memchr::memmem::find(der, bytes).is_some();
        let may_be_issuer = !self.is_root() && self.issuer_key_id.as_deref().is_some_and(holds);
        if !may_be_issuer && !holds(&self.public_key) {
            return false;
        }
        let Ok(stored) = Self::parse(der) else { return false };
        // A renewed authority keeps its name and its key.
        let is_same = stored.subject == self.subject && stored.public_key == self.public_key;
        if is_same && self.is_limited_in(&stored) {
            return false;
        }
        let can_vouch = stored.is_authority && stored.is_for_servers && now <= stored.not_after;
        (is_same || self.is_issued_by(&stored)) && can_vouch
    }

    /// Whether this copy of the authority may vouch for less than the authority itself.
    fn is_limited_in(&self, copy: &Self) -> bool {
        !copy.is_for_servers || (copy.name_constraints.is_some() && copy.name_constraints != self.name_constraints)
    }

    /// Whether a client that looks for this authority by its name may settle on the certificate `der`, and then fail.
    pub(super) fn may_be_hidden_by(&self, der: &[u8]) -> bool {
        if der == self.der || memchr::memmem::find(der, &self.subject_der).is_none() {
            return false;
        }
        let Ok(stored) = Self::parse(der) else { return false };
        let is_copy = stored.subject == self.subject && stored.public_key == self.public_key;
        // Clients prefer one that has not expired.
        let has_expired = stored.not_after < self.not_before;
        !has_expired && (self.is_mistaken_for(&stored) || (is_copy && self.is_limited_in(&stored)))
    }

    /// The certificate as every reader takes it.
    pub fn pem(&self) -> String {
        pem_of(&self.der)
    }

    /// The certificate as a trace stores it.
    pub fn authority(&self) -> Authority {
        Authority {
            subject: self.subject.clone(),
            fingerprint: self.fingerprint.clone(),
            expires: self.not_after,
            is_root: self.is_root(),
        }
    }
}

/// It takes any bytes, so that a bundle can be copied with certificates that [`Certificate::parse`] refuses.
pub fn pem_of(der: &[u8]) -> String {
    let lines: Vec<String> = der.chunks(48).map(|chunk| STANDARD.encode(chunk)).collect();
    format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", lines.join("\n"))
}
