//! The matrix's cells for less common commands, sizes and settings.

use super::cell::{Group, on, piped, plain, small};
use super::table::{
    CONSUMER_GROUPS, HASH, HSET_HGET, LIST, MEMBERS, PUSH_AND_POP, SCORES, ZADD, ZSCORE_ZRANK,
    collections, strings,
};
use crate::lab::data::{Dataset, STREAMS};
use crate::lab::workload::{GET, SET};

macro_rules! ten {
    ($text:expr) => {
        concat!($text, $text, $text, $text, $text, $text, $text, $text, $text, $text)
    };
}

macro_rules! hundred {
    ($text:expr) => {
        ten!(ten!($text))
    };
}

#[rustfmt::skip]
pub const GROUPS: &[Group] = &[
    on(strings(32, 200_000), &[
        small("strings/append", &["APPEND a:{rand} {value}", "DEL a:{same}", "APPEND a:{same} x", "APPEND a:{same} yz"]),
        small("strings/getex", &["GETEX k:{rand} EX 1000", "GETEX k:{same} PERSIST"]),
        small("strings/set-nx-getdel", &["SET l:{rand} {value} NX PX 30000", "GETDEL l:{same}"]).may_miss(),
        small("strings/strlen-getset", &["STRLEN k:{rand}", "GETSET k:{rand} {value}"]),
        piped("strings/lcs", &["LCS k:{rand} k:{rand}"]),
        piped("strings/msetnx", &["MSETNX n:{rand} 1 o:{same} 2", "DEL n:{same} o:{same}"]),
        piped("keys/exists-10", &[concat!("EXISTS", ten!(" k:{rand}"))]),
        small("keys/object-memory", &["OBJECT ENCODING k:{rand}", "MEMORY USAGE k:{rand}"]),
        plain("keys/keys-plain", &["KEYS k:*1234"]).connections(2),
        piped("keys/scan-match", &["SCAN 0 MATCH *12* COUNT 1000"]).depth(2),
        plain("server/client-list-plain", &["CLIENT LIST"]),
        piped("server/config-get", &["CONFIG GET maxmemory"]),
        plain("server/command-plain", &["COMMAND"]).connections(4).may_miss(),
        piped("server/hello", &["HELLO 2", "CLIENT SETINFO lib-name x", "CLIENT ID"]),
        piped("server/auth", &["AUTH default x"]),
        piped("pubsub/no-subscriber", &["PUBLISH c:{rand} {value}"]),
        piped("keys/move", &["SET m:{rand} 1", "MOVE m:{same} 1", "SELECT 1", "DEL m:{same}", "SELECT 0"]).whole(),
        piped("scripts/arithmetic", &["EVAL \"local s = 0 for i = 1, 1000 do s = s + i % 7 end return s\" 0"]),
        piped("scripts/concat", &["EVAL \"local t = {} for i = 1, 50 do t[i] = 'a' .. i end return table.concat(t, ',')\" 0"]),
        piped("scripts/cmsgpack", &["EVAL \"return cmsgpack.unpack(cmsgpack.pack({1, 2, 'x', {a = ARGV[1]}}))[3]\" 0 {value}"]),
        small("strings/set-px-5", &["SET s:{rand} {value} PX 5"]),
    ]),
    on(collections(LIST, 500, 1_000), &[
        piped("lists/1k-lpos", &["LPOS k:{rand} absent"]).may_miss(),
        piped("lists/1k-linsert-lrem", &["LINSERT k:{rand} BEFORE {value} x", "LREM k:{same} 1 x"]),
        small("lists/1k-lset", &["LSET k:{rand} 500 {value}", "LLEN k:{rand}"]),
        piped("lists/1k-lrange", &["LRANGE k:{rand} 0 -1"]).depth(2),
        piped("lists/1k-ten-at-a-time", &[concat!("RPUSH k:{rand}", ten!(" {value}")), "LPOP k:{same} 10"]),
        piped("lists/1k-lmpop", &["RPUSH k:{rand} {value}", "LMPOP 2 none k:{same} LEFT"]),
        piped("lists/1k-dump", &["DUMP k:{rand}"]).depth(2),
        piped("scripts/lrange-100", &["EVAL \"return #redis.call('LRANGE', KEYS[1], 0, 99)\" 1 k:{rand}"]),
    ]),
    on(collections(HASH, 2_000, 100), &[
        small("hashes/100-hset-hget", HSET_HGET),
        small("hashes/100-hincrbyfloat", &["HINCRBYFLOAT k:{rand} n 0.5"]),
        small("hashes/100-hrandfield", &["HRANDFIELD k:{rand} 5 WITHVALUES"]),
        piped("hashes/100-hgetall", &["HGETALL k:{rand}"]),
        piped("hashes/100-dump", &["DUMP k:{rand}"]),
        piped("hashes/100-copy", &["COPY k:{rand} c REPLACE"]),
        small("hashes/100-hsetex-hgetex", &["HSETEX k:{rand} EX 1000 FIELDS 1 f:{member} {value}", "HGETEX k:{rand} EX 1000 FIELDS 1 f:{member}"]),
    ]),
    on(collections(MEMBERS, 200, 1_000), &[
        piped("sets/1k-sdiff", &["SDIFF k:{rand} k:{rand}"]).depth(2),
        piped("sets/1k-sintercard", &["SINTERCARD 2 k:{rand} k:{rand}"]).depth(2),
        piped("sets/1k-smembers", &["SMEMBERS k:{rand}"]).depth(2),
        piped("sets/1k-srandmember-20", &["SRANDMEMBER k:{rand} 20"]),
        piped("sets/1k-sscan", &["SSCAN k:{rand} 0"]),
        small("sets/1k-smismember", &["SMISMEMBER k:{rand} m:{member} m:{member} m:{member} m:{member}"]),
        piped("keys/sort-1k-limit", &["SORT k:{rand} ALPHA LIMIT 0 10"]).depth(2),
        piped("sets/1k-smove", &["SMOVE k:{rand} o:{same} m:{member}", "SMOVE o:{same} k:{same} m:{same-member}"]),
        small("sets/1k-sadd-spop", &["SADD k:{rand} z:{rand}{rand}", "SPOP k:{same}"]).may_miss(),
    ]),
    on(collections("SADD k:{seq} 1{lap}", 1_000, 400), &[
        piped("sets/400-integers-sinter", &["SINTER k:{rand} k:{rand}"]).depth(2),
        piped("sets/400-integers-sunionstore", &["SUNIONSTORE r k:{rand} k:{rand}"]).depth(2),
        piped("sets/400-integers-sdiffstore", &["SDIFFSTORE r k:{rand} k:{rand}"]).depth(2),
        piped("sets/400-integers-smembers", &["SMEMBERS k:{rand}"]).depth(2),
    ]),
    on(collections(SCORES, 2_000, 100), &[
        small("sorted-sets/100-zadd", ZADD),
        small("sorted-sets/100-zscore-zrank", ZSCORE_ZRANK),
        small("sorted-sets/100-zrevrange", &["ZREVRANGE k:{rand} 0 9 WITHSCORES"]),
        small("sorted-sets/100-zcount", &["ZCOUNT k:{rand} 20 70"]),
        piped("sorted-sets/100-zinterstore", &["ZINTERSTORE r 2 k:{rand} k:{rand}"]).depth(2),
        piped("sorted-sets/100-zunion", &["ZUNION 2 k:{rand} k:{rand} WITHSCORES"]).depth(2),
        piped("transactions/sliding-window", &["MULTI", "ZREMRANGEBYSCORE k:{rand} -inf -1", "ZADD k:{same} -5 t", "ZCARD k:{same}", "EXPIRE k:{same} 1000", "EXEC"]).whole(),
    ]),
    on(collections("ZADD k:{seq} 0 m:{lap}", 100, 5_000), &[
        small("sorted-sets/5k-by-lex", &["ZRANGEBYLEX k:{rand} [m:{member} + LIMIT 0 10"]),
        small("sorted-sets/5k-zrem-zadd", &["ZREM k:{rand} m:{member}", "ZADD k:{same} 0 m:{same-member}"]),
        small("sorted-sets/5k-zrandmember", &["ZRANDMEMBER k:{rand} 5"]),
        piped("sorted-sets/5k-zscan", &["ZSCAN k:{rand} 0"]),
        piped("sorted-sets/5k-zrangestore", &["ZRANGESTORE r k:{rand} 0 499"]).depth(2),
        plain("sorted-sets/5k-zdiff-plain", &["ZDIFF 2 k:{rand} k:{rand}"]).connections(4),
    ]),
    on(STREAMS, &[
        small("streams/xlen-xrevrange", &["XLEN k:{rand}", "XREVRANGE k:{rand} + - COUNT 1"]),
        piped("streams/xinfo", &["XINFO STREAM k:{rand}"]).may_miss(),
        piped("streams/xrange-1k", &["XRANGE k:{rand} - +"]).depth(2),
        small("streams/xadd-exact-trim", &["XADD k:{rand} MAXLEN 1000 * sensor 1234 reading {value}"]),
    ]),
    on(CONSUMER_GROUPS, &[
        piped("streams/xautoclaim-xpending", &["XGROUP SETID k:{rand} group 0", "XREADGROUP GROUP group c COUNT 1 STREAMS k:{same} >", "XAUTOCLAIM k:{same} group d 0 0", "XPENDING k:{same} group - + 10"]).depth(4).whole(),
    ]),
    on(strings(4 << 10, 20_000), &[
        piped("values/4k-get", GET),
        piped("values/4k-set", SET),
        piped("bitmaps/4k-bitpos", &["BITPOS k:{rand} 1 2000"]),
    ]),
    on(strings(40 << 10, 2_000), &[
        plain("values/40k-set-plain", SET),
        plain("values/40k-get-plain", GET),
        piped("values/40k-setrange-getrange", &["SETRANGE k:{rand} 100 abc", "GETRANGE k:{rand} 0 20000"]),
    ]),
    on(strings(32, 200_000), &[
        small("strings/long-keys", &["SET {value}{value}{value}{value}{value}{value}:{rand} 1", "GET {value}{value}{value}{value}{value}{value}:{same}"]),
        piped("sets/new-100", &[concat!("SADD n:{rand}", hundred!(" m:{rand}")), "DEL n:{zipf}", "DEL n:{same}"]).depth(3),
        piped("sets/new-1k", &[concat!("SADD nl", ten!(hundred!(" m:{rand}"))), "DEL nl"]).depth(2),
        piped("sorted-sets/built-100", &[concat!("ZADD nz", hundred!(" {rand} m:{rand}")), "DEL nz"]).depth(2),
        piped("sorted-sets/built-1k", &[concat!("ZADD nz", ten!(hundred!(" {rand} m:{rand}"))), "DEL nz"]).depth(2),
        piped("hashes/new-100", &[concat!("HSET nh", hundred!(" f:{rand} {value}")), "DEL nh"]).depth(2),
        piped("hashes/new-1k", &[concat!("HSET nh", ten!(hundred!(" f:{rand} {value}"))), "DEL nh"]).depth(2),
        piped("lists/new-1k", &[concat!("RPUSH nq", ten!(hundred!(" {value}"))), "DEL nq"]).depth(2),
        piped("hyperloglog/new-100", &[concat!("PFADD np", hundred!(" e:{rand}")), "PFCOUNT np", "DEL np"]).whole(),
        piped("streams/xdel-xtrim", &["XADD nd 1-1 a 1", "XADD nd 2-1 a 1", "XDEL nd 1-1", "XTRIM nd MAXLEN 0", "DEL nd"]).whole(),
        piped("scripts/new-each-time", &["EVAL \"return {rand}\" 0"]).depth(4),
        piped("scripts/pcall-error", &["EVAL \"return pcall(redis.call, 'INCR', KEYS[1]) or 0\" 1 k:{rand}"]),
        piped("scripts/reply-100", &["EVAL \"local t = {} for i = 1, 100 do t[i] = i end return t\" 0"]),
        piped("server/config-set", &["CONFIG SET maxmemory-samples 5"]).depth(4),
        piped("transactions/watch-unwatch", &["WATCH k:{rand} k:{rand}", "UNWATCH"]),
        piped("server/tracking", &["CLIENT TRACKING ON", "GET k:{rand}", "CLIENT TRACKING OFF"]).whole(),
    ]),
    on(Dataset { flags: &["--notify-keyspace-events", "KEA"], ..strings(32, 200_000) }, &[
        small("pubsub/notifications", SET),
    ]),
    on(Dataset { flags: &["--appendonly", "yes", "--appendfsync", "always"], ..strings(32, 1000) }, &[
        small("aof/always", SET),
        plain("aof/always-plain", SET),
    ]),
    on(Dataset { flags: &["--maxmemory", "20mb", "--maxmemory-policy", "volatile-ttl"], ..strings(32, 1000) }, &[
        small("strings/set-evicting", &["SET e:{rand}{rand}{rand} {value}{value}{value}{value} EX 1000"]),
    ]),
    on(collections(SCORES, 2, 200_000), &[
        plain("sorted-sets/200k-zrange-plain", &["ZRANGE k:{rand} 0 -1 WITHSCORES"]).connections(1),
        plain("sorted-sets/200k-zunionstore-plain", &["ZUNIONSTORE c 2 k:000000000000 k:000000000001"]).connections(1),
    ]),
    on(collections(MEMBERS, 2, 200_000), &[
        plain("sets/200k-sinterstore-plain", &["SINTERSTORE c k:000000000000 k:000000000001"]).connections(1),
    ]),
    on(Dataset { value_size: 2000, ..collections(LIST, 100, 100) }, &[
        piped("values/2k-lpush-rpop", PUSH_AND_POP),
    ]),
    on(Dataset { value_size: 20000, ..collections(HASH, 100, 20) }, &[
        piped("values/20k-hset-hget", HSET_HGET).depth(4),
    ]),
];
