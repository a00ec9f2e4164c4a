//! The matrix's main cells. Unless a cell says otherwise, it has 50 connections, and a pipelined
//! one sends 16 commands at a time.

use super::cell::{Group, on, piped, plain, small};
use crate::lab::data::{self, Dataset, HASHES, SORTED_SET, STREAMS, STRINGS, dataset};
use crate::lab::workload::{Commands, GET, SET};

pub const fn strings(value_size: usize, keys: u64) -> Dataset<'static> {
    Dataset { value_size, keys, ..STRINGS }
}

pub const fn collections(command: &str, keys: u64, per_key: u64) -> Dataset<'_> {
    Dataset { per_key, ..dataset(command, keys) }
}

pub const LIST: &str = "RPUSH k:{seq} {value}";
pub const HASH: &str = "HSET k:{seq} f:{lap} {value}";
pub const MEMBERS: &str = "SADD k:{seq} m:{lap}";
pub const SCORES: &str = "ZADD k:{seq} {member} m:{lap}";
const MILLION: u64 = 1_000_000;

const SCRIPTED_STRINGS: Dataset = Dataset {
    setup: &[
        "SCRIPT LOAD \"return redis.call('GET', KEYS[1])\"",
        "FUNCTION LOAD \"#!lua name=bench\\n\
         redis.register_function('get', function(keys) return redis.call('GET', keys[1]) end)\"",
    ],
    ..STRINGS
};
/// Rewrites are off, since a short run would meet one or miss it by chance.
const LOGGED_STRINGS: Dataset =
    Dataset { flags: &["--appendonly", "yes", "--auto-aof-rewrite-percentage", "0"], ..STRINGS };
const GUARDED_STRINGS: Dataset = Dataset {
    setup: &["ACL SETUSER default resetkeys ~session:* %R~shared:* ~k:* -@dangerous"],
    ..strings(32, 200_000)
};
/// The limit is not reached.
const LIMITED_STRINGS: Dataset = Dataset {
    flags: &["--maxmemory", "1gb", "--maxmemory-policy", "allkeys-lru"],
    ..strings(32, 200_000)
};
pub const CONSUMER_GROUPS: Dataset = dataset(
    "EVAL \"redis.call('XADD', KEYS[1], '1-1', 'reading', ARGV[1]) \
     return redis.call('XGROUP', 'CREATE', KEYS[1], 'group', 0)\" 1 k:{seq} {value}",
    1_000,
);
/// Spread over two degrees each way, which is about four to the square kilometre.
const PLACES: Dataset = dataset("GEOADD geo {rand}e-5 {rand}e-5 m:{seq}", 200_000);

const MGET: Commands = &["MGET k:{rand} k:{rand} k:{rand} k:{rand} k:{rand} \
                          k:{rand} k:{rand} k:{rand} k:{rand} k:{rand}"];
const MSET: Commands = &["MSET k:{rand} {value} k:{rand} {value} k:{rand} {value} \
                          k:{rand} {value} k:{rand} {value} k:{rand} {value} k:{rand} {value} \
                          k:{rand} {value} k:{rand} {value} k:{rand} {value}"];
const GET_AND_SET: Commands = &[GET[0], SET[0]];
const COPY_BY_SCRIPT: Commands =
    &["EVAL \"return redis.call('SET', KEYS[2], redis.call('GET', KEYS[1]))\" 2 k:{rand} k:{rand}"];
const TEN_CALLS: Commands = &[
    "EVAL \"for i = 1, 10 do redis.call('SET', KEYS[1], ARGV[1]) end return 1\" 1 k:{rand} {value}",
];
const RATE_LIMITER: Commands = &["EVAL \"local n = redis.call('INCR', KEYS[1]) \
     if n == 1 then redis.call('PEXPIRE', KEYS[1], ARGV[1]) end return n\" 1 r:{zipf} 600000"];
const JSON: Commands = &["EVAL \"local job = cjson.decode(ARGV[1]) job.tries = job.tries + 1 \
     return cjson.encode(job)\" 0 '{\"id\":1234,\"tries\":0,\"tags\":[\"a\",\"b\"],\"body\":\"{value}\"}'"];
