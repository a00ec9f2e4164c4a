//! Certificates made for one test, and a client that speaks TLS.

use std::fs;
use std::io::{self, BufReader, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use tempfile::TempDir;

use super::{Launch, PATIENCE, Reply, encode, words};

/// An authority, whose folder holds `ca.crt`, `server.crt` and `server.key`.
pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    dir: TempDir,
}

impl Authority {
    pub fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let authority = Self { issuer, dir: TempDir::new().unwrap() };
        fs::write(authority.path("ca.crt"), authority.issuer.pem()).unwrap();
        authority.issue("server");
        authority
    }

    pub fn path(&self, file: &str) -> String {
        self.dir.path().join(file).to_str().unwrap().to_owned()
    }

    /// Writes `NAME.crt` and `NAME.key`, for localhost and with that CN.
    pub fn issue(&self, name: &str) {
        let mut params = CertificateParams::new(["localhost".to_owned()]).unwrap();
        params.distinguished_name.push(DnType::CommonName, name);
        let key = KeyPair::generate().unwrap();
        let certificate = params.signed_by(&key, &self.issuer).unwrap();
        fs::write(self.path(&format!("{name}.crt")), certificate.pem()).unwrap();
        fs::write(self.path(&format!("{name}.key")), key.serialize_pem()).unwrap();
    }

    pub fn certificate(&self, name: &str) -> CertificateDer<'static> {
        CertificateDer::from_pem_file(self.path(&format!("{name}.crt"))).unwrap()
    }

    /// Adds the flags that serve TLS on `port`.
    pub fn serve(&self, launch: Launch, port: u16) -> Launch {
        launch
            .flags(&["--tls-port", &port.to_string(), "--tls-ca-cert-file", &self.path("ca.crt")])
            .flags(&["--tls-cert-file", &self.path("server.crt")])
            .flags(&["--tls-key-file", &self.path("server.key")])
    }

    /// For a client that trusts this authority, and may show a certificate from any.
    pub fn client(&self, identity: Option<(&Self, &str)>) -> Arc<ClientConfig> {
        let mut roots = RootCertStore::empty();
        roots.add(self.certificate("ca")).unwrap();
        let builder = ClientConfig::builder_with_provider(skerry::tls::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots);
        let Some((issuer, name)) = identity else { return builder.with_no_client_auth().into() };
        issuer.issue(name);
        let key = PrivateKeyDer::from_pem_file(issuer.path(&format!("{name}.key"))).unwrap();
        builder.with_client_auth_cert(vec![issuer.certificate(name)], key).unwrap().into()
    }
}

pub struct TlsClient(pub BufReader<StreamOwned<ClientConnection, TcpStream>>);

impl TlsClient {
    /// The handshake waits for the first request.
    pub fn connect(port: u16, config: &Arc<ClientConfig>) -> Self {
        let socket = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.set_write_timeout(Some(PATIENCE)).unwrap();
        let session = ClientConnection::new(config.clone(), "localhost".try_into().unwrap());
        Self(BufReader::new(StreamOwned::new(session.unwrap(), socket)))
    }

    pub fn session(&mut self) -> &mut ClientConnection {
        &mut self.0.get_mut().conn
    }

    pub fn try_write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.get_mut().write_all(bytes)?;
        self.0.get_mut().flush()
    }

    #[track_caller]
    pub fn read(&mut self) -> Reply {
        Reply::read(&mut self.0).expect("the server replies")
    }

    pub fn try_call(&mut self, line: &str) -> io::Result<Reply> {
        self.try_write(&encode(&words(line)))?;
        Reply::read(&mut self.0)
    }

    #[track_caller]
    pub fn call(&mut self, line: &str) -> Reply {
        self.try_call(line).expect("the server replies")
    }
}
