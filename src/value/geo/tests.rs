use fastrand::Rng;
use smallvec::SmallVec;

use super::*;
use crate::value::zset::{Limits, SortedSet};

#[test]
fn a_point_has_the_score_and_geohash_that_redis_gives_it() {
    let score = Point { longitude: 13.361389, latitude: 38.115556 }.score();
    assert_eq!(score, 3479099956230698.0);
    let point = Point::from_score(score);
    assert_eq!((point.longitude, point.latitude), (13.361389338970184, 38.1155563954963));
    assert_eq!(&point.geohash(), b"sqc8b49rny0");
}

#[test]
fn a_search_finds_what_a_full_scan_finds() {
    let mut rng = Rng::with_seed(1);
    let mut within = |limit: f64| (rng.f64() * 2.0 - 1.0) * limit;
    for round in 0..200 {
        // Every other round straddles the date line.
        let longitude = if round % 2 == 0 { within(180.0) } else { 179.999 };
        let (centre, scale) = (Point { longitude, latitude: within(70.0) }, within(2.0).powi(2));
        let mut set = SortedSet::default();
        for member in 0..100u8 {
            let longitude = (centre.longitude + within(scale) + 540.0) % 360.0 - 180.0;
            let point = Point { longitude, latitude: centre.latitude + within(scale) };
            set.update(&[member], Limits { entries: 0, value: 0 }, |_| Some(point.score()));
        }
        let [width, height] = [(); 2].map(|()| within(scale * 150.0).abs());
        for shape in [Shape::Circle { radius: width }, Shape::Box { width, height }] {
            let (area, mut found) = (Area { centre, shape, unit: 1e3 }, SmallVec::<[_; 1]>::new());
            area.search(&set, usize::MAX, &mut found);
            found.sort_by(|a, b| a.entry.compare(&b.entry));
            let inside = set
                .iter()
                .filter(|it| area.distance_if_inside(Point::from_score(it.score)).is_some());
            assert!(found.iter().map(|it| it.entry).eq(inside), "{area:?}");
        }
    }
}
