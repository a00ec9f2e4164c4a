//! The CRC-64 that ends files and payloads.

use crc_fast::CrcAlgorithm::Crc64Redis;

/// The checksum of a run of bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Checksum {
    crc: u64,
    len: u64,
}

impl Checksum {
    pub fn of(bytes: &[u8]) -> Self {
        Self { crc: crc_fast::checksum(Crc64Redis, bytes), len: bytes.len() as u64 }
    }

    pub fn update(&mut self, bytes: &[u8]) {
        let mut digest = crc_fast::Digest::new_with_init_state(Crc64Redis, self.crc);
        digest.update(bytes);
        *self = Self { crc: digest.finalize(), len: self.len + bytes.len() as u64 };
    }

    /// The checksum of this run followed by `next`. It costs as much as summing about a megabyte.
    pub fn then(self, next: Self) -> Self {
        let crc = crc_fast::checksum_combine(Crc64Redis, self.crc, next.crc, next.len);
        Self { crc, len: self.len + next.len }
    }

    /// A writer that computes no checksum stores zeros.
    pub(super) fn agrees_with(self, stored: &[u8]) -> bool {
        stored == self.bytes() || stored.iter().all(|&byte| byte == 0)
    }

    pub(super) fn bytes(self) -> [u8; 8] {
        self.crc.to_le_bytes()
    }
}
