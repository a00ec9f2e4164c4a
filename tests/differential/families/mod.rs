//! The command families. `template` explains the notation and `pools` the lower-case words.

mod bitmaps;
mod blocking;
mod expiry;
mod geo;
mod hash_expiry;
mod hashes;
mod hyperloglog;
mod keys;
mod lists;
mod sets;
mod sort;
mod sorted_sets;
mod streams;
mod strings;

use crate::check::Check;
use crate::spec::{Spec, spec};

pub struct Family {
    name: &'static str,
    /// A CONFIG SET that opens each round, choosing among default and tiny encoding limits.
    pub settings: Option<&'static str>,
    pub specs: &'static [Spec],
}

const ALL: &[Family] = &[
    Family { name: "strings", settings: None, specs: strings::SPECS },
    Family { name: "keys", settings: None, specs: keys::SPECS },
    Family { name: "expiry", settings: None, specs: expiry::SPECS },
    Family { name: "lists", settings: Some(lists::SETTINGS), specs: lists::SPECS },
    Family { name: "hashes", settings: Some(hashes::SETTINGS), specs: hashes::SPECS },
    Family { name: "hash-expiry", settings: None, specs: hash_expiry::SPECS },
    Family { name: "sets", settings: Some(sets::SETTINGS), specs: sets::SPECS },
    Family {
        name: "sorted-sets",
        settings: Some(sorted_sets::SETTINGS),
        specs: sorted_sets::SPECS,
    },
    Family { name: "bitmaps", settings: None, specs: bitmaps::SPECS },
    Family {
        name: "hyperloglog",
        settings: Some(hyperloglog::SETTINGS),
        specs: hyperloglog::SPECS,
    },
    Family { name: "geo", settings: Some(sorted_sets::SETTINGS), specs: geo::SPECS },
    Family { name: "streams", settings: Some(streams::SETTINGS), specs: streams::SPECS },
    Family { name: "sort", settings: None, specs: sort::SPECS },
    Family { name: "blocking", settings: None, specs: blocking::SPECS },
];

/// Mixed into every round, to give each family both protocols, several databases, keys of the
/// wrong type, and TTLs to keep or clear.
pub const COMMON: &[Spec] = &[
    spec("HELLO <2|3>").check(Check::SameType).never_mangled(),
    spec("SELECT db").seldom(),
    spec("SET key value").seldom(),
    spec("DEL key"),
    spec("PEXPIREAT key unix-millis"),
    spec("OBJECT ENCODING key").never_mangled().often(),
];

/// The families in a comma-separated list, or all of them.
pub fn named(names: Option<&str>) -> Vec<&'static Family> {
    let find = |name| {
        ALL.iter().find(|family| family.name == name).unwrap_or_else(|| {
            let known: Vec<_> = ALL.iter().map(|family| family.name).collect();
            panic!("there is no family named {name:?}; choose from {}", known.join(","))
        })
    };
    names.map_or(ALL.iter().collect(), |names| names.split(',').map(find).collect())
}
