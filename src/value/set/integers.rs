//! A set of integers as a sorted array, each as wide as the widest needs.
//!
//! The buffer's tag is the base-two logarithm of that width in bytes, so it is never zero.

use crate::value::packed::Packed;

fn tag_for(value: i64) -> u8 {
    1 + u8::from(i16::try_from(value).is_err()) + u8::from(i32::try_from(value).is_err())
}

pub fn new() -> Packed {
    Packed::tagged(tag_for(0))
}

/// The array of `values`, unless one is repeated.
pub fn from_values(mut values: Vec<i64>) -> Option<Packed> {
    values.sort_unstable();
    let tag = values.iter().fold(tag_for(0), |tag, &value| tag.max(tag_for(value)));
    let (mut array, width) = (Packed::tagged(tag), 1 << tag);
    let gap = array.splice(0..0, values.len() * width, values.len());
    fn store<const WIDTH: usize>(gap: &mut [u8], values: &[i64]) {
        for (place, value) in gap.as_chunks_mut::<WIDTH>().0.iter_mut().zip(values) {
            place.copy_from_slice(&value.to_le_bytes()[..WIDTH]);
        }
    }
    [store::<2>, store::<4>, store::<8>][usize::from(tag) - 1](gap, &values);
    values.is_sorted_by(|value, next| value < next).then_some(array)
}

#[inline]
pub fn get(array: &Packed, index: usize) -> i64 {
    let bytes = array.bytes();
    match array.tag() {
        1 => i16::from_le_bytes(bytes.as_chunks().0[index]).into(),
        2 => i32::from_le_bytes(bytes.as_chunks().0[index]).into(),
        _ => i64::from_le_bytes(bytes.as_chunks().0[index]),
    }
}

pub fn iter(array: &Packed) -> impl Iterator<Item = i64> {
    (0..array.len()).map(|index| get(array, index))
}

/// The index of `value`, or else the index it belongs at.
#[inline]
pub fn search(array: &Packed, value: i64) -> Result<usize, usize> {
    let bytes = array.bytes();
    match array.tag() {
        1 => bytes.as_chunks().0.binary_search_by_key(&value, |&n| i16::from_le_bytes(n).into()),
        2 => bytes.as_chunks().0.binary_search_by_key(&value, |&n| i32::from_le_bytes(n).into()),
        _ => bytes.as_chunks().0.binary_search_by_key(&value, |&n| i64::from_le_bytes(n)),
    }
}

pub fn insert(array: &mut Packed, value: i64) {
    let Err(index) = search(array, value) else { return };
    if tag_for(value) > array.tag() {
        let mut wider = Packed::tagged(tag_for(value));
        iter(array).for_each(|value| insert(&mut wider, value));
        *array = wider;
    }
    let width = 1 << array.tag();
    let gap = array.splice(index * width..index * width, width, array.len() + 1);
    gap.copy_from_slice(&value.to_le_bytes()[..width]);
}

pub fn remove(array: &mut Packed, index: usize) {
    let width = 1 << array.tag();
    array.splice(index * width..(index + 1) * width, 0, array.len() - 1);
}

/// Keeps those of the ascending `values` that are in the array, or else those that are not.
pub fn retain(values: &mut Vec<i64>, array: &Packed, present: bool) {
    if values.len() * 8 < array.len() {
        return values.retain(|&value| search(array, value).is_ok() == present);
    }
    let mut others = iter(array).peekable();
    values.retain(|value| {
        while others.next_if(|other| other < value).is_some() {}
        (others.peek() == Some(value)) == present
    });
}
