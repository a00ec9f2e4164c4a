//! The subcommands of FUNCTION.

use super::{Function, Libraries, Library, Policy, read_header};
use crate::command::dump::open_payload;
use crate::command::{Call, Outcome};
use crate::rdb::Fault;
use crate::rdb::payload;
use crate::resp::{Error, Reply};
use crate::script::running::{self, Kind};
use crate::script::{self, FLAG_NAMES, Usage, flushes_later};
use crate::text::{glob, words};

pub fn load(libraries: &mut Libraries, call: &mut Call) -> Outcome {
    let (args, last) = (call.args, call.args.len() - 1);
    if let Some(at) = (2..last).find(|&at| !args.is(at, "REPLACE")) {
        return Err(Error::quoting("ERR Unknown option given: ", args.at(at), ""));
    }
    let (name, _) = read_header(args.at(last))?;
    if last == 2 && libraries.by_name.contains_key(&name) {
        return Err(Error::quoting("ERR Library '", &name, "' already exists"));
    }
    libraries.install([args.at(last)], Policy::Replace)?;
    call.reply.bulk(name);
    Ok(())
}

pub fn delete(libraries: &mut Libraries, call: &mut Call) -> Outcome {
    if !libraries.remove(call.args.at(2)) {
        return Err(Error::fixed("ERR Library not found"));
    }
    call.reply.ok();
    Ok(())
}

pub fn flush(libraries: &mut Libraries, call: &mut Call) -> Outcome {
    if call.args.len() > 3 {
        return Err(call.unknown_form());
    }
    let later = flushes_later(call.args)
        .ok_or(Error::fixed("ERR FUNCTION FLUSH only supports SYNC|ASYNC option"))?;
    script::flush(libraries, later);
    call.reply.ok();
    Ok(())
}

pub fn dump(libraries: &Libraries, call: &mut Call) -> Outcome {
    let sources = libraries.sources.values().map(|source| &source[..]);
    call.reply.bulk(payload::of_functions(sources, call.config.rdbcompression));
    Ok(())
}

pub fn restore(libraries: &mut Libraries, call: &mut Call) -> Outcome {
    const POLICIES: &[(&str, Policy)] =
        &[("APPEND", Policy::Append), ("REPLACE", Policy::Replace), ("FLUSH", Policy::Flush)];
    if call.args.len() > 4 {
        return Err(call.unknown_form());
    }
    let policy =
        words::choose(call.args.get(3).unwrap_or(b"APPEND"), POLICIES).ok_or(Error::fixed(
            "ERR Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE.",
        ))?;
    let sources =
        open_payload(call.args.at(2))?.functions().map_err(|error| match error.fault {
            Fault::UnknownType(_) => Error::fixed("ERR given type is not a function"),
            _ => Error::fixed("ERR Failed loading library payload"),
        })?;
    libraries.install(sources.iter().map(Vec::as_slice), policy)?;
    call.reply.ok();
    Ok(())
}

pub fn list(libraries: &Libraries, call: &mut Call) -> Outcome {
    let (mut with_code, mut pattern, mut options) = (false, None, call.args.from(2).iter());
    while let Some(option) = options.next() {
        if !with_code && option.eq_ignore_ascii_case(b"WITHCODE") {
            with_code = true;
        } else if pattern.is_none() && option.eq_ignore_ascii_case(b"LIBRARYNAME") {
            let missing = Error::fixed("ERR library name argument was not given");
            pattern = Some(options.next().ok_or(missing)?);
        } else {
            return Err(Error::quoting("ERR Unknown argument ", option, ""));
        }
    }
    let wanted = |library: &&Library| {
        pattern.is_none_or(|pattern| glob::matches_ignoring_case(pattern, &library.name))
    };
    let listed: Vec<_> = libraries.by_name.values().filter(wanted).collect();
    call.reply.array(listed.len());
    listed.into_iter().for_each(|library| describe_library(library, with_code, call.reply));
    Ok(())
}

fn describe_library(library: &Library, with_code: bool, reply: &mut Reply) {
    reply.map(3 + usize::from(with_code));
    for text in [b"library_name", &library.name[..], b"engine", b"LUA", b"functions"] {
        reply.bulk(text);
    }
    reply.array(library.functions.len());
    library.functions.iter().for_each(|function| describe_function(function, reply));
    if with_code {
        reply.bulk("library_code");
        reply.bulk_shared(&library.source);
    }
}

fn describe_function(Function { program, description, .. }: &Function, reply: &mut Reply) {
    reply.map(3);
    for text in [b"name", &program.name[..], b"description"] {
        reply.bulk(text);
    }
    reply.bulk_or_null(description.as_ref());
    reply.bulk("flags");
    let flags = FLAG_NAMES.iter().filter(|(_, flag)| program.flags.contains(*flag));
    reply.set(flags.clone().count());
    flags.for_each(|(name, _)| reply.simple(name));
}

pub fn stats(usage: Usage, Call { reply, .. }: &mut Call) -> Outcome {
    if running::busy() == Some(Kind::Eval) {
        return Err(Kind::Eval.busy_error());
    }
    reply.map(2);
    reply.bulk("running_script");
    match running::overrun() {
        Some(overrun) => {
            reply.map(3);
            for text in [b"name", &overrun.name[..], b"command"] {
                reply.bulk(text);
            }
            reply.bulks(overrun.command.all().iter());
            reply.bulk("duration_ms");
            reply.int(overrun.started.elapsed().as_millis() as i64);
        }
        None => reply.null(),
    }
    reply.bulk("engines");
    reply.map(1);
    reply.bulk("LUA");
    reply.map(2);
    for (name, count) in
        [("libraries_count", usage.libraries), ("functions_count", usage.functions)]
    {
        reply.bulk(name);
        reply.count(count);
    }
    Ok(())
}
