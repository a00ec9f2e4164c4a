//! Finding out which keys there are.

use crate::command::scan::{self, Page};
use crate::command::{Call, Outcome};
use crate::keyspace::Access;
use crate::value::{Key, Keyed};

pub fn keys(call: &mut Call) -> Outcome {
    let (pattern, start) = (call.args.at(1), call.reply.mark());
    let mut count = 0;
    for entry in call.keys.live_entries().filter(|entry| scan::passes(pattern, entry.key())) {
        call.reply.bulk(entry.key());
        count += 1;
    }
    call.reply.insert_at(start, |reply| reply.array(count));
    Ok(())
}

pub fn scan(call: &mut Call) -> Outcome {
    let cursor = scan::parse_cursor(call.args.at(1))?;
    let mut page = Page::new(call.command.name, call.args.from(2), call.reply)?;
    let mut expired = Vec::new();
    let next = call.keys.scan(cursor, page.count, |entry| {
        let has_type =
            |name: &[u8]| name.eq_ignore_ascii_case(entry.value_type().name().as_bytes());
        if !page.wants(entry.key()) {
            return;
        }
        if entry.is_expired(call.keys.now_ms()) {
            expired.push(entry.key().to_vec());
        } else if page.type_name.is_none_or(has_type) {
            page.push(entry.key());
        }
    });
    page.finish(next);
    // Opening an expired key deletes it. The deletions need no transaction of their own.
    for key in expired {
        if call.blocking.is_possible() {
            call.keys.begin_unit();
        }
        call.keys.open(Key::new(&key), Access::Quiet);
    }
    Ok(())
}

pub fn randomkey(call: &mut Call) -> Outcome {
    call.reply.bulk_or_null(call.keys.random_key(call.blocking.is_possible()));
    Ok(())
}
