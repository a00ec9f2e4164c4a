//! Giving a value another name or another database.

use crate::command::{Call, Outcome};
use crate::keyspace::{Access, Event, Keyspace};
use crate::resp::Error;

const SAME_OBJECT: Error = Error::fixed("ERR source and destination objects are the same");

pub fn rename(call: &mut Call) -> Outcome {
    rename_key(call, true)?;
    call.reply.ok();
    Ok(())
}

pub fn renamenx(call: &mut Call) -> Outcome {
    let renamed = rename_key(call, false)?;
    call.reply.flag(renamed);
    Ok(())
}

fn rename_key(call: &mut Call, replace: bool) -> Result<bool, Error> {
    let (source, target) = (call.key(1), call.key(2));
    if !call.keys.write(source).exists() {
        return Err(Error::NO_SUCH_KEY);
    }
    if source.bytes == target.bytes || (call.keys.write(target).exists() && !replace) {
        return Ok(false);
    }
    call.keys.write(target).notify(Event::New);
    let taken = call.keys.write(source).take(Event::Generic("rename_from"));
    let (value, deadline) = taken.expect("the source was just seen");
    call.keys.write(target).receive(value, deadline, Event::Generic("rename_to"));
    Ok(true)
}

pub fn move_key(call: &mut Call) -> Outcome {
    let (key, db) = (call.key(1), call.db_index(2)?);
    if db == call.keys.db() {
        return Err(SAME_OBJECT);
    }
    let keys = &mut *call.keys;
    let moves = keys.write(key).exists() && !within(keys, db, |keys| keys.write(key).exists());
    if moves {
        within(keys, db, |keys| keys.write(key).notify(Event::New));
        let taken = keys.write(key).take(Event::Generic("move_from"));
        let (value, deadline) = taken.expect("the key was just seen");
        within(keys, db, |keys| {
            keys.write(key).receive(value, deadline, Event::Generic("move_to"))
        });
    }
    call.reply.flag(moves);
    Ok(())
}

pub fn copy(call: &mut Call) -> Outcome {
    let (source, target) = (call.key(1), call.key(2));
    let (mut db, mut replace) = (call.keys.db(), false);
    let mut indexes = 3..call.args.len();
    while let Some(at) = indexes.next() {
        if call.args.is(at, "REPLACE") {
            replace = true;
        } else if call.args.is(at, "DB") {
            db = call.db_index(indexes.next().ok_or(Error::SYNTAX)?)?;
        } else {
            return Err(Error::SYNTAX);
        }
    }
    let keys = &mut *call.keys;
    if db == keys.db() && source.bytes == target.bytes {
        return Err(SAME_OBJECT);
    }
    let copies = keys.open(source, Access::Read).exists()
        && (replace || !within(keys, db, |keys| keys.write(target).exists()));
    if copies {
        let entry = keys.peek(source).expect("the source was just seen");
        let (value, deadline) = (entry.to_value(), entry.deadline());
        within(keys, db, |keys| {
            let mut slot = keys.write(target);
            slot.notify(Event::New);
            slot.receive(value, deadline, Event::Generic("copy_to"));
        });
    }
    call.reply.flag(copies);
    Ok(())
}

/// Runs `act` with another database selected.
fn within<R>(keys: &mut Keyspace, db: usize, act: impl FnOnce(&mut Keyspace) -> R) -> R {
    let home = keys.db();
    keys.select(db);
    let result = act(keys);
    keys.select(home);
    result
}
