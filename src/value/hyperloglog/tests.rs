use fastrand::Rng;

use super::*;

fn draft_of(sketch: Sketch) -> Draft {
    let mut draft = Draft::default();
    draft.load(sketch);
    draft
}

/// Crowded into few registers and values, so that runs split and join.
fn crowded(rng: &mut Rng, marks: usize) -> (Draft, Registers) {
    let (mut draft, mut model) = (draft_of(Sketch::EMPTY), Registers::default());
    let spread = rng.choice([40, 900, REGISTERS]).unwrap();
    for _ in 0..marks {
        let mark = Mark { index: rng.usize(..spread), value: rng.u8(1..4) };
        assert_eq!(draft.add(mark, usize::MAX), Ok(model.0[mark.index] < mark.value));
        model.0[mark.index] = model.0[mark.index].max(mark.value);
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
        let ((mut merged, model), (_, mut union)) =
            (crowded(&mut rng, 500), crowded(&mut rng, 500));
        assert_eq!(Registers::of(merged.sketch()).unwrap().0, model.0);
        union.include(merged.sketch()).unwrap();
        let mut added = draft_of(merged.sketch());
        union.marks().for_each(|mark| _ = added.add(mark, 3000).unwrap());
        merged.merge(&union, Some(3000)).unwrap();
        assert_eq!(merged.bytes(), added.bytes());
        assert_eq!(merged.sketch().count(), Ok(union.count()));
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
        assert_eq!(Registers::of(draft.sketch()).is_ok(), is_sound);
        let _ = draft.add(Mark { index: rng.usize(..REGISTERS), value: 9 }, 3000);
        assert_eq!(draft.make_dense().is_ok(), is_sound);
    }
}
