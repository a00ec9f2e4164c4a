//! The `redis` table.

use super::lua::{Lua, Raised, Returns, Value, numbers};
use super::run::{Run, Task};
use super::running::Kind;
use super::{digest, function, sandbox, to_lua};
use crate::REDIS_VERSION;
use crate::command::names;
use crate::resp::{ArgStore, Error, Protocol};
use crate::text::before_nul;
use crate::text::number::format_f64;

const LOG_LEVELS: [(&str, log::Level); 4] = [
    ("LOG_DEBUG", log::Level::Trace),
    ("LOG_VERBOSE", log::Level::Debug),
    ("LOG_NOTICE", log::Level::Info),
    ("LOG_WARNING", log::Level::Warn),
];
/// Scripts can see this field of an error's table, so it has Redis's name.
const COUNTED: &str = "ignore_error_stats_update";

const TO_AOF: u8 = 1;
const TO_REPLICAS: u8 = 2;
const DESTINATIONS: [(&str, u8); 5] = [
    ("REPL_NONE", 0),
    ("REPL_AOF", TO_AOF),
    ("REPL_REPLICA", TO_REPLICAS),
    ("REPL_SLAVE", TO_REPLICAS),
    ("REPL_ALL", TO_AOF | TO_REPLICAS),
];

pub fn push_for_running(lua: Lua, kind: Kind) {
    push_common(lua);
    lua.define(&[
        ("call", |lua| if call(lua)? { Ok(1) } else { Err(Raised) }),
        ("pcall", |lua| call(lua).map(|_| 1)),
        ("error_reply", error_reply),
        ("status_reply", status_reply),
        ("sha1hex", sha1_hex),
        ("setresp", set_protocol),
        ("set_repl", set_replication),
        ("acl_check_cmd", check_access),
    ]);
    for (name, destinations) in DESTINATIONS {
        lua.push_number(destinations);
        lua.set_field(-2, name);
    }
    if kind == Kind::Eval {
        // Effects are always what is logged, and no debugger is ever attached.
        lua.define(&[
            ("replicate_commands", |lua| answer(lua, true)),
            ("breakpoint", |lua| answer(lua, false)),
            ("debug", |_| Ok(0)),
        ]);
    }
    sandbox::seal(lua);
}

/// What the body of a library of functions sees.
pub fn push_for_loading(lua: Lua) {
    push_common(lua);
    lua.define(&[("register_function", function::register)]);
    sandbox::forbid_missing_fields(lua);
    sandbox::seal(lua);
}

fn push_common(lua: Lua) {
    lua.push_table(0, 0);
    lua.define(&[("log", log)]);
    for (number, (name, _)) in (0..).zip(LOG_LEVELS) {
        lua.push_number(number);
        lua.set_field(-2, name);
    }
    lua.push_bytes(REDIS_VERSION);
    lua.set_field(-2, "REDIS_VERSION");
    let parts = REDIS_VERSION.split('.').map(|part| part.parse::<u32>().expect("a number"));
    lua.push_number(parts.fold(0, |packed, part| packed << 8 | part));
    lua.set_field(-2, "REDIS_VERSION_NUM");
}

/// Pushes `{err = text}`, with the code `ERR` put before a text of one word.
pub fn raise(lua: Lua, text: impl AsRef<[u8]>) -> Raised {
    let text = before_nul(text.as_ref());
    let space = text.iter().position(|&byte| byte == b' ');
    let (code, mut rest) = space.map_or((&b"ERR"[..], text), |at| (&text[..at], &text[at + 1..]));
    while let [b'\r' | b'\n', inner @ ..] | [inner @ .., b'\r' | b'\n'] = rest {
        rest = inner;
    }
    lua.push_bytes([code, b" ", rest].concat());
    lua.wrap_in_field("err");
    Raised
}

/// Pushes the error of a command, which the statistics have counted already.
pub fn push_counted_error(lua: Lua, text: &[u8]) {
    raise(lua, text);
    lua.push_boolean(true);
    lua.set_field(-2, COUNTED);
}

/// Whether the value at `index` is such an error.
pub fn is_counted_error(lua: Lua, index: i32) -> bool {
    if lua.get(index) != Value::Table {
        return false;
    }
    let is_counted = lua.push_field(index, COUNTED) == Value::Boolean(true);
    lua.pop(1);
    is_counted
}

fn answer(lua: Lua, value: bool) -> Returns {
    lua.push_boolean(value);
    Ok(1)
}

#[inline]
fn with_run<T>(lua: Lua, act: impl FnOnce(&mut Run) -> Result<T, Raised>) -> Result<T, Raised> {
    lua.with_task(|task| match task {
        Task::Run(run) => act(run),
        Task::Register(_) => {
            Err(raise(lua, "ERR This can only be called inside a script invocation"))
        }
    })
}

