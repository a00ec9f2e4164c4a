//! Everything that is measured, with its target.

use crate::load::Load;

/// What a server holds before it is measured: one command, sent `per_key` times for each number.
#[derive(Clone, Copy)]
pub struct Dataset<'a> {
    pub command: &'a str,
    pub keys: u64,
    pub per_key: u64,
    pub value_size: usize,
    /// For every server. They override those that turn persistence off.
    pub flags: &'a [&'a str],
}

pub const fn dataset(command: &str, keys: u64) -> Dataset<'_> {
    Dataset { command, keys, per_key: 1, value_size: 32, flags: &[] }
}

pub const STRINGS: Dataset = dataset("SET k:{seq} {value}", 1_000_000);
pub const EXPIRING_STRINGS: Dataset = dataset("SET k:{seq} {value} EX 3600", 1_000_000);
const LISTS: Dataset = Dataset { per_key: 100, ..dataset("RPUSH k:{seq} {value}", 1_000) };
const HASHES: Dataset = dataset(
    "HSET k:{seq} field0 {value} field1 {value} field2 {value} field3 {value} field4 {value} \
     field5 {value} field6 {value} field7 {value} field8 {value} field9 {value}",
    200_000,
);
const STREAMS: Dataset =
    Dataset { per_key: 1_000, ..dataset("XADD k:{seq} * sensor 1234 reading {value}", 1_000) };
const GROUPS: Dataset = dataset(
    "EVAL \"redis.call('XADD', KEYS[1], '1-1', 'reading', ARGV[1]) \
     return redis.call('XGROUP', 'CREATE', KEYS[1], 'group', 0)\" 1 k:{seq} {value}",
    1_000,
);
const SET: Dataset = dataset("SADD set m:{seq}", 200_000);
const SORTED_SET: Dataset = dataset("ZADD zset {rand} m:{seq}", 200_000);
const BITMAPS: Dataset = Dataset { value_size: 2048, ..dataset(STRINGS.command, 10_000) };
const LARGE_BITMAPS: Dataset = Dataset { value_size: 128 << 10, ..dataset(STRINGS.command, 100) };
const SPARSE_SKETCHES: Dataset =
    Dataset { per_key: 1_000, ..dataset("PFADD k:{seq} e:{rand}", 1_000) };
const DENSE_SKETCHES: Dataset =
    Dataset { per_key: 10_000, ..dataset("PFADD k:{seq} {rand}:{rand}", 100) };
/// Spread over two degrees each way, which is about four to the square kilometre.
const PLACES: Dataset = dataset("GEOADD geo {rand}e-5 {rand}e-5 m:{seq}", 200_000);

#[derive(Clone, Copy)]
pub enum Generator {
    SkerryBench,
    RedisBenchmark,
    /// skerry-bench, while this many connections subscribe to `news`.
    Publishers {
        subscribers: usize,
    },
}

#[derive(Clone, Copy)]
pub struct Workload {
    pub name: &'static str,
    pub commands: &'static [&'static str],
    pub connections: usize,
    pub pipeline: usize,
    pub generator: Generator,
    /// The least ratio of replies per CPU-second over the better peer, by shard count from one.
    pub targets: &'static [f64],
    /// Whether median latency must also be no higher than the better peer's.
    pub bounds_latency: bool,
}

impl Workload {
    pub fn load(&self, data: &Dataset) -> Load<'static> {
        let Self { commands, connections, pipeline, .. } = *self;
        Load { commands, connections, pipeline, keys: data.keys, value_size: data.value_size }
    }
}

pub const fn workload(
    name: &'static str,
    commands: &'static [&'static str],
    pipeline: usize,
    targets: &'static [f64],
) -> Workload {
    let generator = Generator::SkerryBench;
    Workload {
        name,
        commands,
        connections: 50,
        pipeline,
        generator,
        targets,
        bounds_latency: false,
    }
}