const QUEUE_BY_SCRIPT: Commands = &["EVAL \"redis.call('LPUSH', KEYS[1], ARGV[1]) \
     return redis.call('RPOP', KEYS[1])\" 1 k:{rand} {value}"];
/// A request cannot depend on the last reply, so the server keeps the cursor.
const SCAN_THROUGH: Commands =
    &["EVAL \"local page = redis.call('SCAN', redis.call('GET', KEYS[1]) or 0) \
     redis.call('SET', KEYS[1], page[1]) return page\" 1 cursor"];
const TRANSACTION: Commands = &["MULTI", SET[0], GET[0], SET[0], "EXEC"];
const WATCHED: Commands =
    &["WATCH k:{rand}", "GET k:{same}", "MULTI", "SET k:{same} {value}", "EXEC"];
pub const PUSH_AND_POP: Commands = &["LPUSH k:{rand} {value}", "RPOP k:{same}"];
const MOVE: Commands =
    &["LPUSH k:{rand} {value}", "LMOVE k:{same} k:{rand} RIGHT LEFT", "RPOP k:{same}"];
pub const HSET_HGET: Commands = &["HSET k:{rand} f:{member} {value}", "HGET k:{rand} f:{member}"];
const SREM_SADD: Commands = &["SREM k:{rand} m:{member}", "SADD k:{same} m:{same-member}"];
const SISMEMBER: Commands = &["SISMEMBER k:{rand} m:{member}"];
pub const ZADD: Commands = &["ZADD k:{rand} {member} m:{member}"];
pub const ZSCORE_ZRANK: Commands = &["ZSCORE k:{rand} m:{member}", "ZRANK k:{rand} m:{member}"];
const XADD: Commands = &["XADD k:{rand} MAXLEN ~ 1000 * sensor 1234 reading {value}"];
/// An acknowledgement must name its entry, so each turn puts the group back to where it began.
const READ_AND_ACKNOWLEDGE: Commands = &[
    "XGROUP SETID k:{rand} group 0",
    "XREADGROUP GROUP group consumer COUNT 1 STREAMS k:{same} >",
    "XACK k:{same} group 1-1",
];
const PUBLISH: Commands = &["PUBLISH news {value}"];

const TWICE: &[f64; 2] = &[2.0, 2.0];
const HALF_AGAIN: &[f64; 2] = &[1.5, 1.5];

