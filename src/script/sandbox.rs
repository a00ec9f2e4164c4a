//! What scripts may use of Lua's own libraries, and the means to keep them from changing it.
//!
//! Lua has no read-only tables. A sealed table is an empty stand-in whose metatable leads to the
//! contents, and the few functions that ignore metatables are taught about it.

use std::ffi::CString;

use super::library;
use super::lua::{Guard, Lua, Raised, Returns, SOURCE_LIMIT, Value};
use crate::text::before_nul;

const READ_ONLY: &str = "Attempt to modify a readonly table";
/// Lua's matcher recurses, unchecked, once for each repetition or capture in a pattern.
const PATTERN_STEP_LIMIT: usize = 5000;

const WITHHELD: [&str; 6] = ["dofile", "loadfile", "print", "getfenv", "setfenv", "newproxy"];
const LIBRARIES: [&str; 9] =
    ["string", "table", "math", "coroutine", "os", "bit", "struct", "cjson", "cmsgpack"];

const GUARDS: &[(&str, &str, Guard)] = &[
    ("_G", "next", see_through),
    ("_G", "rawget", see_through),
    ("_G", "rawset", refuse_sealed),
    ("_G", "setmetatable", refuse_sealed),
    ("_G", "xpcall", wrap_handler),
    ("coroutine", "create", check_time),
    ("coroutine", "wrap", check_time),
    ("table", "insert", refuse_sealed),
    ("string", "find", |lua| if lua.is_true(4) { Ok(()) } else { limit_pattern(lua) }),
    ("string", "match", limit_pattern),
    ("string", "gmatch", limit_pattern),
    ("string", "gfind", limit_pattern),
    ("string", "gsub", limit_pattern),
];

/// Locks down a new interpreter, and pushes the true table of globals, which only Rust can reach.
pub fn build(lua: Lua) {
    lua.push_copy(Lua::GLOBALS);
    replace_hazards(lua);
    library::open_all(lua);
    for name in LIBRARIES {
        lua.push_field(-1, name);
        seal(lua);
        lua.set_field(-2, name);
    }
    lua.push_bytes("");
    lua.push_metatable(-1);
    lua.push_field(Lua::GLOBALS, "string");
    disguise_metatable(lua);
    lua.pop(2);

    forbid_missing_fields(lua);
    lua.push_copy(-1);
    seal(lua);
    lua.push_metatable(-1);
    lua.push_native(missing_field);
    disguise_metatable(lua);
    lua.pop(1);
    lua.push_copy(-1);
    lua.set_field(-3, "_G");
    lua.replace(Lua::GLOBALS);
}

fn replace_hazards(lua: Lua) {
    for name in WITHHELD {
        lua.push_nil();
        lua.set_field(-2, name);
    }
    lua.push_field(-1, "os");
    lua.push_field(-1, "clock");
    lua.wrap_in_field("clock");
    lua.set_field(-3, "os");
    lua.pop(1);
    lua.define(&[
        ("load", load),
        ("loadstring", load_string),
        ("pcall", pcall),
        ("unpack", unpack),
    ]);
    for &(library, name, guard) in GUARDS {
        lua.push_field(-1, library);
        lua.push_field(-1, name);
        lua.push_guarded(guard);
        lua.set_field(-2, name);
        lua.pop(1);
    }
    lua.push_field(-1, "pairs");
    lua.push_field(-2, "next");
    lua.set_upvalue(-2);
    lua.pop(1);
}

/// Replaces the table on top with a read-only view of it.
pub fn seal(lua: Lua) {
    lua.push_table(0, 0);
    lua.push_table(0, 4);
    lua.define(&[("__newindex", |lua| Err(lua.fail(READ_ONLY)))]);
    lua.push_boolean(false);
    lua.set_field(-2, "__metatable");
    lua.set_metatable(-2);
    lua.insert(-2);
    show_through(lua, lua.top() - 1);
}

/// Pops a table, to be the contents of the sealed table at the absolute index `sealed`.
pub fn show_through(lua: Lua, sealed: i32) {
    lua.push_metatable(sealed);
    lua.push_hidden_key();
    lua.push_copy(-3);
    lua.store(-3);
    lua.insert(-2);
    lua.set_field(-2, "__index");
    lua.pop(1);
}

/// Pops a value, and has `getmetatable` give a sealed `{__index = value}` for the metatable below.
fn disguise_metatable(lua: Lua) {
    lua.wrap_in_field("__index");
    seal(lua);
    lua.set_field(-2, "__metatable");
}

/// Makes it an error to read what the table on top does not hold.
pub fn forbid_missing_fields(lua: Lua) {
    lua.push_native(missing_field);
    lua.wrap_in_field("__index");
    lua.set_metatable(-2);
}

fn missing_field(lua: Lua) -> Returns {
    let Some(name) = lua.to_bytes(2).map(before_nul) else {
        return Err(
            lua.fail("Second argument to luaProtectedTableError must be a string or number")
        );
    };
    Err(lua
        .fail([b"Script attempted to access nonexistent global variable '", name, b"'"].concat()))
}

