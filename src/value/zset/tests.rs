use std::collections::BTreeMap;

use super::*;
use crate::memory;

const LIMITS: Limits = Limits { entries: 128, value: 64 };
const SCORES: [f64; 9] =
    [f64::NEG_INFINITY, -32769.0, -1.0, 0.0, 0.1, 0.5, 32767.0, 1e300, f64::INFINITY];

type Model = BTreeMap<Vec<u8>, f64>;

fn sorted(model: &Model) -> Vec<Entry<'_>> {
    let mut entries: Vec<_> =
        model.iter().map(|(member, &score)| Entry { score, member }).collect();
    entries.sort_by(Entry::compare);
    entries
}

fn add(set: &mut SortedSet, member: &[u8], score: f64) {
    set.update(member, LIMITS, |_| Some(score));
}

fn random_ranks(len: usize, most: usize, rng: &mut fastrand::Rng) -> Range<usize> {
    let start = rng.usize(..=len);
    start..len.min(start + rng.usize(..=most))
}

fn assert_matches(set: &SortedSet, model: &Model, rng: &mut fastrand::Rng) {
    let entries = sorted(model);
    if let Layout::Large(large) = &set.0 {
        large.check();
    }
    assert_eq!(set.iter().collect::<Vec<_>>(), entries);
    for (rank, entry) in entries.iter().enumerate().step_by(7) {
        assert_eq!((set.rank(entry.member), set.at(rank)), (Some((rank, entry.score)), *entry));
    }
    for bound in SCORES {
        let below = entries.partition_point(|entry| entry.score < bound);
        assert_eq!(set.count_scores(|score| score < bound), below);
    }
    let ranks = random_ranks(entries.len(), 300, rng);
    assert!(set.range(ranks.clone(), Order::Descending).eq(entries[ranks].iter().rev().copied()));

    let (mut scanned, mut cursor) = (Vec::new(), 0);
    while let next @ 1.. = set.scan(cursor, 200, |entry| scanned.push(entry)) {
        cursor = next;
    }
    scanned.sort_by(Entry::compare);
    assert_eq!(scanned, entries);
}

#[test]
fn behaves_like_a_map_kept_in_order() {
    for (members, encoding) in [(100, "listpack"), (250, "skiplist"), (2500, "skiplist")] {
        let mut rng = fastrand::Rng::with_seed(members);
        let (mut set, mut model) = (SortedSet::default(), Model::new());
        for step in 1..=8000 {
            let member = format!("m{}", rng.u64(..members)).into_bytes();
            assert_eq!(set.score(&member), model.get(&member).copied());
            if rng.u8(..5) == 0 {
                assert_eq!(set.remove(&member), model.remove(&member).is_some());
            } else {
                let score = if rng.bool() { rng.f64() } else { SCORES[rng.usize(..SCORES.len())] };
                add(&mut set, &member, score);
                model.insert(member, score);
            }
            if step % 400 == 0 {
                let ranks = random_ranks(model.len(), 200, &mut rng);
                let doomed = &sorted(&model)[ranks.clone()];
                let doomed: Vec<_> = doomed.iter().map(|entry| entry.member.to_vec()).collect();
                doomed.iter().for_each(|member| _ = model.remove(member));
                set.remove_range(ranks);
                assert_matches(&set, &model, &mut rng);
            }
        }
        assert_eq!(set.encoding(), encoding);
        let copy = set.clone();
        set.into_garbage().into_iter().flatten().for_each(drop);
        assert_matches(&copy, &model, &mut rng);
    }
}

#[test]
fn builds_from_entries_in_any_order() {
    let mut rng = fastrand::Rng::with_seed(1);
    for len in [1, 128, 129, 1000] {
        let model: Model = (0..len).map(|n| (format!("{n}").into(), rng.u8(..9).into())).collect();
        let mut entries = sorted(&model);
        assert_matches(&SortedSet::from_sorted(entries.clone(), LIMITS), &model, &mut rng);
        rng.shuffle(&mut entries);
        let set = SortedSet::from_unsorted(&entries, LIMITS).unwrap();
        assert_matches(&set, &model, &mut rng);
        assert_eq!(set.is_packed(), len <= 128);
        for bad in [Entry { score: 99.0, ..entries[0] }, Entry { score: f64::NAN, member: b"" }] {
            assert!(SortedSet::from_unsorted(&[&entries[..], &[bad]].concat(), LIMITS).is_none());
        }
    }
}

#[test]
fn finds_members_among_equal_scores() {
    for len in [100_u32, 3000] {
        let mut set = SortedSet::default();
        (0..len).rev().for_each(|n| add(&mut set, &n.to_be_bytes(), 0.0));
        for n in (0..=len).step_by(5) {
            assert_eq!(set.count_members(|member| member < &n.to_be_bytes()[..]), n as usize);
        }
    }
}

#[test]
fn unpacks_just_past_each_limit() {
    let mut set = SortedSet::default();
    (0..128).for_each(|n| add(&mut set, &[n; 64], 1.0));
    add(&mut set, &[0; 64], 2.0);
    set.update(b"declined", LIMITS, |_| None);
    set.expect_members(128, LIMITS);
    assert!(set.is_packed());
    add(&mut set, b"one more", 1.0);
    set.remove_range(1..129);
    assert!(!set.is_packed());

    let mut set = SortedSet::default();
    add(&mut set, &[0; 65], 1.0);
    assert!(!set.is_packed());
}

#[test]
fn only_the_large_form_keeps_the_sign_of_zero() {
    let mut set = SortedSet::default();
    add(&mut set, b"packed", -0.0);
    set.unpack();
    add(&mut set, b"large", -0.0);
    add(&mut set, b"large", 0.0);
    let signs: Vec<_> = set.iter().map(|entry| entry.score.is_sign_negative()).collect();
    assert_eq!(signs, [true, false]);
}

#[test]
fn stays_lean_in_any_order_of_insertion() {
    assert!(size_of::<SortedSet>() <= 16);
    let mut rng = fastrand::Rng::with_seed(1);
    let orders: [&mut dyn FnMut(f64) -> f64; 3] =
        [&mut |n| n + 0.1, &mut |n| 0.1 - n, &mut |_| rng.f64()];
    for score in orders {
        let mut set = SortedSet::default();
        (0..20_000)
            .for_each(|n| add(&mut set, format!("member:{n:07}").as_bytes(), score(n.into())));
        let per_member = set.memory(0) / set.len();
        assert!((memory::footprint(24)..57).contains(&per_member), "{per_member} bytes");
    }
}
