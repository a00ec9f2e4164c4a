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
