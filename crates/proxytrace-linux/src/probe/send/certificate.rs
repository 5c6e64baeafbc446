//! Whether a set of trusted certificates accepts a server's, and if not, who issued that.

use std::time::SystemTime;

use proxytrace_core::{
    event::{TlsFlaw, TrustStore},
    target::Host,
    text::{printable, shorten},
};
use rustls::{
    CertificateError, Error, RootCertStore,
    client::{verify_server_cert_signed_by_trust_anchor, verify_server_name},
    pki_types::{CertificateDer, UnixTime},
    server::ParsedCertificate,
};
use x509_cert::{Certificate, der::Decode};

use super::tls::{Chain, provider, server_name};

const LONGEST_NAME: usize = 160;

/// The certificates that a consumer trusts.
#[derive(Default)]
pub struct Trust {
    /// The consumer's name.
    pub owner: String,
    pub authorities: Vec<CertificateDer<'static>>,
    /// It may or may not trust these, because it is not certain which store it reads.
    pub possible: Vec<CertificateDer<'static>>,
    /// It would trust these if it were started now.
    pub after_restart: Vec<CertificateDer<'static>>,
    pub verifies_servers: bool,
    /// Where the certificates come from. Python can have two stores.
    pub stores: Vec<TrustStore>,
}

impl Trust {
    /// Whether the consumer's verdict on this chain rests on nothing unknown.
    pub fn is_certain_of(&self, chain: &Chain, host: &Host) -> bool {
        if self.verify(chain, host, &[]).is_ok() {
            return true;
        }
        let is_whole = self.stores.iter().all(|store| store.problems.is_empty());
        is_whole && self.verify(chain, host, &self.possible).is_err()
    }

    /// Why a client with these authorities would turn the chain down.
    pub fn flaw(&self, chain: &Chain, host: &Host) -> Option<String> {
        self.verify(chain, host, &self.possible).err()?;
        let Some(issuer) = issuer(chain) else { return Some("its certificate cannot be read".to_owned()) };
        let problem = match self.defect(chain, host) {
            Some(TlsFlaw::OutOfDate) => "it is not valid today".to_owned(),
            Some(TlsFlaw::WrongName) => format!("it is not for {host}"),
            _ if self.verify(chain, host, &self.after_restart).is_ok() => {
                format!("{} started before the change that trusts it, so it needs a restart", self.owner)
            }
            _ if self.authorities.is_empty() && !self.has_built_in_roots() => {
                format!("{} has no trusted authorities at all", self.owner)
            }
            _ => format!("{} does not trust that", self.owner),
        };
        Some(format!("its certificate was issued by \"{issuer}\", and {problem}"))
    }

    /// Why the chain is turned down, if a further authority would not help.
    pub fn defect(&self, chain: &Chain, host: &Host) -> Option<TlsFlaw> {
        use CertificateError::*;
        let Err(Error::InvalidCertificate(error)) = self.verify(chain, host, &self.possible) else { return None };
        match error {
            _ if Certificate::from_der(&chain[0]).is_ok_and(|own| !is_current(&own)) => Some(TlsFlaw::OutOfDate),
            Expired | ExpiredContext { .. } | NotValidYet | NotValidYetContext { .. } => Some(TlsFlaw::OutOfDate),
            NotValidForName | NotValidForNameContext { .. } => Some(TlsFlaw::WrongName),
            _ => None,
        }
    }

    fn has_built_in_roots(&self) -> bool {
        self.stores.iter().any(|store| store.has_built_in_roots)
    }

    /// Verifies the chain as if the consumer trusted the `further` authorities too.
    fn verify(&self, chain: &Chain, host: &Host, further: &[CertificateDer<'static>]) -> Result<(), Error> {
        let trusted = || self.authorities.iter().chain(further);
        let own = ParsedCertificate::try_from(&chain[0])?;
        // Go and OpenSSL take a server's own certificate from the store, even if that is an authority's.
        let is_stored = trusted().any(|stored| *stored == chain[0])
            && Certificate::from_der(&chain[0]).is_ok_and(|own| is_current(&own));
        if !is_stored {
            let mut authorities = RootCertStore::empty();
            authorities.add_parsable_certificates(trusted().cloned());
            if self.has_built_in_roots() {
                authorities.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned());
            }
            verify_path(chain, &authorities)?;
        }
        verify_server_name(&own, &server_name(host).map_err(|_| Error::UnsupportedNameType)?)
    }
}

fn verify_path(chain: &Chain, authorities: &RootCertStore) -> Result<(), Error> {
    let own = ParsedCertificate::try_from(&chain[0])?;
    let algorithms = provider().signature_verification_algorithms.all;
    verify_server_cert_signed_by_trust_anchor(&own, authorities, &chain[1..], UnixTime::now(), algorithms)
}

/// Whether the chain leads to one of Mozilla's roots, none of which may sign for an inspecting proxy.
pub fn is_public(chain: &Chain) -> bool {
    verify_path(chain, &RootCertStore { roots: webpki_roots::TLS_SERVER_ROOTS.to_vec() }).is_ok()
}

/// Whether the certificate has the key of one of Mozilla's roots.
pub fn is_public_root(certificate: &CertificateDer) -> bool {
    let mut parsed = RootCertStore::empty();
    parsed.add_parsable_certificates([certificate.clone()]);
    let Some(own) = parsed.roots.first() else { return false };
    webpki_roots::TLS_SERVER_ROOTS.iter().any(|root| root.subject_public_key_info == own.subject_public_key_info)
}

/// Who issued the server's own certificate.
pub fn issuer(chain: &Chain) -> Option<String> {
    let own = Certificate::from_der(chain.first()?).ok()?;
    Some(shorten(&printable(&own.tbs_certificate().issuer().to_string()), LONGEST_NAME))
}

fn is_current(certificate: &Certificate) -> bool {
    let validity = certificate.tbs_certificate().validity();
    (validity.not_before.to_system_time()..=validity.not_after.to_system_time()).contains(&SystemTime::now())
}