#[rustfmt::skip]
pub const GROUPS: &[Group] = &[
    on(SCRIPTED_STRINGS, &[
        small("strings/get", GET).aim(&[2.0, 1.8]).io_threads(),
        small("strings/set", SET).aim(TWICE).io_threads(),
        small("strings/get-depth-4", GET).depth(4),
        small("strings/get-depth-128", GET).depth(128).aim(&[4.0, 3.5]).io_threads(),
        plain("strings/get-plain", GET).aim(&[1.15, 1.0]).io_threads(),
        plain("strings/set-plain", SET).io_threads(),
        small("strings/get-missing", &["GET absent:{rand}"]).may_miss(),
        small("strings/get-set-zipf", &["GET k:{zipf}", "SET k:{zipf} {value}"]).io_threads(),
        small("strings/get-set-hot-key", &["GET k:000000000000", "SET k:000000000000 {value}"]),
        small("strings/incr-hot-key", &["INCR counter"]),
        plain("strings/incr-hot-key-plain", &["INCR counter"]),
        small("strings/incrbyfloat", &["INCRBYFLOAT float 0.25"]),
        small("strings/setrange-getrange", &["SETRANGE k:{rand} 8 xxxx", "GETRANGE k:{rand} 4 19"]),
        piped("strings/mget-10", MGET).depth(4).aim(&[2.0, 1.5]).io_threads(),
        piped("strings/mset-10", MSET).depth(4).aim(&[2.0, 1.5]),
        plain("strings/mget-10-plain", MGET),
        plain("connections/1-plain", GET).connections(1).bounds_latency().io_threads(),
        small("connections/1", GET_AND_SET).connections(1),
        plain("connections/4-plain", GET_AND_SET).connections(4),
        plain("connections/500-plain", GET_AND_SET).connections(500).io_threads(),
        small("connections/500", GET_AND_SET).connections(500).io_threads(),
        plain("connections/5000-plain", GET_AND_SET).connections(5_000),
        small("connections/5000", GET_AND_SET).connections(5_000),
        piped("transactions/multi", TRANSACTION).whole().aim(HALF_AGAIN).io_threads(),
        plain("transactions/multi-plain", TRANSACTION).whole(),
        plain("transactions/watch-plain", WATCHED).whole().may_miss(),
        piped("scripts/evalsha", &["EVALSHA d3c21d0c2b9ca22f82737626a27bcaf5d288f99f 1 k:{rand}"]),
        piped("scripts/fcall", &["FCALL get 1 k:{rand}"]),
        piped("scripts/two-keys", COPY_BY_SCRIPT).io_threads(),
        plain("scripts/two-keys-plain", COPY_BY_SCRIPT),
        piped("scripts/ten-calls", TEN_CALLS),
        piped("scripts/cjson", JSON),
        piped("server/ping", &["PING"]),
        piped("server/select-setname", &["SELECT 0", "CLIENT SETNAME worker"]),
        piped("server/dbsize-time", &["DBSIZE", "TIME"]),
        plain("server/info-plain", &["INFO"]),
        small("keys/exists-type", &["EXISTS k:{rand}", "TYPE k:{rand}"]),
        small("keys/expire-ttl-persist", &["EXPIRE k:{rand} 3600", "TTL k:{same}", "PERSIST k:{same}"]),
        small("keys/set-del", &["SET t:{rand} {value}", "DEL t:{same}"]),
        piped("keys/copy-rename-unlink", &["COPY k:{rand} t:{same}", "RENAME t:{same} u:{same}", "UNLINK u:{same}"]).depth(6).whole(),
        small("keys/dump", &["DUMP k:{rand}"]),
        piped("keys/scan", &["SCAN 0"]),
        piped("keys/scan-100", &["SCAN 0 COUNT 100"]).depth(4),
        piped("keys/scan-through", SCAN_THROUGH),
        piped("keys/randomkey", &["RANDOMKEY"]),
        // These add keys or deadlines, so they come last.
        piped("scripts/rate-limiter", RATE_LIMITER),
        small("strings/set-ex", &["SET k:{rand} {value} EX 3600"]),
    ]),
    on(LOGGED_STRINGS, &[
        small("aof/set", SET).aim(TWICE).io_threads(),
        plain("aof/set-plain", SET).io_threads(),
        plain("aof/one-client-plain", SET).connections(1),
        small("aof/get-set", GET_AND_SET),
        piped("aof/multi", TRANSACTION).whole(),
        piped("aof/script", COPY_BY_SCRIPT),
    ]),
    Group { tls: true, ..on(strings(32, 200_000), &[
        small("tls/get-set", GET_AND_SET).io_threads(),
        plain("tls/get-set-plain", GET_AND_SET).io_threads(),
        plain("tls/one-client-plain", GET).connections(1),
    ]) },
    Group { tls: true, ..on(strings(16 << 10, 2_000), &[
        plain("tls/16k-plain", GET_AND_SET),
    ]) },
    on(GUARDED_STRINGS, &[
        small("strings/get-set-with-acl", GET_AND_SET),
        piped("scripts/two-keys-with-acl", COPY_BY_SCRIPT),
    ]),
    on(LIMITED_STRINGS, &[
        small("strings/get-set-with-maxmemory", GET_AND_SET),
    ]),
    on(strings(8, 200_000), &[
        small("values/8-get-set", GET_AND_SET),
    ]),
    on(strings(1 << 10, 100_000), &[
        piped("values/1k-get", GET).io_threads(),
        piped("values/1k-set", SET),
        plain("values/1k-plain", GET_AND_SET),
    ]),
    on(strings(16 << 10, 5_000), &[
        piped("values/16k-get", GET).depth(4).io_threads(),
        piped("values/16k-set", SET).depth(4),
        plain("values/16k-plain", GET_AND_SET),
    ]),
    on(strings(1 << 20, 64), &[
        plain("values/1m-get-plain", GET).connections(8).io_threads(),
        plain("values/1m-set-plain", SET).connections(8),
    ]),
    on(strings(32, 1), &[
        piped("pubsub/50-subscribers", PUBLISH).subscribers(50).aim(HALF_AGAIN).io_threads(),
        plain("pubsub/50-subscribers-plain", PUBLISH).subscribers(50),
        piped("pubsub/1-subscriber", PUBLISH).subscribers(1),
    ]),
    on(collections(LIST, 20_000, 10), &[
        small("lists/10-lindex-lset", &["LINDEX k:{rand} 5", "LSET k:{rand} 5 {value}"]),
        piped("lists/10-lpush-brpop", &["LPUSH k:{rand} {value}", "BRPOP k:{same} 1"]),
        piped("keys/sort-10", &["SORT k:{rand} ALPHA"]),
    ]),
    on(collections(LIST, 1_000, 100), &[
        small("lists/100-lpush-rpop", PUSH_AND_POP).aim(TWICE).io_threads(),
        plain("lists/100-lpush-rpop-plain", PUSH_AND_POP),
        piped("lists/100-lrange", &["LRANGE k:{rand} 0 99"]).aim(TWICE),
        small("lists/100-lpush-ltrim", &["LPUSH k:{rand} {value}", "LTRIM k:{same} 0 99"]),
        piped("lists/100-rpush-lrem", &["RPUSH k:{rand} last", "LREM k:{same} 1 last"]),
        piped("lists/100-lmove", MOVE),
        plain("lists/100-lmove-plain", MOVE),
        piped("scripts/queue", QUEUE_BY_SCRIPT),
    ]),
    on(collections(LIST, 1, MILLION), &[
        small("lists/1m-lpush-rpop", PUSH_AND_POP),
        piped("lists/1m-lindex", &["LINDEX k:{rand} 400000"]),
    ]),
    on(HASHES, &[
        small("hashes/10-hset-hgetall", &["HSET k:{rand} field5 {value}", "HGETALL k:{rand}"]).aim(TWICE).io_threads(),
        plain("hashes/10-hgetall-plain", &["HGETALL k:{rand}"]),
        small("hashes/10-hmget-zipf", &["HMGET k:{zipf} field1 field5 field9"]),
        piped("transactions/hincrby-expire", &["MULTI", "HINCRBY k:{rand} visits 1", "EXPIRE k:{same} 3600", "EXEC"]).whole(),
    ]),
    on(collections(HASH, 200, 1_000), &[
        small("hashes/1k-hset-hget", HSET_HGET),
        piped("hashes/1k-hgetall", &["HGETALL k:{rand}"]).depth(2),
        piped("hashes/1k-hscan", &["HSCAN k:{rand} 0 COUNT 100"]).depth(4),
        small("hashes/1k-hexpire-httl", &["HEXPIRE k:{rand} 3600 FIELDS 1 f:{member}", "HTTL k:{same} FIELDS 1 f:{same-member}"]),
    ]),
    on(collections(HASH, 1, MILLION), &[
        small("hashes/1m-hset-hget", HSET_HGET),
        small("hashes/1m-hdel-hset", &["HDEL k:{rand} f:{member}", "HSET k:{same} f:{same-member} {value}"]),
    ]),
    on(collections(MEMBERS, 20_000, 10), &[
        small("sets/10-srem-sadd", SREM_SADD),
        small("sets/10-smembers", &["SMEMBERS k:{rand}"]),
        piped("sets/10-sunion", &["SUNION k:{rand} k:{rand}"]),
    ]),
    on(collections("SADD k:{seq} 1{lap}", 1_000, 100), &[
        small("sets/100-integers", &["SADD k:{rand} 1{member}", "SISMEMBER k:{rand} 1{member}"]),
    ]),
    on(collections(MEMBERS, 200, 1_000), &[
        plain("sets/1k-sismember-plain", SISMEMBER),
        plain("sets/1k-sinter-plain", &["SINTER k:{rand} k:{rand}"]),
        plain("sets/1k-sunionstore-plain", &["SUNIONSTORE result k:{rand} k:{rand}"]),
    ]),
    on(data::SET, &[
        small("sets/200k-sadd-sismember", &["SADD set m:{rand}", "SISMEMBER set m:{rand}"]).aim(TWICE),
    ]),
    on(collections(MEMBERS, 1, MILLION), &[
        small("sets/1m-srem-sadd", SREM_SADD),
        small("sets/1m-srandmember", &["SRANDMEMBER k:{rand}"]),
    ]),
    on(collections(SCORES, 20_000, 10), &[
        small("sorted-sets/10-zadd", ZADD),
        small("sorted-sets/10-zrange", &["ZRANGE k:{rand} 0 -1 WITHSCORES"]),
    ]),
    on(collections(SCORES, 200, 1_000), &[
        small("sorted-sets/1k-zincrby", &["ZINCRBY k:{rand} 1.5 m:{member}"]),
        plain("sorted-sets/1k-zadd-plain", ZADD),
        small("sorted-sets/1k-zadd-zpopmin", &["ZADD k:{rand} -1 t:{member}", "ZPOPMIN k:{same}"]),
        plain("sorted-sets/1k-zunionstore-plain", &["ZUNIONSTORE result 2 k:{rand} k:{rand}"]),
    ]),
    on(SORTED_SET, &[
        small("sorted-sets/200k-zadd-zrank", &["ZADD zset {rand} m:{rand}", "ZRANK zset m:{rand}"]).aim(TWICE).io_threads(),
    ]),
    on(collections(SCORES, 1, MILLION), &[
        small("sorted-sets/1m-zadd", ZADD),
        small("sorted-sets/1m-zscore-zrank", ZSCORE_ZRANK),
        small("sorted-sets/1m-by-score", &["ZRANGE k:{rand} {member} +inf BYSCORE LIMIT 0 10"]),
    ]),
    on(STREAMS, &[
        small("streams/xadd", XADD),
        plain("streams/xadd-plain", XADD),
        small("streams/xrange-10", &["XRANGE k:{rand} - + COUNT 10"]),
        piped("streams/xread-two-keys", &["XREAD COUNT 5 STREAMS k:{rand} k:{rand} 0 0"]),
    ]),
    on(CONSUMER_GROUPS, &[
        small("streams/xreadgroup-xack", READ_AND_ACKNOWLEDGE).depth(6).whole(),
    ]),
    on(strings(2 << 10, 10_000), &[
        small("bitmaps/setbit-getbit", &["SETBIT k:{rand} 9001 0", "GETBIT k:{same} 9001", "SETBIT k:{same} 9001 1"]),
        small("bitmaps/bitfield", &["BITFIELD k:{rand} INCRBY u16 640 1 GET u16 656"]),
        piped("bitmaps/2k-bitcount", &["BITCOUNT k:{rand}"]).aim(HALF_AGAIN),
        piped("bitmaps/2k-bitop", &["BITOP AND result k:{rand} k:{rand}"]).aim(HALF_AGAIN),
    ]),
    on(strings(128 << 10, 100), &[
        piped("bitmaps/128k-bitcount", &["BITCOUNT k:{rand}"]).aim(HALF_AGAIN),
        piped("bitmaps/128k-bitop", &["BITOP AND result k:{rand} k:{rand}"]).aim(HALF_AGAIN),
        piped("values/128k-get-set", GET_AND_SET).depth(4).connections(8),
    ]),
    on(collections("PFADD k:{seq} e:{rand}", 1_000, 1_000), &[
        small("hyperloglog/sparse-pfadd-pfcount", &["PFADD k:{rand} e:{rand}", "PFCOUNT k:{same}"]),
    ]),
    on(collections("PFADD k:{seq} {rand}:{rand}", 100, 10_000), &[
        small("hyperloglog/dense-pfadd", &["PFADD k:{rand} {rand}:{rand}:{rand}:{rand}"]),
        piped("hyperloglog/pfcount-union", &["PFCOUNT k:{rand} k:{rand}"]).aim(HALF_AGAIN),
        piped("hyperloglog/pfmerge", &["PFMERGE result k:{rand} k:{rand}"]).aim(HALF_AGAIN),
    ]),
    on(PLACES, &[
        small("geo/geoadd", &["GEOADD geo {rand}e-5 {rand}e-5 m:{rand}"]),
        small("geo/geopos-geodist", &["GEOPOS geo m:{rand}", "GEODIST geo m:{rand} m:{rand}"]),
        small("geo/geosearch", &["GEOSEARCH geo FROMMEMBER m:{rand} BYRADIUS 2 km COUNT 10 WITHDIST"]),
    ]),
];
