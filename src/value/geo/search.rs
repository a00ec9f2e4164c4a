//! Finds the members in an area, by reading the cell at its centre and the eight around that.
//! Unsorted results come in the order of the cells, so those are chosen as Redis chooses them.

use std::f64::consts::PI;
use std::ops::Range;

use smallvec::SmallVec;

use super::grid::{Cell, FINEST, LATITUDE};
use super::{EARTH_RADIUS, Point};
use crate::value::Collection;
use crate::value::zset::{Entry, Order, SortedSet};

const HALF_MAP_WIDTH: f64 = 20_037_726.37;
/// Steps east and north.
const NEIGHBOURS: [(i32, i32); 9] =
    [(0, 0), (0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1)];

#[derive(Clone, Copy, Debug)]
pub enum Shape {
    Circle { radius: f64 },
    Box { width: f64, height: f64 },
}

#[derive(Clone, Copy, Debug)]
pub struct Area {
    pub centre: Point,
    pub shape: Shape,
    /// The metres in one unit of the shape's lengths.
    pub unit: f64,
}

pub struct Match<'a> {
    pub entry: Entry<'a>,
    /// From the centre, in metres.
    pub distance: f64,
}

impl Area {
    /// Adds the members in the area to `found`, stopping when it holds `limit`.
    pub fn search<'a, const N: usize>(
        &self,
        set: &'a SortedSet,
        limit: usize,
        found: &mut SmallVec<[Match<'a>; N]>,
    ) {
        let sieve = Sieve::around(self);
        for scores in self.cells().into_iter().map(Cell::scores) {
            let first = set.count_scores(|score| score < scores.start);
            let entries = set.range(first..set.len(), Order::Ascending);
            for entry in entries.take_while(|entry| entry.score < scores.end) {
                let point = Point::from_score(entry.score);
                if sieve.passes(point)
                    && let Some(distance) = self.distance_if_inside(point)
                {
                    found.push(Match { entry, distance });
                    if found.len() == limit {
                        return;
                    }
                }
            }
        }
    }

    /// How far the area reaches from its centre to the east, and to the north.
    fn reach(&self) -> (f64, f64) {
        match self.shape {
            Shape::Circle { radius } => (radius * self.unit, radius * self.unit),
            Shape::Box { width, height } => (width / 2.0 * self.unit, height / 2.0 * self.unit),
        }
    }

    #[inline]
    pub(super) fn distance_if_inside(&self, point: Point) -> Option<f64> {
        let (east, north) = self.reach();
        if let Shape::Circle { .. } = self.shape {
            return Some(self.centre.distance_to(point)).filter(|&distance| distance <= east);
        }
        let abreast = Point { longitude: self.centre.longitude, ..point };
        (point.north_south_distance_to(self.centre) <= north && point.distance_to(abreast) <= east)
            .then(|| self.centre.distance_to(point))
    }

    /// The longitudes and latitudes that the area spans. They may run off the map.
    fn bounds(&self) -> (Range<f64>, Range<f64>) {
        let (Point { longitude, latitude }, (east, north)) = (self.centre, self.reach());
        let rise = degrees(north / EARTH_RADIUS);
        let poleward = if latitude < 0.0 { latitude - rise } else { latitude + rise };
        let spread = degrees(east / EARTH_RADIUS / poleward.to_radians().cos());
        (longitude - spread..longitude + spread, latitude - rise..latitude + rise)
    }

    /// A level whose cells are about as large as the area.
    fn rough_level(&self) -> u32 {
        let radius = match self.shape {
            Shape::Circle { radius } => radius,
            Shape::Box { width, height } => ((width / 2.0).powi(2) + (height / 2.0).powi(2)).sqrt(),
        } * self.unit;
        let falls_short = |&doublings: &u32| radius * ((1u64 << doublings) as f64) < HALF_MAP_WIDTH;
        let doublings = (0..2 * FINEST).take_while(falls_short).count() as u32;
        // Cells are narrower near the poles.
        let polar = [66.0, 80.0].into_iter().filter(|&from| self.centre.latitude.abs() > from);
        doublings.saturating_sub(1 + polar.count() as u32).clamp(1, FINEST)
    }

    fn cells(&self) -> SmallVec<[Cell; 9]> {
        let (longitudes, latitudes) = self.bounds();
        let mut middle = Cell::holding(self.centre, self.rough_level(), LATITUDE);
        let falls_short = middle.neighbour(0, 1).latitudes().end < latitudes.end
            || middle.neighbour(0, -1).latitudes().start > latitudes.start
            || middle.neighbour(1, 0).longitudes().end < longitudes.end
            || middle.neighbour(-1, 0).longitudes().start > longitudes.start;
        if falls_short && middle.level > 1 {
            middle = Cell::holding(self.centre, middle.level - 1, LATITUDE);
        }
        let is_needless = |step, cell: Range<f64>, area: &Range<f64>| match step {
            1 => cell.end > area.end,
            -1 => cell.start < area.start,
            _ => false,
        };
        let mut cells = SmallVec::new();
        for (east, north) in NEIGHBOURS {
            let skips = middle.level > 1
                && (is_needless(east, middle.longitudes(), &longitudes)
                    || is_needless(north, middle.latitudes(), &latitudes));
            let cell = middle.neighbour(east, north);
            if !skips && !cells.contains(&cell) {
                cells.push(cell);
            }
        }
        cells
    }
}

/// `f64::to_degrees` multiplies, which rounds differently.
fn degrees(radians: f64) -> f64 {
    radians / (PI / 180.0)
}

/// Rules out most of the points in the cells with no trigonometry. It errs on the wide side.
struct Sieve {
    centre: Point,
    rise: f64,
    spread: f64,
}

impl Sieve {
    fn around(area: &Area) -> Self {
        let widen = |radians| degrees(radians) * 1.000_001 + 1e-9;
        let (east, north) = area.reach();
        let rise = widen(north / EARTH_RADIUS);
        // By the haversine formula, this bounds the sine of half a difference in longitude.
        let narrowest = (area.centre.latitude.abs() + rise).min(90.0).to_radians().cos();
        let sine = east / (2.0 * EARTH_RADIUS * narrowest);
        Self { centre: area.centre, rise, spread: widen(2.0 * sine.min(1.0).asin()) }
    }

    #[inline]
    fn passes(&self, point: Point) -> bool {
        let apart = (point.longitude - self.centre.longitude).abs();
        (point.latitude - self.centre.latitude).abs() <= self.rise
            && apart.min(360.0 - apart) <= self.spread
    }
}
