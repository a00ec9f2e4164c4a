//! The map cut into cells, in half both ways at each level. A cell's hash interleaves the bits of
//! its column and row, so the points in a cell have one range of scores.

use std::ops::Range;

use super::Point;

/// The level of the cells that scores name.
pub const FINEST: u32 = 26;
pub const LONGITUDE: Axis = Axis { limit: 180.0 };
pub const LATITUDE: Axis = Axis { limit: 85.051_128_78 };

/// Runs from `-limit` to `limit` degrees.
#[derive(Clone, Copy)]
pub struct Axis {
    pub limit: f64,
}

impl Axis {
    pub fn holds(self, degrees: f64) -> bool {
        degrees.abs() <= self.limit
    }

    /// The upper limit itself falls one past the last slice.
    #[inline]
    fn slice_of(self, degrees: f64, level: u32) -> u32 {
        ((degrees + self.limit) / (2.0 * self.limit) * f64::from(1 << level)) as u32
    }

    #[inline]
    fn extent(self, slice: u32, level: u32) -> Range<f64> {
        let edge =
            |slice| f64::from(slice) / f64::from(1 << level) * (2.0 * self.limit) - self.limit;
        edge(slice)..edge(slice.wrapping_add(1))
    }

    #[inline]
    fn middle(self, extent: Range<f64>) -> f64 {
        ((extent.start + extent.end) / 2.0).clamp(-self.limit, self.limit)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Cell {
    column: u32,
    row: u32,
    pub level: u32,
}

impl Cell {
    #[inline]
    pub fn holding(point: Point, level: u32, latitudes: Axis) -> Self {
        let column = LONGITUDE.slice_of(point.longitude, level);
        Self { column, row: latitudes.slice_of(point.latitude, level), level }
    }

    #[inline]
    pub fn from_hash(hash: u64) -> Self {
        Self { column: even_bits(hash >> 1), row: even_bits(hash), level: FINEST }
    }

    #[inline]
    pub fn hash(self) -> u64 {
        to_even_bits(self.column) << 1 | to_even_bits(self.row)
    }

    pub fn scores(self) -> Range<f64> {
        let score = |hash: u64| (hash << (2 * (FINEST - self.level))) as f64;
        score(self.hash())..score(self.hash() + 1)
    }

    #[inline]
    pub fn longitudes(self) -> Range<f64> {
        LONGITUDE.extent(self.column, self.level)
    }

    #[inline]
    pub fn latitudes(self) -> Range<f64> {
        LATITUDE.extent(self.row, self.level)
    }

    #[inline]
    pub fn middle(self) -> Point {
        let longitude = LONGITUDE.middle(self.longitudes());
        Point { longitude, latitude: LATITUDE.middle(self.latitudes()) }
    }

    /// Steps wrap around the edges of the map.
    pub fn neighbour(self, east: i32, north: i32) -> Self {
        let step = |slice: u32, by| match by {
            0 => slice,
            _ => slice.wrapping_add_signed(by) % (1 << self.level),
        };
        Self { column: step(self.column, east), row: step(self.row, north), ..self }
    }
}

/// Mask `n` has runs of 2^`n` ones and zeros by turns.
const STRIPES: [u64; 6] = [
    0x5555_5555_5555_5555,
    0x3333_3333_3333_3333,
    0x0f0f_0f0f_0f0f_0f0f,
    0x00ff_00ff_00ff_00ff,
    0x0000_ffff_0000_ffff,
    0x0000_0000_ffff_ffff,
];

#[inline]
fn to_even_bits(number: u32) -> u64 {
    (0..5).rfold(number.into(), |bits: u64, n| (bits | bits << (1 << n)) & STRIPES[n])
}

#[inline]
fn even_bits(hash: u64) -> u32 {
    (0..5).fold(hash & STRIPES[0], |bits, n| (bits | bits >> (1 << n)) & STRIPES[n + 1]) as u32
}
