//! Whether the node trusts a certificate, and if not, who issued it.

use std::{io::Read, time::SystemTime};

use proxytrace_core::{
    catalog::registries::{AUTHORITY_BUNDLES, AUTHORITY_DIRECTORIES},
    target::Host,
    text::{distinct, shorten},
};
use proxytrace_sources::{node::Root, settings::Files};
use rustls::{
    CertificateError, Error, RootCertStore,
    client::{verify_server_cert_signed_by_trust_anchor, verify_server_name},
    pki_types::{CertificateDer, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};
use x509_cert::{Certificate, der::Decode};

use super::tls::{Chain, provider, server_name};

const MAX_FILE_BYTES: u64 = 4 << 20;
const MAX_FILES: usize = 1024;
const LONGEST_NAME: usize = 160;

/// The authorities that someone trusts.
#[derive(Clone)]
pub struct Trust {
    authorities: Chain,
}

impl Trust {
    pub fn of_node(root: &Root) -> Self {
        let bundle = AUTHORITY_BUNDLES.into_iter().find(|path| root.exists(path)).map(str::to_owned);
        // An authority that is missed makes a certificate fail, which is a finding.
        let names = |directory| root.list(directory).names(&mut Vec::new());
        let in_directory = |directory| names(directory).into_iter().map(move |name| format!("{directory}/{name}"));
        let others = AUTHORITY_DIRECTORIES.into_iter().flat_map(in_directory).take(MAX_FILES);
        let paths: Vec<String> = bundle.into_iter().chain(others).collect();
        Self { authorities: Chain::new() }.with(root, &paths)
    }

    /// With the certificates in these files too.
    pub fn with(&self, root: &Root, paths: &[String]) -> Self {
        let mut all = self.authorities.clone();
        for file in paths.iter().filter_map(|path| root.open_file(path).ok()) {
            all.extend(CertificateDer::pem_reader_iter(file.take(MAX_FILE_BYTES)).map_while(Result::ok));
        }
        Self { authorities: distinct(all) }
    }

    /// Why a client with these authorities would turn the chain down.
    pub fn flaw(&self, chain: &Chain, host: &Host) -> Option<String> {
        let error = self.verify(chain, host).err()?;
        let Ok(own) = Certificate::from_der(&chain[0]) else {
            return Some("its certificate cannot be read".to_owned());
        };
        let issuer = shorten(&own.tbs_certificate().issuer().to_string(), LONGEST_NAME);
        let problem = match error {
            _ if !is_current(&own) => "it is not valid today: check the node's clock too".to_owned(),
            Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            ) => {
                format!("it is not for {host}")
            }
            _ if self.authorities.is_empty() => "the node has no trusted authorities at all".to_owned(),
            _ => "the node does not trust that".to_owned(),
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
            let algorithms = provider().signature_verification_algorithms.all;
            verify_server_cert_signed_by_trust_anchor(&own, &authorities, &chain[1..], UnixTime::now(), algorithms)?;
        }
        verify_server_name(&own, &server_name(host).map_err(|_| Error::UnsupportedNameType)?)
    }
}

fn is_current(certificate: &Certificate) -> bool {
    let validity = certificate.tbs_certificate().validity();
    (validity.not_before.to_system_time()..=validity.not_after.to_system_time()).contains(&SystemTime::now())
}
