//! Field names that many small hashes have in common, stored once per process.
//!
//! Hashes that model objects repeat the same few names in every key. A name that keeps being added
//! earns a slot in a fixed table, for good, and hashes then store its two-byte code instead. Any
//! other name is stored as it is, so a full table costs nothing but the saving.

use std::borrow::Cow;
use std::cell::Cell;
use std::sync::OnceLock;

use crate::value::Key;

const SLOTS: usize = 2048;
const PROBES: usize = 4;
const LONGEST: usize = 40;
/// A code is `FIRST_CODE + slot`, big-endian. UTF-8 never uses the byte that starts one.
const FIRST_CODE: usize = (1 << 16) - SLOTS;
/// Goes before a name that starts with this byte or a higher one, to tell it from a code.
const ESCAPE: u8 = (FIRST_CODE >> 8) as u8 - 1;
/// Keeps names that are really data, such as ids, from taking the slots.
const SIGHTINGS_TO_EARN_A_SLOT: u8 = 64;

struct Shared {
    code: [u8; 2],
    len: u8,
    bytes: [u8; LONGEST],
}

impl Shared {
    #[inline]
    fn name(&self) -> &[u8] {
        &self.bytes[..usize::from(self.len)]
    }
}

static TABLE: [OnceLock<Shared>; SLOTS] = [const { OnceLock::new() }; SLOTS];

thread_local! {
    /// For each slot, a fingerprint of the name seen most there of late, and by what margin.
    static SIGHTINGS: [Cell<(u16, u8)>; SLOTS] = const { [const { Cell::new((0, 0)) }; SLOTS] };
}

/// The bytes to store for `name`.
pub fn encode(name: &[u8]) -> Cow<'_, [u8]> {
    match (code_for(name), name) {
        (Some(code), _) => Cow::Borrowed(code),
        (None, [ESCAPE..=u8::MAX, ..]) => Cow::Owned([&[ESCAPE], name].concat()),
        (None, _) => Cow::Borrowed(name),
    }
}

/// The name that `stored` stands for.
#[inline(always)]
pub fn decode(stored: &[u8]) -> &[u8] {
    match *stored {
        [high, low] if high > ESCAPE => {
            let slot = usize::from(u16::from_be_bytes([high, low])) - FIRST_CODE;
            TABLE[slot].get().expect("a code is handed out after its slot is filled").name()
        }
        [ESCAPE, ..] => &stored[1..],
        _ => stored,
    }
}

fn code_for(name: &[u8]) -> Option<&'static [u8]> {
    if !(3..=LONGEST).contains(&name.len()) {
        return None;
    }
    let hash = Key::new(name).hash;
    for slot in (0..PROBES).map(|probe| (hash as u32 as usize + probe) % SLOTS) {
        let shared = match TABLE[slot].get() {
            Some(shared) => shared,
            None if is_common(slot, (hash >> 48) as u16) => TABLE[slot].get_or_init(|| {
                let mut bytes = [0; LONGEST];
                bytes[..name.len()].copy_from_slice(name);
                let code = ((FIRST_CODE + slot) as u16).to_be_bytes();
                Shared { code, len: name.len() as u8, bytes }
            }),
            None => continue,
        };
        if shared.name() == name {
            return Some(&shared.code);
        }
    }
    None
}

/// Counts a sighting in a running majority vote among the names that want `slot`.
fn is_common(slot: usize, fingerprint: u16) -> bool {
    SIGHTINGS.with(|sightings| {
        let vote = match sightings[slot].get() {
            (leader, margin) if leader == fingerprint => (leader, margin + 1),
            (_, 0) => (fingerprint, 1),
            (leader, margin) => (leader, margin - 1),
        };
        sightings[slot].set(vote);
        vote.1 == SIGHTINGS_TO_EARN_A_SLOT
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_repeated_name_gets_a_code() {
        for id in 0..20_000 {
            let unique = format!("user:{id}").into_bytes();
            assert_eq!(encode(&unique), unique);
            assert_eq!(decode(&encode(b"created_at")), b"created_at");
        }
        assert_eq!(encode(b"created_at").len(), 2);
    }

    #[test]
    fn a_name_that_looks_like_a_code_survives() {
        for first in 0..=u8::MAX {
            for name in [&[][..], &[first], &[first, 0], &[first, 255], &[first, 1, 2]] {
                assert_eq!(decode(&encode(name)), name);
            }
        }
    }
}
