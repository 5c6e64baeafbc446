//! Both ends of a real TLS connection, in one thread.

use std::{
    io::{self, Write},
    net::TcpStream,
    sync::Arc,
};

use rustls::{
    ClientConfig, ClientConnection, Connection, RootCertStore, ServerConfig, ServerConnection,
    client::Resumption,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};

pub struct Settings {
    client: Arc<ClientConfig>,
    server: Arc<ServerConfig>,
}

impl Settings {
    /// From `bench.crt` and `bench.key` in the current folder.
    #[allow(deprecated, reason = "a benchmark needs no post-quantum key exchange")]
    pub fn read() -> Self {
        let certificate = CertificateDer::from_pem_file("bench.crt").unwrap();
        let key = PrivateKeyDer::from_pem_file("bench.key").unwrap();
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let mut roots = RootCertStore::empty();
        roots.add(certificate.clone()).unwrap();
        let mut client = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots)
            .with_no_client_auth();
        client.resumption = Resumption::disabled();
        let server = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![certificate], key)
            .unwrap();
        Self { client: client.into(), server: server.into() }
    }
}

struct End {
    socket: TcpStream,
    tls: Connection,
}

impl End {
    fn send(&mut self, bytes: &[u8], to: &mut Self) {
        self.tls.writer().write_all(bytes).unwrap();
        let mut in_flight = 0;
        while self.tls.wants_write() {
            in_flight += self.tls.write_tls(&mut self.socket).unwrap();
        }
        while in_flight > 0 {
            in_flight -= to.tls.read_tls(&mut to.socket).unwrap();
            to.tls.process_new_packets().unwrap();
            // It always ends with "would block".
            let _ = io::copy(&mut to.tls.reader(), &mut io::sink());
        }
    }
}

pub struct Tunnel {
    client: End,
    server: End,
}

impl Tunnel {
    pub fn shake_hands((client, server): (TcpStream, TcpStream), settings: &Settings) -> Self {
        let end = |socket: TcpStream, tls: Connection| {
            socket.set_nodelay(true).unwrap();
            End { socket, tls }
        };
        let name = "bench.example".try_into().unwrap();
        let mut tunnel = Self {
            client: end(client, ClientConnection::new(settings.client.clone(), name).unwrap().into()),
            server: end(server, ServerConnection::new(settings.server.clone()).unwrap().into()),
        };
        while tunnel.server.tls.is_handshaking() {
            tunnel.exchange(b"", b"");
        }
        tunnel
    }

    pub fn exchange(&mut self, request: &[u8], reply: &[u8]) {
        self.client.send(request, &mut self.server);
        self.download(reply);
    }

    pub fn download(&mut self, bytes: &[u8]) {
        self.server.send(bytes, &mut self.client);
    }
}
