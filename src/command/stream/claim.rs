//! Moving pending entries between consumers.

use super::open::{OpenGroup, no_key_or_group, note_acknowledged, read_and_edit};
use super::parse::{self, Ids};
use crate::command::{Call, Outcome};
use crate::resp::{Error, Reply};
use crate::text::words;
use crate::value::stream::{Id, Name};

/// The delivery count that marks an entry as beyond retrying.
const FATAL: u64 = i64::MAX as u64;

pub fn one_more(deliveries: u64) -> u64 {
    deliveries.saturating_add(1).min(FATAL)
}

#[derive(Default)]
struct Rules {
    now_ms: i64,
    min_idle_ms: i64,
    delivered_ms: i64,
    deliveries: Option<u64>,
    force: bool,
    just_id: bool,
}

/// One consumer's attempts to claim entries.
struct Claim<'a> {
    open: OpenGroup<'a>,
    consumer: Name,
    rules: Rules,
    claimed: usize,
    /// Pending entries that turned out to be deleted.
    gone: Ids,
}

impl<'a> Claim<'a> {
    fn new(mut open: OpenGroup<'a>, consumer: &[u8], rules: Rules) -> Self {
        let consumer = open.visit(consumer, rules.now_ms);
        Self { open, consumer, rules, claimed: 0, gone: Ids::new() }
    }

    fn attempt(&mut self, id: Id, reply: &mut Reply) {
        let ((entries, group), rules) = (self.open.parts(), &self.rules);
        let Some(entry) = entries.get(id) else {
            return self.gone.extend(group.acknowledge(id).then_some(id));
        };
        let so_far = match group.pending().get(&id) {
            Some(it) if it.has_idled(rules.min_idle_ms, rules.now_ms) => it.deliveries,
            None if rules.force => 1,
            _ => return,
        };
        let counted = if rules.just_id { so_far } else { one_more(so_far) };
        let deliveries = rules.deliveries.unwrap_or(counted);
        group.assign(id, Some(&self.consumer), rules.delivered_ms, deliveries);
        group.mark_active(&self.consumer, Some(rules.now_ms));
        if rules.just_id {
            reply.id(id)
        } else {
            reply.entry(entry)
        }
        self.open.log_claim(&self.consumer, id, rules.delivered_ms, deliveries);
        self.claimed += 1;
    }

    /// Puts an array around the claimed entries, which start at `mark`.
    fn finish(&mut self, mark: usize, reply: &mut Reply) {
        reply.insert_at(mark, |reply| reply.array(self.claimed));
        self.open.stream.changed_quietly(self.claimed);
        self.open.log_new_consumer();
        note_acknowledged(&mut self.open.stream, self.open.name, &self.gone);
    }
}

impl Rules {
    fn new(call: &Call) -> Result<Self, Error> {
        let (now_ms, min_idle_ms) = (call.keys.now_ms(), number(call, 4, "min-idle-time")?);
        Ok(Self { now_ms, min_idle_ms, delivered_ms: now_ms, ..Self::default() })
    }
}

fn number(call: &Call, index: usize, what: &str) -> Result<i64, Error> {
    let command = || call.command.name.to_uppercase();
    call.int(index)
        .map_err(|_| Error::new(format!("ERR Invalid {what} argument for {}", command())))
}

/// XCLAIM's IDs, its rules and its LASTID.
fn parse_xclaim(call: &Call) -> Result<(Ids, Rules, Id), Error> {
    let (mut rules, mut last_id, args) = (Rules::new(call)?, Id::MIN, call.args);
    let ids: Ids = args.from(5).iter().map_while(|text| parse::id(text).ok()).collect();
    let mut indexes = 5 + ids.len()..args.len();
    while let Some(at) = indexes.next() {
        let mut takes_value = |name| args.is(at, name) && indexes.next().is_some();
        if args.is(at, "FORCE") {
            rules.force = true;
        } else if args.is(at, "JUSTID") {
            rules.just_id = true;
        } else if takes_value("IDLE") {
            rules.delivered_ms = rules.now_ms.wrapping_sub(number(call, at + 1, "IDLE option")?);
        } else if takes_value("TIME") {
            rules.delivered_ms = number(call, at + 1, "TIME option")?;
        } else if takes_value("RETRYCOUNT") {
            rules.deliveries = number(call, at + 1, "RETRYCOUNT option")?.try_into().ok();
        } else if takes_value("LASTID") {
            last_id = parse::id(args.at(at + 1))?;
        } else {
            return Err(Error::quoting("ERR Unrecognized XCLAIM option '", args.at(at), "'"));
        }
    }
    if !(0..=rules.now_ms).contains(&rules.delivered_ms) {
        rules.delivered_ms = rules.now_ms;
    }
    Ok((ids, rules, last_id))
}

pub fn xclaim(call: &mut Call) -> Outcome {
    let (key, parsed) = (call.key(1), parse_xclaim(call));
    let mut open = OpenGroup::required(call.keys, key, call.args.at(2))?;
    let (ids, rules, last_id) = parsed?;
    if last_id > open.group().progress.last_id {
        open.parts().1.progress.last_id = last_id;
        open.stream.changed_quietly(1);
        open.log_progress();
    }
    let (mut claim, mark) = (Claim::new(open, call.args.at(3), rules), call.reply.mark());
    ids.into_iter().for_each(|id| claim.attempt(id, call.reply));
    claim.finish(mark, call.reply);
    Ok(())
}

