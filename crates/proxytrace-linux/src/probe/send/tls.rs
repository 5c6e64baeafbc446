//! A TLS handshake that takes any certificate, so that it can be judged afterwards, for each consumer.

use std::{
    io::{self, Read, Write},
    sync::{Arc, Mutex},
};

use proxytrace_core::{
    event::{Connection, Outcome, Reply},
    target::Host,
};
use rustls::{
    AlertDescription, ClientConfig, ClientConnection, DigitallySignedStruct, Error, SignatureScheme, StreamOwned,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms, ring},
    pki_types::{CertificateDer, ServerName, UnixTime},
};

/// A server's own certificate first.
pub type Chain = Vec<CertificateDer<'static>>;

pub trait Duplex: Read + Write {}
impl<T: Read + Write> Duplex for T {}
pub type Stream = Box<dyn Duplex>;

#[derive(Debug)]
struct ChainRecorder {
    chain: Mutex<Chain>,
    algorithms: WebPkiSupportedAlgorithms,
}

#[allow(deprecated, reason = "it lacks post-quantum key exchange, which a handshake for a certificate does not need")]
pub fn provider() -> CryptoProvider {
    ring::default_provider()
}

pub fn server_name(host: &Host) -> io::Result<ServerName<'static>> {
    ServerName::try_from(host.name().map_or(host.to_string(), str::to_owned)).map_err(io::Error::other)
}

/// The server's certificates, also where it then asks for the client's and gives up.
pub fn handshake(mut stream: Stream, host: &Host) -> (Chain, io::Result<Stream>) {
    let provider = provider();
    let recorder =
        Arc::new(ChainRecorder { chain: Mutex::default(), algorithms: provider.signature_verification_algorithms });
    let secure = || -> io::Result<Stream> {
        let builder = ClientConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions();
        let builder = builder.map_err(io::Error::other)?.dangerous().with_custom_certificate_verifier(recorder.clone());
        let mut session = ClientConnection::new(builder.with_no_client_auth().into(), server_name(host)?)
            .map_err(io::Error::other)?;
        while session.is_handshaking() {
            session.complete_io(&mut stream)?;
        }
        Ok(Box::new(StreamOwned::new(session, stream)))
    };
    let secured = secure();
    (recorder.chain.lock().map(|chain| chain.clone()).unwrap_or_default(), secured)
}

/// Whether the server broke off because the probe has no certificate of its own.
pub fn wants_client_certificate(error: &io::Error) -> bool {
    use AlertDescription::{BadCertificate, CertificateRequired, HandshakeFailure};
    let cause = error.get_ref().and_then(|cause| cause.downcast_ref::<Error>());
    matches!(cause, Some(Error::AlertReceived(BadCertificate | CertificateRequired | HandshakeFailure)))
}

/// Notes that the client would break off, and why.
pub fn reject(connection: &mut Connection, flaw: String) {
    connection.outcome = Outcome::TlsAborted;
    connection.reply = Some(Reply { status: 200, error: Some(flaw), ..Reply::default() });
}

impl ServerCertVerifier for ChainRecorder {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        others: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Ok(mut chain) = self.chain.lock() {
            *chain = [own].into_iter().chain(others).map(|certificate| certificate.clone().into_owned()).collect();
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, own, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(message, own, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
