//! Protocol versions and cipher suites, chosen by OpenSSL's names.

use std::sync::Arc;

use anyhow::{bail, ensure};
use rustls::crypto::ring::cipher_suite::*;
use rustls::crypto::{CryptoProvider, ring};
use rustls::version::{TLS12, TLS13};
use rustls::{SupportedCipherSuite, SupportedProtocolVersion};

use crate::config::Config;

/// A suite, and the words that select it: its name, then the groups that it is in.
type Named = (SupportedCipherSuite, &'static str);

static TLS13_SUITES: [Named; 3] = [
    (TLS13_AES_256_GCM_SHA384, "TLS_AES_256_GCM_SHA384"),
    (TLS13_CHACHA20_POLY1305_SHA256, "TLS_CHACHA20_POLY1305_SHA256"),
    (TLS13_AES_128_GCM_SHA256, "TLS_AES_128_GCM_SHA256"),
];

static TLS12_SUITES: [Named; 6] = [
    (
        TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,
        "ECDHE-ECDSA-AES256-GCM-SHA384 ECDSA aECDSA AES AES256 AESGCM",
    ),
    (TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384, "ECDHE-RSA-AES256-GCM-SHA384 aRSA AES AES256 AESGCM"),
    (
        TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256,
        "ECDHE-ECDSA-CHACHA20-POLY1305 ECDSA aECDSA CHACHA20",
    ),
    (TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256, "ECDHE-RSA-CHACHA20-POLY1305 aRSA CHACHA20"),
    (
        TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,
        "ECDHE-ECDSA-AES128-GCM-SHA256 ECDSA aECDSA AES AES128 AESGCM",
    ),
    (TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256, "ECDHE-RSA-AES128-GCM-SHA256 aRSA AES AES128 AESGCM"),
];

/// The groups that hold every one of `TLS12_SUITES`.
const EVERY_SUITE: &str = "DEFAULT ALL HIGH TLSv1.2 ECDH ECDHE EECDH kECDHE kEECDH";

pub fn versions(config: &Config) -> anyhow::Result<Vec<&'static SupportedProtocolVersion>> {
    let names = String::from_utf8_lossy(&config.tls_protocols);
    if names.trim().is_empty() {
        return Ok(vec![&TLS13, &TLS12]);
    }
    let mut versions = Vec::new();
    for name in names.split_whitespace() {
        match name.to_ascii_lowercase().as_str() {
            "tlsv1.3" => versions.push(&TLS13),
            "tlsv1.2" => versions.push(&TLS12),
            "tlsv1" | "tlsv1.1" => log::warn!("tls-protocols names {name}, which is never offered"),
            _ => bail!("tls-protocols takes TLSv1.2 and TLSv1.3, not {name:?}"),
        }
    }
    ensure!(!versions.is_empty(), "tls-protocols must include TLSv1.2 or TLSv1.3");
    Ok(versions)
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange, as docs/tls.md says")]
pub fn default_provider() -> CryptoProvider {
    ring::default_provider()
}

pub fn provider(config: &Config) -> anyhow::Result<Arc<CryptoProvider>> {
    let cipher_suites = [
        select("tls-ciphersuites", &config.tls_ciphersuites, &TLS13_SUITES)?,
        select("tls-ciphers", &config.tls_ciphers, &TLS12_SUITES)?,
    ];
    Ok(Arc::new(CryptoProvider { cipher_suites: cipher_suites.concat(), ..default_provider() }))
}

/// Follows an OpenSSL cipher list. As there, a word that is not known selects nothing.
fn select(
    setting: &str,
    list: &[u8],
    known: &[Named],
) -> anyhow::Result<Vec<SupportedCipherSuite>> {
    let list = if list.is_empty() { "ALL".into() } else { String::from_utf8_lossy(list) };
    let (mut chosen, mut banned) = (Vec::new(), Vec::new());
    for rule in list.split([':', ',', ' ']) {
        let groups = rule.trim_start_matches(['!', '-', '+']).split('+');
        let is_named = |words: &str| {
            let words = words.split(' ').chain(EVERY_SUITE.split(' '));
            groups.clone().all(|group| words.clone().any(|word| word == group))
        };
        for &(suite, _) in known.iter().filter(|(_, words)| is_named(words)) {
            match (rule.as_bytes()[0], chosen.iter().position(|&it| it == suite)) {
                (b'!', _) => banned.push(suite),
                (b'-', Some(at)) => _ = chosen.remove(at),
                (b'+', Some(at)) => chosen[at..].rotate_left(1),
                (b'-' | b'+', None) | (_, Some(_)) => {}
                (_, None) => chosen.push(suite),
            }
        }
    }
    chosen.retain(|suite| !banned.contains(suite));
    let names = known.iter().filter_map(|(_, words)| words.split(' ').next());
    ensure!(
        !chosen.is_empty(),
        "{setting} selects none of {}",
        names.collect::<Vec<_>>().join(":")
    );
    Ok(chosen)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cipher_lists_select_in_order() {
        for (list, expected) in [
            ("", &[0, 1, 2, 3, 4, 5][..]),
            ("DEFAULT:!MEDIUM", &[0, 1, 2, 3, 4, 5]),
            ("ECDHE-RSA-AES128-GCM-SHA256:DHE-RSA-AES256-SHA:CHACHA20", &[5, 2, 3]),
            ("!AES128:EECDH+AESGCM", &[0, 1]),
            ("HIGH:-aRSA:+AES256:aRSA+CHACHA20", &[2, 4, 0, 3]),
        ] {
            let expected: Vec<_> = expected.iter().map(|&at| TLS12_SUITES[at].0).collect();
            assert_eq!(select("", list.as_bytes(), &TLS12_SUITES).unwrap(), expected, "{list}");
        }
        assert!(select("", b"RC4:AES128-SHA", &TLS12_SUITES).is_err());
    }
}
