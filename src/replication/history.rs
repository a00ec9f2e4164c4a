//! Replication IDs. Two servers with the same ID and offset hold the same data.

use std::fmt::{self, Display, Formatter};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Id(pub(super) [u8; Self::LEN]);

impl Id {
    pub const LEN: usize = 40;
    pub const NONE: Self = Self([b'0'; Self::LEN]);

    pub fn random() -> Self {
        let mut bytes = [0; Self::LEN];
        rustix::rand::getrandom(&mut bytes, rustix::rand::GetRandomFlags::empty())
            .expect("the kernel always has this few random bytes");
        Self(bytes.map(|byte| b"0123456789abcdef"[usize::from(byte % 16)]))
    }

    pub fn parse(text: &[u8]) -> Option<Self> {
        let digits: [u8; Self::LEN] = text.try_into().ok()?;
        digits.iter().all(u8::is_ascii_hexdigit).then(|| Self(digits.map(|it| it | 0x20)))
    }
}

impl Display for Id {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.0.escape_ascii().fmt(f)
    }
}

pub struct History {
    pub id: Id,
    /// The ID before it, and the offset up to which the two streams are the same.
    pub previous: Option<(Id, u64)>,
}

impl History {
    pub fn new(id: Id) -> Self {
        Self { id, previous: None }
    }

    /// Goes on from `offset` under another ID.
    pub fn branch(&mut self, id: Id, offset: u64) {
        *self = Self { id, previous: Some((self.id, offset)) };
    }

    /// Whether a replica that has this much of that stream has nothing that is not in ours.
    pub fn includes(&self, id: Id, offset: u64) -> bool {
        id == self.id || self.previous.is_some_and(|(old, end)| id == old && offset <= end)
    }
}
