//! COMMAND GETKEYS and GETKEYSANDFLAGS.

use super::info::write_key_flags;
use crate::command::{Call, Flags, KeyFlags, Outcome, names};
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
    let command = names::identify(args).ok_or(Error::fixed("ERR Invalid command specified"))?;
    if command.keys.iter().all(|keys| keys.flags.contains(KeyFlags::NOT_KEY)) {
        return Err(Error::fixed("ERR The command has no key arguments"));
    }
    if !command.accepts(args.len()) {
        return Err(Error::fixed("ERR Invalid number of arguments specified for command"));
    }
    let keys = command.keys_in(args).into_iter().flatten();
    let found: Vec<_> = keys.map(|(at, flags)| (args.at(at), flags)).collect();
    if found.is_empty() && !command.flags.contains(Flags::NO_MANDATORY_KEYS) {
        return Err(Error::fixed("ERR Invalid arguments specified for command"));
    }
    Ok(found)
}
