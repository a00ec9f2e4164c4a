//! Certificates and settings for TLS.
