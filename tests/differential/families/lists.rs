use crate::guard::{Guard, integer};
use crate::spec::{Spec, spec};
use crate::template::Args;

pub const SETTINGS: &str = "CONFIG SET 'list-max-listpack-size <-2|-2|-1|1|4|128>";

pub const SPECS: &[Spec] = &[
    spec("<LPUSH|RPUSH> list {member}").often(),
    spec("<LPUSH|RPUSH> list {member}120..135").seldom(),
    spec("<LPUSH|RPUSH> list long-text").seldom(),
    spec("<LPUSHX|RPUSHX> list {member}"),
    spec("<LPOP|RPOP> list [count]"),
    spec("LMPOP #{list} <LEFT|RIGHT> [COUNT count]"),
    spec("LLEN list"),
    spec("LINDEX list index"),
    spec("LRANGE list index index"),
    spec("LPOS list member [RANK index] [COUNT count] [MAXLEN count]"),
    spec("LSET list index member").guard(Guard::Only(index_fits_32_bits)),
    spec("LSET list index long-text").guard(Guard::Only(index_fits_32_bits)).seldom(),
    spec("LINSERT list <BEFORE|AFTER> member member"),
    spec("LINSERT list <BEFORE|AFTER> member long-text").seldom(),
    spec("LREM list index member"),
    spec("LTRIM list <index index|count -2>"),
    spec("LMOVE list list <LEFT|RIGHT> <LEFT|RIGHT>"),
    spec("RPOPLPUSH list list"),
];

/// Redis 8.8.0 cuts LSET's index to 32 bits and overwrites whatever is there. Skerry refuses it.
fn index_fits_32_bits(args: &Args) -> bool {
    args.get(2).and_then(|index| integer(index)).is_none_or(|index| i32::try_from(index).is_ok())
}
