//! TLS for the load generator. The handshake blocks; records then travel through the ring.

use std::io::{BufRead, ErrorKind, Write};
use std::net::TcpStream;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use rustls::{ClientConfig, ClientConnection, RootCertStore, crypto};

/// A client that trusts only the certificate in this PEM file.
pub fn trusting(path: &Path) -> Result<Arc<ClientConfig>> {
    let certificate = CertificateDer::from_pem_file(path)
        .with_context(|| format!("cannot read a certificate from {}", path.display()))?;
    let mut roots = RootCertStore::empty();
    roots.add(certificate)?;
    #[expect(
        deprecated,
        reason = "handshakes are not timed, so their key exchange does not matter"
    )]
    let builder = ClientConfig::builder_with_provider(crypto::ring::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions()?;
    Ok(Arc::new(builder.with_root_certificates(roots).with_no_client_auth()))
}

pub struct Tunnel {
    session: ClientConnection,
    /// The connection's copy of the template, since the ring's buffer holds records.
    requests: Vec<u8>,
}

impl Tunnel {
    pub fn open(config: &Arc<ClientConfig>, socket: &mut TcpStream, text: &[u8]) -> Result<Self> {
        let mut session = ClientConnection::new(config.clone(), socket.peer_addr()?.ip().into())?;
        session.set_buffer_limit(None);
        socket.set_read_timeout(Some(super::SILENCE_LIMIT))?;
        session.complete_io(socket).context("the TLS handshake failed")?;
        Ok(Self { session, requests: text.to_vec() })
    }

    /// Replaces `records` with the encrypted range of the requests that `patch` returns.
    pub fn seal(
        &mut self,
        patch: impl FnOnce(&mut [u8]) -> Range<usize>,
        records: &mut Vec<u8>,
    ) -> Result<Range<usize>> {
        let batch = patch(&mut self.requests);
        self.session.writer().write_all(&self.requests[batch])?;
        records.clear();
        while self.session.wants_write() {
            self.session.write_tls(records)?;
        }
        Ok(0..records.len())
    }

    /// Decrypts `records`, and sums what `count` makes of each piece.
    pub fn unseal(
        &mut self,
        mut records: &[u8],
        mut count: impl FnMut(&[u8]) -> Result<u64>,
    ) -> Result<u64> {
        let mut total = 0;
        while !records.is_empty() {
            self.session.read_tls(&mut records)?;
            self.session.process_new_packets()?;
            let mut reader = self.session.reader();
            loop {
                let piece = match reader.fill_buf() {
                    Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                    piece => piece?,
                };
                anyhow::ensure!(!piece.is_empty(), "the server closed a connection");
                let length = piece.len();
                total += count(piece)?;
                reader.consume(length);
            }
        }
        Ok(total)
    }
}
