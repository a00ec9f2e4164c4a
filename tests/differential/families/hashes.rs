use crate::check::Check;
use crate::guard::{Guard, few_picks, portable_cursor};
use crate::spec::{Spec, spec};

pub const SETTINGS: &str =
    "CONFIG SET 'hash-max-listpack-entries <512|512|4|0> 'hash-max-listpack-value <64|64|8>";

pub const SPECS: &[Spec] = &[
    spec("<HSET|HSET|HMSET> hash {member value}").often(),
    spec("HSET hash {nth-name nth-number}505..514").seldom(),
    spec("HSETNX hash member value"),
    spec("<HGET|HEXISTS|HSTRLEN> hash member"),
    spec("HMGET hash {member}"),
    spec("HDEL hash {member}"),
    spec("HGETDEL hash FIELDS #{member}"),
    spec("HLEN hash"),
    spec("<HKEYS|HVALS> hash").check(Check::Unordered(1)),
    spec("HGETALL hash").check(Check::Unordered(2)),
    spec("HINCRBY hash member integer"),
    spec("HINCRBYFLOAT hash member float"),
    spec("HRANDFIELD hash [index [WITHVALUES]]")
        .before(&[("HGETALL $1", Check::Unordered(2))])
        .check(Check::Picks(2))
        .guard(Guard::Only(few_picks)),
    spec("HSCAN hash 0 [MATCH pattern] [COUNT count] [NOVALUES]")
        .check(Check::Scan(2))
        .guard(Guard::Only(portable_cursor::<2>)),
];
