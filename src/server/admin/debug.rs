//! DEBUG: aids for testing. Every shard is held while one runs.

use std::ops::RangeInclusive;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use crate::command::{Call, Outcome, write_help};
use crate::keyspace::{Digest, Event};
use crate::resp::{Error, Reply};
use crate::server::Server;
use crate::value::{Key, Keyed, Value};

struct Subcommand {
    /// The name, syntax and summary.
    help: [&'static str; 3],
    arguments: RangeInclusive<usize>,
    run: fn(&Server, &mut Call) -> Outcome,
}

const NO_EFFECT: &str = "Has no effect, since it tunes Redis's internals.";

const SUBCOMMANDS: &[Subcommand] = &[
    Subcommand {
        help: ["change-repl-id", "", "Takes a new replication ID, which rules out partial syncs."],
        arguments: 0..=0,
        run: super::replication::change_id,
    },
    Subcommand { help: ["dict-resizing", "<0 | 1>", NO_EFFECT], arguments: 1..=1, run: ignore },
    Subcommand {
        help: ["digest", "", "Gives a fingerprint of all the data."],
        arguments: 0..=0,
        run: digest,
    },
    Subcommand {
        help: ["digest-value", "[key ...]", "Gives a fingerprint of each key's value."],
        arguments: 0..=usize::MAX,
        run: digest_values,
    },
    Subcommand {
        help: ["error", "text", "Replies with the text as an error."],
        arguments: 1..=1,
        run: |_, call| Err(Error::new(call.args.at(2))),
    },
    Subcommand {
        help: ["loadaof", "", "Replaces the data with what the AOF holds."],
        arguments: 0..=0,
        run: super::aof::reload,
    },
    Subcommand { help: ["log", "text", "Writes the text to the log."], arguments: 1..=1, run: log },
    Subcommand {
        help: ["object", "key", "Says how a key is stored."],
        arguments: 1..=1,
        run: object,
    },
    Subcommand {
        help: ["populate", "count [prefix [size]]", "Adds string keys named prefix:0 and up."],
        arguments: 1..=3,
        run: populate,
    },
    Subcommand {
        help: ["protocol", "type", "Replies with a sample of a RESP type."],
        arguments: 1..=1,
        run: protocol,
    },
    Subcommand {
        help: ["quicklist-packed-threshold", "size", NO_EFFECT],
        arguments: 1..=1,
        run: ignore,
    },
    Subcommand {
        help: ["reload", "[MERGE] [NOFLUSH] [NOSAVE]", "Saves the dump file, and loads it again."],
        arguments: 0..=usize::MAX,
        run: super::persistence::reload,
    },
    Subcommand {
        help: ["pause-cron", "<0 | 1>", "With 1, periodic housekeeping stops."],
        arguments: 1..=1,
        run: pause_cron,
    },
    Subcommand {
        help: ["set-active-expire", "<0 | 1>", "With 0, keys expire only when they are used."],
        arguments: 1..=1,
        run: set_active_expire,
    },
    Subcommand {
        help: [
            "set-disable-deny-scripts",
            "<0 | 1>",
            "With 1, scripts may call DEBUG and CLIENT LIST.",
        ],
        arguments: 1..=1,
        run: |server, call| {
            crate::script::ALLOW_TEST_COMMANDS.store(call.int(2).is_ok_and(|on| on != 0), Relaxed);
            ignore(server, call)
        },
    },
    Subcommand {
        help: ["sleep", "seconds", "Holds up every shard."],
        arguments: 1..=1,
        run: sleep,
    },
    Subcommand {
        help: ["set-skip-checksum-validation", "<0 | 1>", "With 1, RESTORE takes any checksum."],
        arguments: 1..=1,
        run: |server, call| {
            crate::command::dump::SKIP_CHECKSUMS
                .store(call.int(2).is_ok_and(|on| on != 0), Relaxed);
            ignore(server, call)
        },
    },
    Subcommand { help: ["help", "", "Lists the subcommands."], arguments: 0..=0, run: help },
];

pub fn run(server: &Server, call: &mut Call) -> Outcome {
    if !call.config.enable_debug_command.allows(call.session.origin.loopback) {
        return Err(Error::fixed(
            "ERR DEBUG command not allowed. If the enable-debug-command option is set to \"local\", \
             you can run it from a local connection, otherwise you need to set this option in the \
             configuration file, and then restart the server.",
        ));
    }
    let args = call.args;
    let fits =
        |form: &&Subcommand| args.is(1, form.help[0]) && form.arguments.contains(&(args.len() - 2));
    let subcommand = SUBCOMMANDS.iter().find(fits).ok_or_else(|| call.unknown_form())?;
    (subcommand.run)(server, call)
}

fn help(_: &Server, call: &mut Call) -> Outcome {
    write_help("debug", SUBCOMMANDS.iter().map(|subcommand| subcommand.help), call.reply);
    Ok(())
}

fn ignore(_: &Server, call: &mut Call) -> Outcome {
    call.reply.ok();
    Ok(())
}

fn digest(_: &Server, call: &mut Call) -> Outcome {
    call.reply.simple(call.keys.digest().to_string());
    Ok(())
}

fn digest_values(_: &Server, call: &mut Call) -> Outcome {
    call.reply.array(call.args.len() - 2);
    for at in 2..call.args.len() {
        let digest = call.keys.peek(call.key(at)).map(|entry| Digest::default().with_value(entry));
        call.reply.simple(digest.unwrap_or_default().to_string());
    }
    Ok(())
}

fn log(_: &Server, call: &mut Call) -> Outcome {
    log::warn!("DEBUG LOG: {}", String::from_utf8_lossy(call.args.at(2)));
    call.reply.ok();
    Ok(())
}

/// As in Redis, anything but a number counts as zero, here and in SLEEP.
fn pause_cron(server: &Server, call: &mut Call) -> Outcome {
    server.engine.housekeeping_paused.store(call.int(2).is_ok_and(|on| on != 0), Relaxed);
    call.reply.ok();
    Ok(())
}

fn set_active_expire(server: &Server, call: &mut Call) -> Outcome {
    server.engine.active_expiry.store(call.int(2).is_ok_and(|on| on != 0), Relaxed);
    call.reply.ok();
    Ok(())
}

fn sleep(_: &Server, call: &mut Call) -> Outcome {
    thread::sleep(Duration::try_from_secs_f64(call.float(2).unwrap_or(0.0)).unwrap_or_default());
    call.reply.ok();
    Ok(())
}

/// Also sees a key that has expired and is not yet removed.
fn object(_: &Server, call: &mut Call) -> Outcome {
    let (key, now_ms) = (call.key(2), call.keys.now_ms());
    let entry = call.keys.peek(key).ok_or(Error::NO_SUCH_KEY)?;
    let idle = entry.idle_seconds(now_ms);
    // Redis gives the second of the last use, in 24 bits.
    let last_use = (now_ms / 1000 - i64::from(idle)) & 0xFF_FFFF;
    call.reply.simple(format!(
        "Value at:{:p} refcount:1 encoding:{} lru:{last_use} lru_seconds_idle:{idle}",
        entry.key().as_ptr(),
        entry.encoding(),
    ));
    Ok(())
}

fn populate(_: &Server, call: &mut Call) -> Outcome {
    let natural = |at| {
        let number = call.int(at).ok().and_then(|number| usize::try_from(number).ok());
        number.ok_or(Error::fixed("ERR value is out of range, must be positive"))
    };
    let (count, prefix) = (natural(2)?, call.args.get(3).unwrap_or(b"key"));
    let size = if call.args.len() > 4 { natural(4)? } else { 0 };
    if size > call.config.proto_max_bulk_len {
        return Err(Error::fixed("ERR string exceeds maximum allowed size (proto-max-bulk-len)"));
    }
    for number in 0..count {
        let name = [prefix, format!(":{number}").as_bytes()].concat();
        let mut slot = call.keys.write(Key::new(&name));
        if !slot.exists() {
            let mut value = format!("value:{number}").into_bytes();
            if size > 0 {
                value.resize(size, 0);
            }
            slot.set(Value::string(&value), None, Event::String("set"));
            slot.log_string(|request| request.bulk(value));
        }
    }
    call.reply.ok();
    Ok(())
}

/// The samples are Redis's, which client libraries' tests expect.
fn protocol(_: &Server, Call { args, reply, .. }: &mut Call) -> Outcome {
    const BIG_NUMBER: &str = "1234567999999999999999999999999999999";
    let three = |open: fn(&mut Reply, usize), reply: &mut Reply| {
        open(reply, 3);
        (0..3).for_each(|number| reply.int(number));
    };
    match args.at(2).to_ascii_lowercase().as_slice() {
        b"string" => reply.bulk("Hello World"),
        b"integer" => reply.int(12345),
        b"double" => reply.double(3141.0 / 1000.0),
        b"bignum" => reply.big_number(BIG_NUMBER.as_bytes()),
        b"null" => reply.null(),
        b"array" => three(Reply::array, reply),
        b"set" => three(Reply::set, reply),
        b"map" => {
            reply.map(3);
            for number in 0..3 {
                reply.int(number);
                reply.boolean(number == 1);
            }
        }
        b"attrib" => {
            if reply.is_resp3() {
                reply.encoded(b"|1\r\n$14\r\nkey-popularity\r\n*2\r\n$7\r\nkey:123\r\n:90\r\n");
            }
            reply.bulk("Some real reply following the attribute");
        }
        b"push" if reply.is_resp3() => {
            reply.bulk("Some real reply following the push reply");
            reply.encoded(b">2\r\n$16\r\nserver-cpu-usage\r\n:42\r\n");
        }
        b"push" => return Err(Error::fixed("ERR RESP2 is not supported by this command")),
        b"verbatim" => reply.verbatim("This is a verbatim\nstring"),
        b"true" => reply.boolean(true),
        b"false" => reply.boolean(false),
        _ => {
            return Err(Error::fixed(
                "ERR Wrong protocol type name. Please use one of the following: \
                 string|integer|double|bignum|null|array|set|map|attrib|push|verbatim|true|false",
            ));
        }
    }
    Ok(())
}
