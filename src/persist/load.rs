//! Loading an RDB. The calling thread cuts it into records, and a thread for each shard decodes
//! and stores that shard's share.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use crossbeam::channel::{self, Receiver, Sender};
use hashbrown::HashMap;
use smallvec::SmallVec;

use super::snapshot::Aux;
use super::threads;
use crate::command;
use crate::config::Config;
use crate::engine::{Clock, Engine};
use crate::keyspace::evict::{Meter, Policy};
use crate::keyspace::{Keyspace, Shard};
use crate::rdb::{Block, Note, Reader, Record};
use crate::sync::lock;
use crate::text::words;
use crate::value::dict::Probe;
use crate::value::{Key, Value};

/// How many blocks the reader may be ahead of a shard.
const BLOCKS_AHEAD: usize = 8;
/// How many keys' buckets a shard starts loading at a time.
const GROUP: usize = 32;
/// A file's claim to a number of keys is believed once it has shown one in this many.
const PROOF: usize = 32;

#[derive(Clone, Copy, Default)]
pub struct Options {
    /// For a file that a log goes on from, whose later commands may rely on an expired key.
    pub keep_expired: bool,
    /// Whether a key may replace one of its name. Otherwise that is an error.
    pub replace: bool,
}

/// What is left of an RDB once its keys are stored.
pub struct Loaded<R> {
    pub aux: Aux,
    /// The RDB's length, the bytes that were read beyond it, and the source of the rest.
    pub len: u64,
    pub read_ahead: Vec<u8>,
    pub source: R,
}

/// Shards to load into, which the keyspace knows nothing of until the load has worked.
pub struct Staged(Vec<Shard>);

impl Staged {
    pub fn new(config: &Config) -> Self {
        Self((0..config.shards).map(|id| Shard::new(id, config.databases)).collect())
    }

    /// Takes the shards of a keyspace that has them all.
    pub fn of(mut keys: Keyspace) -> Self {
        Self((0..keys.shards().count()).map(|id| *keys.detach(id)).collect())
    }

    pub fn shards(&mut self) -> impl Iterator<Item = &mut Shard> {
        self.0.iter_mut()
    }

    /// Replaces all of the keyspace's keys. Nothing is logged, and nothing counts as a change.
    pub fn install(self, keys: &mut Keyspace) {
        let now_ms = keys.now_ms();
        keys.shards_mut().zip(self.0).for_each(|(shard, new)| shard.take_keys_of(new, now_ms));
        keys.invalidate_all(None);
    }
}

#[derive(Clone, Copy)]
pub struct Progress {
    pub started: Clock,
    pub total_bytes: u64,
    pub loaded_bytes: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub loaded: u64,
    pub expired: u64,
}

#[derive(Default)]
pub struct Loads {
    progress: Mutex<Option<Progress>>,
    last: Mutex<Tally>,
}

/// A shard's records in a block: each one's index, and the hash of its key.
type Share = (Arc<Block>, Vec<(u32, u64)>);

impl Loads {
    /// Answers -LOADING from now until `end`. Calling it again starts the progress afresh.
    pub fn begin(&self, engine: &Engine, total_bytes: u64) {
        *lock(&self.progress) =
            Some(Progress { started: Clock::now(), total_bytes, loaded_bytes: 0 });
        engine.gate.set_loading(true);
    }

    pub fn expect(&self, total_bytes: u64) {
        lock(&self.progress).iter_mut().for_each(|progress| progress.total_bytes = total_bytes);
    }

    pub fn advance(&self, bytes: u64) {
        lock(&self.progress).iter_mut().for_each(|progress| progress.loaded_bytes += bytes);
    }

    pub fn end(&self, engine: &Engine) {
        *lock(&self.progress) = None;
        engine.gate.set_loading(false);
    }

    pub fn progress(&self) -> Option<Progress> {
        *lock(&self.progress)
    }

    /// The keys of the last RDB that was loaded.
    pub fn last(&self) -> Tally {
        *lock(&self.last)
    }

