use crate::check::Check;
use crate::guard::{Guard, MILLIS, SECONDS};
use crate::spec::{Spec, spec};

pub const SPECS: &[Spec] = &[
    spec("SET key value [KEEPTTL|EX seconds]"),
    spec("EXPIRE key seconds [NX|XX|GT|LT] [[XX]]").guard(Guard::Ttl(SECONDS)),
    spec("PEXPIRE key millis [NX|XX|GT|LT]").guard(Guard::Ttl(MILLIS)),
    spec("EXPIREAT key unix-seconds [NX|XX|GT|LT]"),
    spec("PEXPIREAT key unix-millis [NX|XX|GT|LT] [[XX]]"),
    spec("<TTL|EXPIRETIME> key").check(Check::Clock(SECONDS)),
    spec("<PTTL|PEXPIRETIME> key").check(Check::Clock(MILLIS)),
    spec("PERSIST key"),
];
