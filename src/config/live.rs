//! CONFIG GET and CONFIG SET.

use std::collections::BTreeMap;

use super::Config;
use super::setting::{self, SETTINGS, Setting};
use crate::text::glob;

/// Why CONFIG SET changed nothing. The texts are Redis's, less the error code.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SetError {
    #[error("Unknown option or number of arguments for CONFIG SET - '{0}'")]
    Unknown(String),
    #[error("CONFIG SET failed (possibly related to argument '{name}') - {reason}")]
    Refused { name: String, reason: String },
}

impl SetError {
    pub fn refused(name: impl Into<String>, reason: impl Into<String>) -> Self {
        Self::Refused { name: name.into(), reason: reason.into() }
    }
}

impl Config {
    /// The names and values that match any of the patterns.
    pub fn get<'a>(
        &self,
        patterns: impl IntoIterator<Item = &'a [u8]>,
    ) -> Vec<(&'a [u8], Vec<u8>)> {
        let mut found = BTreeMap::new();
        for pattern in patterns {
            if let Some((name, setting)) = setting::find(pattern) {
                // An exact name comes back spelled as it was asked for.
                found.entry(name).or_insert((pattern, setting));
            } else if pattern.iter().any(|byte| b"*?[".contains(byte)) {
                for setting in SETTINGS.iter().filter(|setting| !setting.traits.hidden) {
                    let matches =
                        |name: &&str| glob::matches_ignoring_case(pattern, name.as_bytes());
                    for name in setting.names().filter(matches) {
                        found.entry(name).or_insert((name.as_bytes(), setting));
                    }
                }
            }
        }
        found.into_values().map(|(name, setting)| (name, (setting.write)(self))).collect()
    }

    /// These settings with all the changes made, or the first reason to make none.
    pub fn with_changes<'a>(
        &self,
        changes: impl IntoIterator<Item = (&'a [u8], &'a [u8])>,
        client_is_local: bool,
    ) -> Result<Self, SetError> {
        let may_set_protected = self.enable_protected_configs.allows(client_is_local);
        // Redis reports a fault in any name before a fault in any value.
        let mut accepted: Vec<(&str, &Setting, &[u8])> = Vec::new();
        for (typed, value) in changes {
            let typed_text = || String::from_utf8_lossy(typed).into_owned();
            let (name, setting) =
                setting::find(typed).ok_or_else(|| SetError::Unknown(typed_text()))?;
            let is_restated = setting.traits.restatable && (setting.write)(self) == value;
            let reason = if setting.traits.immutable && !is_restated {
                "can't set immutable config"
            } else if setting.traits.protected && !may_set_protected {
                "can't set protected config"
            } else if accepted.iter().any(|(earlier, ..)| *earlier == name) {
                "duplicate parameter"
            } else {
                accepted.push((name, setting, value));
                continue;
            };
            return Err(SetError::refused(typed_text(), reason));
        }
        let mut changed = self.clone();
        for (name, setting, value) in accepted {
            (setting.read)(&mut changed, value)
                .and_then(|()| setting.check_supported(&changed))
                .map_err(|reason| SetError::refused(name, reason))?;
        }
        Ok(changed)
    }
}
