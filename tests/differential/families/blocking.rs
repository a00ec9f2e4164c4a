//! With one client nothing can wake a waiter: these are served at once or time out.

use crate::guard::Guard;
use crate::spec::{Spec, spec};

pub const SPECS: &[Spec] = &[
    spec("RPUSH list {member}2..6").often(),
    spec("ZADD zset {count member}2..6").often(),
    spec("<BLPOP|BRPOP> {list} timeout").guard(Guard::TimeoutLast),
    spec("BLMOVE list list <LEFT|RIGHT> <LEFT|RIGHT> timeout").guard(Guard::TimeoutLast),
    spec("BRPOPLPUSH list list timeout").guard(Guard::TimeoutLast),
    spec("BLMPOP timeout #{list} <LEFT|RIGHT> [COUNT count]").guard(Guard::TimeoutFirst),
    spec("<BZPOPMIN|BZPOPMAX> {zset} timeout").guard(Guard::TimeoutLast),
    spec("BZMPOP timeout #{zset} <MIN|MAX> [COUNT count]").guard(Guard::TimeoutFirst),
];