/// Pushes the command's reply, and says whether it succeeded.
#[inline]
fn call(lua: Lua) -> Result<bool, Raised> {
    with_run(lua, |run| {
        match take_command(lua, &mut run.scratch.args).map(|()| run.call()) {
            Ok(Ok(())) => return Ok(to_lua::push_reply(lua, &run.scratch.reply)),
            Ok(Err(refusal)) => push_counted_error(lua, refusal.text()),
            Err(misuse) => _ = raise(lua, misuse.text()),
        }
        Ok(false)
    })
}

/// Moves the native's arguments off the stack.
#[inline]
fn take_command(lua: Lua, args: &mut ArgStore) -> Result<(), Error> {
    args.clear();
    for index in 1..=lua.top() {
        match lua.get(index) {
            Value::String(bytes) => args.push(bytes),
            Value::Number(number) if number.is_nan() && number.is_sign_negative() => {
                args.push(b"-nan")
            }
            // Adding zero drops the sign of -0.
            Value::Number(number) => args.push(&format_f64(number + 0.0)),
            _ => {
                let text = "ERR Lua redis lib command arguments must be strings or integers";
                return Err(Error::fixed(text));
            }
        }
    }
    lua.set_top(0);
    if args.is_empty() {
        return Err(Error::fixed(
            "ERR Please specify at least one argument for this redis lib call",
        ));
    }
    Ok(())
}

fn check_access(lua: Lua) -> Returns {
    let mut args = ArgStore::default();
    take_command(lua, &mut args).map_err(|error| raise(lua, error.text()))?;
    let args = args.all();
    let command = match names::identify(args) {
        Some(command) if command.accepts(args.len()) => command,
        Some(_) => return Err(raise(lua, "ERR Wrong number of args for redis.acl_check_cmd()")),
        None => return Err(raise(lua, "ERR Invalid command passed to redis.acl_check_cmd()")),
    };
    let is_allowed = with_run(lua, |Run { caller, .. }| {
        Ok(caller.host.warden().is_none_or(|warden| warden.allows(caller.session, command, args)))
    })?;
    answer(lua, is_allowed)
}

fn error_reply(lua: Lua) -> Returns {
    let text = match (lua.top(), lua.get(1)) {
        (1, Value::String(text)) => text.strip_prefix(b"-").unwrap_or(text),
        _ => b"ERR wrong number or type of arguments",
    };
    raise(lua, text);
    Ok(1)
}

fn status_reply(lua: Lua) -> Returns {
    if !matches!((lua.top(), lua.get(1)), (1, Value::String(_))) {
        return error_reply(lua);
    }
    lua.wrap_in_field("ok");
    Ok(1)
}

fn sha1_hex(lua: Lua) -> Returns {
    if lua.top() != 1 {
        return Err(raise(lua, "ERR wrong number of arguments"));
    }
    lua.push_bytes(digest(lua.to_bytes(1).unwrap_or_default()));
    Ok(1)
}

/// The native's one argument. What is not a number counts as zero.
fn sole_integer(lua: Lua, native: &str) -> Result<i64, Raised> {
    if lua.top() != 1 {
        return Err(raise(lua, format!("ERR redis.{native}() requires one argument.")));
    }
    Ok(lua.to_number(1).map_or(0, numbers::truncate))
}

fn set_protocol(lua: Lua) -> Returns {
    let protocol = match sole_integer(lua, "setresp")? {
        2 => Protocol::Resp2,
        3 => Protocol::Resp3,
        _ => return Err(raise(lua, "ERR RESP version must be 2 or 3.")),
    };
    with_run(lua, |run| {
        run.scratch.reply.protocol = protocol;
        Ok(0)
    })
}

fn set_replication(lua: Lua) -> Returns {
    let Ok(destinations @ 0..=3) = u8::try_from(sole_integer(lua, "set_repl")?) else {
        let choices = "REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE";
        return Err(raise(lua, format!("ERR Invalid replication flags. Use {choices}.")));
    };
    with_run(lua, |run| {
        run.set_logged(destinations);
        Ok(0)
    })
}

fn log(lua: Lua) -> Returns {
    if lua.top() < 2 {
        return Err(raise(lua, "ERR redis.log() requires two arguments or more."));
    }
    let Some(level) = lua.to_number(1).map(numbers::truncate) else {
        return Err(raise(lua, "ERR First argument must be a number (log level)."));
    };
    let Some(&(_, level)) = LOG_LEVELS.get(level as usize) else {
        return Err(raise(lua, "ERR Invalid log level."));
    };
    let words: Vec<_> = (2..=lua.top()).filter_map(|index| lua.to_bytes(index)).collect();
    log::log!(level, "{}", String::from_utf8_lossy(&words.join(&b' ')));
    Ok(0)
}
