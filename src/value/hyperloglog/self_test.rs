//! PFSELFTEST, which checks the vector code that this processor was given.

use super::{Draft, HEADER_LEN, Mark, REGISTERS, Sketch, Union, dense, marks};

const ELEMENTS: i64 = 100_000;
const SPARSE_LIMIT: usize = 3000;

/// Returns what failed.
pub fn self_test() -> Result<(), &'static str> {
    registers_survive_merging().then_some(()).ok_or("Register error")?;
    let (mut sparse, mut dense) = (Draft::default(), Draft::default());
    sparse.load(Sketch::EMPTY);
    dense.load(Sketch::EMPTY);
    let mut checkpoint = 1;
    for added in 1..=ELEMENTS {
        let mark = Mark::of(&added.to_le_bytes());
        sparse.add(mark, SPARSE_LIMIT).and(dense.add(mark, 0)).map_err(|_| "Corrupt runs")?;
        if added == checkpoint {
            check_counts(sparse.sketch(), dense.sketch(), added)?;
            checkpoint *= 10;
        }
    }
    Ok(())
}

fn registers_survive_merging() -> bool {
    let (mut union, mut expected) = (Union::default(), [0; REGISTERS]);
    (0..3).all(|_| {
        let mut source = Union::default();
        for mark in marks(&std::array::from_fn(|_| fastrand::u8(..64))) {
            dense::raise(&mut source.bytes[HEADER_LEN..], mark);
            expected[mark.index] = expected[mark.index].max(mark.value);
        }
        union.include(source.sketch()).is_ok() && union.sketch().with_values(|it| *it == expected)
    })
}

fn check_counts(sparse: Sketch, dense: Sketch, actual: i64) -> Result<(), &'static str> {
    let standard_error = 1.04 / (REGISTERS as f64).sqrt();
    let allowed = (6.0 * standard_error * actual as f64).ceil() as u64;
    match dense.count() {
        count if count != sparse.count() => Err("dense/sparse disagree"),
        Ok(count) if count.abs_diff(actual) <= allowed => Ok(()),
        _ => Err("Too big error"),
    }
}
