//! A thin layer over Lua 5.1's C API, and the only part of scripting that is `unsafe`.
//!
//! Lua raises errors with `longjmp`, which must not skip a Rust destructor. So nothing here runs
//! a metamethod or calls Lua unprotected, failing to allocate aborts as it does elsewhere, and a
//! native function returns `Raised` for its trampoline to throw once its frame is gone.
#![allow(unsafe_code)]

mod arguments;
mod heap;
pub mod numbers;
mod stack;

use std::cell::Cell;
use std::ffi::{CStr, c_int, c_void};
use std::{mem, ptr};

use heap::Heap;
use mlua_sys::{self as ffi, lua_State};
pub use stack::{Lua, Reference, Value};

use super::run::Task;

/// How many instructions run between two calls of `Task::tick`.
const TICK_INSTRUCTIONS: c_int = 10_000;
/// Lua's lexer counts in C `int`s, which a much longer source could overflow.
pub const SOURCE_LIMIT: usize = 512 << 20;

/// An error is on top of the stack, to be thrown.
pub struct Raised;

/// How many values on top of the stack are the results.
pub type Returns = Result<i32, Raised>;
pub type Native = fn(Lua) -> Returns;
/// Checks or changes the arguments of one of Lua's own functions, before it runs.
pub type Guard = fn(Lua) -> Result<(), Raised>;

/// What callbacks find through the allocator's user pointer.
#[derive(Default)]
struct Shared {
    /// The running `Task`, if any.
    task: Cell<*mut c_void>,
    heap: Heap,
}

/// An interpreter, whose globals start as Lua's base, table, string, math and os libraries.
pub struct State {
    main: *mut lua_State,
    shared: *mut Shared,
}

// SAFETY: a Lua state is tied to no thread, and can only be reached through `&mut self`.
unsafe impl Send for State {}

impl State {
    pub fn new() -> Self {
        let shared = Box::into_raw(Box::<Shared>::default());
        let libraries = [
            ffi::luaopen_base,
            ffi::luaopen_table,
            ffi::luaopen_string,
            ffi::luaopen_math,
            ffi::luaopen_os,
        ];
        // SAFETY: `allocate` never fails, which is the only way that these calls could.
        let main = unsafe {
            let main = ffi::lua_newstate(allocate, shared.cast());
            for open in libraries {
                ffi::lua_pushcfunction(main, open);
                ffi::lua_call(main, 0, 0);
            }
            main
        };
        Self { main, shared }
    }

    pub fn lua(&mut self) -> Lua<'_> {
        Lua::new(self.main)
    }

    /// Like `Lua::call`, for one result, with `task` at the disposal of natives.
    pub fn run(&mut self, task: &mut Task, arguments: i32, handler: i32) -> Result<(), Raised> {
        self.lua().task_slot().set(ptr::from_mut(task).cast());
        self.lua().tick_every(TICK_INSTRUCTIONS);
        let outcome = self.lua().call(arguments, 1, handler);
        self.lua().task_slot().set(ptr::null_mut());
        outcome
    }

    pub fn memory(&mut self) -> usize {
        self.lua().memory()
    }

    /// Does a little collection, and restarts a collector that a script has stopped.
    pub fn collect_some(&mut self) {
        // SAFETY: the state is open, and scripts cannot make finalizers, which could raise.
        unsafe { ffi::lua_gc(self.main, ffi::LUA_GCSTEP, 0) };
    }
}

impl Drop for State {
    fn drop(&mut self) {
        // SAFETY: both were made in `new`, and what is shared is freed after its last user.
        unsafe {
            ffi::lua_close(self.main);
            drop(Box::from_raw(self.shared));
        }
    }
}

impl<'a> Lua<'a> {
    /// The bytes that the interpreter has allocated.
    pub fn memory(self) -> usize {
        // SAFETY: the state is open, and these requests only read a counter.
        let count = |unit| unsafe { ffi::lua_gc(self.raw(), unit, 0) } as usize;
        count(ffi::LUA_GCCOUNT) * 1024 + count(ffi::LUA_GCCOUNTB)
    }

