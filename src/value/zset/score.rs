//! Scores as stored: the shortest of three widths that holds the value exactly.

/// A score's stored bytes.
pub(super) struct Stored {
    bytes: [u8; 8],
    len: usize,
}

impl AsRef<[u8]> for Stored {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

#[inline]
pub(super) fn encode(score: f64) -> Stored {
    let exact = |narrowed: f64| narrowed.to_bits() == score.to_bits();
    let (bits, len) = if exact(f64::from(score as i16)) {
        (u64::from(score as i16 as u16), 2)
    } else if exact(f64::from(score as f32)) {
        (u64::from((score as f32).to_bits()), 4)
    } else {
        (score.to_bits(), 8)
    };
    Stored { bytes: bits.to_le_bytes(), len }
}

#[inline]
pub(super) fn decode(bytes: &[u8]) -> f64 {
    match *bytes {
        [a, b] => i16::from_le_bytes([a, b]).into(),
        [a, b, c, d] => f32::from_le_bytes([a, b, c, d]).into(),
        _ => f64::from_le_bytes(bytes.try_into().expect("a score has one of three widths")),
    }
}
