//! One command's entry in COMMAND INFO.

use crate::command::{Command, Find, KeyFlags, KeySpec};
use crate::resp::Reply;

pub fn write(command: &Command, reply: &mut Reply) {
    reply.array(10);
    reply.bulk(command.name);
    reply.int(command.arity.into());
    write_names(command.flags.iter_names().map(|(name, _)| name.to_lowercase()), reply);
    fixed_key_range(command.keys).into_iter().for_each(|number| reply.int(number));
    let categories = command.categories.iter_names();
    write_names(categories.map(|(name, _)| format!("@{}", name.to_lowercase())), reply);
    reply.set(command.tips.len());
    command.tips.iter().for_each(|tip| reply.bulk(tip));
    reply.set(command.keys.len());
    command.keys.iter().for_each(|keys| write_key_spec(keys, reply));
    match command.children().len() {
        0 => reply.set(0),
        children => reply.array(children),
    }
    command.children().iter().for_each(|child| write(child, reply));
}

/// A set of simple strings.
pub fn write_names(names: impl Iterator<Item: AsRef<[u8]>>, reply: &mut Reply) {
    let names: Vec<_> = names.collect();
    reply.set(names.len());
    names.into_iter().for_each(|name| reply.simple(name));
}

pub fn write_key_flags(flags: KeyFlags, reply: &mut Reply) {
    // RO, RW, OW and RM keep their capitals.
    let spell =
        |(name, _): (&str, _)| if name.len() == 2 { name.into() } else { name.to_lowercase() };
    write_names(flags.iter_names().map(spell), reply);
}

/// The first key, last key and step, for clients older than key specs. Adjacent ranges merge.
fn fixed_key_range(keys: &[KeySpec]) -> [i64; 3] {
    let ranges = keys.iter().filter_map(|keys| match keys.find {
        Find::Range { first, last, step } => Some([first as i64, last as i64, step as i64]),
        Find::Optional { at, .. } => Some([at as i64, at as i64, 1]),
        _ => None,
    });
    let merge = |[first, last, step]: [i64; 3], [next_first, next_last, _]: [i64; 3]| {
        [first, if next_first == last + 1 { next_last } else { last }, step]
    };
    ranges.reduce(merge).unwrap_or_default()
}

fn write_key_spec(keys: &KeySpec, reply: &mut Reply) {
    reply.map(3);
    reply.bulk("flags");
    write_key_flags(keys.flags, reply);
    let mut write_step = |step: &str, kind: &str, fields: &[(&str, isize)]| {
        reply.bulk(step);
        reply.map(2);
        ["type", kind, "spec"].into_iter().for_each(|text| reply.bulk(text));
        match keys.find {
            Find::After { word, .. } | Find::Named { word, .. } if kind == "keyword" => {
                reply.map(fields.len() + 1);
                [kind, word].into_iter().for_each(|text| reply.bulk(text));
            }
            _ => reply.map(fields.len()),
        }
        for &(name, value) in fields {
            reply.bulk(name);
            reply.int(value as i64);
        }
    };
    match keys.find {
        Find::Range { first, last, step } => {
            let last = if last < 0 { last } else { last - first as isize };
            write_step("begin_search", "index", &[("index", first as isize)]);
            let fields = [("lastkey", last), ("keystep", step as isize), ("limit", 0)];
            write_step("find_keys", "range", &fields);
        }
        Find::Counted { at, step } => {
            write_step("begin_search", "index", &[("index", at as isize)]);
            let fields = [("keynumidx", 0), ("firstkey", 1), ("keystep", step as isize)];
            write_step("find_keys", "keynum", &fields);
        }
        Find::Optional { at, .. } => {
            write_step("begin_search", "index", &[("index", at as isize)]);
            write_step("find_keys", "range", &[("lastkey", 0), ("keystep", 1), ("limit", 0)]);
        }
        Find::After { from, half, .. } => {
            write_step("begin_search", "keyword", &[("startfrom", from)]);
            let limit = if half { 2 } else { 0 };
            write_step("find_keys", "range", &[("lastkey", -1), ("keystep", 1), ("limit", limit)]);
        }
        Find::Named { from, .. } => {
            write_step("begin_search", "keyword", &[("startfrom", from as isize)]);
            write_step("find_keys", "range", &[("lastkey", 0), ("keystep", 1), ("limit", 0)]);
        }
        Find::Parsed(_) => {
            write_step("begin_search", "unknown", &[]);
            write_step("find_keys", "unknown", &[]);
        }
    }
}
