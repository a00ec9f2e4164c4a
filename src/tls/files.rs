//! Certificates and keys, from PEM files.

use std::fs;
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use pkcs8::EncryptedPrivateKeyInfoRef;
use pkcs8::der::Document;
use rustls::RootCertStore;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

use super::certificate;
use crate::config::Config;

const ENCRYPTED_BEGIN: &str = "-----BEGIN ENCRYPTED PRIVATE KEY-----";
const ENCRYPTED_END: &str = "-----END ENCRYPTED PRIVATE KEY-----";
const CONVERT: &str = "convert it with `openssl pkcs8 -topk8 -v2 aes-256-cbc`";

pub fn server_identity(config: &Config, provider: &CryptoProvider) -> anyhow::Result<CertifiedKey> {
    let Config { tls_cert_file, tls_key_file, tls_key_file_pass, .. } = config;
    identity("tls", tls_cert_file, tls_key_file, tls_key_file_pass, provider)
}

/// The server's own serves as a client's too, unless another is set.
pub fn client_identity(config: &Config, provider: &CryptoProvider) -> anyhow::Result<CertifiedKey> {
    let Config { tls_client_cert_file, tls_client_key_file, tls_client_key_file_pass, .. } = config;
    if !is_set(tls_client_cert_file) {
        return server_identity(config, provider);
    }
    let password = tls_client_key_file_pass;
    identity("tls-client", tls_client_cert_file, tls_client_key_file, password, provider)
}

/// The authorities that a peer's certificate must come from.
pub fn authorities(config: &Config) -> anyhow::Result<RootCertStore> {
    let (file, dir) = (&config.tls_ca_cert_file, &config.tls_ca_cert_dir);
    ensure!(
        is_set(file) || is_set(dir),
        "tls-auth-clients and tls-replication need tls-ca-cert-file or tls-ca-cert-dir"
    );
    let mut store = RootCertStore::empty();
    if is_set(file) {
        load("tls-ca-cert-file", file, |text| {
            certificates(text)?.into_iter().try_for_each(|it| Ok(store.add(it)?))
        })?;
    }
    if is_set(dir) {
        let name = || format!("tls-ca-cert-dir {}", dir.display());
        for entry in fs::read_dir(dir).with_context(name)? {
            let path = entry.with_context(name)?.path();
            // As in OpenSSL, a certificate that merely lies in the directory is not trusted.
            if is_hashed_name(&path) {
                let found = load("tls-ca-cert-dir", &path, certificates)?;
                store.add_parsable_certificates(found);
            }
        }
        ensure!(!store.is_empty(), "{} has no certificate: run `openssl rehash` on it", name());
    }
    Ok(store)
}

/// Whether it is named as `openssl rehash` names its links: `9d66eef0.0`.
fn is_hashed_name(path: &Path) -> bool {
    let parts = path.file_name().and_then(|name| name.to_str()?.split_once('.'));
    parts.is_some_and(|(hash, serial)| {
        hash.len() == 8 && u32::from_str_radix(hash, 16).is_ok() && serial.parse::<u32>().is_ok()
    })
}

fn is_set(path: &Path) -> bool {
    !path.as_os_str().is_empty()
}

fn identity(
    prefix: &str,
    cert_file: &Path,
    key_file: &Path,
    password: &[u8],
    provider: &CryptoProvider,
) -> anyhow::Result<CertifiedKey> {
    let (public_key, chain) = load(&format!("{prefix}-cert-file"), cert_file, |text| {
        let chain = certificates(text)?;
        // Not rustls's own check, which would refuse the version 1 certificates that are common.
        Ok((certificate::public_key(&chain[0])?, chain))
    })?;
    let key = load(&format!("{prefix}-key-file"), key_file, |text| {
        Ok(provider.key_provider.load_private_key(private_key(text, password)?)?)
    })?;
    ensure!(
        key.public_key().is_some_and(|own| *own == *public_key),
        "{prefix}-key-file is not the key of the first certificate in {prefix}-cert-file"
    );
    Ok(CertifiedKey::new(chain, key))
}

/// Reads the file that a setting names. Any error names them both.
fn load<T>(
    setting: &str,
    path: &Path,
    parse: impl FnOnce(&str) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    ensure!(is_set(path), "{setting} is not set");
    let read = || {
        // A pipe or a device could hold the server for ever.
        ensure!(fs::metadata(path)?.is_file(), "it is not a file");
        let bytes = fs::read(path)?;
        let text = String::from_utf8_lossy(&bytes);
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        parse(&lines.flat_map(|line| [line, "\n"]).collect::<String>())
    };
    read().with_context(|| format!("{setting} {}", path.display()))
}

fn certificates(text: &str) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let chain = CertificateDer::pem_slice_iter(text.as_bytes()).collect::<Result<Vec<_>, _>>()?;
    ensure!(!chain.is_empty(), "it holds no PEM certificate");
    Ok(chain)
}

fn private_key(text: &str, password: &[u8]) -> anyhow::Result<PrivateKeyDer<'static>> {
    ensure!(!text.contains("Proc-Type: 4,ENCRYPTED"), "its encryption is obsolete: {CONVERT}");
    let Some((start, end)) = text.find(ENCRYPTED_BEGIN).zip(text.rfind(ENCRYPTED_END)) else {
        return PrivateKeyDer::from_pem_slice(text.as_bytes())
            .context("it holds no PEM private key");
    };
    ensure!(!password.is_empty(), "it is encrypted, and no password is set for it");
    let section = text.get(start..end + ENCRYPTED_END.len()).unwrap_or_default();
    let (_, document) = Document::from_pem(section)?;
    let encrypted = EncryptedPrivateKeyInfoRef::try_from(document.as_bytes())
        .map_err(|cause| anyhow!("its encryption is not supported ({cause}): {CONVERT}"))?;
    let key = encrypted.decrypt(password).map_err(|cause| {
        anyhow!("cannot decrypt it ({cause}): check the password, or {CONVERT}")
    })?;
    Ok(PrivateKeyDer::Pkcs8(key.as_bytes().to_vec().into()))
}
