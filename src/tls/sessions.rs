//! The sessions that clients may resume: rustls's cache, with an age limit added.

use std::sync::Arc;
use std::time::Instant;

use rustls::server::{ServerSessionMemoryCache, StoresServerSessions};

use crate::config::Config;

/// The cache reserves its room at once, so even "no limit" needs one.
const MOST_SESSIONS: usize = 1 << 20;

#[derive(Debug)]
pub struct Cache {
    /// Each value ends with the millisecond at which it expires.
    sessions: Arc<ServerSessionMemoryCache>,
    began: Instant,
    lifetime_ms: u64,
}

impl Cache {
    pub fn new(config: &Config) -> Self {
        let size = match config.tls_session_cache_size {
            0 => MOST_SESSIONS,
            size => size.min(MOST_SESSIONS),
        };
        let lifetime_ms = config.tls_session_cache_timeout * 1000;
        // It evicts on becoming full, so it holds one fewer than it is told.
        let sessions = ServerSessionMemoryCache::new(size + 1);
        Self { sessions, began: Instant::now(), lifetime_ms }
    }

    fn now_ms(&self) -> u64 {
        self.began.elapsed().as_millis() as u64
    }

    fn unless_expired(&self, stored: Vec<u8>) -> Option<Vec<u8>> {
        let (session, expiry) = stored.split_last_chunk()?;
        (self.now_ms() < u64::from_le_bytes(*expiry)).then(|| session.to_vec())
    }
}

impl StoresServerSessions for Cache {
    fn put(&self, key: Vec<u8>, mut session: Vec<u8>) -> bool {
        session.extend((self.now_ms() + self.lifetime_ms).to_le_bytes());
        self.sessions.put(key, session)
    }

    fn get(&self, key: &[u8]) -> Option<Vec<u8>> {
        self.unless_expired(self.sessions.get(key)?)
    }

    fn take(&self, key: &[u8]) -> Option<Vec<u8>> {
        self.unless_expired(self.sessions.take(key)?)
    }

    fn can_cache(&self) -> bool {
        true
    }
}
