use crate::check::Check;
use crate::guard::{Guard, MILLIS, SECONDS};
use crate::spec::{Spec, spec};

pub const SPECS: &[Spec] = &[
    spec("HSET hash {member value}").often(),
    spec("<HINCRBY|HINCRBYFLOAT> hash member integer"),
    spec("HEXPIRE hash seconds [NX|XX|GT|LT] FIELDS #{member}").guard(Guard::Ttl(SECONDS)),
    spec("HPEXPIRE hash millis [NX|XX|GT|LT] FIELDS #{member}").guard(Guard::Ttl(MILLIS)),
    spec("HEXPIREAT hash unix-seconds [NX|XX|GT|LT] FIELDS #{member}"),
    spec("HPEXPIREAT hash unix-millis [NX|XX|GT|LT] FIELDS #{member}"),
    spec("HPEXPIREAT hash unix-millis FIELDS #{member} <NX|XX|GT|LT>").seldom(),
    spec("<HTTL|HEXPIRETIME> hash FIELDS #{member}").check(Check::Clock(SECONDS)),
    spec("<HPTTL|HPEXPIRETIME> hash FIELDS #{member}").check(Check::Clock(MILLIS)),
    spec("HPERSIST hash FIELDS #{member}"),
    spec(
        "HGETEX hash [EX seconds|PX millis|EXAT unix-seconds|PXAT unix-millis|PERSIST] \
         FIELDS #{member}",
    ),
    spec(
        "HSETEX hash [FNX|FXX] [EX seconds|PX millis|EXAT unix-seconds|PXAT unix-millis|KEEPTTL] \
         FIELDS #{member value}",
    )
    .often(),
];
