//! Lua scripts and functions. There is one set for the whole server: a command that runs one
//! holds every shard, so its commands can use any key and nothing comes between them.

mod api;
mod eval;
mod from_lua;
mod function;
mod interpreter;
mod library;
mod lua;
mod run;
pub mod running;
mod sandbox;
mod to_lua;

use std::sync::Mutex;
use std::thread;

use bytes::Bytes;
use eval::Cache;
use function::{Libraries, Policy, Sources};
pub use run::ALLOW_TEST_COMMANDS;
use running::Kind;
use sha1::{Digest as _, Sha1};

use crate::command::{self, Call, Command, Outcome, ScriptCommand};
use crate::memory;
use crate::resp::{Args, Error};
use crate::sync::lock;

bitflags::bitflags! {
    /// What a script or function declares about itself.
    #[derive(Clone, Copy, Default)]
    struct Flags: u8 {
        const NO_WRITES = 1;
        const ALLOW_OOM = 1 << 1;
        const ALLOW_STALE = 1 << 2;
        const NO_CLUSTER = 1 << 3;
        const ALLOW_CROSS_SLOT_KEYS = 1 << 4;
        /// A script with no shebang, which is judged by each command that it calls.
        const UNDECLARED = 1 << 5;
    }
}

impl Flags {
    /// The flags of a command that may do what the script may, given those of EVAL or FCALL.
    fn as_command(self, mut flags: command::Flags) -> command::Flags {
        if !self.contains(Self::UNDECLARED) {
            flags.set(command::Flags::WRITE, !self.contains(Self::NO_WRITES));
            flags.set(command::Flags::DENYOOM, !self.intersects(Self::NO_WRITES | Self::ALLOW_OOM));
            flags.set(command::Flags::STALE, self.contains(Self::ALLOW_STALE));
        }
        flags
    }
}

const FLAG_NAMES: [(&str, Flags); 5] = [
    ("no-writes", Flags::NO_WRITES),
    ("allow-oom", Flags::ALLOW_OOM),
    ("allow-stale", Flags::ALLOW_STALE),
    ("no-cluster", Flags::NO_CLUSTER),
    ("allow-cross-slot-keys", Flags::ALLOW_CROSS_SLOT_KEYS),
];

/// A SHA-1 in lower-case hex.
type Digest = [u8; 40];

#[derive(Default)]
pub struct Scripts {
    cache: Mutex<Cache>,
    libraries: Mutex<Libraries>,
    /// As last measured, for when a script holds one of the above.
    usage: Mutex<Usage>,
    /// Apart from the libraries, because a running function may take a snapshot with FLUSHALL.
    sources: Mutex<Sources>,
}

#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub scripts: usize,
    pub evicted_scripts: u64,
    pub script_memory: usize,
    pub libraries: usize,
    pub functions: usize,
    pub function_memory: usize,
}

impl Scripts {
    pub fn run(&self, command: ScriptCommand, call: &mut Call) -> Outcome {
        match command {
            ScriptCommand::Eval { read_only } => lock(&self.cache).eval(read_only, call),
            ScriptCommand::EvalSha { read_only } => lock(&self.cache).eval_sha(read_only, call),
            ScriptCommand::ScriptLoad => lock(&self.cache).load(call),
            ScriptCommand::ScriptExists => lock(&self.cache).exists(call),
            ScriptCommand::ScriptFlush => lock(&self.cache).flush(call),
            ScriptCommand::ScriptKill => running::kill(Kind::Eval).map(|()| call.reply.ok()),
            ScriptCommand::Call { read_only } => lock(&self.libraries).call(read_only, call),
            ScriptCommand::FunctionLoad => self.change(call, function::load),
            ScriptCommand::FunctionDelete => self.change(call, function::delete),
            ScriptCommand::FunctionFlush => self.change(call, function::flush),
            ScriptCommand::FunctionRestore => self.change(call, function::restore),
            ScriptCommand::FunctionDump => function::dump(&lock(&self.libraries), call),
            ScriptCommand::FunctionList => function::list(&lock(&self.libraries), call),
            ScriptCommand::FunctionStats => function::stats(self.usage(), call),
            ScriptCommand::FunctionKill => running::kill(Kind::Function).map(|()| call.reply.ok()),
        }
    }