const fn redis_benchmark(name: &'static str, command: &'static [&'static str; 1]) -> Workload {
    Workload { generator: Generator::RedisBenchmark, ..workload(name, command, 16, &[]) }
}

const fn publishers(name: &'static str, pipeline: usize, targets: &'static [f64]) -> Workload {
    let generator = Generator::Publishers { subscribers: 50 };
    Workload { generator, ..workload(name, &["PUBLISH news {value}"], pipeline, targets) }
}

const GET_KEY: &[&str; 1] = &["GET k:{rand}"];
const SET_KEY: &[&str; 1] = &["SET k:{rand} {value}"];
const MGET: &[&str] = &["MGET k:{rand} k:{rand} k:{rand} k:{rand} k:{rand} \
                         k:{rand} k:{rand} k:{rand} k:{rand} k:{rand}"];
const MSET: &[&str] = &["MSET k:{rand} {value} k:{rand} {value} k:{rand} {value} \
                         k:{rand} {value} k:{rand} {value} k:{rand} {value} k:{rand} {value} \
                         k:{rand} {value} k:{rand} {value} k:{rand} {value}"];
const COPY_BY_SCRIPT: &[&str] =
    &["EVAL \"return redis.call('SET', KEYS[2], redis.call('GET', KEYS[1]))\" \
                         2 k:{rand} k:{rand}"];
const TRANSACTION: &[&str] =
    &["MULTI", "SET k:{rand} {value}", "GET k:{rand}", "SET k:{rand} {value}", "EXEC"];
const MOVE: &[&str] =
    &["LPUSH k:{rand} {value}", "LMOVE k:{same} k:{rand} RIGHT LEFT", "RPOP k:{same}"];
/// An acknowledgement must name its entry, so each round puts the group back to where it began.
const READ_AND_ACKNOWLEDGE: &[&str] = &[
    "XGROUP SETID k:{rand} group 0",
    "XREADGROUP GROUP group consumer COUNT 1 STREAMS k:{same} >",
    "XACK k:{same} group 1-1",
];
const TWICE: &[f64] = &[2.0, 2.0];
const HALF_AGAIN: &[f64] = &[1.5, 1.5];

/// The workloads of one dataset share their servers, so each leaves the data's shape unchanged.
#[rustfmt::skip]
pub const SPEED: &[(Dataset, &[Workload])] = &[
    (STRINGS, &[
        workload("strings/get-p16", GET_KEY, 16, &[2.0, 1.8]),
        workload("strings/set-p16", SET_KEY, 16, TWICE),
        workload("strings/get-p128", GET_KEY, 128, &[4.0, 3.5]),
        workload("strings/get-unpipelined", GET_KEY, 1, &[1.15, 1.0]),
        Workload {
            connections: 1,
            bounds_latency: true,
            ..workload("strings/one-client", GET_KEY, 1, &[1.0, 1.0])
        },
        workload("strings/mget10-p4", MGET, 4, &[2.0, 1.5]),
        workload("strings/mset10-p4", MSET, 4, &[2.0, 1.5]),
        workload("transactions/multi-p16", TRANSACTION, 16 * TRANSACTION.len(), &[1.5, 1.5]),
        workload("transactions/multi-unpipelined", TRANSACTION, TRANSACTION.len(), &[1.0, 1.0]),
        workload("scripts/two-keys-p16", COPY_BY_SCRIPT, 16, &[1.2, 1.2]),
        workload("scripts/two-keys-unpipelined", COPY_BY_SCRIPT, 1, &[1.0, 1.0]),
        redis_benchmark("redis-benchmark/get", GET_KEY),
        redis_benchmark("redis-benchmark/set", SET_KEY),
    ]),
    (Dataset { keys: 1_000, ..STRINGS }, &[
        publishers("pubsub/publish-to-50-p16", 16, &[1.5, 1.5]),
        publishers("pubsub/publish-to-50-unpipelined", 1, &[1.0, 1.0]),
    ]),
    (LISTS, &[
        workload("collections/lpush-rpop", &["LPUSH k:{rand} {value}", "RPOP k:{same}"], 16, TWICE),
        workload("transactions/lmove-p16", MOVE, 16, &[1.2, 1.2]),
        workload("transactions/lmove-unpipelined", MOVE, 1, &[1.0, 1.0]),
        workload("collections/lrange100", &["LRANGE k:{rand} 0 99"], 16, TWICE),
    ]),
    (HASHES, &[
        workload("collections/hset-hgetall", &["HSET k:{rand} field5 {value}", "HGETALL k:{rand}"], 16, TWICE),
    ]),
    (STREAMS, &[
        workload("streams/xadd", &["XADD k:{rand} MAXLEN ~ 1000 * sensor 1234 reading {value}"], 16, &[1.5, 1.5]),
        workload("streams/xrange10", &["XRANGE k:{rand} - + COUNT 10"], 16, &[1.5, 1.5]),
    ]),
    (GROUPS, &[
        workload("streams/xreadgroup-xack", READ_AND_ACKNOWLEDGE, 18, &[1.5, 1.5]),
    ]),
    (SET, &[
        workload("collections/sadd-sismember", &["SADD set m:{rand}", "SISMEMBER set m:{rand}"], 16, TWICE),
    ]),
    (BITMAPS, &[
        workload("bitmaps/setbit-getbit", &["SETBIT k:{rand} 9001 0", "GETBIT k:{same} 9001", "SETBIT k:{same} 9001 1"], 16, HALF_AGAIN),
        workload("bitmaps/bitfield", &["BITFIELD k:{rand} INCRBY u16 640 1 GET u16 656"], 16, HALF_AGAIN),
        workload("bitmaps/bitcount-2k", &["BITCOUNT k:{rand}"], 16, HALF_AGAIN),
        workload("bitmaps/bitop-2k", &["BITOP AND result k:{rand} k:{rand}"], 16, HALF_AGAIN),
    ]),
    (LARGE_BITMAPS, &[
        workload("bitmaps/bitcount-128k", &["BITCOUNT k:{rand}"], 16, HALF_AGAIN),
        workload("bitmaps/bitop-128k", &["BITOP AND result k:{rand} k:{rand}"], 16, HALF_AGAIN),
    ]),
    (SPARSE_SKETCHES, &[
        workload("hyperloglog/sparse-pfadd-pfcount", &["PFADD k:{rand} e:{rand}", "PFCOUNT k:{same}"], 16, HALF_AGAIN),
    ]),
    (DENSE_SKETCHES, &[
        workload("hyperloglog/dense-pfadd", &["PFADD k:{rand} {rand}:{rand}:{rand}:{rand}"], 16, HALF_AGAIN),
        workload("hyperloglog/pfcount-union", &["PFCOUNT k:{rand} k:{rand}"], 16, HALF_AGAIN),
        workload("hyperloglog/pfmerge", &["PFMERGE result k:{rand} k:{rand}"], 16, HALF_AGAIN),
    ]),
    (PLACES, &[
        workload("geo/geoadd", &["GEOADD geo {rand}e-5 {rand}e-5 m:{rand}"], 16, HALF_AGAIN),
        workload("geo/geopos-geodist", &["GEOPOS geo m:{rand}", "GEODIST geo m:{rand} m:{rand}"], 16, HALF_AGAIN),
        workload("geo/geosearch", &["GEOSEARCH geo FROMMEMBER m:{rand} BYRADIUS 2 km COUNT 10 WITHDIST"], 16, HALF_AGAIN),
    ]),
    (SORTED_SET, &[
        workload("collections/zadd-zrank", &["ZADD zset {rand} m:{rand}", "ZRANK zset m:{rand}"], 16, TWICE),
    ]),
    (super::aof::DATA, super::aof::WORKLOADS),
];

/// A server-bound load. Its targets are wall throughput over that of one shard.
pub const SCALING: (Dataset, Workload) = (
    Dataset { value_size: 256 << 10, ..dataset(STRINGS.command, 1_000) },
    workload("scaling/digest", &["DIGEST k:{rand}"], 16, &[1.0, 1.6]),
);

/// Each with the most resident memory allowed, as a ratio to the leaner peer.
pub const MEMORY: &[(&str, Dataset, f64)] = &[
    ("memory/string", STRINGS, 0.9),
    ("memory/string-with-ttl", EXPIRING_STRINGS, 0.9),
    ("memory/counter", dataset("INCR k:{seq}", 1_000_000), 0.9),
    ("memory/ten-field-hash", HASHES, 0.9),
    ("memory/sorted-set-member", Dataset { keys: 500_000, ..SORTED_SET }, 0.8),
    ("memory/stream", STREAMS, 1.0),
    ("memory/set-member", Dataset { keys: 1_000_000, ..SET }, 1.0),
];

pub fn names() -> impl Iterator<Item = &'static str> {
    let speed = SPEED.iter().flat_map(|(_, workloads)| *workloads).map(|workload| workload.name);
    let memory = MEMORY.iter().map(|(name, ..)| *name);
    let bounds = super::bounds::CHECKS.iter().map(|(name, _)| *name);
    speed
        .chain([SCALING.1.name, super::apps::BULLMQ])
        .chain(memory)
        .chain(bounds)
        .chain(super::persistence::names())
}
