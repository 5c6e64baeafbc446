//! Whether a set of trusted certificates accepts a server's, and if not, who issued that.

use std::time::SystemTime;

use proxytrace_core::{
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
#[derive(Clone)]
pub struct Trust {
    pub authorities: Vec<CertificateDer<'static>>,
    /// Whose they are, as the subject of a sentence, such as "the node".
    pub owner: String,
}

impl Trust {
    /// Why a client with these authorities would turn the chain down.
    pub fn flaw(&self, chain: &Chain, host: &Host) -> Option<String> {
        let error = self.verify(chain, host).err()?;
        let Ok(own) = Certificate::from_der(&chain[0]) else {
            return Some("its certificate cannot be read".to_owned());
        };
        let issuer = issuer(chain)?;
        let problem = match error {
            _ if !is_current(&own) => "it is not valid today: check the node's clock too".to_owned(),
            Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            ) => {
                format!("it is not for {host}")
            }
            _ if self.authorities.is_empty() => format!("{} has no trusted authorities at all", self.owner),
            _ => format!("{} does not trust that", self.owner),
        };
        Some(format!("its certificate was issued by \"{issuer}\", and {problem}"))
    }

    fn verify(&self, chain: &Chain, host: &Host) -> Result<(), Error> {
        let own = ParsedCertificate::try_from(&chain[0])?;
        // Go and OpenSSL take a server's own certificate from the store, even if that is an authority's.
        let is_stored =
            self.authorities.contains(&chain[0]) && Certificate::from_der(&chain[0]).is_ok_and(|own| is_current(&own));
        if !is_stored {
            let mut authorities = RootCertStore::empty();
            authorities.add_parsable_certificates(self.authorities.iter().cloned());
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

/// Who issued the server's own certificate.
pub fn issuer(chain: &Chain) -> Option<String> {
    let own = Certificate::from_der(chain.first()?).ok()?;
    Some(shorten(&printable(&own.tbs_certificate().issuer().to_string()), LONGEST_NAME))
}

fn is_current(certificate: &Certificate) -> bool {
    let validity = certificate.tbs_certificate().validity();
    (validity.not_before.to_system_time()..=validity.not_after.to_system_time()).contains(&SystemTime::now())
}
