use fastrand::Rng;

use super::*;

fn draft_of(sketch: Sketch) -> Draft {
    let mut draft = Draft::default();
    draft.load(sketch);
    draft
}

fn union_of(sketches: &[Sketch]) -> Result<Union, Corrupt> {
    let mut union = Union::default();
    sketches.iter().try_for_each(|&sketch| union.include(sketch))?;
    Ok(union)
}

fn count_of(values: &[u8]) -> i64 {
    let mut tally = estimate::Tally::default();
    values.iter().for_each(|&value| tally.add(value, 1));
    tally.estimate()
}

/// Crowded into few registers and values, so that runs split and join.
fn crowded(rng: &mut Rng, marks: usize) -> (Draft, [u8; REGISTERS]) {
    let (mut draft, mut model) = (draft_of(Sketch::EMPTY), [0; REGISTERS]);
    let spread = rng.choice([40, 900, REGISTERS]).unwrap();
    for _ in 0..marks {
        let mark = Mark { index: rng.usize(..spread), value: rng.u8(1..4) };
        assert_eq!(draft.add(mark, usize::MAX), Ok(model[mark.index] < mark.value));
        model[mark.index] = model[mark.index].max(mark.value);
    }
    (draft, model)
}

#[test]
fn the_self_test_passes() {
    assert_eq!(self_test(), Ok(()));
}

#[test]
fn merging_in_one_pass_gives_the_bytes_of_adding_one_by_one() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..20 {
        let ((mut merged, model), (other, _)) = (crowded(&mut rng, 500), crowded(&mut rng, 500));
        assert_eq!(union_of(&[merged.sketch()]).unwrap().sketch().with_values(|it| *it), model);
        let union = union_of(&[merged.sketch(), other.sketch()]).unwrap();
        let mut added = draft_of(merged.sketch());
        let values = union.sketch().with_values(|it| *it);
        marks(&values).for_each(|mark| _ = added.add(mark, 3000).unwrap());
        merged.merge(&union, Some(3000)).unwrap();
        assert_eq!(merged.bytes(), added.bytes());
        assert_eq!(merged.sketch().count(), union.sketch().count());
    }
}

#[test]
fn damaged_runs_are_refused_by_every_reader_alike() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..300 {
        let (mut draft, _) = crowded(&mut rng, 30);
        let at = rng.usize(HEADER_LEN..draft.0.len());
        draft.0[at] = rng.u8(..);
        if rng.bool() {
            draft.0.truncate(at + 1);
        }
        let is_sound = draft.sketch().count().is_ok();
        assert_eq!(union_of(&[draft.sketch()]).is_ok(), is_sound);
        let _ = draft.add(Mark { index: rng.usize(..REGISTERS), value: 9 }, 3000);
        assert_eq!(draft.make_dense().is_ok(), is_sound);
    }
}

#[test]
fn blocks_of_any_codes_read_as_their_runs_do() {
    let mut rng = Rng::with_seed(3);
    for _ in 0..200 {
        let (mut bytes, mut model) = (Sketch::EMPTY.0[..HEADER_LEN].to_vec(), Vec::new());
        // The cached count, and the second bytes of long runs, can look like any code.
        rng.fill(&mut bytes[COUNT_AT..]);
        let rarity = rng.choice([3, 40]).unwrap();
        while let left @ 1.. = REGISTERS - model.len() {
            let is_long = rng.u8(..rarity) == 0;
            let value = if is_long || rng.bool() { 0 } else { rng.u8(1..=32) };
            let len = rng.usize(
                ..left.min(if is_long {
                    400
                } else if value > 0 {
                    4
                } else {
                    64
                }),
            );
            match value {
                0 if is_long => bytes.extend((0x4000 | len as u16).to_be_bytes()),
                0 => bytes.push(len as u8),
                _ => bytes.push(0x80 | (value - 1) << 2 | len as u8),
            }
            model.resize(model.len() + len + 1, value);
        }
        assert_eq!(Sketch(&bytes).count(), Ok(count_of(&model)));
        for index in (0..40).map(|_| rng.usize(..REGISTERS)) {
            assert_eq!(sparse::get(&bytes, index), Ok(model[index]));
        }
    }
}

#[test]
fn dense_counts_match_a_walk_over_the_registers() {
    let mut rng = Rng::with_seed(4);
    for most in [0, 1, 22, 23, 40, 51, 63] {
        let values = std::array::from_fn(|_| rng.u8(most / 2..=most));
        assert_eq!(estimate::tally(&values).estimate(), count_of(&values), "{most}");
    }
}
