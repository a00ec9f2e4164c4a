//! What the table says about one directive.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::table::{self, Config};

pub(super) static SETTINGS: LazyLock<Vec<Setting>> = LazyLock::new(table::settings);

/// Finds a setting by its name or an alias, in any letter case. Also gives that name's spelling.
pub(super) fn find(name: &[u8]) -> Option<(&'static str, &'static Setting)> {
    static BY_NAME: LazyLock<HashMap<&str, &Setting>> = LazyLock::new(|| {
        SETTINGS.iter().flat_map(|row| row.names().map(move |name| (name, row))).collect()
    });
    let name = str::from_utf8(name).ok()?.to_ascii_lowercase();
    BY_NAME.get_key_value(name.as_str()).map(|(name, setting)| (*name, *setting))
}

pub(super) struct Setting {
    pub name: String,
    pub aliases: &'static [&'static str],
    pub default: Vec<u8>,
    pub read: fn(&mut Config, &[u8]) -> Result<(), String>,
    pub write: fn(&Config) -> Vec<u8>,
    /// Whether a line of a file may give several words.
    pub is_list: bool,
    pub traits: Traits,
}

impl Setting {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self.name.as_str()).chain(self.aliases.iter().copied())
    }

    /// Refuses a value that promises something the server does not do.
    pub fn check_supported(&self, config: &Config) -> Result<(), String> {
        match self.traits.support {
            Support::Needs(feature) if (self.write)(config) != self.default => Err(format!(
                "Skerry does not support {feature}, so the only value accepted is \"{}\"",
                self.default.escape_ascii()
            )),
            _ => Ok(()),
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Support {
    #[default]
    Works,
    NoEffect,
    Needs(&'static str),
}

/// The marks at the end of a row of the table.
#[derive(Clone, Copy, Default)]
pub(super) struct Traits {
    pub support: Support,
    pub immutable: bool,
    pub restatable: bool,
    pub protected: bool,
    pub hidden: bool,
    pub cumulative: bool,
}

impl Traits {
    /// Validated, stored and reported, but nothing reads it.
    pub fn no_effect(self) -> Self {
        Self { support: Support::NoEffect, ..self }
    }

    /// Any value but the default needs a feature that the server lacks.
    pub fn needs(self, feature: &'static str) -> Self {
        Self { support: Support::Needs(feature), ..self }
    }

    /// Fixed at start-up.
    pub fn immutable(self) -> Self {
        Self { immutable: true, ..self }
    }

    /// CONFIG SET takes its present value, though it is immutable. Tools that replay CONFIG GET
    /// skip only the immutable names that Redis has.
    pub fn restatable(self) -> Self {
        Self { restatable: true, ..self }
    }

    /// CONFIG SET needs `enable-protected-configs`.
    pub fn protected(self) -> Self {
        Self { protected: true, ..self }
    }

    /// CONFIG GET gives it by exact name only.
    pub fn hidden(self) -> Self {
        Self { hidden: true, ..self }
    }

    /// Each further line of a file adds to the value, and an empty one clears it.
    pub fn cumulative(self) -> Self {
        Self { cumulative: true, ..self }
    }
}

/// Defines `Config` and `settings` from rows of the form
/// `field | "alias": Type = "default", Syntax, trait, trait(argument);`.
macro_rules! settings {
    ($(
        $field:ident $(| $alias:literal)*: $type:ty = $default:expr, $syntax:expr
        $(, $mark:ident $(($argument:expr))?)*;
    )*) => {
        /// Every setting, each named as its directive.
        #[derive(Clone, Debug, PartialEq)]
        pub struct Config {
            /// The absolute path of the file named on the command line.
            pub config_file: Option<std::path::PathBuf>,
            /// Whether the user set `appendonly` at start-up.
            pub is_appendonly_given: bool,
            /// The working directory at start-up, from which relative paths in the file start.
            pub started_in: std::path::PathBuf,
            /// The `user` lines, less that word.
            pub users: Vec<super::Line>,
            /// The old and new names of the `rename-command` lines.
            pub renames: Vec<[Vec<u8>; 2]>,
            $(pub $field: $type,)*
        }

        impl Default for Config {
            fn default() -> Self {
                let mut config = Self {
                    config_file: None,
                    is_appendonly_given: false,
                    started_in: std::env::current_dir().unwrap_or_default(),
                    users: Vec::new(),
                    renames: Vec::new(),
                    $($field: Default::default(),)*
                };
                for setting in SETTINGS.iter() {
                    (setting.read)(&mut config, &setting.default).expect("defaults are valid");
                }
                config
            }
        }

        pub(super) fn settings() -> Vec<Setting> {
            vec![$(Setting {
                name: stringify!($field).replace('_', "-"),
                aliases: &[$($alias),*],
                default: $default.into(),
                read: |config, text| $syntax.read(text, &mut config.$field),
                write: |config| $syntax.write(&config.$field),
                is_list: Syntax::<$type>::is_list(&$syntax),
                traits: Traits::default()$(.$mark($($argument)?))*,
            }),*]
        }
    };
}

pub(super) use settings;
