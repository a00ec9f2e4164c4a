use crate::check::Check;
use crate::guard::{Guard, MILLIS, SECONDS, has_word, integer};
use crate::spec::{Spec, spec};
use crate::template::Args;

pub const SPECS: &[Spec] = &[
    spec("SET string <value|prose>").often(),
    spec("SET counter <integer|float>"),
    spec("SET 'string:0 long-text").never_mangled().seldom(),
    spec(
        "SET string value [NX|XX|IFEQ value|IFNE value|IFDEQ digest|IFDNE digest] [GET] \
         [EX seconds|PX millis|EXAT unix-seconds|PXAT unix-millis|KEEPTTL]",
    )
    .guard(Guard::Only(gets_one_reply))
    .often(),
    spec("SETNX string value"),
    spec("SETEX string seconds value").guard(Guard::Ttl(SECONDS)),
    spec("PSETEX string millis value").guard(Guard::Ttl(MILLIS)),
    spec("GETSET string value"),
    spec("<GET|STRLEN|DIGEST> <string|counter>").often(),
    spec("GETDEL string"),
    spec("GETEX string [EX seconds|PX millis|EXAT unix-seconds|PXAT unix-millis|PERSIST]"),
    spec("DELEX string [IFEQ value|IFNE value|IFDEQ digest|IFDNE digest]"),
    spec("APPEND <string|counter> value"),
    spec("<GETRANGE|SUBSTR> <string|counter> index index"),
    spec("SETRANGE <string|counter> index value").guard(Guard::Only(small_or_refused_offset)),
    spec("MGET {key}"),
    spec("<MSET|MSETNX> {string value}"),
    spec(
        "MSETEX #{string value} [NX|XX] \
         [EX seconds|PX millis|EXAT unix-seconds|PXAT unix-millis|KEEPTTL]",
    )
    // A past deadline leaves keys that count in DBSIZE until something reclaims them.
    .after(&[("EXISTS $2 $4 $6 $8 $10 $12", Check::Exact)]),
    spec("<INCR|DECR> counter"),
    spec("<INCRBY|DECRBY> counter integer"),
    spec("INCRBYFLOAT counter float"),
    spec(
        "INCREX counter [BYINT integer] [SATURATE] [LBOUND integer] [UBOUND integer] \
         [EX seconds|PX millis|EXAT unix-seconds|PXAT unix-millis|PERSIST] [[ENX]]",
    ),
    spec(
        "INCREX counter BYFLOAT float [SATURATE] [LBOUND float] [UBOUND float] \
         [EX seconds|PXAT unix-millis|PERSIST] [[ENX]]",
    ),
    // The work is the product of the two lengths, so the inputs are set first.
    spec("LCS 'lcs:0 <'lcs:1|'lcs:0|'absent> [LEN|IDX|IDX] [MINMATCHLEN index] [WITHMATCHLEN]")
        .before(&[("MSET 'lcs:0 <prose|prose|value> 'lcs:1 prose", Check::Exact)]),
    spec("LCS key 'lcs:0").seldom(),
];

fn small_or_refused_offset(args: &Args) -> bool {
    args.get(2).and_then(|offset| integer(offset)).is_none_or(|at| !(5000..1 << 30).contains(&at))
}

/// Redis 8.8.0 answers twice when GET meets a digest of the wrong length.
fn gets_one_reply(args: &Args) -> bool {
    let bad_digest =
        |pair: &[Vec<u8>]| pair[0].to_ascii_uppercase().starts_with(b"IFD") && pair[1].len() != 16;
    !(has_word(args, "GET") && args.windows(2).any(bad_digest))
}
