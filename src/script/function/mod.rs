//! Libraries of functions, which FCALL runs by name.

mod commands;
mod register;

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
pub use commands::{delete, dump, flush, list, load, restore, stats};
use hashbrown::{HashMap, HashSet};
pub use register::{Registration, register};
use smallvec::SmallVec;

use super::interpreter::{Interpreter, Program};
use super::run::Task;
use super::running::Kind;
use super::{Usage, key_count, split_shebang};
use crate::command::{Call, Outcome};
use crate::resp::Error;
use crate::text::words;

const BAD_NAME: &str = "ERR Library names can only contain letters, numbers, or underscores(_) and \
                        must be at least one character long";

/// Each library's source, by name. A copy costs nothing.
pub type Sources = imbl::OrdMap<Vec<u8>, Bytes>;

pub struct Libraries {
    interpreter: Interpreter,
    by_name: BTreeMap<Vec<u8>, Library>,
    pub sources: Sources,
    /// Every library's functions, by their names in lower case.
    functions: HashMap<Vec<u8>, Arc<Function>>,
}

struct Library {
    name: Vec<u8>,
    source: Bytes,
    functions: Vec<Arc<Function>>,
}

struct Function {
    program: Program,
    library: Vec<u8>,
    description: Option<Vec<u8>>,
}

/// What becomes of the libraries that are there when others are installed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Policy {
    /// They stay, and a name that is taken is an error.
    Append,
    /// Those of the same name go.
    Replace,
    Flush,
}

impl Default for Libraries {
    fn default() -> Self {
        let (by_name, sources, functions) = Default::default();
        Self { interpreter: Interpreter::new(Kind::Function), by_name, sources, functions }
    }
}

impl Libraries {
    pub fn call(&mut self, read_only: bool, call: &mut Call) -> Outcome {
        let mut name = SmallVec::<[u8; 64]>::from_slice(call.args.at(1));
        name.make_ascii_lowercase();
        let function =
            self.functions.get(&name[..]).ok_or(Error::fixed("ERR Function not found"))?;
        let count = call.int(2).map_err(|_| Error::fixed("ERR Bad number of keys provided"))?;
        self.interpreter.run(&function.program, key_count(count, call.args)?, read_only, call)
    }

    pub fn flags_of(&self, name: &[u8]) -> Option<super::Flags> {
        Some(self.functions.get(&name.to_ascii_lowercase())?.program.flags)
    }

    pub fn measure(&mut self, usage: &mut Usage) {
        (usage.libraries, usage.functions) = (self.by_name.len(), self.functions.len());
        usage.function_memory = self.interpreter.memory();
    }

    /// Installs all of the libraries, or changes nothing.
    pub fn install<'a>(
        &mut self,
        sources: impl IntoIterator<Item = &'a [u8]>,
        policy: Policy,
    ) -> Outcome {
        let mut new = Vec::new();
        let built = sources.into_iter().try_for_each(|source| self.build(source, &mut new));
        if let Err(error) = built.and_then(|()| self.check_names(&new, policy)) {
            new.into_iter().for_each(|library| self.release(library));
            return Err(error);
        }
        if policy == Policy::Flush {
            self.functions.clear();
            self.sources.clear();
            std::mem::take(&mut self.by_name).into_values().for_each(|old| self.release(old));
        }
        new.iter().for_each(|library| _ = self.remove(&library.name));
        for library in new {
            let entry = |function: &Arc<Function>| (function.key(), Arc::clone(function));
            self.functions.extend(library.functions.iter().map(entry));
            self.sources.insert(library.name.clone(), library.source.clone());
            self.by_name.insert(library.name.clone(), library);
        }
        Ok(())
    }

    /// Adds the library to `new` even if its body fails, so that what it registered is released.
    fn build(&mut self, source: &[u8], new: &mut Vec<Library>) -> Outcome {
        let (name, body) = read_header(source)?;
        let body = self.interpreter.compile(body)?;
        let mut registration = Registration::new(name.clone());
        let outcome = self.interpreter.register(body, &mut Task::Register(&mut registration));
        let functions: Vec<_> = registration.into_functions().map(Arc::new).collect();
        let is_empty = functions.is_empty();
        new.push(Library { name, source: Bytes::copy_from_slice(source), functions });
        outcome?;
        if is_empty { Err(Error::fixed("ERR No functions registered")) } else { Ok(()) }
    }

    fn check_names(&self, new: &[Library], policy: Policy) -> Outcome {
        let (mut libraries, mut functions) = (HashSet::new(), HashSet::new());
        for Library { name, .. } in new {
            let is_taken = policy == Policy::Append && self.by_name.contains_key(name);
            if is_taken || !libraries.insert(name) {
                return Err(Error::quoting("ERR Library ", name, " already exists"));
            }
        }
        let stays =
            |old: &Arc<Function>| policy != Policy::Flush && !libraries.contains(&old.library);
        for function in new.iter().flat_map(|library| &library.functions) {
            if self.functions.get(&function.key()).is_some_and(stays)
                || !functions.insert(function.key())
            {
                return Err(Error::quoting(
                    "ERR Function ",
                    &function.program.name,
                    " already exists",
                ));
            }
        }
        Ok(())
    }

    /// Says whether there was such a library.
    fn remove(&mut self, name: &[u8]) -> bool {
        let Some(library) = self.by_name.remove(name) else { return false };
        self.sources.remove(name);
        library.functions.iter().for_each(|function| _ = self.functions.remove(&function.key()));
        self.release(library);
        true
    }

    fn release(&mut self, library: Library) {
        for function in library.functions {
            let function = Arc::into_inner(function).expect("it is not installed");
            self.interpreter.release(function.program.code);
        }
    }
}

impl Function {
    fn key(&self) -> Vec<u8> {
        self.program.name.to_ascii_lowercase()
    }
}

fn is_valid_name(name: &[u8]) -> bool {
    !name.is_empty() && name.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// The library's name, and its body.
fn read_header(source: &[u8]) -> Result<(Vec<u8>, &[u8]), Error> {
    const INVALID: Error = Error::fixed("ERR Invalid library metadata");
    if !source.starts_with(b"#!") {
        return Err(Error::fixed("ERR Missing library metadata"));
    }
    let (line, body) = split_shebang(source).ok_or(INVALID)?;
    let words = words::split(line).unwrap_or_default();
    let (engine, options) = words.split_first().ok_or(INVALID)?;
    let mut name = None;
    for option in options {
        let named =
            option.split_at_checked(5).filter(|(key, _)| key.eq_ignore_ascii_case(b"name="));
        let unknown = || Error::quoting("ERR Invalid metadata value given: ", option, "");
        if name.replace(named.ok_or_else(unknown)?.1).is_some() {
            let text = "ERR Invalid metadata value, name argument was given multiple times";
            return Err(Error::fixed(text));
        }
    }
    let name = name.ok_or(Error::fixed("ERR Library name was not given"))?;
    if !is_valid_name(name) {
        return Err(Error::fixed(BAD_NAME));
    }
    if !engine.eq_ignore_ascii_case(b"#!lua") {
        return Err(Error::quoting("ERR Engine '", &engine[2..], "' not found"));
    }
    Ok((name.to_vec(), body))
}
