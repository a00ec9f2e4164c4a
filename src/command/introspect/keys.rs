//! COMMAND GETKEYS and GETKEYSANDFLAGS.

use super::info::write_key_flags;
use crate::command::{Call, Command, Flags, KeyFlags, Outcome, table};
use crate::resp::{Args, Error};

pub fn names(call: &mut Call) -> Outcome {
    call.reply.bulks(find(call.args.from(2))?.into_iter().map(|(key, _)| key));
    Ok(())
}

pub fn names_and_flags(call: &mut Call) -> Outcome {
    let keys = find(call.args.from(2))?;
    call.reply.array(keys.len());
    for (key, flags) in keys {
        call.reply.array(2);
        call.reply.bulk(key);
        write_key_flags(flags, call.reply);
    }
    Ok(())
}

fn find<'a>(args: Args<'a>) -> Result<Vec<(&'a [u8], KeyFlags)>, Error> {
    const MALFORMED: Error = Error::fixed("ERR Invalid arguments specified for command");
    let command =
        table::identify(args).map_err(|_| Error::fixed("ERR Invalid command specified"))?;
    if command.keys.iter().all(|keys| keys.flags.contains(KeyFlags::NOT_KEY)) {
        return Err(Error::fixed("ERR The command has no key arguments"));
    }
    if !command.accepts(args.len()) {
        return Err(Error::fixed("ERR Invalid number of arguments specified for command"));
    }
    let mut found = Vec::new();
    for keys in command.keys {
        let flags = flags_for(command, args, keys.flags);
        found.extend(keys.positions(args).into_iter().flatten().map(|at| (args.at(at), flags)));
    }
    let is_sound =
        command.keys.iter().all(|keys| keys.positions(args).is_some()) && !found.is_empty();
    if is_sound || command.flags.contains(Flags::NO_MANDATORY_KEYS) {
        Ok(found)
    } else {
        Err(MALFORMED)
    }
}

/// Narrows a key's declared flags, which cover every form of the command, to this form's.
fn flags_for(command: &Command, args: Args, declared: KeyFlags) -> KeyFlags {
    let has = |from, words: &[&str]| {
        (from..args.len()).any(|at| words.iter().any(|word| args.is(at, word)))
    };
    let compares = |from| has(from, &["IFEQ", "IFNE", "IFDEQ", "IFDNE"]);
    match command.name {
        "set" if has(3, &["GET"]) => KeyFlags::RW | KeyFlags::ACCESS | KeyFlags::UPDATE,
        "set" if compares(3) => KeyFlags::RW | KeyFlags::UPDATE,
        "set" => KeyFlags::OW | KeyFlags::UPDATE,
        "bitfield" if crate::command::bitmap::is_read_only(args) => KeyFlags::RO | KeyFlags::ACCESS,
        "delex" if !compares(2) => KeyFlags::RM | KeyFlags::DELETE,
        _ => declared - KeyFlags::VARIABLE_FLAGS,
    }
}
