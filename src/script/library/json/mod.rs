//! `cjson`: its table of functions, and the settings that each such table has.

mod decode;
mod encode;

use std::ops::RangeInclusive;

use super::NESTING_LIMIT;
use crate::script::lua::{Lua, Native, Raised, Returns, Value};

/// A table whose metatable has this field is an array, even if it is empty.
const ARRAY_MARK: &str = "__is_cjson_array";

/// Each is an item of the table that an instance's functions capture.
#[derive(Clone, Copy)]
enum Setting {
    SparseAsObject = 1,
    SparseRatio,
    SparseSafeLength,
    EncodeDepth,
    DecodeDepth,
    Precision,
    KeepBuffer,
    EncodeInvalidNumbers,
    DecodeInvalidNumbers,
    MarkArrays,
}

const DEFAULTS: [i32; 10] = [OFF, 2, 10, 1000, 1000, 14, ON, OFF, ON, OFF];

const OFF: i32 = 0;
const ON: i32 = 1;
const SWITCH: &[&str] = &["off", "on"];
const SWITCH_OR_NULL: &[&str] = &["off", "on", "null"];

const NATIVES: &[(&str, Native)] = &[
    ("encode", encode::encode),
    ("decode", decode::decode),
    ("encode_sparse_array", |lua| {
        expect_arguments(lua, 3)?;
        Setting::SparseAsObject.choose(lua, SWITCH)?;
        Setting::SparseRatio.adjust(lua, 2, 0..=i32::MAX)?;
        Setting::SparseSafeLength.adjust(lua, 3, 0..=i32::MAX)?;
        Ok(3)
    }),
    ("encode_max_depth", |lua| number_setting(lua, Setting::EncodeDepth, i32::MAX)),
    ("decode_max_depth", |lua| number_setting(lua, Setting::DecodeDepth, i32::MAX)),
    ("encode_number_precision", |lua| number_setting(lua, Setting::Precision, 14)),
    ("encode_keep_buffer", |lua| choice_setting(lua, Setting::KeepBuffer, SWITCH)),
    ("encode_invalid_numbers", |lua| {
        choice_setting(lua, Setting::EncodeInvalidNumbers, SWITCH_OR_NULL)
    }),
    ("decode_invalid_numbers", |lua| choice_setting(lua, Setting::DecodeInvalidNumbers, SWITCH)),
    ("decode_array_with_array_mt", |lua| choice_setting(lua, Setting::MarkArrays, SWITCH)),
    ("new", |lua| {
        push_instance(lua);
        Ok(1)
    }),
];

pub fn push_instance(lua: Lua) {
    lua.push_table(0, NATIVES.len());
    lua.push_table(DEFAULTS.len(), 0);
    for (position, default) in (1..).zip(DEFAULTS) {
        lua.push_number(default);
        lua.set_item(-2, position);
    }
    for &(name, native) in NATIVES {
        lua.push_copy(-1);
        lua.push_closure(native);
        lua.set_field(-3, name);
    }
    lua.pop(1);
    lua.push_null();
    lua.set_field(-2, "null");
    super::set_identity(lua, "cjson", "2.1.0");
}

impl Setting {
    fn get(self, lua: Lua) -> i32 {
        lua.push_item(Lua::CAPTURED, self as i32);
        let value = lua.to_number(-1).unwrap_or_default();
        lua.pop(1);
        value as i32
    }

    fn depth(self, lua: Lua) -> usize {
        (self.get(lua) as usize).min(NESTING_LIMIT)
    }

    fn set(self, lua: Lua, value: i32) {
        lua.push_number(value);
        lua.set_item(Lua::CAPTURED, self as i32);
    }

    /// Takes a new value from the argument at `index`, unless that is nil, and pushes the value.
    fn adjust(self, lua: Lua, index: i32, range: RangeInclusive<i32>) -> Result<(), Raised> {
        let value = lua.int_argument_or(index, self.get(lua))?;
        if !range.contains(&value) {
            let (least, most) = range.into_inner();
            return Err(
                lua.bad_argument(1, &format!("expected integer between {least} and {most}"))
            );
        }
        self.set(lua, value);
        lua.push_number(value);
        Ok(())
    }

    /// Like `adjust`, for a first argument that is a boolean or one of `choices`.
    fn choose(self, lua: Lua, choices: &[&str]) -> Result<(), Raised> {
        let value = match lua.get(1) {
            Value::Nil => self.get(lua),
            Value::Boolean(on) => on.into(),
            _ => {
                let given = lua.bytes_argument(1)?;
                let invalid =
                    || lua.bad_argument(1, &format!("invalid option '{}'", given.escape_ascii()));
                choices.iter().position(|choice| choice.as_bytes() == given).ok_or_else(invalid)?
                    as i32
            }
        };
        self.set(lua, value);
        match value {
            OFF | ON => lua.push_boolean(value == ON),
            _ => lua.push_bytes(choices[value as usize]),
        }
        Ok(())
    }
}

/// Fills in those that are missing with nil.
fn expect_arguments(lua: Lua, most: i32) -> Result<(), Raised> {
    if lua.top() > most {
        return Err(lua.bad_argument(most + 1, "found too many arguments"));
    }
    lua.set_top(most);
    Ok(())
}

fn expect_one_argument(lua: Lua) -> Result<(), Raised> {
    if lua.top() == 1 { Ok(()) } else { Err(lua.bad_argument(1, "expected 1 argument")) }
}

fn number_setting(lua: Lua, setting: Setting, most: i32) -> Returns {
    expect_arguments(lua, 1)?;
    setting.adjust(lua, 1, 1..=most).map(|()| 1)
}

fn choice_setting(lua: Lua, setting: Setting, choices: &[&str]) -> Returns {
    expect_arguments(lua, 1)?;
    setting.choose(lua, choices).map(|()| 1)
}
