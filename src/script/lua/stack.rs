//! Lua's value stack.
//!
//! Users keep the C API's three rules, which a debug build checks where it can: an index names a
//! slot of the right type, pushes beyond a native's first 20 follow `has_room`, and a borrowed
//! string stays on the stack while it is in use.

use std::ffi::{CStr, c_char, c_int};
use std::marker::PhantomData;
use std::{mem, ptr, slice};

use mlua_sys::{self as ffi, lua_State};

use super::Raised;

/// One call of the C API on this state.
macro_rules! api {
    ($lua:expr, $function:ident $(, $argument:expr)*) => {
        // SAFETY: the state is open, its users keep the rules above, and no call made this way
        // runs a metamethod.
        unsafe { ffi::$function($lua.0 $(, $argument)*) }
    };
}

#[derive(Clone, Copy)]
pub struct Lua<'a>(*mut lua_State, PhantomData<&'a ()>);

#[derive(Clone, Copy, PartialEq)]
pub enum Value<'a> {
    /// Also an argument that was not given.
    Nil,
    Boolean(bool),
    Number(f64),
    String(&'a [u8]),
    Table,
    Function,
    /// `cjson.null`.
    Null,
    Thread,
}

/// Keeps a value alive until it is given to `Lua::release`.
pub struct Reference(c_int);

/// A function that is being called.
pub struct Frame<'a> {
    /// What its caller called it, if that is known.
    pub name: Option<&'a [u8]>,
    pub source: &'a [u8],
    /// Nothing for a function that is not written in Lua.
    pub line: Option<i32>,
}

/// Its address is a table key that no script can name.
static HIDDEN_KEY: u8 = 0;

impl<'a> Lua<'a> {
    pub const GLOBALS: i32 = ffi::LUA_GLOBALSINDEX;
    pub const CAPTURED: i32 = ffi::lua_upvalueindex(1);
    pub const ALL_RESULTS: i32 = ffi::LUA_MULTRET;

    pub(super) fn new(state: *mut lua_State) -> Self {
        Self(state, PhantomData)
    }

    pub(super) fn raw(self) -> *mut lua_State {
        self.0
    }

    #[inline]
    pub fn top(self) -> i32 {
        api!(self, lua_gettop)
    }

    #[inline]
    pub fn set_top(self, top: i32) {
        api!(self, lua_settop, top);
    }

    #[inline]
    pub fn pop(self, count: i32) {
        self.set_top(-count - 1);
    }

    #[inline]
    pub fn has_room(self, slots: i32) -> bool {
        api!(self, lua_checkstack, slots) != 0
    }

    /// Moves the top value down to `index`.
    pub fn insert(self, index: i32) {
        api!(self, lua_insert, index);
    }

    /// Pops the top value into `index`.
    pub fn replace(self, index: i32) {
        api!(self, lua_replace, index);
    }