    #[inline]
    fn task_slot(self) -> &'a Cell<*mut c_void> {
        let mut shared = ptr::null_mut();
        // SAFETY: every state is made with a `Shared` as its user pointer, which outlives it.
        unsafe {
            ffi::lua_getallocf(self.raw(), &mut shared);
            &(*shared.cast::<Shared>()).task
        }
    }

    /// Lends out the task that was given to `State::run`.
    #[inline]
    pub fn with_task<T>(
        self,
        act: impl FnOnce(&mut Task) -> Result<T, Raised>,
    ) -> Result<T, Raised> {
        let slot = self.task_slot();
        let task = slot.replace(ptr::null_mut());
        // SAFETY: the slot is only filled while `State::run` borrows the task, and is empty for as
        // long as this reference lives.
        let outcome = match unsafe { task.cast::<Task>().as_mut() } {
            Some(task) => act(task),
            None => Err(self.fail("no script is running")),
        };
        slot.set(task);
        outcome
    }

    fn tick_every(self, instructions: c_int) {
        // SAFETY: this only stores the hook, which the state's new coroutines inherit.
        unsafe { ffi::lua_sethook(self.raw(), Some(tick), ffi::LUA_MASKCOUNT, instructions) };
    }

    pub fn push_native(self, native: Native) {
        self.push_nil();
        self.push_closure(native);
    }

    /// Replaces the top value with a function that finds it at `Lua::CAPTURED`.
    pub fn push_closure(self, native: Native) {
        self.close_over(call_native, native as *mut c_void);
    }

    /// Replaces the top value, a C function with no upvalues, with one that runs `guard` first.
    pub fn push_guarded(self, guard: Guard) {
        self.close_over(call_guarded, guard as *mut c_void);
    }

    fn close_over(self, trampoline: ffi::lua_CFunction, function: *mut c_void) {
        // SAFETY: the caller has pushed the first upvalue.
        unsafe {
            ffi::lua_pushlightuserdata(self.raw(), function);
            ffi::lua_pushcclosure(self.raw(), trampoline, 2);
        }
    }

    /// Pushes the compiled source, or else the reason why it is not valid.
    pub fn compile(self, source: &[u8], name: &CStr) -> Result<(), Raised> {
        if source.len() > SOURCE_LIMIT {
            return Err(self.fail("chunk is too large"));
        }
        // Bytecode can break out of the interpreter. After a space, its mark is a syntax error.
        let source = if source.starts_with(b"\x1b") { b" \x1b" } else { source };
        // SAFETY: both are valid for the call, which is protected.
        let status = unsafe {
            ffi::luaL_loadbuffer(self.raw(), source.as_ptr().cast(), source.len(), name.as_ptr())
        };
        if status == 0 { Ok(()) } else { Err(Raised) }
    }
}

unsafe extern "C-unwind" fn call_native(state: *mut lua_State) -> c_int {
    // SAFETY: `push_closure` stored a `Native`, and this frame has nothing to drop.
    unsafe {
        let native = ffi::lua_touserdata(state, ffi::lua_upvalueindex(2));
        match mem::transmute::<*mut c_void, Native>(native)(Lua::new(state)) {
            Ok(results) => results,
            Err(Raised) => ffi::lua_error(state),
        }
    }
}

unsafe extern "C-unwind" fn call_guarded(state: *mut lua_State) -> c_int {
    // SAFETY: `push_guarded` stored a `Guard`, and this frame has nothing to drop. The original
    // uses no upvalues, so it can run in this call's place.
    unsafe {
        let guard = ffi::lua_touserdata(state, ffi::lua_upvalueindex(2));
        match mem::transmute::<*mut c_void, Guard>(guard)(Lua::new(state)) {
            Ok(()) => ffi::lua_tocfunction(state, Lua::CAPTURED).expect("it was guarded")(state),
            Err(Raised) => ffi::lua_error(state),
        }
    }
}

unsafe extern "C-unwind" fn tick(state: *mut lua_State, _: *mut ffi::lua_Debug) {
    let lua = Lua::new(state);
    if lua.with_task(|task| task.tick(lua)).is_err() {
        // From here on every instruction fails, so `pcall` cannot keep the script alive.
        lua.tick_every(1);
        // SAFETY: the error is on top, and this frame has nothing to drop.
        unsafe { ffi::lua_error(state) }
    }
}

unsafe extern "C" fn allocate(
    shared: *mut c_void,
    block: *mut c_void,
    old_size: usize,
    new_size: usize,
) -> *mut c_void {
    // SAFETY: only this function touches the heap, and Lua passes back each block with the size
    // that it last asked for.
    unsafe { (*shared.cast::<Shared>()).heap.resize(block.cast(), old_size, new_size).cast() }
}
