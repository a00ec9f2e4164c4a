//! The directives that hold credentials.

use super::file::lines;
use crate::text::words;

pub const SECRET_SETTINGS: [&str; 7] = [
    "requirepass",
    "masterauth",
    "masteruser",
    "primaryauth",
    "primaryuser",
    "tls-key-file-pass",
    "tls-client-key-file-pass",
];

/// Whether a config file's text gives a credential, or a user with its passwords.
pub fn holds_secrets(text: &[u8]) -> bool {
    let is_secret = |name: &[u8]| {
        SECRET_SETTINGS.iter().chain(&["user"]).any(|it| it.as_bytes().eq_ignore_ascii_case(name))
    };
    let mut directives = lines(text).filter_map(|(_, line)| words::split(line.ok()?));
    directives
        .any(|it| matches!(&it[..], [name, value, ..] if is_secret(name) && !value.is_empty()))
}
