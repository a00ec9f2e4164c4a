use std::collections::{BTreeMap, BTreeSet};

use super::*;

impl Keyed for [u8; 4] {
    fn key(&self) -> &[u8] {
        self
    }
}

type Numbers = Dict<[u8; 4]>;

fn add(dict: &mut Numbers, number: u32) -> bool {
    let item = number.to_be_bytes();
    let absent = dict.get(Key::new(&item)).is_none();
    if absent {
        let place = dict.insert_new(hash_of(&item), item);
        assert_eq!(dict.at(place), &item);
    }
    absent
}

fn remove(dict: &mut Numbers, number: u32) -> bool {
    dict.remove(Key::new(&number.to_be_bytes())).is_some()
}

pub(super) fn filled(len: u32) -> Numbers {
    let mut dict = Numbers::default();
    (0..len).for_each(|number| assert!(add(&mut dict, number)));
    dict
}

#[test]
fn agrees_with_a_model_while_growing_and_shrinking() {
    let mut rng = fastrand::Rng::with_seed(1);
    let (mut dict, mut model) = (Numbers::default(), BTreeSet::new());
    for adds_in_100 in [95, 50, 1, 70, 0] {
        for _ in 0..40_000 {
            let number = rng.u32(..8000);
            if rng.u32(..100) < adds_in_100 {
                assert_eq!(add(&mut dict, number), model.insert(number));
            } else {
                assert_eq!(remove(&mut dict, number), model.remove(&number));
            }
        }
        assert_eq!(dict.len(), model.len());
        let held: BTreeSet<_> = dict.iter().map(|item| u32::from_be_bytes(*item)).collect();
        assert_eq!(held, model);
    }
}

#[test]
fn emptying_gives_the_memory_back() {
    let mut dict = filled(30_000);
    (0..30_000).for_each(|number| assert!(remove(&mut dict, number)));
    assert!(dict.memory() < 256, "{} bytes", dict.memory());
}

#[test]
fn churn_does_not_grow_a_segment_past_full_size() {
    let mut dict = filled(1200);
    for number in 0..60_000 {
        assert!(remove(&mut dict, number) && add(&mut dict, number + 1200));
    }
    assert!(dict.segments.iter().all(|s| s.table.num_buckets() <= resize::FULL_BUCKETS));
}

#[test]
fn scan_visits_each_stable_item_once_while_the_table_changes() {
    for (stable, count) in [(2000, 150), (2000, 40), (100, 1), (3, 1)] {
        let mut dict = filled(stable);
        let (mut visits, mut cursor) = (BTreeMap::new(), 0);
        for round in 0.. {
            cursor = dict.scan(cursor, count, |item| *visits.entry(*item).or_insert(0) += 1);
            if cursor == 0 {
                break;
            }
            let change = if round % 2 == 0 { add } else { remove };
            (stable..stable * 3 + 500).for_each(|number| assert!(change(&mut dict, number)));
        }
        assert!((0..stable).all(|number| visits.get(&number.to_be_bytes()) == Some(&1)));
    }
}

/// This also holds hashbrown to the way of searching that `scan` relies on.
#[test]
fn scan_visits_every_item_once_at_any_load_and_count() {
    for len in [0, 1, 3, 7, 14, 28, 100, 224, 448, 449, 5000] {
        let mut dict = filled(len + len / 4);
        (len..len + len / 4).for_each(|number| assert!(remove(&mut dict, number)));
        for dict in [filled(len), dict] {
            for count in [1, 10, 100, usize::MAX] {
                let (mut seen, mut cursor) = (Vec::new(), None);
                while cursor != Some(0) {
                    cursor = Some(dict.scan(cursor.unwrap_or(0), count, |item| seen.push(*item)));
                }
                seen.sort_unstable();
                assert!(seen.into_iter().eq((0..len).map(u32::to_be_bytes)), "{len} by {count}");
            }
        }
    }
}

#[test]
fn scan_ends_from_any_cursor() {
    let (dict, mut rng) = (filled(3000), fastrand::Rng::with_seed(3));
    let some = std::iter::repeat_with(|| rng.u32(..)).take(20);
    for mut cursor in [1, 127, 128, 129, 1 << 31 | 1, u32::MAX].into_iter().chain(some) {
        let calls = (0..3000).position(|_| {
            cursor = dict.scan(cursor, 20, |_| ());
            cursor == 0
        });
        assert!(calls.is_some());
    }
}

#[test]
fn scan_returns_about_the_count_asked_for() {
    let (dict, mut visited) = (filled(10_000), 0);
    assert_ne!(dict.scan(0, 10, |_| visited += 1), 0);
    assert!((10..60).contains(&visited), "{visited}");
    assert_eq!(filled(10).scan(0, 10, |_| ()), 0);
}

#[test]
fn random_reaches_every_item() {
    fastrand::seed(2);
    let dict = filled(1500);
    let drawn: BTreeSet<_> = (0..40_000).map(|_| *dict.at(dict.random().unwrap())).collect();
    assert_eq!(drawn.len(), 1500);
    assert!(Numbers::default().random().is_none());
}

#[test]
fn a_dict_that_expects_its_size_hardly_splits_again_and_is_no_larger() {
    // The first items are in the order of a snapshot, and so are no sample of the rest.
    let (grown, mut sized) = (filled(200_000), Dict::default());
    grown.scan(0, 7000, |item| _ = sized.insert_new(hash_of(item), *item));
    sized.expect(200_000);
    let segments = sized.segments.len();
    for item in grown.iter() {
        if sized.get(Key::new(item.key())).is_none() {
            sized.insert_new(hash_of(item), *item);
        }
    }
    assert_eq!(sized.len(), 200_000);
    assert!(grown.iter().all(|item| sized.get(Key::new(item.key())).is_some()));
    assert!(sized.segments.len() < segments * 11 / 10);
    assert!(sized.segments.len() < grown.segments.len() * 11 / 10);
}

#[test]
fn scan_keeps_its_pages_small_and_misses_nothing_after_great_growth() {
    let (mut dict, mut seen) = (filled(300), BTreeSet::new());
    let mut cursor = dict.scan(0, 10, |item| _ = seen.insert(*item));
    (300..50_000).for_each(|number| assert!(add(&mut dict, number)));
    while cursor != 0 {
        let mut page = Vec::new();
        cursor = dict.scan(cursor, 10, |item| page.push(*item));
        assert!(page.len() < 60, "{}", page.len());
        seen.extend(page);
    }
    assert!((0..300u32).all(|number| seen.contains(&number.to_be_bytes())));
}
