//! A sandboxed Lua state with the `redis` API: one for EVAL's scripts, and one for functions.

use std::ffi::CStr;

use super::lua::{Lua, Reference, Returns, State, Value};
use super::run::{Run, Scratch, Task};
use super::running::Kind;
use super::{Flags, api, from_lua, sandbox};
use crate::command::{Call, Outcome};
use crate::resp::{Args, Error};
use crate::session::SessionFlags;
use crate::text::before_nul;

// What stays at the bottom of the stack, where it is quickest to reach.
const GLOBALS: i32 = 1;
const ERROR_HANDLER: i32 = 2;
const KEYS_NAME: i32 = 3;
const ARGV_NAME: i32 = 4;
const FIXED_SLOTS: i32 = 4;

/// How many runs or compilations pass between two nudges to the collector.
const COLLECTION_PERIOD: u32 = 1024;

pub struct Interpreter {
    state: State,
    kind: Kind,
    scratch: Scratch,
    uses: u32,
}

/// A compiled script or function.
pub struct Program {
    /// A script's digest, or a function's name.
    pub name: Box<[u8]>,
    pub code: Reference,
    pub flags: Flags,
}

impl Interpreter {
    pub fn new(kind: Kind) -> Self {
        let mut state = State::new();
        let lua = state.lua();
        sandbox::build(lua);
        api::push_for_running(lua, kind);
        lua.set_field(GLOBALS, "redis");
        lua.push_native(note_error_position);
        lua.push_bytes("KEYS");
        lua.push_bytes("ARGV");
        Self { state, kind, scratch: Scratch::default(), uses: 0 }
    }

    pub fn memory(&mut self) -> usize {
        self.state.memory()
    }

    pub fn release(&mut self, code: Reference) {
        self.state.lua().release(code);
    }

    pub fn compile(&mut self, source: &[u8]) -> Result<Reference, Error> {
        let (name, lead): (&CStr, _) = match self.kind {
            Kind::Eval => (c"@user_script", "ERR Error compiling script (new function): "),
            Kind::Function => (c"@user_function", "ERR Error compiling function: "),
        };
        let lua = self.state.lua();
        let compiled = match lua.compile(source, name) {
            Ok(()) => Ok(lua.keep()),
            Err(_) => Err(Error::quoting(lead, lua.to_bytes(-1).unwrap_or_default(), "")),
        };
        self.tidy();
        compiled
    }

    /// Runs a library's body, which sees no global but its own `redis` table.
    pub fn register(&mut self, body: Reference, task: &mut Task) -> Outcome {
        let lua = self.state.lua();
        api::push_for_loading(lua);
        lua.wrap_in_field("redis");
        sandbox::forbid_missing_fields(lua);
        sandbox::show_through(lua, Lua::GLOBALS);
        lua.push_kept(&body);
        lua.release(body);
        let outcome = self.state.run(task, 0, 0).map_err(|_| {
            Error::quoting("ERR Error registering functions: ", &error_text(self.state.lua()), "")
        });
        self.state.lua().push_copy(GLOBALS);
        sandbox::show_through(self.state.lua(), Lua::GLOBALS);
        self.tidy();
        outcome
    }

    /// Runs the program for a command whose first `key_count` arguments after the count are keys.
    pub fn run(
        &mut self,
        program: &Program,
        key_count: usize,
        read_only: bool,
        call: &mut Call,
    ) -> Outcome {
        if read_only && !program.flags.intersects(Flags::NO_WRITES | Flags::UNDECLARED) {
            let text = "ERR Can not execute a script with write flag using *_ro command.";
            return Err(Error::fixed(text));
        }
        let flags = program.flags.as_command(call.command.flags);
        if !call.session.flags().contains(SessionFlags::PRIMARY)
            && let Some(refusal) = call.host.refusal(call.command, flags, call.config)
        {
            return Err(refusal);
        }
        let lua = self.state.lua();
        lua.push_kept(&program.code);
        let lists = [call.args.slice(3..3 + key_count), call.args.from(3 + key_count)];
        for (name, list) in [KEYS_NAME, ARGV_NAME].into_iter().zip(lists) {
            if self.kind == Kind::Eval {
                lua.push_copy(name);
                push_list(lua, list);
                lua.store(GLOBALS);
            } else {
                push_list(lua, list);
            }
        }
        let arguments = lua.top() - FIXED_SLOTS - 1;
        let mut run = Run::new(self.kind, program, read_only, call, &mut self.scratch);
        let succeeded = self.state.run(&mut Task::Run(&mut run), arguments, ERROR_HANDLER).is_ok();
        let (lua, ending) = (self.state.lua(), run.finish());
        let outcome = if succeeded {
            from_lua::write_result(lua, ending.protocol, call)
        } else {
            write_failure(lua, &ending.error_position, call)
        };
        self.tidy();
        outcome
    }

    fn tidy(&mut self) {
        self.state.lua().set_top(FIXED_SLOTS);
        self.uses = (self.uses + 1) % COLLECTION_PERIOD;
        if self.uses == 0 {
            self.state.collect_some();
        }
    }
}

/// Replies with the error on top of the stack, which ended a script at `position`.
fn write_failure(lua: Lua, position: &[u8], call: &mut Call) -> Outcome {
    let is_counted = api::is_counted_error(lua, -1);
    let error = Error::new([before_nul(&error_text(lua)), position].concat());
    if !is_counted {
        return Err(error);
    }
    call.keys.meter.count_failure(call.command.id);
    call.reply.error(&error);
    Ok(())
}

fn push_list(lua: Lua, items: Args) {
    lua.push_table(items.len(), 0);
    for (position, item) in (1..).zip(items.iter()) {
        lua.push_bytes(item);
        lua.set_item(-2, position);
    }
}

/// Runs where an error is raised, while the script's frames are still there to be seen.
fn note_error_position(lua: Lua) -> Returns {
    let frame = lua.frame(1).filter(|frame| frame.line.is_some()).or_else(|| lua.frame(2));
    lua.with_task(|task| {
        if let (Task::Run(run), Some(frame)) = (task, frame) {
            run.note_error_position(frame.source, frame.line.unwrap_or(-1));
        }
        Ok(1)
    })
}

/// The error on top of the stack, from its code on.
fn error_text(lua: Lua) -> Vec<u8> {
    let detail = match lua.get(-1) {
        Value::Table => {
            lua.push_field(-1, "err");
            return lua.to_bytes(-1).unwrap_or(b"ERR unknown error").to_vec();
        }
        Value::Boolean(true) => b"true",
        Value::Boolean(false) => &b"false"[..],
        _ => lua.to_bytes(-1).unwrap_or(lua.type_name(-1).as_bytes()),
    };
    [b"ERR ", detail].concat()
}