    /// As `read`, for a file that is all there is to load.
    pub fn read_file<'a>(
        &self,
        engine: &Engine,
        path: &Path,
        shards: impl Iterator<Item = &'a mut Shard>,
        options: Options,
    ) -> anyhow::Result<Aux> {
        // What has expired on a replica is for its primary to say.
        let keep_expired = options.keep_expired || engine.role.is_replica();
        let options = Options { keep_expired, ..options };
        let read = || {
            let file = File::open(path)?;
            self.expect(file.metadata()?.len());
            self.read(&engine.config(), file, shards, options)
        };
        Ok(read().with_context(|| format!("cannot load {}", path.display()))?.aux)
    }

    /// Stores the keys of the RDB that `source` starts with. `shards` are all of them, in order.
    pub fn read<'a, R: Read>(
        &self,
        config: &Config,
        source: R,
        shards: impl Iterator<Item = &'a mut Shard>,
        options: Options,
    ) -> anyhow::Result<Loaded<R>> {
        let (mut reader, clock) = (Reader::new(source, config.rdbchecksum)?, Clock::now());
        let (aux, tally) = thread::scope(|scope| {
            let meter = Policy::new(config).meter;
            let start = |shard| {
                let (sender, shares) = channel::bounded(BLOCKS_AHEAD);
                let store =
                    Store { shard, options, meter, now_ms: clock.unix_ms, tally: Tally::default() };
                (sender, threads::spawn(scope, move || store.run(config, shares)))
            };
            let (senders, stores): (Vec<_>, Vec<_>) = shards.map(start).unzip();
            let (aux, mut sum) = (self.share_out(config, &mut reader, senders), Tally::default());
            for store in stores {
                let tally = threads::join(store)?;
                sum.loaded += tally.loaded;
                sum.expired += tally.expired;
            }
            anyhow::Ok((aux?, sum))
        })?;
        *lock(&self.last) = tally;
        let (Tally { loaded, expired }, took) = (tally, clock.instant.elapsed().as_secs_f64());
        log::info!(
            "Loaded {loaded} keys in {took:.3} seconds, and left out {expired} expired ones"
        );
        let (len, (read_ahead, source)) = (reader.offset(), reader.into_rest());
        Ok(Loaded { aux, len, read_ahead, source })
    }

    /// Stops early, with no error of its own, if a shard has met one.
    fn share_out(
        &self,
        config: &Config,
        reader: &mut Reader<impl Read>,
        shards: Vec<Sender<Share>>,
    ) -> anyhow::Result<Aux> {
        let (mut aux, mut offset) = (Aux::default(), 0);
        let delay = Duration::from_micros(config.key_load_delay.try_into().unwrap_or(0));
        while let Some(mut block) = reader.next().transpose()? {
            for note in block.notes.drain(..) {
                match note {
                    Note::Aux { name, value } => aux.fields.push((name, value)),
                    Note::Function(source) => aux.functions.push(source.into()),
                }
            }
            let (shares, count) = (route(&block, config)?, block.records().len());
            let block = Arc::new(block);
            for (shard, share) in shards.iter().zip(shares) {
                if shard.send((Arc::clone(&block), share)).is_err() {
                    return Ok(aux);
                }
            }
            self.advance(reader.offset() - offset);
            offset = reader.offset();
            thread::sleep(delay * count as u32);
        }
        Ok(aux)
    }
}

fn route(block: &Block, config: &Config) -> anyhow::Result<Vec<Vec<(u32, u64)>>> {
    let expected = block.records().len() / config.shards * 9 / 8;
    let mut shares: Vec<_> = (0..config.shards).map(|_| Vec::with_capacity(expected)).collect();
    for (index, Record { key, db, offset, .. }) in block.records().enumerate() {
        let databases = config.databases;
        ensure!(
            db < databases,
            "at offset {offset}: database {db} needs `databases` above {db}, not {databases}"
        );
        let hash = Key::new(key).hash;
        shares[Key::shard_of(hash, config.shards)].push((index as u32, hash));
    }
    Ok(shares)
}

struct Store<'a> {
    shard: &'a mut Shard,
    options: Options,
    meter: Meter,
    now_ms: i64,
    tally: Tally,
}

impl Store<'_> {
    fn run(mut self, config: &Config, shares: Receiver<Share>) -> anyhow::Result<Tally> {
        let (mut decoder, mut claims) = (command::dump::decoder(config), HashMap::new());
        for (block, share) in shares {
            let known = block.sizes.iter().filter(|(db, _)| *db < config.databases);
            claims.extend(known.map(|&(db, keys)| (db, keys / config.shards)));
            if let Some(db) = block.records().next().map(|record| record.db)
                && let Some(&keys) = claims.get(&db)
                && self.make_room(db, keys)
            {
                claims.remove(&db);
            }
            for group in share.chunks(GROUP) {
                self.prefetch(&block, group);
                for &(index, hash) in group {
                    let record = block.record(index as usize);
                    let has_expired = record.deadline.is_some_and(|it| it < self.now_ms);
                    if has_expired && !self.options.keep_expired {
                        self.tally.expired += 1;
                    } else if let Some(value) = decoder.decode(&record)? {
                        self.store(&record, hash, value)?;
                    }
                }
            }
        }
        Ok(self.tally)
    }

    /// Sizes a table for its share of the keys claimed, unless too few have come yet to tell.
    fn make_room(&mut self, db: usize, claimed: usize) -> bool {
        let Tally { loaded, expired } = self.tally;
        let expected = (claimed as f64 * loaded as f64 / (loaded + expired) as f64) as usize;
        let is_proven = self.shard.table(db).dict().len() > expected / PROOF;
        if is_proven {
            self.shard.expect(db, expected);
        }
        is_proven
    }

    fn prefetch(&self, block: &Block, group: &[(u32, u64)]) {
        let dict = self.shard.table(block.record(group[0].0 as usize).db).dict();
        let probes: SmallVec<[_; GROUP]> = group.iter().map(|it| dict.probe(it.1)).collect();
        probes.iter().for_each(Probe::prefetch_buckets);
    }

    #[inline]
    fn store(&mut self, record: &Record, hash: u64, mut value: Value) -> anyhow::Result<()> {
        if let Value::Hash(hash) = &mut value
            && !self.options.keep_expired
            && hash.has_due(self.now_ms)
        {
            hash.expire_due(self.now_ms, usize::MAX, |_| ());
            if value.view().size() == 0 {
                self.tally.expired += 1;
                return Ok(());
            }
        }
        let key = Key { bytes: record.key, hash };
        let stamp = self.meter.restored(record.usage, self.now_ms);
        if self.shard.load(record.db, key, value, record.deadline, stamp) && !self.options.replace {
            bail!("at offset {}: the key {} is repeated", record.offset, words::quote(record.key));
        }
        self.tally.loaded += 1;
        Ok(())
    }
}
