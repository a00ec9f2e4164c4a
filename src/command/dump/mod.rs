//! Values as RDB payloads: DUMP, RESTORE and MIGRATE.

pub mod link;
mod migrate;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::deadline::TimeForm;
use super::{Call, Family, KeySpec, Outcome, Spec, hash, set, zset};
use crate::config::Config;
use crate::keyspace::{Access, Event, Removal};
use crate::rdb::payload::{self, Payload};
use crate::rdb::{self, Decoder, Fault, Limits};
use crate::resp::{Error, Reply};
use crate::value::list::Limit;

/// Set by DEBUG, so that tests can offer payloads that they have damaged.
pub static SKIP_CHECKSUMS: AtomicBool = AtomicBool::new(false);

const RESTORED: &[KeySpec] = &[KeySpec::at(1, "OW update")];
const RESTORE_SYNTAX: &str =
    "key ttl serialized-value [REPLACE] [ABSTTL] [IDLETIME seconds] [FREQ frequency]";

pub static FAMILY: Family = Family::new(
    "generic",
    "keyspace",
    &[
        Spec::new("dump", 2, "readonly", dump)
            .keys(&[KeySpec::at(1, "RO access")])
            .tips(&["nondeterministic_output"])
            .docs("2.6.0", "key", "Returns a key's value in the form that RESTORE takes."),
        Spec::new("restore", -4, "write denyoom", restore)
            .keys(RESTORED)
            .categories("dangerous")
            .docs("2.6.0", RESTORE_SYNTAX, "Creates a key from what DUMP returned."),
        Spec::new("migrate", -6, "write", migrate::run)
            .keys(migrate::KEYS)
            .categories("dangerous")
            .tips(&["nondeterministic_output"])
            .docs(
                "2.6.0",
                "host port key destination-db timeout [COPY] [REPLACE] \
                 [AUTH password | AUTH2 username password] [KEYS key [key ...]]",
                "Moves keys to another server in one step.",
            ),
    ],
);

pub static CLUSTER_FAMILY: Family = Family::new(
    "server",
    "keyspace dangerous",
    &[Spec::new("restore-asking", -4, "write denyoom asking", restore).keys(RESTORED).docs(
        "3.0.0",
        RESTORE_SYNTAX,
        "The same as RESTORE, as a cluster node's MIGRATE sends it.",
    )],
);

/// A decoder that gives collections the encodings that the settings call for.
pub fn decoder(config: &Config) -> Decoder {
    Decoder::new(Limits {
        list: Limit(config.list_max_listpack_size),
        hash: hash::limits(config),
        set: set::limits(config),
        sorted_set: zset::limits(config),
        stream: super::stream::retention(config),
    })
}

/// Checks the version and checksum of a payload that a client sent.
pub fn open_payload(bytes: &[u8]) -> Result<Payload<'_>, Error> {
    Payload::open(bytes, !SKIP_CHECKSUMS.load(Relaxed))
        .map_err(|_| Error::fixed("ERR DUMP payload version or checksum are wrong"))
}

fn dump(call: &mut Call) -> Outcome {
    let entry = call.keys.open(call.key(1), Access::Read).into_entry();
    match entry.map(|entry| payload::of_value(entry.view(), call.config.rdbcompression)) {
        Some(payload) => call.reply.bulk_shared(&payload.into()),
        None => call.reply.null(),
    }
    Ok(())
}

#[derive(Default)]
struct Options {
    replace: bool,
    absolute: bool,
    idle_seconds: Option<u64>,
    frequency: Option<u8>,
}

impl Options {
    fn parse(call: &Call) -> Result<Self, Error> {
        let (args, mut options) = (call.args, Self::default());
        let mut indexes = 4..args.len();
        while let Some(at) = indexes.next() {
            let mut number = || call.int(indexes.next().ok_or(Error::SYNTAX)?);
            if args.is(at, "REPLACE") {
                options.replace = true;
            } else if args.is(at, "ABSTTL") {
                options.absolute = true;
            } else if args.is(at, "IDLETIME") && options.frequency.is_none() {
                let invalid = Error::fixed("ERR Invalid IDLETIME value, must be >= 0");
                options.idle_seconds = Some(number()?.try_into().or(Err(invalid))?);
            } else if args.is(at, "FREQ") && options.idle_seconds.is_none() {
                let invalid = Error::fixed("ERR Invalid FREQ value, must be >= 0 and <= 255");
                options.frequency = Some(number()?.try_into().or(Err(invalid))?);
            } else {
                return Err(Error::SYNTAX);
            }
        }
        Ok(options)
    }

    fn usage(&self) -> Option<rdb::Usage> {
        let idle = self.idle_seconds.map(rdb::Usage::IdleSeconds);
        idle.or(self.frequency.map(rdb::Usage::Frequency))
    }
}

fn restore(call: &mut Call) -> Outcome {
    let (key, options) = (call.key(1), Options::parse(call)?);
    if !options.replace && call.keys.write(key).exists() {
        return Err(Error::fixed("BUSYKEY Target key name already exists."));
    }
    let deadline = match call.int(2)? {
        ..0 => return Err(Error::fixed("ERR Invalid TTL value, must be >= 0")),
        0 => None,
        _ => Some(call.deadline(2, if options.absolute { TimeForm::PxAt } else { TimeForm::Px })?),
    };
    let mut decoder = decoder(call.config);
    let payload = open_payload(call.args.at(3))?;
    let value = payload.value(&mut decoder).map_err(refusal)?.ok_or(BAD_DATA)?;
    let common = || payload.in_common_form(value.view(), call.config.rdbcompression);
    let common = call.keys.is_logging().then(common).flatten();
    let has_passed = deadline.is_some_and(|deadline| deadline <= call.keys.expiry_ms());
    let mut slot = call.keys.write(key);
    if !has_passed {
        slot.notify(Event::New);
        slot.receive(value, deadline, Event::Generic("restore"));
        slot.set_usage(options.usage());
        let (args, was_relative) = (call.args, deadline.is_some() && !options.absolute);
        call.keys.log_with(|request: &mut Reply| {
            request.array(args.len() + usize::from(was_relative));
            request.arguments(args.slice(0..2));
            request.bulk_int(deadline.unwrap_or(0));
            match common {
                Some(payload) => request.bulk_shared(&payload.into()),
                None => request.arguments(args.slice(3..4)),
            }
            request.arguments(args.from(4));
            if was_relative {
                request.bulk("ABSTTL");
            }
        });
    } else {
        slot.delete_for(Removal::Implied);
    }
    call.reply.ok();
    Ok(())
}

const BAD_DATA: Error = Error::fixed("ERR Bad data format");

fn refusal(error: rdb::Error) -> Error {
    match error.fault {
        Fault::Unsupported(_) => Error::new(format!("ERR Bad data format: {}", error.fault)),
        _ => BAD_DATA,
    }
}
