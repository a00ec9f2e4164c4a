use crate::check::Check;
use crate::guard::{Guard, has_word};
use crate::spec::{Spec, spec};
use crate::template::Args;

const ORDERED_INPUT: &[(&str, Check)] = &[
    ("DEL 'input", Check::Exact),
    ("<RPUSH 'input {count}|ZADD 'input {integer count}>", Check::Exact),
];

const DISTINCT_WEIGHTS: &[(&str, Check)] = &[
    ("DEL 'input", Check::Exact),
    ("<RPUSH|SADD> 'input {<1|2|3|4>}", Check::Exact),
    ("MSET 'name:1 'pear 'name:2 10 'name:3 9", Check::Exact),
];

pub const SPECS: &[Spec] = &[
    spec("<RPUSH list|SADD set> <{count}|{count}|{float}|{member}>").often(),
    spec("ZADD zset {integer count}"),
    spec("SET <'weight:1|'weight:2|'weight:3|'weight:a> <integer|float>"),
    spec("HSET <'row:1|'row:2|'row:3|'row:a> 'f <integer|value>"),
    spec(
        "<SORT|SORT|SORT_RO> <list|set|zset> [BY <'weight:*|'row:*->f>] [LIMIT index index] \
         {GET <'#|'weight:*|'row:*->f|'row:*->|'row:*|'constant>}0..2 [ASC|DESC] [ALPHA] \
         [[STORE list]]",
    )
    .guard(Guard::Only(has_one_order))
    .often(),
    spec("SORT 'input BY 'nosort [LIMIT index index] [GET 'weight:*] [ASC|DESC] [STORE list]")
        .before(ORDERED_INPUT)
        .never_mangled(),
    spec("SORT set BY 'nosort [LIMIT index index] [DESC] STORE list").never_mangled(),
    spec("SORT 'input BY 'name:* ALPHA [LIMIT index index] [DESC] [STORE list]")
        .before(DISTINCT_WEIGHTS)
        .never_mangled(),
];

/// Redis leaves open the order of a set that is not sorted, and of equal weights under ALPHA.
fn has_one_order(args: &Args) -> bool {
    let constant_by =
        |pair: &[Vec<u8>]| pair[0].eq_ignore_ascii_case(b"BY") && !pair[1].contains(&b'*');
    !(args.windows(2).any(constant_by) || has_word(args, "BY") && has_word(args, "ALPHA"))
}