    fn change(&self, call: &mut Call, change: fn(&mut Libraries, &mut Call) -> Outcome) -> Outcome {
        self.edit_libraries(|libraries| change(libraries, call))?;
        call.keys.note_change();
        call.keys.shards_mut().take(1).for_each(|shard| shard.stats.changes += 1);
        Ok(())
    }

    fn edit_libraries<T>(&self, edit: impl FnOnce(&mut Libraries) -> T) -> T {
        let mut libraries = lock(&self.libraries);
        let outcome = edit(&mut libraries);
        libraries.measure(&mut lock(&self.usage));
        *lock(&self.sources) = libraries.sources.clone();
        outcome
    }

    /// The source of every function library, for a snapshot. The caller holds every shard.
    pub fn library_sources(&self) -> Vec<Bytes> {
        lock(&self.sources).values().cloned().collect()
    }

    /// Adds a library from a snapshot. With `replace`, it may take the place of one of its name.
    pub fn load_library(&self, source: &[u8], replace: bool) -> Result<(), Error> {
        let policy = if replace { Policy::Replace } else { Policy::Append };
        self.edit_libraries(|libraries| libraries.install([source], policy))
    }

    pub fn flush_libraries(&self) {
        self.edit_libraries(|libraries| *libraries = Libraries::default());
    }

    /// Never waits for a running script, which may itself be the one asking.
    pub fn usage(&self) -> Usage {
        let mut usage = lock(&self.usage);
        if let Ok(mut cache) = self.cache.try_lock() {
            cache.measure(&mut usage);
        }
        if let Ok(mut libraries) = self.libraries.try_lock() {
            libraries.measure(&mut usage);
        }
        *usage
    }

    /// See `Host::script_flags`. It gives up rather than wait for a running script.
    pub fn declared_flags(&self, command: &Command, args: Args) -> Option<command::Flags> {
        let declared = match command.name {
            "eval" => eval::declaration(args.at(1)).ok()?.0,
            "evalsha" => self.cache.try_lock().ok()?.flags_of(args.at(1))?,
            "fcall" => self.libraries.try_lock().ok()?.flags_of(args.at(1))?,
            _ => return None,
        };
        (!declared.contains(Flags::UNDECLARED)).then(|| declared.as_command(command.flags))
    }

    pub fn reset_stats(&self) {
        lock(&self.cache).evicted = 0;
    }
}

fn digest(bytes: &[u8]) -> Digest {
    let hash = Sha1::digest(bytes);
    std::array::from_fn(|at| {
        b"0123456789abcdef"[usize::from(hash[at / 2] >> (4 - at % 2 * 4) & 15)]
    })
}

/// Checks the number of keys that EVAL or FCALL was given.
fn key_count(count: i64, args: Args) -> Result<usize, Error> {
    match usize::try_from(count) {
        Ok(count) if count <= args.len() - 3 => Ok(count),
        Ok(_) => Err(Error::fixed("ERR Number of keys can't be greater than number of args")),
        Err(_) => Err(Error::fixed("ERR Number of keys can't be negative")),
    }
}

/// A source's first line, and the rest. The line end goes with the rest, so line numbers hold.
fn split_shebang(source: &[u8]) -> Option<(&[u8], &[u8])> {
    memchr::memchr(b'\n', source).map(|end| source.split_at(end))
}

/// Whether a FLUSH asks for ASYNC; nothing if its options are wrong.
fn flushes_later(args: Args) -> Option<bool> {
    match args.len() {
        2 => Some(false),
        3 => crate::text::words::choose(args.at(2), &[("SYNC", false), ("ASYNC", true)]),
        _ => None,
    }
}

/// Empties `holder`. Lua frees a state in one step, so only another thread can do that later.
fn flush<T: Default + Send + 'static>(holder: &mut T, later: bool) {
    let old = std::mem::take(holder);
    if later {
        // If no thread can be had, the closure is dropped here, and `old` with it.
        _ = thread::Builder::new().name("flush".into()).spawn(|| {
            drop(old);
            memory::publish();
        });
    }
}