    #[inline]
    pub fn get(self, index: i32) -> Value<'a> {
        match api!(self, lua_type, index) {
            ffi::LUA_TSTRING => Value::String(self.to_bytes(index).unwrap_or_default()),
            ffi::LUA_TNUMBER => Value::Number(api!(self, lua_tonumber, index)),
            ffi::LUA_TTABLE => Value::Table,
            ffi::LUA_TBOOLEAN => Value::Boolean(self.is_true(index)),
            ffi::LUA_TFUNCTION => Value::Function,
            ffi::LUA_TLIGHTUSERDATA => Value::Null,
            ffi::LUA_TTHREAD => Value::Thread,
            _ => Value::Nil,
        }
    }

    pub fn type_name(self, index: i32) -> &'static str {
        // SAFETY: the names are C string constants.
        unsafe { CStr::from_ptr(ffi::luaL_typename(self.0, index)) }.to_str().unwrap_or_default()
    }

    pub fn is_true(self, index: i32) -> bool {
        api!(self, lua_toboolean, index) != 0
    }

    /// A string, or a number, which becomes a string in its slot.
    #[inline]
    pub fn to_bytes(self, index: i32) -> Option<&'a [u8]> {
        let mut len = 0;
        let start = api!(self, lua_tolstring, index, &mut len);
        // SAFETY: Lua's strings neither move nor change while they are on the stack.
        (!start.is_null()).then(|| unsafe { slice::from_raw_parts(start.cast(), len) })
    }

    /// A number, or a string that spells one.
    pub fn to_number(self, index: i32) -> Option<f64> {
        (api!(self, lua_isnumber, index) != 0).then(|| api!(self, lua_tonumber, index))
    }

    #[inline]
    pub fn push_nil(self) {
        api!(self, lua_pushnil);
    }

    #[inline]
    pub fn push_boolean(self, value: bool) {
        api!(self, lua_pushboolean, value.into());
    }

    #[inline]
    pub fn push_number(self, value: impl Into<f64>) {
        let value = value.into();
        api!(self, lua_pushnumber, value);
    }

    #[inline]
    pub fn push_bytes(self, bytes: impl AsRef<[u8]>) {
        let bytes = bytes.as_ref();
        api!(self, lua_pushlstring_, bytes.as_ptr().cast(), bytes.len());
    }

    pub fn push_null(self) {
        api!(self, lua_pushlightuserdata, ptr::null_mut());
    }

    pub fn push_hidden_key(self) {
        api!(self, lua_pushlightuserdata, ptr::from_ref(&HIDDEN_KEY).cast_mut().cast());
    }

    #[inline]
    pub fn push_copy(self, index: i32) {
        api!(self, lua_pushvalue, index);
    }

    /// An empty table, with room for so many items in sequence and so many others.
    #[inline]
    pub fn push_table(self, items: usize, fields: usize) {
        const LARGEST_HINT: usize = 1 << 24;
        let [items, fields] = [items, fields].map(|hint| hint.min(LARGEST_HINT) as c_int);
        api!(self, lua_createtable, items, fields);
    }

    /// Replaces the key on top with its value in the table at `table`.
    #[inline]
    pub fn look_up(self, table: i32) {
        api!(self, lua_rawget_, table);
    }

    /// Pops a value and then its key, which is neither nil nor NaN, into the table at `table`.
    #[inline]
    pub fn store(self, table: i32) {
        api!(self, lua_rawset, table);
    }

    #[inline]
    pub fn push_field(self, table: i32, name: &str) -> Value<'a> {
        self.push_bytes(name);
        self.look_up(after_push(table));
        self.get(-1)
    }

    /// Pops a value into the table at `table`.
    #[inline]
    pub fn set_field(self, table: i32, name: &str) {
        self.push_bytes(name);
        self.insert(-2);
        self.store(after_push(table));
    }

    #[inline]
    pub fn push_item(self, table: i32, position: i32) {
        api!(self, lua_rawgeti_, table, position);
    }

    /// Pops a value into the table at `table`.
    #[inline]
    pub fn set_item(self, table: i32, position: i32) {
        api!(self, lua_rawseti_, table, position);
    }

    /// What `#` gives.
    pub fn length(self, table: i32) -> i32 {
        api!(self, lua_objlen, table) as i32
    }

    /// Calls `visit` with each key and value on top of the stack, until it fails. It must leave
    /// the key as it is, and whatever it has pushed stays only if it fails.
    #[inline]
    pub fn each_pair<E>(
        self,
        table: i32,
        mut visit: impl FnMut() -> Result<(), E>,
    ) -> Result<(), E> {
        let key = self.top() + 1;
        self.push_nil();
        while api!(self, lua_next, after_push(table)) != 0 {
            visit()?;
            self.set_top(key);
        }
        Ok(())
    }

    /// Pushes the value's metatable, if it has one.
    #[inline]
    pub fn push_metatable(self, index: i32) -> bool {
        api!(self, lua_getmetatable, index) != 0
    }

    /// Pops a table, to be the metatable of the value at `index`.
    pub fn set_metatable(self, index: i32) {
        api!(self, lua_setmetatable, index);
    }

    /// Pops a value, to be the first upvalue of the function at `function`.
    pub fn set_upvalue(self, function: i32) {
        api!(self, lua_setupvalue, function, 1);
    }

    /// Pops a value.
    pub fn keep(self) -> Reference {
        Reference(api!(self, luaL_ref, ffi::LUA_REGISTRYINDEX))
    }

    #[inline]
    pub fn push_kept(self, reference: &Reference) {
        self.push_item(ffi::LUA_REGISTRYINDEX, reference.0);
    }

    pub fn release(self, reference: Reference) {
        api!(self, luaL_unref, ffi::LUA_REGISTRYINDEX, reference.0);
    }

    /// Replaces a function and its arguments with its results, or else with its error, which has
    /// been through the function at `handler` unless that is 0.
    #[inline]
    pub fn call(self, arguments: i32, results: i32, handler: i32) -> Result<(), Raised> {
        match api!(self, lua_pcall, arguments, results, handler) {
            0 => Ok(()),
            _ => Err(Raised),
        }
    }

    /// Pushes `source:line: ` for the native's caller.
    pub(super) fn push_position(self) {
        api!(self, luaL_where, 1);
    }

    /// Level 0 is the running function, and 1 its caller.
    pub fn frame(self, level: i32) -> Option<Frame<'a>> {
        // SAFETY: the record is integers and pointers, for which zero is valid.
        let mut record: ffi::lua_Debug = unsafe { mem::zeroed() };
        if api!(self, lua_getstack, level, &mut record) == 0 {
            return None;
        }
        api!(self, lua_getinfo, c"nSl".as_ptr(), &mut record);
        // SAFETY: these are C strings that live as long as the function being called.
        let text = |text: *const c_char| (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) });
        Some(Frame {
            name: text(record.name).map(CStr::to_bytes),
            source: text(record.source).unwrap_or_default().to_bytes(),
            line: (record.currentline >= 0).then_some(record.currentline),
        })
    }
}

/// Where the value at `index` is once another has been pushed.
#[inline]
fn after_push(index: i32) -> i32 {
    if (ffi::LUA_REGISTRYINDEX + 1..0).contains(&index) { index - 1 } else { index }
}
