//! A throwaway certificate, and the flags that make a server listen with it.

use std::net::SocketAddr;
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::server::free_address;

const REQUEST: &str = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 \
    -subj /CN=skerry-bench -addext subjectAltName=IP:127.0.0.1 \
    -addext basicConstraints=critical,CA:FALSE -keyout key.pem -out cert.pem";

/// Where a server listens for TLS, and a client that trusts it.
pub struct Listener {
    pub address: SocketAddr,
    pub client: Arc<rustls::ClientConfig>,
    /// Holds the server's certificate and key.
    directory: TempDir,
}

impl Listener {
    pub fn new() -> Result<Self> {
        let directory = TempDir::with_prefix("skerry-bench-")?;
        let output = Command::new("openssl")
            .args(REQUEST.split(' '))
            .current_dir(&directory)
            .output()
            .context("cannot run openssl")?;
        let errors = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "openssl made no certificate: {errors}");
        let client = crate::load::tls::trusting(&directory.path().join("cert.pem"))?;
        Ok(Self { address: free_address()?, client, directory })
    }

    pub fn flags(&self) -> Vec<String> {
        let path = |name| self.directory.path().join(name).display().to_string();
        let settings = [
            ("--tls-port", self.address.port().to_string()),
            ("--tls-cert-file", path("cert.pem")),
            ("--tls-key-file", path("key.pem")),
            ("--tls-auth-clients", "no".to_owned()),
        ];
        settings.into_iter().flat_map(|(name, value)| [name.to_owned(), value]).collect()
    }
}
