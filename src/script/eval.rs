//! EVAL and SCRIPT: scripts that are known by their digests.

use hashbrown::HashMap;

use super::interpreter::{Interpreter, Program};
use super::running::Kind;
use super::{Digest, FLAG_NAMES, Flags, Usage, digest, flushes_later, key_count, split_shebang};
use crate::command::{Call, Outcome};
use crate::resp::Error;
use crate::text::words;

/// How many scripts are kept that only EVAL has brought, as in Redis.
const PASSING_LIMIT: usize = 500;
const NO_SCRIPT: Error = Error::fixed("NOSCRIPT No matching script. Please use EVAL.");

pub struct Cache {
    interpreter: Interpreter,
    /// From SCRIPT LOAD, and kept until a flush.
    loaded: HashMap<Digest, Program>,
    /// From EVAL, each with the `clock` at its last use.
    passing: HashMap<Digest, (Program, u64)>,
    clock: u64,
    pub evicted: u64,
}

impl Default for Cache {
    fn default() -> Self {
        let (loaded, passing) = Default::default();
        Self { interpreter: Interpreter::new(Kind::Eval), loaded, passing, clock: 0, evicted: 0 }
    }
}

impl Cache {
    pub fn eval(&mut self, read_only: bool, call: &mut Call) -> Outcome {
        let keys = key_count(call.int(2)?, call.args)?;
        let digest = digest(call.args.at(1));
        if !self.contains(&digest) {
            let program = self.compile(&digest, call.args.at(1))?;
            self.make_room();
            self.passing.insert(digest, (program, self.clock));
        }
        self.run(&digest, keys, read_only, call)
    }

    pub fn eval_sha(&mut self, read_only: bool, call: &mut Call) -> Outcome {
        let digest = parse_digest(call.args.at(1)).ok_or(NO_SCRIPT)?;
        self.run(&digest, key_count(call.int(2)?, call.args)?, read_only, call)
    }

    fn run(&mut self, digest: &Digest, keys: usize, read_only: bool, call: &mut Call) -> Outcome {
        let program = match self.loaded.get(digest) {
            Some(program) => program,
            None => {
                let (program, last_use) = self.passing.get_mut(digest).ok_or(NO_SCRIPT)?;
                self.clock += 1;
                *last_use = self.clock;
                program
            }
        };
        self.interpreter.run(program, keys, read_only, call)
    }

    pub fn load(&mut self, call: &mut Call) -> Outcome {
        let digest = digest(call.args.at(2));
        if !self.loaded.contains_key(&digest) {
            let program = match self.passing.remove(&digest) {
                Some((program, _)) => program,
                None => self.compile(&digest, call.args.at(2))?,
            };
            self.loaded.insert(digest, program);
        }
        call.reply.bulk(digest);
        Ok(())
    }

    pub fn exists(&self, call: &mut Call) -> Outcome {
        call.reply.array(call.args.len() - 2);
        for text in call.args.from(2).iter() {
            call.reply.flag(parse_digest(text).is_some_and(|digest| self.contains(&digest)));
        }
        Ok(())
    }

    pub fn flush(&mut self, call: &mut Call) -> Outcome {
        let later = flushes_later(call.args)
            .ok_or(Error::fixed("ERR SCRIPT FLUSH only support SYNC|ASYNC option"))?;
        let evicted = self.evicted;
        super::flush(self, later);
        self.evicted = evicted;
        call.reply.ok();
        Ok(())
    }

    pub fn measure(&mut self, usage: &mut Usage) {
        usage.scripts = self.loaded.len() + self.passing.len();
        usage.evicted_scripts = self.evicted;
        usage.script_memory = self.interpreter.memory();
    }

    pub fn flags_of(&self, digest: &[u8]) -> Option<Flags> {
        let digest = parse_digest(digest)?;
        let passing = || self.passing.get(&digest).map(|(program, _)| program);
        Some(self.loaded.get(&digest).or_else(passing)?.flags)
    }

    fn contains(&self, digest: &Digest) -> bool {
        self.loaded.contains_key(digest) || self.passing.contains_key(digest)
    }

    fn compile(&mut self, digest: &Digest, source: &[u8]) -> Result<Program, Error> {
        let (flags, body) = declaration(source)?;
        Ok(Program { name: digest[..].into(), code: self.interpreter.compile(body)?, flags })
    }

    /// Searching the few hundred here costs less than the compilation that called for it.
    fn make_room(&mut self) {
        if self.passing.len() < PASSING_LIMIT {
            return;
        }
        let oldest = self.passing.iter().min_by_key(|(_, (_, last_use))| last_use);
        let oldest = *oldest.expect("it is full").0;
        let (program, _) = self.passing.remove(&oldest).expect("it was just found");
        self.interpreter.release(program.code);
        self.evicted += 1;
    }
}

fn parse_digest(text: &[u8]) -> Option<Digest> {
    let mut digest = Digest::try_from(text).ok()?;
    digest.make_ascii_lowercase();
    Some(digest)
}

/// What a script declares, and the rest of it.
pub fn declaration(source: &[u8]) -> Result<(Flags, &[u8]), Error> {
    if !source.starts_with(b"#!") {
        return Ok((Flags::UNDECLARED, source));
    }
    let (line, body) = split_shebang(source).ok_or(Error::fixed("ERR Invalid script shebang"))?;
    Ok((shebang_flags(line)?, body))
}

fn shebang_flags(line: &[u8]) -> Result<Flags, Error> {
    let words = words::split(line).unwrap_or_default();
    let (engine, options) =
        words.split_first().ok_or(Error::fixed("ERR Invalid engine in script shebang"))?;
    if engine != b"#!lua" {
        return Err(Error::quoting("ERR Unexpected engine in script shebang: ", engine, ""));
    }
    let mut flags = Flags::empty();
    for option in options {
        let unknown = || Error::quoting("ERR Unknown lua shebang option: ", option, "");
        let names = option.strip_prefix(b"flags=").ok_or_else(unknown)?;
        for name in names.split(|&byte| byte == b',').filter(|_| !names.is_empty()) {
            let unknown = || Error::quoting("ERR Unexpected flag in script shebang: ", name, "");
            flags |=
                FLAG_NAMES.iter().find(|flag| flag.0.as_bytes() == name).ok_or_else(unknown)?.1;
        }
    }
    Ok(flags)
}
