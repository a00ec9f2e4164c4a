//! The libraries that Redis adds to Lua.

mod bit;
pub mod budget;
mod json;
mod msgpack;
mod random;
mod structs;

use super::lua::Lua;

/// How deep tables may nest in a reply or an encoding, which bounds the recursion over them.
pub const NESTING_LIMIT: usize = 1000;

/// Adds the libraries to the table of globals on top of the stack.
pub fn open_all(lua: Lua) {
    for (name, natives) in
        [("bit", bit::NATIVES), ("struct", structs::NATIVES), ("cmsgpack", msgpack::NATIVES)]
    {
        lua.push_table(0, natives.len());
        lua.define(natives);
        lua.set_field(-2, name);
    }
    lua.push_field(-1, "cmsgpack");
    set_identity(lua, "cmsgpack", "lua-cmsgpack 0.4.0");
    lua.pop(1);
    json::push_instance(lua);
    lua.set_field(-2, "cjson");
    lua.push_field(-1, "math");
    lua.define(random::NATIVES);
    lua.pop(1);
}

/// Gives the library on top of the stack the name and version that it has in Redis.
fn set_identity(lua: Lua, name: &str, version: &str) {
    for (field, text) in [("_NAME", name), ("_VERSION", version)] {
        lua.push_bytes(text);
        lua.set_field(-2, field);
    }
}
