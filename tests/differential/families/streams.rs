use crate::check::Check;
use crate::guard::Guard;
use crate::spec::{Spec, spec};
use crate::template::Args;

pub const SETTINGS: &str = "CONFIG SET 'stream-node-max-entries <0|1|3|3|5|100> \
                            'stream-node-max-bytes <0|60|150|4096|4096>";

/// Leaves out what depends on the clock: an automatic ID, a wait, or a least idle time of moments.
fn is_repeatable(args: &Args) -> bool {
    let is_brief = |at: usize| args.get(at).is_some_and(|arg| arg.len() < 6 && arg != b"0");
    let after = |word: &str| args.iter().rposition(|arg| arg.eq_ignore_ascii_case(word.as_bytes()));
    let is_claim = args[0].to_ascii_uppercase().ends_with(b"CLAIM");
    !(args.iter().any(|arg| arg == b"*")
        || (is_claim && is_brief(4))
        || ["IDLE", "CLAIM"].into_iter().filter_map(after).any(|at| is_brief(at + 1)))
}

const fn step(template: &'static str) -> Spec {
    spec(template).guard(Guard::Only(is_repeatable)).check(Check::Stream)
}

pub const SPECS: &[Spec] = &[
    step("XADD stream next-id {member value}").often(),
    step("XADD stream next-id 'a value").often(),
    step("XADD stream 2-* 'a value").often(),
    step(
        "XADD stream [NOMKSTREAM] [KEEPREF|DELREF|ACKED] \
         [MAXLEN ['=|~] <count|9|20>|MINID ['=|~] id] [LIMIT count] <next-id|next-id|id> {member value}",
    )
    .often(),
    step("XTRIM stream <MAXLEN ['=|~] <count|9>|MINID ['=|~] id> [KEEPREF|DELREF|ACKED]"),
    step("XTRIM stream <MAXLEN ~ count|MINID ~ id> LIMIT count [KEEPREF|DELREF|ACKED]"),
    step("XSETID stream id [ENTRIESADDED <count|50>] [MAXDELETEDID id]"),
    step("XCFGSET stream [IDMP-DURATION count] [IDMP-MAXSIZE count]").seldom(),
    step("XLEN stream"),
    step("XRANGE stream <-|id-bound> <+|id-bound> [COUNT count]"),
    step("XREVRANGE stream <+|id-bound> <-|id-bound> [COUNT count]"),
    step("XREAD [COUNT count] STREAMS {stream} ={<id|+|'$>}"),
    step("XREAD BLOCK <1|-1|'abc> STREAMS stream <id|+|'$>").never_mangled().seldom(),
    step("XDEL stream {id}"),
    step("XDELEX stream [KEEPREF|DELREF|ACKED] IDS #{id}"),
    step("XGROUP CREATE stream group <0|0|id|'$> [MKSTREAM] [ENTRIESREAD <count|-1>]").often(),
    step("XGROUP SETID stream group <id|'$|-> [ENTRIESREAD <count|-1>]"),
    step("XGROUP DESTROY stream group").seldom(),
    step("XGROUP <CREATECONSUMER|DELCONSUMER> stream group consumer"),
    step("XREADGROUP GROUP group consumer [COUNT count] [NOACK] STREAMS stream unread").often(),
    step("XREADGROUP GROUP group consumer [COUNT count] STREAMS {stream}1..2 ={<id|0|unread>}"),
    step("XREADGROUP GROUP group consumer [COUNT count] CLAIM <0|999999> STREAMS stream unread"),
    step("XACK stream group {id}"),
    step("XACKDEL stream group [KEEPREF|DELREF|ACKED] IDS #{id}"),
    step("XNACK stream group <SILENT|FAIL|FATAL> IDS #{id} [RETRYCOUNT count] [FORCE]"),
    step(
        "XCLAIM stream group consumer <0|999999> {id} [IDLE 5000000|TIME count] \
         [RETRYCOUNT count] [FORCE] [JUSTID] [LASTID id]",
    ),
    step("XAUTOCLAIM stream group consumer <0|999999> <-|id-bound> [COUNT count] [JUSTID]"),
    step("XPENDING stream group [[IDLE 999999] <-|id-bound> <+|id-bound> <count|99> [consumer]]"),
    step("XINFO STREAM stream [FULL [COUNT count]]").often(),
    step("XINFO <GROUPS stream|CONSUMERS stream group>"),
    step("COPY stream stream REPLACE").seldom(),
];
