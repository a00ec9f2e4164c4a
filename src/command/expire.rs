//! Setting and reading keys' deadlines.

use super::deadline::Condition::{self, Gt, Lt, Nx, Xx};
use super::deadline::TimeForm::{self, Ex, ExAt, Px, PxAt};
use crate::command::{Call, Family, KeySpec, Outcome, Spec};
use crate::keyspace::Access;
use crate::resp::{Args, Error};

const UPDATED: &[KeySpec] = &[KeySpec::at(1, "RW update")];
const READ: &[KeySpec] = &[KeySpec::at(1, "RO access")];

pub static FAMILY: Family =
    Family::new(
        "generic",
        "keyspace",
        &[
            Spec::new("expire", -3, "write fast", |call| expire(call, Ex)).keys(UPDATED).docs(
                "1.0.0",
                "key seconds [NX | XX | GT | LT]",
                "Makes a key expire in so many seconds.",
            ),
            Spec::new("pexpire", -3, "write fast", |call| expire(call, Px)).keys(UPDATED).docs(
                "2.6.0",
                "key milliseconds [NX | XX | GT | LT]",
                "Makes a key expire in so many milliseconds.",
            ),
            Spec::new("expireat", -3, "write fast", |call| expire(call, ExAt)).keys(UPDATED).docs(
                "1.2.0",
                "key unix-time-seconds [NX | XX | GT | LT]",
                "Makes a key expire at a Unix time in seconds.",
            ),
            Spec::new("pexpireat", -3, "write fast", |call| expire(call, PxAt)).keys(UPDATED).docs(
                "2.6.0",
                "key unix-time-milliseconds [NX | XX | GT | LT]",
                "Makes a key expire at a Unix time in milliseconds.",
            ),
            Spec::new("persist", 2, "write fast", persist).keys(UPDATED).docs(
                "2.2.0",
                "key",
                "Stops a key from expiring.",
            ),
            Spec::new("ttl", 2, "readonly fast", |call| report(call, Ex))
                .keys(READ)
                .tips(&["nondeterministic_output"])
                .docs("1.0.0", "key", "Tells how many seconds a key has left."),
            Spec::new("pttl", 2, "readonly fast", |call| report(call, Px))
                .keys(READ)
                .tips(&["nondeterministic_output"])
                .docs("2.6.0", "key", "Tells how many milliseconds a key has left."),
            Spec::new("expiretime", 2, "readonly fast", |call| report(call, ExAt)).keys(READ).docs(
                "7.0.0",
                "key",
                "Tells when a key expires, in Unix seconds.",
            ),
            Spec::new("pexpiretime", 2, "readonly fast", |call| report(call, PxAt))
                .keys(READ)
                .docs("7.0.0", "key", "Tells when a key expires, in Unix milliseconds."),
        ],
    );

fn expire(call: &mut Call, form: TimeForm) -> Outcome {
    let conditions = parse_conditions(call.args.from(3))?;
    let deadline = call.deadline(2, form)?;
    let mut slot = call.keys.write(call.key(1));
    let applies = slot.exists()
        && conditions.iter().flatten().all(|condition| condition.allows(slot.deadline(), deadline));
    if applies {
        slot.retime(Some(deadline));
    }
    call.reply.flag(applies);
    Ok(())
}

fn parse_conditions(options: Args) -> Result<[Option<Condition>; 4], Error> {
    let mut given = [None; 4];
    for word in options.iter() {
        let condition = Condition::from_option(word)
            .ok_or_else(|| Error::quoting("ERR Unsupported option ", word, ""))?;
        given[condition as usize] = Some(condition);
    }
    let has = |condition| given.contains(&Some(condition));
    if has(Nx) && (has(Xx) || has(Gt) || has(Lt)) {
        Err(Error::fixed("ERR NX and XX, GT or LT options at the same time are not compatible"))
    } else if has(Gt) && has(Lt) {
        Err(Error::fixed("ERR GT and LT options at the same time are not compatible"))
    } else {
        Ok(given)
    }
}

fn persist(call: &mut Call) -> Outcome {
    let mut slot = call.keys.write(call.key(1));
    let had_deadline = slot.deadline().is_some();
    if had_deadline {
        slot.set_deadline(None);
    }
    call.reply.flag(had_deadline);
    Ok(())
}

fn report(call: &mut Call, form: TimeForm) -> Outcome {
    let (origin, unit) = (form.origin_ms(call.keys.now_ms()), form.unit_ms());
    let slot = call.keys.open(call.key(1), Access::Inspect);
    call.reply.int(match slot.deadline().map(|deadline| deadline - origin) {
        Some(span) => span / unit + i64::from(span % unit * 2 >= unit),
        None if slot.exists() => -1,
        None => -2,
    });
    Ok(())
}
