//! Points on the Earth, stored in sorted sets with 52-bit geohashes as their scores.
//!
//! Clients see these floats to the last digit, so the order of each operation matters.

mod grid;
mod search;
#[cfg(test)]
mod tests;

use grid::{Axis, Cell, FINEST, LATITUDE, LONGITUDE};
pub use search::{Area, Match, Shape};

/// In metres, as are all lengths here.
const EARTH_RADIUS: f64 = 6_372_797.560_856;

/// In degrees.
#[derive(Clone, Copy, Debug, Default)]
pub struct Point {
    pub longitude: f64,
    pub latitude: f64,
}

impl Point {
    /// Whether it lies on the Web Mercator map, which leaves out the poles.
    pub fn is_on_map(self) -> bool {
        LONGITUDE.holds(self.longitude) && LATITUDE.holds(self.latitude)
    }

    #[inline]
    pub fn score(self) -> f64 {
        Cell::holding(self, FINEST, LATITUDE).hash() as f64
    }

    /// The middle of the cell that a score names. Any score names one.
    #[inline]
    pub fn from_score(score: f64) -> Self {
        // Redis leaves scores out of range to the processor, and x86-64 makes the largest ones 0.
        let hash = match score {
            ..0.0 => score as i64 as u64,
            _ if score >= u64::MAX as f64 => 0,
            _ => score as u64,
        };
        Cell::from_hash(hash).middle()
    }

    /// The standard geohash, whose latitudes reach the poles. Its last digit is always 0.
    pub fn geohash(self) -> [u8; 11] {
        const DIGITS: &[u8; 32] = b"0123456789bcdefghjkmnpqrstuvwxyz";
        let hash = Cell::holding(self, FINEST, Axis { limit: 90.0 }).hash();
        let digit = |place| if place < 10 { hash >> (47 - 5 * place) & 31 } else { 0 };
        std::array::from_fn(|place| DIGITS[digit(place) as usize])
    }

    /// Along the surface, by the haversine formula.
    #[inline]
    pub fn distance_to(self, other: Self) -> f64 {
        let across = ((other.longitude.to_radians() - self.longitude.to_radians()) / 2.0).sin();
        if across == 0.0 {
            return self.north_south_distance_to(other);
        }
        let (from, to) = (self.latitude.to_radians(), other.latitude.to_radians());
        let up = ((to - from) / 2.0).sin();
        let haversine = up * up + from.cos() * to.cos() * across * across;
        2.0 * EARTH_RADIUS * haversine.sqrt().min(1.0).asin()
    }

    #[inline]
    fn north_south_distance_to(self, other: Self) -> f64 {
        EARTH_RADIUS * (other.latitude.to_radians() - self.latitude.to_radians()).abs()
    }
}
