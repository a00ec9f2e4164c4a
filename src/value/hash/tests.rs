use std::collections::BTreeMap;

use super::*;

const ROOMY: Limits = Limits { entries: 512, value: 300 };

type Model = BTreeMap<Vec<u8>, (Vec<u8>, Option<i64>)>;

fn change_both(rng: &mut fastrand::Rng, hash: &mut Hash, model: &mut Model, limits: Limits) {
    let name = vec![rng.u8(240..); rng.usize(..5)];
    match rng.u8(..10) {
        0..5 => {
            let value = vec![rng.u8(..); [0, 3, 3, 8, 260][rng.usize(..5)]];
            let old = if rng.bool() { OldDeadline::Keep } else { OldDeadline::Clear };
            assert_eq!(hash.set(&name, &value, old, limits), !model.contains_key(&name));
            let deadline = model.get(&name).and_then(|field| field.1);
            model.insert(name, (value, deadline.filter(|_| old == OldDeadline::Keep)));
        }
        5 => assert_eq!(hash.remove(&name), model.remove(&name).is_some()),
        6..9 => {
            let deadline = Some(rng.i64(0..40)).filter(|&deadline| deadline < 30);
            hash.set_deadline(&name, deadline);
            model.entry(name).and_modify(|field| field.1 = deadline);
        }
        _ => {
            let (now, limit) = (rng.i64(0..30), rng.usize(..4));
            let mut due: Vec<_> = model.values().filter_map(|field| field.1).collect();
            due.sort_unstable();
            due.truncate(limit.min(due.partition_point(|&deadline| deadline < now)));
            let mut gone = Vec::new();
            let count =
                hash.expire_due(now, limit, |name| gone.extend(model.remove(name).unwrap().1));
            assert_eq!((count, gone), (due.len(), due));
        }
    }
}

#[test]
fn behaves_like_a_map_on_both_sides_of_the_limits() {
    for (seed, limits) in [(512, 300), (20, 300), (512, 64), (0, 0)].into_iter().enumerate() {
        let limits = Limits { entries: limits.0, value: limits.1 };
        let mut rng = fastrand::Rng::with_seed(seed as u64);
        let (mut hash, mut model) = (Hash::default(), Model::new());
        for _ in 0..1500 {
            change_both(&mut rng, &mut hash, &mut model, limits);
            let mut fields: Vec<_> = hash.iter().collect();
            fields.sort_unstable();
            let expected = model.iter().map(|(name, field)| Field {
                name,
                value: &field.0,
                deadline: field.1,
            });
            assert!(fields.into_iter().eq(expected));
            assert_eq!(hash.len(), model.len());
            assert_eq!(hash.next_deadline(), model.values().filter_map(|field| field.1).min());
            assert_eq!(
                hash.random().is_some_and(|f| hash.get(f.name) == Some(f)),
                !hash.is_empty()
            );
        }
        assert_eq!(hash.encoding(), if seed == 0 { "listpackex" } else { "hashtable" });
    }
}

#[test]
fn packed_fields_are_in_deadline_order_and_then_in_order_of_arrival() {
    let mut hash = Hash::default();
    for name in b"abcde".chunks(1) {
        hash.set(name, b"", OldDeadline::Clear, ROOMY);
    }
    assert_eq!(hash.encoding(), "listpack");
    for (name, deadline) in [(b"d", Some(9)), (b"c", Some(5)), (b"e", Some(9)), (b"c", None)] {
        hash.set_deadline(name, deadline);
    }
    assert_eq!(hash.iter().map(|field| field.name[0]).collect::<Vec<_>>(), b"edabc");
}

#[test]
fn a_large_hash_knows_its_size_and_is_freed_in_steps() {
    let mut hash = Hash::default();
    for index in 0..10_000_i64 {
        hash.set(&index.to_ne_bytes(), b"value", OldDeadline::Clear, ROOMY);
        hash.set_deadline(&index.to_ne_bytes(), Some(index));
    }
    assert_eq!(hash.memory(5), hash.memory(0));
    assert!((700_000..1_000_000).contains(&hash.memory(0)));
    assert!(hash.into_garbage().unwrap().count() > 20);
}
