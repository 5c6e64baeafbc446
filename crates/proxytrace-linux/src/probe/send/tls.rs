//! A TLS handshake that takes any certificate, so that it can be judged afterwards, for each consumer.

use std::{
    io::{self, Read, Write},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
};

use proxytrace_core::{event::TlsVersion, target::Host};
use rustls::{
    AlertDescription, ClientConfig, ClientConnection, DigitallySignedStruct, Error, SignatureScheme, StreamOwned,
    client::{
        ResolvesClientCert,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    },
    crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms, ring},
    pki_types::{CertificateDer, ServerName, UnixTime},
    sign::CertifiedKey,
};

use super::{http::Head, wire::Stream};

/// A server's own certificate first.
pub type Chain = Vec<CertificateDer<'static>>;

/// What a server showed of itself, also where the handshake then failed.
#[derive(Clone, Default)]
pub struct Handshake {
    pub version: Option<TlsVersion>,
    pub has_legacy_renegotiation: bool,
    pub chain: Chain,
    pub asked_for_certificate: bool,
    /// The status, if the hello was answered in plain HTTP.
    pub plain_status: Option<u16>,
}

#[derive(Debug)]
struct Recorder {
    chain: Mutex<Chain>,
    was_asked_for_certificate: AtomicBool,
    algorithms: WebPkiSupportedAlgorithms,
}

#[allow(deprecated, reason = "it lacks post-quantum key exchange, which every server still does without")]
pub fn provider() -> CryptoProvider {
    ring::default_provider()
}

pub fn server_name(host: &Host) -> io::Result<ServerName<'static>> {
    ServerName::try_from(host.name().map_or(host.to_string(), str::to_owned)).map_err(io::Error::other)
}

pub fn handshake(mut stream: Stream, host: &Host) -> (Handshake, io::Result<Stream>) {
    let provider = provider();
    let recorder = Arc::new(Recorder {
        chain: Mutex::default(),
        was_asked_for_certificate: AtomicBool::new(false),
        algorithms: provider.signature_verification_algorithms,
    });
    let mut received = Vec::new();
    let secure = || -> io::Result<Stream> {
        let builder = ClientConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions();
        let builder = builder.map_err(io::Error::other)?.dangerous().with_custom_certificate_verifier(recorder.clone());
        let config = builder.with_client_cert_resolver(recorder.clone());
        let mut session = ClientConnection::new(config.into(), server_name(host)?).map_err(io::Error::other)?;
        while session.is_handshaking() {
            session.complete_io(&mut Copying { stream: &mut stream, received: &mut received })?;
        }
        Ok(Box::new(StreamOwned::new(session, stream)))
    };
    let secured = secure();
    let hello = ServerHello::parse(&received);
    let handshake = Handshake {
        version: hello.map(|hello| hello.version),
        has_legacy_renegotiation: hello.is_some_and(|hello| hello.has_legacy_renegotiation),
        chain: recorder.chain.lock().map(|chain| chain.clone()).unwrap_or_default(),
        asked_for_certificate: recorder.was_asked_for_certificate.load(Ordering::Relaxed),
        plain_status: Head::parse(&received).map(|head| head.status),
    };
    (handshake, secured)
}

/// Whether the error is an alert with which a server turns away a client that has no certificate.
pub fn refuses_client(error: &io::Error) -> bool {
    use AlertDescription::{BadCertificate, CertificateRequired, HandshakeFailure};
    matches!(alert(error), Some(BadCertificate | CertificateRequired | HandshakeFailure))
}

/// The alert that the far side sent, if that is the error.
pub fn alert(error: &io::Error) -> Option<AlertDescription> {
    match error.get_ref()?.downcast_ref()? {
        Error::AlertReceived(alert) => Some(*alert),
        _ => None,
    }
}

/// Keeps the first bytes that are read, since rustls does not tell which extensions the server's hello had.
struct Copying<'a> {
    stream: &'a mut Stream,
    received: &'a mut Vec<u8>,
}

impl Read for Copying<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        const LONGEST_RECORD: usize = 17 << 10;
        let length = self.stream.read(buffer)?;
        if self.received.len() < LONGEST_RECORD {
            self.received.extend(&buffer[..length]);
        }
        Ok(length)
    }
}

impl Write for Copying<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}

#[derive(Clone, Copy)]
pub struct ServerHello {
    version: TlsVersion,
    pub has_legacy_renegotiation: bool,
}

impl ServerHello {
    const RENEGOTIATION_INFO: [u8; 2] = [0xff, 1];
    const SUPPORTED_VERSIONS: [u8; 2] = [0, 43];

    pub fn parse(received: &[u8]) -> Option<Self> {
        // The header of a handshake's record, and that of a server's hello.
        let [22, 3, _, _, _, 2, 0, high, low, rest @ ..] = received else { return None };
        let hello = rest.get(..usize::from(u16::from_be_bytes([*high, *low])))?;
        // The version and the random bytes come before the session's id, and the cipher and compression after it.
        let (id_length, rest) = hello.get(2 + 32..)?.split_first()?;
        let list = rest.get(usize::from(*id_length) + 2 + 1..)?;
        let mut extensions = list.get(2..).unwrap_or_default();
        let mut kinds = Vec::new();
        while let [first, second, high, low, rest @ ..] = extensions {
            kinds.push([*first, *second]);
            extensions = rest.get(usize::from(u16::from_be_bytes([*high, *low]))..)?;
        }
        if kinds.contains(&Self::SUPPORTED_VERSIONS) {
            return Some(Self { version: TlsVersion::V1_3, has_legacy_renegotiation: false });
        }
        Some(Self { version: TlsVersion::V1_2, has_legacy_renegotiation: !kinds.contains(&Self::RENEGOTIATION_INFO) })
    }
}

impl ResolvesClientCert for Recorder {
    fn resolve(&self, _: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        self.was_asked_for_certificate.store(true, Ordering::Relaxed);
        None
    }

    fn has_certs(&self) -> bool {
        false
    }
}

impl ServerCertVerifier for Recorder {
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
