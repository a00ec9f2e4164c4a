use std::collections::BTreeMap;

use super::*;
use crate::memory;

type Model = BTreeMap<Vec<u8>, (Vec<u8>, Option<i64>)>;

fn contents(table: &Table) -> Model {
    let row = |entry: &Entry| (entry.string().unwrap().bytes().to_vec(), entry.deadline());
    table.dict().iter().map(|entry| (entry.key().to_vec(), row(entry))).collect()
}

fn expire(table: &mut Table, now: i64) {
    while table.next_due().is_some_and(|due| due < now) {
        if let Some(key) = table.check_first_timer(now).map(|entry| entry.key().to_vec()) {
            table.remove(table.dict().find(Key::new(&key)).unwrap());
        }
    }
}

fn random_text(rng: &mut fastrand::Rng) -> Vec<u8> {
    match rng.u8(..10) {
        0..3 => rng.i64(..).to_string().into_bytes(),
        3 => vec![rng.u8(..); rng.usize(MAX_INLINE - 2..MAX_INLINE + 3)],
        4 => vec![rng.u8(..); rng.usize(4094..4099)],
        _ => vec![rng.u8(..); rng.usize(..300)],
    }
}

#[test]
fn agrees_with_a_model_as_entries_move_and_expire() {
    let mut rng = fastrand::Rng::with_seed(4);
    let (mut table, mut model) = (Table::default(), Model::new());
    for now in 0..40_000 {
        let number = rng.usize(..700);
        let name = format!("{number:0width$}", width = number % 90).into_bytes();
        let deadline = rng.bool().then(|| now + rng.i64(0..3000));
        let text = random_text(&mut rng);
        let Some(place) = table.dict().find(Key::new(&name)) else {
            table.insert(Key::new(&name), Value::string(&text), deadline);
            model.insert(name, (text, deadline));
            continue;
        };
        let row = model.get_mut(&name).unwrap();
        match rng.u8(..5) {
            0 => {
                table.replace(place, Value::string(&text), deadline);
                *row = (text, deadline);
            }
            1 => {
                table.set_deadline(place, deadline);
                row.1 = deadline;
            }
            2 => {
                row.0.resize(row.0.len().max(text.len() + 1), 0);
                row.0[0] = b'!';
                table.edit_string(place, text.len() + 1, |bytes| bytes[0] = b'!');
            }
            3 => {
                let value = table.take(place);
                table.insert(Key::new(&name), value, row.1);
            }
            _ => {
                table.remove(place);
                model.remove(&name);
            }
        }
        if now % 500 == 0 {
            while table.compact(usize::MAX).is_some() {}
            expire(&mut table, now);
            model.retain(|_, row| row.1.is_none_or(|deadline| deadline >= now));
            assert!(contents(&table) == model);
            let deadlines: Vec<_> = model.values().filter_map(|row| row.1).collect();
            assert_eq!(table.volatile(), deadlines.len());
            assert_eq!(table.deadline_sum(), deadlines.iter().sum::<i64>().into());
        }
    }
}

#[test]
fn timers_fire_in_order_across_chunks() {
    let mut table = Table::default();
    for number in 0..10_000i64 {
        let deadline = number * 7919 % 10_000;
        table.insert(Key::new(&number.to_le_bytes()), Value::Int(number), Some(deadline));
    }
    for now in [1, 4000, 9999, 10_000] {
        expire(&mut table, now);
        assert_eq!(table.dict().len() as i64, 10_000 - now);
    }
}

#[test]
fn compaction_packs_the_survivors_and_their_timers_follow() {
    let mut table = Table::default();
    let name = |number: i64| format!("{number:06}").into_bytes();
    for number in 0..40_000 {
        let text = vec![number as u8; [30, 700][number as usize % 2]];
        table.insert(Key::new(&name(number)), Value::Text(text.into()), Some(number));
    }
    for number in (0..40_000).filter(|number| number % 5 != 0) {
        table.remove(table.dict().find(Key::new(&name(number))).unwrap());
    }
    let before = contents(&table);
    assert!(table.is_sparser_than(2));
    let moved: usize = std::iter::from_fn(|| table.compact(16)).map(|it| it.0).sum();
    assert!(moved < 8000, "{moved} moves");
    assert!(!table.is_sparser_than(16) && contents(&table) == before);
    expire(&mut table, 30_000);
    assert_eq!(table.dict().len(), 2000);
}

#[test]
fn a_short_key_and_value_cost_six_bytes_more_than_their_own() {
    let mut table = Table::default();
    let place = table.insert(Key::new(b"key:0123456789"), Value::string(&[b'v'; 32]), None);
    assert_eq!(table.dict().at(place).memory(0), 14 + 32 + 6);
    assert!(memory::footprint(14 + 32 + 6) > 14 + 32 + 6, "the slab would have no purpose");
}
