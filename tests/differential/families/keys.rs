use crate::check::Check;
use crate::guard::{Guard, portable_cursor};
use crate::spec::{Spec, spec};

pub const SPECS: &[Spec] = &[
    spec("SET string value [PXAT unix-millis]").often(),
    spec("<DEL|UNLINK> {key}"),
    spec("<EXISTS|TOUCH> {key}"),
    spec("TYPE key"),
    spec("<RENAME|RENAMENX> key key").often(),
    spec("COPY key key [DB db] [REPLACE]").often(),
    spec("MOVE key db"),
    spec("KEYS pattern").check(Check::Unordered(1)),
    spec("SCAN 0 [MATCH pattern] [COUNT count] [TYPE <STRING|'list|'hash|'set|'zset|'other>]")
        .check(Check::Scan(1))
        .guard(Guard::Only(portable_cursor::<1>)),
    spec("RANDOMKEY").before(&[("KEYS *", Check::Unordered(1))]).check(Check::Picks(1)),
    spec("OBJECT <ENCODING|FREQ> key"),
    // Redis's count includes its own references, such as a queued command's.
    spec("OBJECT <IDLETIME|REFCOUNT> key").check(Check::SameType),
    spec("DBSIZE"),
    spec("SELECT db"),
    spec("SWAPDB db db"),
    spec("<FLUSHDB|FLUSHALL> [SYNC|ASYNC]").seldom(),
    spec("<PING|ECHO> [value]").seldom(),
    spec("NO-SUCH-COMMAND {value}0..3").seldom(),
];
