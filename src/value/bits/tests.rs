use fastrand::Rng;

use super::*;

/// Long runs of one filler, so that searches have blocks to skip.
fn bitmap(rng: &mut Rng, most: usize) -> Vec<u8> {
    let (filler, rarity) = (rng.choice([0, 0xff]).unwrap(), rng.choice([1, 300]).unwrap());
    (0..rng.usize(..most))
        .map(|_| if rng.u16(..rarity) == 0 { rng.u8(..) } else { filler })
        .collect()
}

#[test]
fn counts_and_searches_match_a_walk_over_the_bits() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..1000 {
        let most = rng.choice([4, 1200]).unwrap();
        let bytes = bitmap(&mut rng, most);
        let start = rng.usize(..=bytes.len() * 8);
        let bits = start..rng.usize(start..=bytes.len() * 8);
        let bytes = &bytes[..];
        let having = |value| bits.clone().filter(move |&bit| get(bytes, bit) == value);
        let expected = [false, true].map(|value| having(value).next());
        assert_eq!([false, true].map(|value| find(bytes, bits.clone(), value)), expected);
        assert_eq!(count(bytes, bits.clone()), having(true).count());
    }
}

#[test]
fn operators_follow_their_definitions_across_blocks_and_lengths() {
    type Rule = fn(bool, usize) -> bool;
    let rules: [(Operator, Rule); 7] = [
        (Operator::And, |first, others| first && others == 2),
        (Operator::Or, |first, others| first || others > 0),
        (Operator::Xor, |first, others| first != (others == 1)),
        (Operator::OnlyFirst, |first, others| first && others == 0),
        (Operator::OnlyOthers, |first, others| !first && others > 0),
        (Operator::FirstAndOther, |first, others| first && others > 0),
        (Operator::ExactlyOne, |first, others| usize::from(first) + others == 1),
    ];
    let mut rng = Rng::with_seed(2);
    for _ in 0..8 {
        let owned = [(); 3].map(|()| bitmap(&mut rng, 10_000));
        let sources = owned.each_ref().map(Vec::as_slice);
        for (operator, rule) in rules {
            let result = operator.apply(&sources);
            assert_eq!(Some(result.len()), sources.iter().map(|source| source.len()).max());
            for bit in (0..result.len() * 8).step_by(7) {
                let others = sources[1..].iter().filter(|source| get(source, bit)).count();
                assert_eq!(get(&result, bit), rule(get(sources[0], bit), others), "{operator:?}");
            }
        }
    }
    assert_eq!(Operator::Not.apply(&[&[0x0f, 0xff]]), [0xf0, 0]);
}

#[test]
fn a_field_changes_only_its_own_bits() {
    let mut rng = Rng::with_seed(3);
    for _ in 0..2000 {
        let signed = rng.bool();
        let width = rng.u32(1..=63 + u32::from(signed));
        let field = Field { offset: rng.usize(..24), width, signed };
        let value = field.fit(rng.i128(..), Overflow::Wrap).unwrap();
        let mut bytes = rng.u128(..).to_be_bytes();
        let mut expected = bytes;
        for place in 0..width as usize {
            replace(
                &mut expected,
                field.offset + width as usize - 1 - place,
                value >> place & 1 == 1,
            );
        }
        field.write(&mut bytes, value);
        assert_eq!((bytes, field.read(&bytes)), (expected, value));
    }
}
