//! Snapshots whose steps are mixed at random with changes of every kind.

use std::collections::BTreeMap;
use std::fs::File;

use fastrand::Rng;

use super::*;
use crate::keyspace::{Digest, Event, Shard, Stored, reclaim};
use crate::persist::load::{Loads, Options, Staged};
use crate::value::hash::{self, Hash, OldDeadline};
use crate::value::list::{self, End, List};
use crate::value::set::{self, Set};
use crate::value::zset::{self, SortedSet};
use crate::value::{Key, Keyed, Value};

const DATABASES: usize = 3;
const SMALL_KEYS: usize = 1500;
const LARGE_KEYS: usize = 8;
/// Enough for several steps and several parts.
const LARGE_LEN: usize = 1200;
const EVENT: Event = Event::DEL;

type Contents = BTreeMap<(usize, Vec<u8>), (Option<i64>, String)>;

fn contents<'a>(shards: impl Iterator<Item = &'a Shard>, now_ms: i64) -> Contents {
    let tables = shards.flat_map(|shard| shard.tables().enumerate());
    let entries = tables.flat_map(|(db, table)| table.dict().iter().map(move |entry| (db, entry)));
    let live = entries.filter(|(_, entry)| !entry.is_expired(now_ms));
    live.map(|(db, entry)| {
        let digest = Digest::default().with_value(entry).to_string();
        ((db, entry.key().to_vec()), (entry.deadline(), digest))
    })
    .collect()
}

struct World {
    keys: Keyspace,
    config: Config,
    rng: Rng,
}

impl World {
    fn new(seed: u64, shards: usize) -> Self {
        let config = Config { shards, databases: DATABASES, ..Config::default() };
        let mut keys = Keyspace::new(shards);
        (0..shards).for_each(|id| keys.attach(Box::new(Shard::new(id, DATABASES))));
        keys.begin_batch(1, 1000);
        let mut world = Self { keys, config, rng: Rng::with_seed(seed) };
        (0..SMALL_KEYS).for_each(|number| world.set_string(&format!("small:{number}")));
        for number in 0..LARGE_KEYS {
            world.keys.select(number % DATABASES);
            (0..LARGE_LEN).for_each(|element| world.edit(number, element, true));
        }
        world
    }

    fn set_string(&mut self, name: &str) {
        let len = if self.rng.usize(..300) == 0 { 70_000 } else { self.rng.usize(..200) };
        let deadline = self.rng.bool().then(|| self.keys.now_ms() + self.rng.i64(-20..200));
        let text = vec![self.rng.u8(..); len];
        self.keys.write(Key::new(name.as_bytes())).set(Value::string(&text), deadline, EVENT);
    }

    fn edit_as<T: Stored>(&mut self, number: usize, change: impl FnOnce(&mut T)) {
        let name = format!("large:{number}");
        if let Ok(mut collection) = self.keys.write(Key::new(name.as_bytes())).edit_or_create() {
            change(&mut collection);
        }
    }

    /// Adds, changes or removes an element. The key's number decides its type.
    fn edit(&mut self, number: usize, element: usize, adds: bool) {
        let (member, random) = (format!("{element:0250}"), self.rng.u16(..));
        let (member, deadline) = (member.as_bytes(), self.keys.now_ms() + i64::from(random));
        match number % 4 {
            0 => self.edit_as(number, |set: &mut Set| match adds {
                true => _ = set.insert(member, set::Limits { integers: 0, entries: 0, value: 0 }),
                false => set.pop(|_| ()),
            }),
            1 => self.edit_as(number, |hash: &mut Hash| {
                let (value, limits) = (random.to_le_bytes(), hash::Limits { entries: 0, value: 0 });
                match adds {
                    true => _ = hash.set(member, &value, OldDeadline::Clear, limits),
                    false => _ = hash.remove(member),
                }
                hash.set_deadline(member, random.is_multiple_of(3).then_some(deadline));
            }),
            2 => self.edit_as(number, |set: &mut SortedSet| match adds {
                true => {
                    let limits = zset::Limits { entries: 0, value: 0 };
                    set.update(member, limits, |_| Some(random.into()));
                }
                false => _ = set.remove(member),
            }),
            _ => self.edit_as(number, |list: &mut List| match adds {
                true => list.push(End::Left, member, list::Limit(-2)),
                false => _ = list.remove_equal(member, End::Right, 1),
            }),
        }
    }