/// XAUTOCLAIM's rules, its start and its count.
fn parse_xautoclaim(call: &Call) -> Result<(Rules, Id, usize), Error> {
    const MAX_COUNT: i64 = i64::MAX / size_of::<Id>() as i64;
    let (mut rules, start) = (Rules::new(call)?, parse::start(call.args.at(5))?);
    let (mut count, mut indexes) = (100, 6..call.args.len());
    while let Some(at) = indexes.next() {
        if call.args.is(at, "COUNT") && indexes.next().is_some() {
            let given = call.int(at + 1).ok().filter(|count| (1..=MAX_COUNT).contains(count));
            count = given.ok_or(Error::fixed("ERR COUNT must be > 0"))? as usize;
        } else if call.args.is(at, "JUSTID") {
            rules.just_id = true;
        } else {
            return Err(Error::SYNTAX);
        }
    }
    Ok((rules, start, count))
}

pub fn xautoclaim(call: &mut Call) -> Outcome {
    const ATTEMPTS_PER_ENTRY: usize = 10;
    let (key, name, parsed) = (call.key(1), call.args.at(2), parse_xautoclaim(call));
    let stream = read_and_edit(call.keys, key);
    let (rules, start, count) = parsed?;
    let open = OpenGroup::of(stream?, name).ok_or_else(|| no_key_or_group(key.bytes, name, ""))?;
    let (mut claim, mark) = (Claim::new(open, call.args.at(3), rules), call.reply.mark());
    let first_from = |claim: &Claim, id: Id| Some(*claim.open.group().pending().get_next(&id)?.0);
    let mut next = first_from(&claim, start);
    for _ in 0..count * ATTEMPTS_PER_ENTRY {
        let Some(id) = next.filter(|_| claim.claimed + claim.gone.len() < count) else { break };
        claim.attempt(id, call.reply);
        next = id.next().and_then(|later| first_from(&claim, later));
    }
    claim.finish(mark, call.reply);
    call.reply.insert_at(mark, |reply| {
        reply.array(3);
        reply.id(next.unwrap_or(Id::MIN));
    });
    call.reply.list_of(claim.gone.iter().copied(), Reply::id);
    Ok(())
}

/// What XNACK is to do.
struct Release {
    ids: Ids,
    /// The new delivery count, from the old.
    recount: fn(u64) -> u64,
    deliveries: Option<u64>,
    force: bool,
}

fn parse_xnack(call: &Call) -> Result<Release, Error> {
    type Mode = (&'static str, fn(u64) -> u64);
    const MODES: &[Mode] =
        &[("SILENT", |it| it.saturating_sub(1)), ("FAIL", |it| it), ("FATAL", |_| FATAL)];
    const ERRORS: [&str; 2] =
        ["ERR numids must be a positive integer", "ERR number of IDs doesn't match numids"];
    let recount = words::choose(call.args.at(3), MODES)
        .ok_or(Error::fixed("ERR mode must be SILENT, FAIL, or FATAL"))?;
    let (mut ids, mut deliveries, mut force, mut at) = (None, None, false, 4);
    while let Some(word) = call.args.get(at) {
        let takes_value = |name| call.args.is(at, name) && at + 1 < call.args.len();
        if takes_value("IDS") {
            if call.int(at + 1).is_ok_and(|count| count > i32::MAX.into()) {
                return Err(Error::fixed(ERRORS[0]));
            }
            at = ids.insert(parse::id_list(call, at + 1, ERRORS)?).end;
        } else if takes_value("RETRYCOUNT") {
            let negative = |_| Error::fixed("ERR Invalid RETRYCOUNT value, must be >= 0");
            (deliveries, at) = (Some(call.int(at + 1)?.try_into().map_err(negative)?), at + 2);
        } else if call.args.is(at, "FORCE") {
            (force, at) = (true, at + 1);
        } else {
            return Err(Error::quoting("ERR Unrecognized XNACK option '", word, "'"));
        }
    }
    let ids = ids.ok_or(Error::fixed("ERR syntax error, expected IDS keyword"))?;
    Ok(Release { ids: parse::ids(call.args.slice(ids))?, recount, deliveries, force })
}

pub fn xnack(call: &mut Call) -> Outcome {
    let (key, name, parsed) = (call.key(1), call.args.at(2), parse_xnack(call));
    let open = OpenGroup::of(call.keys.write(key).edit()?, name);
    let mut open = open.ok_or_else(|| no_key_or_group(key.bytes, name, ""))?;
    let (release, (entries, group), mut released) = (parsed?, open.parts(), 0);
    for id in release.ids {
        let so_far = match group.pending().get(&id) {
            Some(pending) => pending.deliveries,
            None if release.force && entries.get(id).is_some() => 0,
            None => continue,
        };
        group.assign(id, None, 0, release.deliveries.unwrap_or((release.recount)(so_far)));
        released += 1;
    }
    if released > 0 {
        open.stream.changed_quietly(released);
        let rest = call.args.from(2);
        open.stream.log_beyond_valkey("XNACK", rest.len(), |request| request.arguments(rest));
        open.stream.wake_waiters();
    }
    call.reply.count(released);
    Ok(())
}
