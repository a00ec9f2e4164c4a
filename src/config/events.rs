//! `notify-keyspace-events`: which events are published, and on which kinds of channel.

use super::syntax::Syntax;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct EventClasses: u32 {
        const GENERIC = 1;
        const STRING = 1 << 1;
        const LIST = 1 << 2;
        const SET = 1 << 3;
        const HASH = 1 << 4;
        const SORTED_SET = 1 << 5;
        const EXPIRED = 1 << 6;
        const EVICTED = 1 << 7;
        const STREAM = 1 << 8;
        const MODULE = 1 << 9;
        const ARRAY = 1 << 10;
        const NEW = 1 << 11;
        const OVERWRITTEN = 1 << 12;
        const TYPE_CHANGED = 1 << 13;
        const KEY_MISS = 1 << 14;
        const KEYSPACE = 1 << 15;
        const KEYEVENT = 1 << 16;
        const SUBKEYSPACE = 1 << 17;
        const SUBKEYEVENT = 1 << 18;
        const SUBKEYSPACE_ITEM = 1 << 19;
        const SUBKEYSPACE_EVENT = 1 << 20;
    }
}

impl EventClasses {
    /// What `A` stands for.
    const USUAL: Self = Self::from_bits_retain(Self::NEW.bits() - 1);
}

/// In the order that they are written.
const LETTERS: &[(u8, EventClasses)] = &[
    (b'A', EventClasses::USUAL),
    (b'g', EventClasses::GENERIC),
    (b'$', EventClasses::STRING),
    (b'l', EventClasses::LIST),
    (b's', EventClasses::SET),
    (b'h', EventClasses::HASH),
    (b'z', EventClasses::SORTED_SET),
    (b'x', EventClasses::EXPIRED),
    (b'e', EventClasses::EVICTED),
    (b't', EventClasses::STREAM),
    (b'd', EventClasses::MODULE),
    (b'a', EventClasses::ARRAY),
    (b'n', EventClasses::NEW),
    (b'o', EventClasses::OVERWRITTEN),
    (b'c', EventClasses::TYPE_CHANGED),
    (b'K', EventClasses::KEYSPACE),
    (b'E', EventClasses::KEYEVENT),
    (b'm', EventClasses::KEY_MISS),
    (b'S', EventClasses::SUBKEYSPACE),
    (b'T', EventClasses::SUBKEYEVENT),
    (b'I', EventClasses::SUBKEYSPACE_ITEM),
    (b'V', EventClasses::SUBKEYSPACE_EVENT),
];

pub(super) struct EventLetters;

impl Syntax<EventClasses> for EventLetters {
    fn read(&self, text: &[u8], value: &mut EventClasses) -> Result<(), String> {
        let class = |byte: &u8| LETTERS.iter().find(|(letter, _)| letter == byte).map(|it| it.1);
        let classes = text.iter().map(class).collect::<Option<_>>();
        *value = classes.ok_or("Invalid event class character. Use 'Ag$lshzxeKEtmdnocaSTIV'.")?;
        Ok(())
    }

    /// Redis leaves out `n`, `o` and `c` beside `A`, which does not cover them. They are kept
    /// here, so that what is written reads back the same.
    fn write(&self, value: &EventClasses) -> Vec<u8> {
        let mut left = *value;
        let mut take = |classes| left.contains(classes).then(|| left.remove(classes));
        LETTERS.iter().filter_map(|&(letter, classes)| take(classes).map(|()| letter)).collect()
    }
}
