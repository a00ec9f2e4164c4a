use crate::check::Check;
use crate::guard::{Guard, few_picks, portable_cursor};
use crate::spec::{Spec, spec};

/// The intset limit is never the lower one: a stored result's encoding would then depend on the
/// order in which its members arrived.
pub const SETTINGS: &str = "CONFIG SET 'set-max-listpack-value <64|64|8> \
    <'set-max-intset-entries 512 'set-max-listpack-entries <128|128|0>\
    |'set-max-intset-entries 6 'set-max-listpack-entries 4>";

const MEMBERS: &[(&str, Check)] = &[("SMEMBERS $1", Check::Unordered(1))];

pub const SPECS: &[Spec] = &[
    spec("SADD set <{member}|{count}>").often(),
    spec("SADD set <{nth-name}124..130|{nth-number}124..130|{nth-number}508..514>").seldom(),
    spec("SREM set {member}"),
    spec("SCARD set"),
    spec("SISMEMBER set member"),
    spec("SMISMEMBER set {member}"),
    spec("SMEMBERS set").check(Check::Unordered(1)),
    spec("SMOVE set set member"),
    spec("<SINTER|SUNION|SDIFF> {set}").check(Check::Unordered(1)),
    spec("<SINTERSTORE|SUNIONSTORE|SDIFFSTORE> set {set}1..3"),
    spec("SINTERCARD #{set} [LIMIT count]"),
    spec("SRANDMEMBER set [index]")
        .before(MEMBERS)
        .check(Check::Picks(1))
        .guard(Guard::Only(few_picks)),
    // The two servers keep different members, so the set cannot stay.
    spec("SPOP set [count|index]")
        .before(MEMBERS)
        .check(Check::Picks(1))
        .after(&[("SMEMBERS $1", Check::Remainder), ("DEL $1", Check::Exact)]),
    spec("SSCAN set 0 [MATCH pattern] [COUNT count]")
        .check(Check::Scan(1))
        .guard(Guard::Only(portable_cursor::<2>)),
];
