use std::collections::BTreeSet;

use super::*;

const LIMITS: Limits = Limits { integers: 30, entries: 20, value: 12 };

fn set_of(members: &[&str]) -> Set {
    let mut set = Set::for_members(members[0].as_bytes(), members.len(), LIMITS);
    members.iter().for_each(|member| _ = set.insert(member.as_bytes(), LIMITS));
    set
}

fn listed(set: &Set) -> String {
    set.iter().map(|member| member.escape_ascii().to_string()).collect::<Vec<_>>().join(" ")
}

#[test]
fn behaves_like_a_set_in_every_form() {
    let mut encodings = BTreeSet::new();
    for seed in 0..60 {
        fastrand::seed(seed);
        let mut rng = fastrand::Rng::new();
        let (mut set, mut model) = (Set::default(), BTreeSet::new());
        let (spread, strings) = (rng.i64(2..30), rng.bool());
        for _ in 0..150 {
            let number = rng.i64(-spread..spread) << [0, 0, 0, 14, 30][rng.usize(..5)];
            let prefix = if strings && rng.u8(..20) == 0 { "0" } else { "" };
            let member = format!("{prefix}{number}").into_bytes();
            assert_eq!(set.contains(&member), model.contains(&member));
            if rng.u8(..20) == 0 {
                set.pop(|member| assert!(model.remove(member)));
            } else if rng.bool() {
                assert_eq!(set.remove(&member), model.remove(&member));
            } else {
                assert_eq!(set.insert(&member, LIMITS), model.insert(member));
            }
            assert_eq!(set.len(), model.len());
            assert_eq!(set.iter().map(|member| member.to_vec()).collect::<BTreeSet<_>>(), model);
            assert_eq!(set.random().is_some_and(|it| model.contains(&*it)), !model.is_empty());
        }
        encodings.insert(set.encoding());
    }
    assert_eq!(encodings.len(), 3);
}

#[test]
fn small_sets_keep_the_order_and_encoding_of_redis() {
    for (members, encoding, order) in [
        (&["3", "-9223372036854775808", "70000"][..], "intset", "-9223372036854775808 3 70000"),
        (&["3", "1", "a", "2"], "listpack", "1 3 a 2"),
        (&["a", "3", "1"], "listpack", "a 3 1"),
    ] {
        let set = set_of(members);
        assert_eq!((set.encoding(), &*listed(&set)), (encoding, order));
    }
    assert_eq!(set_of(&["1234567890123", "a"]).encoding(), "hashtable");
    assert_eq!(set_of(&["a"; 21]).encoding(), "hashtable");
    assert_eq!(set_of(&["1"; 30]).encoding(), "intset");
}

#[test]
fn sets_of_integers_combine_like_any_sets() {
    use std::collections::BTreeSet;
    let (mut rng, limits) =
        (fastrand::Rng::with_seed(4), Limits { integers: 64, entries: 8, value: 8 });
    for _ in 0..500 {
        let scale = [1, 1 << 12, 1 << 40][rng.usize(..3)];
        let models: Vec<BTreeSet<i64>> = (0..rng.usize(1..6))
            .map(|_| (0..[0, 3, 60][rng.usize(..3)]).map(|_| rng.i64(-50..50) * scale).collect())
            .collect();
        let build =
            |model: &BTreeSet<i64>| Set::from_integers(Vec::from_iter(model.clone()), limits);
        let sets: Vec<_> = models.iter().map(build).collect();
        let sets: Vec<_> = sets.iter().map(|set| Some(set).filter(|set| !set.is_empty())).collect();
        for how in [Combination::Intersection, Combination::Union, Combination::Difference] {
            let expected = models.iter().cloned().reduce(|left, right| match how {
                Combination::Intersection => &left & &right,
                Combination::Union => &left | &right,
                Combination::Difference => &left - &right,
            });
            let (expected, values) =
                (expected.unwrap(), Set::combine_integers(&sets, how).unwrap());
            assert!(values.iter().eq(&expected));
            let set = Set::from_integers(values, limits);
            assert!(expected.iter().all(|value| set.contains(value.to_string().as_bytes())));
            assert_eq!(set.encoding(), if expected.len() > 64 { "hashtable" } else { "intset" });
        }
    }
}
