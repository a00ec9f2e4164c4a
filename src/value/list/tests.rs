use std::collections::VecDeque;

use End::{Left, Right};
use fastrand::Rng;

use super::*;

const DEFAULT: Limit = Limit(-2);

type Model = VecDeque<Vec<u8>>;

fn contents(list: &List) -> Model {
    list.iter(Left, 0).map(Element::to_vec).collect()
}

fn filled<T: AsRef<[u8]>>(texts: impl IntoIterator<Item = T>, limit: Limit) -> List {
    let mut list = List::default();
    texts.into_iter().for_each(|text| list.push(Right, text.as_ref(), limit));
    list
}

fn random_text(rng: &mut Rng) -> Vec<u8> {
    match rng.u8(..100) {
        0 => vec![b'h'; rng.usize(4090..4100)],
        1 => vec![b'H'; rng.usize(8190..8195)],
        2..20 => vec![b'm'; rng.usize(..300)],
        20..40 => (rng.i64(..) >> rng.u8(..64)).to_string().into_bytes(),
        _ => rng.choice(["", "a", "b", "7", "07", "-0"]).unwrap().into(),
    }
}

fn change_both(list: &mut List, model: &mut Model, growing: bool, limit: Limit, rng: &mut Rng) {
    let (text, end) = (random_text(rng), if rng.bool() { Left } else { Right });
    let (len, index) = (model.len(), rng.usize(..model.len().max(1)));
    match rng.u8(..if growing { 20 } else { 6 }) {
        0 | 1 => {
            let count = rng.usize(..if growing { 3 } else { 12 });
            list.drop_end(end, count);
            let kept = len.saturating_sub(count);
            model.drain(if end == Left { 0..len - kept } else { kept..len });
        }
        2 => {
            let most = rng.usize(1..if growing { 3 } else { 40 });
            let mut equal: Vec<_> = (0..len).filter(|&at| model[at] == text).collect();
            let extra = equal.len().saturating_sub(most);
            equal.drain(if end == Left { equal.len() - extra..equal.len() } else { 0..extra });
            equal.iter().rev().for_each(|&at| _ = model.remove(at));
            assert_eq!(list.remove_equal(&text, end, most), equal.len());
        }
        3 if len > 0 => {
            list.replace(index, &text, limit);
            model[index] = text;
        }
        5..10 if len > 0 => {
            list.insert(index, end, &text, limit);
            model.insert(index + usize::from(end == Right), text);
        }
        _ => {
            list.push(end, &text, limit);
            model.insert(if end == Left { 0 } else { len }, text);
        }
    }
    list.settle(limit);
}

#[test]
fn agrees_with_a_model_and_leaves_its_clones_alone() {
    let mut rng = Rng::with_seed(1);
    for limit in [-5, -2, -1, 0, 1, 2, 5, 128].map(Limit) {
        let (mut list, mut model) = (List::default(), Model::new());
        for round in 0..40 {
            let (snapshot, before) = (list.clone(), model.clone());
            for _ in 0..100 {
                change_both(&mut list, &mut model, round % 10 < 6, limit, &mut rng);
                assert_eq!(list.len(), model.len());
                let skip = rng.usize(..model.len() + 2);
                let read = |from| list.iter(from, skip).take(3).map(Element::to_vec);
                assert!(read(Left).eq(model.iter().skip(skip).take(3).cloned()));
                assert!(read(Right).eq(model.iter().rev().skip(skip).take(3).cloned()));
            }
            assert_eq!(contents(&list), model);
            assert_eq!(contents(&snapshot), before);
        }
    }
}

#[test]
fn elements_survive_every_boundary_of_the_encoding() {
    let near_powers = (0..64).flat_map(|bits| [1i64 << bits, (1i64 << bits).wrapping_sub(1)]);
    let integers = near_powers.flat_map(|integer| [integer, !integer]);
    let lengths = [0, 63, 64, 125, 126, 4095, 4096, 16378, 16379, 1 << 21];
    let texts = lengths.into_iter().map(|len| vec![0xff; len]);
    let model: Model = integers.map(|integer| integer.to_string().into()).chain(texts).collect();
    let list = filled(&model, DEFAULT);
    assert_eq!(contents(&list), model);
    assert!(list.iter(Right, 0).map(Element::to_vec).eq(model.into_iter().rev()));
}

#[test]
fn becomes_large_past_the_limit_and_small_at_half_of_it() {
    let limit = Limit(4);
    let mut list = filled(["a", "b", "c", "d"], limit);
    assert_eq!(list.encoding(), "listpack");
    list.push(Right, b"e", limit);
    for encoding in ["quicklist", "quicklist", "quicklist", "listpack"] {
        list.settle(limit);
        assert_eq!(list.encoding(), encoding, "{} elements", list.len());
        list.drop_end(Right, 1);
    }
    assert_eq!(filled([[b'x'; 8185]], DEFAULT).encoding(), "listpack");
    assert_eq!(filled([[b'x'; 8186]], DEFAULT).encoding(), "quicklist");
}

#[test]
fn what_replaces_a_huge_element_joins_the_next_chunk_only() {
    for (index, encoding) in [(0, "listpack"), (1, "quicklist"), (2, "quicklist")] {
        let mut list = filled(["a", "b", "c"], DEFAULT);
        list.replace(index, &[b'x'; 9000], DEFAULT);
        list.replace(index, b"d", DEFAULT);
        list.settle(DEFAULT);
        assert_eq!(list.encoding(), encoding, "at {index}");
    }
}

#[test]
fn a_new_list_is_small_unless_its_one_element_is_huge() {
    for (len, encoding) in [(8192, "listpack"), (8193, "quicklist")] {
        let mut list = Builder::new(Limit(3));
        list.push(&vec![b'x'; len]);
        assert_eq!(list.finish().encoding(), encoding);
    }
}

#[test]
fn a_large_list_takes_little_more_than_its_elements() {
    let list = filled((100_000..300_000).map(|integer| integer.to_string()), DEFAULT);
    let encoded = 5 * list.len();
    assert!((encoded..encoded / 100 * 102).contains(&list.memory(0)), "{}", list.memory(0));
}

#[test]
fn sparse_chunks_are_merged() {
    let texts = (0..40_000).map(|index| if index % 100 == 0 { "keep" } else { "drop" });
    let mut list = filled(texts, Limit(128));
    assert_eq!(list.remove_equal(b"drop", Left, usize::MAX), 39_600);
    assert!(list.memory(0) < 2 * 400 * 6, "{}", list.memory(0));
}

#[test]
fn a_long_trim_is_freed_in_steps() {
    let mut list = filled(std::iter::repeat_n("x", 20_000), Limit(2));
    assert!(list.drop_end(Left, 10).is_none());
    let garbage = list.drop_end(Right, 19_000).expect("thousands of chunks were dropped");
    assert!(garbage.count() > 100);
    assert_eq!(list.len(), 990);
}
