//! Turns the `tls-*` settings into rustls configurations. It reads files, and touches no socket.

mod certificate;
mod files;
mod primary;
mod sessions;
mod suites;

use std::sync::Arc;

use anyhow::Context;
pub use certificate::common_name;
use rustls::pki_types::ServerName;
use rustls::server::{NoServerSessionStorage, WebPkiClientVerifier};
use rustls::sign::SingleCertAndKey;
use rustls::{ClientConfig, ClientConnection, ServerConfig};
pub use suites::default_provider;

use crate::config::Config;

/// What `tls-port` serves.
#[derive(Clone)]
pub struct Serving {
    pub config: Arc<ServerConfig>,
    /// The Unix time at which its certificate expires.
    pub expiry: Option<u64>,
}

pub fn serving(config: &Config) -> anyhow::Result<Serving> {
    let provider = suites::provider(config)?;
    let verifier = if config.tls_auth_clients == "no" {
        WebPkiClientVerifier::no_client_auth()
    } else {
        let authorities = Arc::new(files::authorities(config)?);
        let strict = WebPkiClientVerifier::builder_with_provider(authorities, provider.clone());
        let is_optional = config.tls_auth_clients == "optional";
        // Like Redis, it names no authorities: a directory of them can overflow a handshake.
        if is_optional { strict.allow_unauthenticated() } else { strict }
            .clear_root_hint_subjects()
            .build()?
    };
    let identity = files::server_identity(config, &provider)?;
    let expiry = certificate::expiry(&identity.cert[0]);
    let mut server = ServerConfig::builder_with_provider(provider)
        .with_protocol_versions(&suites::versions(config)?)?
        .with_client_cert_verifier(verifier)
        .with_cert_resolver(Arc::new(SingleCertAndKey::from(identity)));
    server.ignore_client_order = config.tls_prefer_server_ciphers;
    server.session_storage = if config.tls_session_caching {
        Arc::new(sessions::Cache::new(config))
    } else {
        Arc::new(NoServerSessionStorage {})
    };
    Ok(Serving { config: Arc::new(server), expiry })
}

/// What a replica presents to its primary, and asks of it.
pub fn client_config(config: &Config) -> anyhow::Result<Arc<ClientConfig>> {
    let provider = suites::provider(config)?;
    let verifier = primary::Verifier::new(files::authorities(config)?, &provider);
    let identity = files::client_identity(config, &provider)?;
    let client = ClientConfig::builder_with_provider(provider)
        .with_protocol_versions(&suites::versions(config)?)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity)));
    Ok(Arc::new(client))
}

/// A session with the primary at `host`, before its handshake. It reads the files anew.
pub fn client_session(config: &Config, host: &str) -> anyhow::Result<ClientConnection> {
    let name = ServerName::try_from(host).with_context(|| format!("{host:?} is no host name"))?;
    Ok(ClientConnection::new(client_config(config)?, name.to_owned())?)
}
