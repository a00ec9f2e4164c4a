//! `redis.register_function`, which the body of a library calls as it is loaded.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::{BAD_NAME, Function, is_valid_name};
use crate::resp::Error;
use crate::script::interpreter::Program;
use crate::script::lua::{Lua, Returns, Value};
use crate::script::run::Task;
use crate::script::{FLAG_NAMES, Flags, api};
use crate::text::words;

/// How long a library's body may run.
const TIME_LIMIT: Duration = Duration::from_millis(500);

pub struct Registration {
    library: Vec<u8>,
    functions: BTreeMap<Vec<u8>, Function>,
    started: Instant,
}

impl Registration {
    pub fn new(library: Vec<u8>) -> Self {
        Self { library, functions: BTreeMap::new(), started: Instant::now() }
    }

    pub fn check_time(&self) -> Result<(), Error> {
        let in_time = self.started.elapsed() < TIME_LIMIT;
        if in_time { Ok(()) } else { Err(Error::fixed("ERR FUNCTION LOAD timeout")) }
    }

    pub(super) fn into_functions(self) -> impl Iterator<Item = Function> {
        self.functions.into_values()
    }

    /// Takes the function from the top of the stack.
    fn add(&mut self, lua: Lua, details: Details) -> Result<(), &'static str> {
        let Details { name, description, flags } = details;
        let name = name.ok_or("ERR redis.register_function must get a function name argument")?;
        if lua.get(-1) != Value::Function {
            return Err("ERR redis.register_function must get a callback argument");
        }
        if !is_valid_name(&name) {
            return Err(BAD_NAME);
        }
        if self.functions.contains_key(&name) {
            return Err("ERR Function already exists in the library");
        }
        let program = Program { name: name[..].into(), code: lua.keep(), flags };
        self.functions
            .insert(name, Function { program, library: self.library.clone(), description });
        Ok(())
    }
}

#[derive(Default)]
struct Details {
    name: Option<Vec<u8>>,
    description: Option<Vec<u8>>,
    flags: Flags,
}

pub fn register(lua: Lua) -> Returns {
    lua.with_task(|task| {
        let outcome = match (task, lua.top()) {
            (Task::Run(_), _) => {
                Err("ERR redis.register_function can only be called on FUNCTION LOAD command")
            }
            (Task::Register(library), 1) => named(lua).and_then(|found| library.add(lua, found)),
            (Task::Register(library), 2) => {
                positional(lua).and_then(|found| library.add(lua, found))
            }
            _ => Err("ERR wrong number of arguments to redis.register_function"),
        };
        outcome.map(|()| 0).map_err(|text| api::raise(lua, text))
    })
}

fn positional(lua: Lua) -> Result<Details, &'static str> {
    let name =
        lua.to_bytes(1).ok_or("ERR first argument to redis.register_function must be a string")?;
    if lua.get(2) != Value::Function {
        return Err("ERR second argument to redis.register_function must be a function");
    }
    Ok(Details { name: Some(name.to_vec()), ..Details::default() })
}

/// Leaves the callback, or nil, on top of the stack.
fn named(lua: Lua) -> Result<Details, &'static str> {
    if lua.get(1) != Value::Table {
        return Err(
            "ERR calling redis.register_function with a single argument is only applicable \
                    to Lua table (representing named arguments).",
        );
    }
    let mut details = Details::default();
    let text = |otherwise| lua.to_bytes(-1).map(|text| Some(text.to_vec())).ok_or(otherwise);
    lua.push_nil();
    lua.each_pair(1, || {
        let key = lua.to_bytes(-2).map(<[u8]>::to_ascii_lowercase);
        match &key.ok_or("ERR unknown argument given to redis.register_function")?[..] {
            b"function_name" => {
                details.name = text(
                    "ERR function_name argument given to redis.register_function must be a string",
                )?;
            }
            b"description" => {
                details.description = text(
                    "ERR description argument given to redis.register_function must be a string",
                )?;
            }
            b"callback" if lua.get(-1) == Value::Function => lua.replace(2),
            b"callback" => {
                return Err(
                    "ERR callback argument given to redis.register_function must be a function",
                );
            }
            b"flags" => details.flags = read_flags(lua)?,
            _ => return Err("ERR unknown argument given to redis.register_function"),
        }
        Ok(())
    })?;
    Ok(details)
}

fn read_flags(lua: Lua) -> Result<Flags, &'static str> {
    if lua.get(-1) != Value::Table {
        return Err("ERR flags argument to redis.register_function must be a table representing \
                    function flags");
    }
    let mut flags = Flags::empty();
    for position in 1.. {
        lua.push_item(-1, position);
        if lua.get(-1) == Value::Nil {
            break;
        }
        let flag = lua.to_bytes(-1).and_then(|name| words::choose(name, &FLAG_NAMES));
        flags |= flag.ok_or("ERR unknown flag given")?;
        lua.pop(1);
    }
    Ok(flags)
}
