use crate::check::Check;
use crate::guard::{Guard, few_picks, has_word, portable_cursor};
use crate::spec::{Spec, spec};
use crate::template::Args;

pub const SETTINGS: &str =
    "CONFIG SET 'zset-max-listpack-entries <128|128|4|0> 'zset-max-listpack-value <64|64|8>";

/// Ranges by name are only defined among equal scores, so they get a key of their own.
const EQUAL_SCORES: &[(&str, Check)] = &[("ZADD 'names {0 member}", Check::Exact)];

pub const SPECS: &[Spec] = &[
    spec("ZADD zset {float member}").often(),
    spec("ZADD zset {<count|nth-number> nth-name}124..130").seldom(),
    spec("ZADD zset [NX|XX] [GT|LT] [CH] <INCR float member|{float member}>").often(),
    spec("ZINCRBY zset float member"),
    spec("<ZREM|ZMSCORE> zset {member}"),
    spec("ZSCORE zset member"),
    spec("ZCARD zset"),
    spec("<ZRANK|ZREVRANK> zset member [WITHSCORE]"),
    spec("ZCOUNT zset score-bound score-bound"),
    spec("ZRANGE zset index index [REV] [WITHSCORES] [[[LIMIT count index]]]"),
    spec("ZRANGE zset score-bound score-bound BYSCORE [REV] [LIMIT index index] [WITHSCORES]"),
    spec("ZREVRANGE zset index index [WITHSCORES]"),
    spec(
        "<ZRANGEBYSCORE|ZREVRANGEBYSCORE> zset score-bound score-bound [WITHSCORES] \
         [LIMIT index index]",
    ),
    spec(
        "ZRANGESTORE zset zset <index index|score-bound score-bound BYSCORE [LIMIT index index]> [REV]",
    ),
    spec("ZREMRANGEBYRANK zset index index"),
    spec("ZREMRANGEBYSCORE zset score-bound score-bound"),
    spec("<ZLEXCOUNT|ZREMRANGEBYLEX> 'names lex-bound lex-bound").before(EQUAL_SCORES),
    spec("<ZRANGEBYLEX|ZREVRANGEBYLEX> 'names lex-bound lex-bound [LIMIT index index]")
        .before(EQUAL_SCORES),
    spec("ZRANGE 'names lex-bound lex-bound BYLEX [REV] [LIMIT index index] [[[WITHSCORES]]]")
        .before(EQUAL_SCORES),
    spec("ZRANGESTORE zset 'names lex-bound lex-bound BYLEX [REV] [LIMIT index index]")
        .before(EQUAL_SCORES)
        .guard(Guard::Only(reads_names_or_nothing)),
    spec("<ZPOPMIN|ZPOPMAX> zset [count]"),
    spec("ZMPOP #{zset} <MIN|MAX> [COUNT count]"),
    spec(
        "<ZUNION|ZINTER> #{<zset|zset|set>}1..3 [WEIGHTS ={float}] \
         [AGGREGATE <SUM|MIN|MAX|COUNT>] [WITHSCORES]",
    ),
    spec(
        "<ZUNIONSTORE|ZINTERSTORE> zset #{<zset|zset|set>}1..3 [WEIGHTS ={float}] \
         [AGGREGATE <SUM|MIN|MAX|COUNT>]",
    ),
    spec("ZDIFF #{<zset|zset|set>}1..3 [WITHSCORES]"),
    spec("ZDIFFSTORE zset #{<zset|zset|set>}1..3"),
    spec("ZINTERCARD #{<zset|zset|set>}1..3 [LIMIT count]"),
    spec("ZRANDMEMBER zset [index [WITHSCORES]]")
        .before(&[("ZRANGE $1 0 -1 WITHSCORES", Check::Exact)])
        .check(Check::Picks(2))
        .guard(Guard::Only(few_picks)),
    spec("ZSCAN zset 0 [MATCH pattern] [COUNT count]")
        .check(Check::Scan(2))
        .guard(Guard::Only(portable_cursor::<2>)),
];

fn reads_names_or_nothing(args: &Args) -> bool {
    !has_word(args, "BYLEX") || args.get(2).is_none_or(|source| !source.contains(&b':'))
}
