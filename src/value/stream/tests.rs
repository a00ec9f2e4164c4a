use std::collections::BTreeMap;

use super::*;

type Fields = Vec<(Vec<u8>, Vec<u8>)>;

fn read(entry: Entry) -> (Id, Fields) {
    (entry.id, entry.fields().map(|(name, value)| (name.to_vec(), value.to_vec())).collect())
}

fn text(rng: &mut fastrand::Rng) -> Vec<u8> {
    match rng.u8(..4) {
        0 => (rng.i64(..) >> rng.u8(..64)).to_string().into(),
        1 => vec![b'x'; rng.usize(..200)],
        _ => b"name".to_vec(),
    }
}

#[test]
fn entries_behave_like_an_ordered_map_and_copies_keep_theirs() {
    for seed in 0..20 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let limits = Limits { entries: rng.usize(..9), bytes: rng.usize(..900) };
        let (mut stream, mut model) = (Stream::default(), BTreeMap::<Id, Fields>::new());
        for _ in 0..300 {
            let (copy, copied) = (stream.clone(), model.clone());
            let last = stream.entries.last_id;
            let some = rng.choice(model.keys().copied()).unwrap_or(last);
            match rng.u8(..10) {
                0 | 1 => assert_eq!(stream.entries.delete(some), model.remove(&some).is_some()),
                2 if rng.u8(..4) == 0 => {
                    let threshold = Threshold::MinId(some);
                    let trim = Trim { threshold, is_approximate: false, limit: 0 };
                    stream.trim(trim, References::Keep);
                    model.retain(|&id, _| id >= some);
                }
                _ => {
                    let later = Id { ms: last.ms + rng.u64(1..999), seq: rng.u64(..) >> 1 };
                    let id = if rng.bool() { later } else { last.next().unwrap() };
                    let fields: Fields =
                        (0..rng.u8(1..3)).map(|_| (text(rng), text(rng))).collect();
                    let pairs = fields.iter().map(|(name, value)| (&name[..], &value[..]));
                    stream.entries.push(id, pairs, 0, limits);
                    model.insert(id, fields);
                }
            }
            let owned = |(id, fields): (&Id, &Fields)| (*id, fields.clone());
            assert_eq!(stream.len(), model.len());
            assert!(stream.entries.from(some).map(read).eq(model.range(some..).map(owned)));
            let backwards = model.range(..=some).rev().map(owned);
            assert!(stream.entries.back_from(some).map(read).eq(backwards));
            assert!(copy.entries.from(Id::MIN).map(|entry| entry.id).eq(copied.into_keys()));
        }
    }
}

#[test]
fn tokens_are_forgotten_by_age_and_by_count() {
    let mut stream = Stream::new(Retention { seconds: 1, tokens: 2 });
    let at = |ms| Id { ms, seq: 0 };
    for (token, ms) in [(b"a", 10), (b"b", 20), (b"c", 30)] {
        stream.producers.record(b"quiet", token, at(ms), 30);
    }
    let found = |now| [b"a", b"b", b"c"].map(|it| stream.producers.find(b"quiet", it, now));
    assert_eq!(found(30), [None, Some(at(20)), Some(at(30))]);
    assert_eq!(found(1020), [None, None, Some(at(30))]);
    let counts = |now| stream.producers.counts(now).collect::<Vec<_>>();
    assert_eq!([30, 1020, 1030].map(counts), [vec![2], vec![1], vec![]]);
    for ms in 5000..5003 {
        stream.producers.record(b"busy", b"a", at(ms), 5000);
    }
    assert_eq!(stream.producers.tracked(0).count(), 1);
}