/// Pushes the contents of the value at `index`, if that is a sealed table.
#[inline]
pub fn push_contents(lua: Lua, index: i32) -> bool {
    if !lua.push_metatable(index) {
        return false;
    }
    lua.push_hidden_key();
    lua.look_up(-2);
    let sealed = lua.get(-1) == Value::Table;
    lua.replace(-2);
    lua.pop((!sealed).into());
    sealed
}

fn see_through(lua: Lua) -> Result<(), Raised> {
    if push_contents(lua, 1) {
        lua.replace(1);
    }
    Ok(())
}

fn refuse_sealed(lua: Lua) -> Result<(), Raised> {
    if push_contents(lua, 1) { Err(lua.fail_bare(READ_ONLY)) } else { Ok(()) }
}

fn limit_pattern(lua: Lua) -> Result<(), Raised> {
    let steps = |pattern: &[u8]| pattern.iter().filter(|byte| b"?*+-()".contains(byte)).count();
    match lua.get(2) {
        Value::String(text)
            if text.len() > PATTERN_STEP_LIMIT && steps(text) > PATTERN_STEP_LIMIT =>
        {
            Err(lua.fail("pattern too complex"))
        }
        _ => Ok(()),
    }
}

/// Each coroutine counts its own instructions, so many short ones would never reach the hook.
fn check_time(lua: Lua) -> Result<(), Raised> {
    lua.with_task(|task| task.tick(lua))
}

/// The handler of an error from the hook runs with the hook off, where nothing could stop it. So
/// a script that has been told to stop gets none.
fn wrap_handler(lua: Lua) -> Result<(), Raised> {
    if lua.get(2) == Value::Function {
        lua.set_top(2);
        lua.push_closure(|lua| {
            if check_time(lua).is_ok() {
                lua.push_copy(Lua::CAPTURED);
                lua.insert(1);
                // If the handler fails, its error is the result.
                _ = lua.call(1, 1, 0);
            }
            Ok(1)
        });
    }
    Ok(())
}

/// As in Redis, an error from a command is caught as its text, not as a table.
fn pcall(lua: Lua) -> Returns {
    lua.set_top(lua.top().max(1));
    lua.push_boolean(true);
    lua.insert(1);
    if lua.call(lua.top() - 2, Lua::ALL_RESULTS, 0).is_ok() {
        return Ok(lua.top());
    }
    lua.push_boolean(false);
    let has_text = lua.get(2) == Value::Table
        && matches!(lua.push_field(2, "err"), Value::String(_) | Value::Number(_));
    if !has_text {
        lua.set_top(3);
        lua.push_copy(2);
    }
    Ok(2)
}

/// Lua's own overflows on a range of 2^31 or more.
fn unpack(lua: Lua) -> Returns {
    lua.table_argument(1)?;
    let (first, last) = (lua.int_argument_or(2, 1)?, lua.int_argument_or(3, lua.length(1))?);
    let count = (i64::from(last) - i64::from(first) + 1).clamp(0, i32::MAX.into()) as i32;
    if !lua.has_room(count) {
        return Err(lua.fail("too many results to unpack"));
    }
    (first..=last).for_each(|position| lua.push_item(1, position));
    Ok(count)
}

fn load_string(lua: Lua) -> Returns {
    let source = lua.bytes_argument(1)?;
    let name = chunk_name(lua, source)?;
    function_or_reason(lua, lua.compile(source, &name))
}

/// Reads all of the source first, since Lua's parser is not safe from a reader's side effects.
fn load(lua: Lua) -> Returns {
    let name = chunk_name(lua, b"=(load)")?;
    lua.function_argument(1)?;
    function_or_reason(lua, read_source(lua).and_then(|source| lua.compile(&source, &name)))
}

fn read_source(lua: Lua) -> Result<Vec<u8>, Raised> {
    let mut source = Vec::new();
    while source.len() <= SOURCE_LIMIT {
        lua.set_top(1);
        lua.push_copy(1);
        lua.call(0, 1, 0)?;
        match lua.to_bytes(-1) {
            Some([]) => break,
            Some(piece) => source.extend_from_slice(piece),
            None if lua.get(-1) == Value::Nil => break,
            None => return Err(lua.fail("reader function must return a string")),
        }
    }
    Ok(source)
}

fn chunk_name(lua: Lua, default: &[u8]) -> Result<CString, Raised> {
    let name = if lua.get(2) == Value::Nil { default } else { lua.bytes_argument(2)? };
    Ok(CString::new(before_nul(name)).expect("it has no NUL"))
}

fn function_or_reason(lua: Lua, outcome: Result<(), Raised>) -> Returns {
    if outcome.is_ok() {
        return Ok(1);
    }
    lua.push_nil();
    lua.insert(-2);
    Ok(2)
}