    fn change(&mut self) {
        let (small, large) = (self.rng.usize(..SMALL_KEYS * 2), self.rng.usize(..LARGE_KEYS));
        let (db, other_db) = (self.rng.usize(..DATABASES), self.rng.usize(..DATABASES));
        let (small_name, large_name) = (format!("small:{small}"), format!("large:{large}"));
        let (small_key, large_key) =
            (Key::new(small_name.as_bytes()), Key::new(large_name.as_bytes()));
        self.keys.select(db);
        match self.rng.usize(..1000) {
            0..2 => self.keys.flush(db),
            2..10 => self.keys.swap(db, other_db),
            10..15 => _ = self.keys.write(large_key).delete(),
            15..50 => {
                let Some((value, deadline)) = self.keys.write(large_key).take(EVENT) else {
                    return;
                };
                let name = format!("large:{}", (large + 4) % LARGE_KEYS);
                self.keys.select(other_db);
                self.keys.write(Key::new(name.as_bytes())).set(value, deadline, EVENT);
            }
            50..100 => {
                self.keys.begin_batch(1, self.keys.now_ms() + 5);
                self.keys.expire_slice(self.rng.usize(..self.config.shards));
            }
            100..200 => _ = self.keys.write(small_key).delete(),
            200..250 => self.keys.write(small_key).edit_string(9, EVENT, |text| text[0] ^= 1),
            250..400 => self.set_string(&small_name),
            choice => self.edit(large, small % (LARGE_LEN * 2), choice < 750),
        }
    }

    /// Returns the file's contents, unless it was cancelled.
    fn snapshot(&mut self, cancel_after: Option<usize>) -> Option<Contents> {
        let folder = tempfile::tempdir().unwrap();
        let (target, config) =
            (Target::new(folder.path().join("dump"), Arc::new(|| ())), self.config.clone());
        let (snapshot, pieces) = self.keys.begin_snapshot(Encoder::new(self.rng.bool()));
        let result = thread::scope(|scope| {
            let write =
                || target.write(&config, (&snapshot, &Aux::default()), || pieces.recv().unwrap());
            let writer = scope.spawn(write);
            let unfinished = |_: &usize| (0..config.shards).any(|id| snapshot.has_work_for(id));
            for step in (0..).take_while(unfinished) {
                cancel_after.filter(|&last| last == step).inspect(|_| target.order.cancel());
                (0..self.rng.usize(..12)).for_each(|_| self.change());
                snapshot.step(self.keys.shards_mut().nth(self.rng.usize(..config.shards)).unwrap());
                reclaim::step();
            }
            writer.join().unwrap()
        });
        threads::free_garbage();
        assert_eq!(folder.path().read_dir().unwrap().count(), usize::from(result.is_ok()));
        result.ok()?;
        let config = Config { shards: 2, ..config };
        let (mut staged, file) = (Staged::new(&config), File::open(&target.path).unwrap());
        let options = Options { keep_expired: true, replace: false };
        Loads::default().read(&config, file, staged.shards(), options).unwrap();
        Some(contents(staged.shards().map(|shard| &*shard), 0))
    }

    fn check_snapshot(&mut self) -> bool {
        let at_cut = contents(self.keys.shards(), self.keys.now_ms());
        self.snapshot(None) == Some(at_cut)
    }
}

#[test]
fn a_snapshot_equals_the_state_at_its_cut() {
    for seed in 0..6 {
        let mut world = World::new(seed, [1, 3][seed as usize % 2]);
        assert!(world.check_snapshot(), "the first snapshot, with seed {seed}");
        assert!(world.check_snapshot(), "the second snapshot, with seed {seed}");
    }
}

#[test]
fn a_cancelled_snapshot_leaves_no_file_and_no_trace_in_the_next() {
    for seed in 0..4 {
        let mut world = World::new(seed, 2);
        assert!(world.snapshot(Some(seed as usize * 4)).is_none());
        assert!(world.check_snapshot(), "with seed {seed}");
    }
}
