//! XREAD and XREADGROUP: their arguments, their reply's frame, and waiting.

use std::ops::Range;
use std::time::Duration;

use smallvec::SmallVec;

use super::deliver::Reader;
use super::open::{OpenGroup, no_key_or_group};
use super::parse;
use crate::command::{Call, Outcome, Terms};
use crate::resp::{ArgStore, Args, Error, Reply};
use crate::value::Type;
use crate::value::stream::{Id, Stream};

/// The options, each with the number of values that it takes.
const OPTIONS: [(&str, usize); 6] =
    [("GROUP", 2), ("COUNT", 1), ("STREAMS", 1), ("BLOCK", 1), ("NOACK", 0), ("CLAIM", 1)];

/// What `>` stands for. As in Redis, spelling it out means the same.
const UNDELIVERED: Id = Id::MAX;

#[derive(Default)]
struct Request<'a> {
    keys: Range<usize>,
    count: usize,
    /// Whether to wait, and for how long if not for ever.
    block: Option<Option<Duration>>,
    /// The group and the consumer.
    names: Option<(&'a [u8], &'a [u8])>,
    no_ack: bool,
    claim_idle_ms: Option<i64>,
}

#[inline]
fn option_at(args: Args, at: usize) -> Option<(&'static str, usize)> {
    OPTIONS.into_iter().find(|&(name, values)| at + values < args.len() && args.is(at, name))
}

/// The indexes of the keys, which are none if the command is malformed.
pub fn keys(args: Args) -> Range<usize> {
    let mut at = 1;
    while let Some((name, values)) = option_at(args, at) {
        if name == "STREAMS" {
            return at + 1..at + 1 + (args.len() - at - 1) / 2;
        }
        at += 1 + values;
    }
    0..0
}

impl<'a> Request<'a> {
    #[inline]
    fn parse(call: &Call<'a>, in_group: bool) -> Result<Self, Error> {
        let (mut request, mut at) = (Self { count: usize::MAX, ..Self::default() }, 1);
        loop {
            let (name, values) = option_at(call.args, at).ok_or(Error::SYNTAX)?;
            match name {
                "STREAMS" => break,
                "COUNT" => {
                    let count = parse::count(call, at + 1)?;
                    request.count = if count == 0 { usize::MAX } else { count };
                }
                "BLOCK" => request.block = Some(call.timeout_ms(at + 1)?),
                _ if !in_group => {
                    return Err(Error::new(format!(
                        "ERR The {name} option is only supported by XREADGROUP. \
                         You called XREAD instead."
                    )));
                }
                "GROUP" => request.names = Some((call.args.at(at + 1), call.args.at(at + 2))),
                "NOACK" => request.no_ack = true,
                _ => request.claim_idle_ms = Some(min_idle(call, at + 1)?),
            }
            at += 1 + values;
        }
        let listed = call.args.len() - at - 1;
        if !listed.is_multiple_of(2) {
            let (name, id) =
                (call.command.name, if in_group { "ID or '>'" } else { "ID, '+', or '$'" });
            return Err(Error::new(format!(
                "ERR Unbalanced '{name}' list of streams: for each stream key an {id} must be \
                 specified."
            )));
        }
        request.keys = at + 1..at + 1 + listed / 2;
        Ok(request)
    }

    #[inline]
    fn id_for(&self, args: Args<'a>, key_at: usize) -> &'a [u8] {
        args.at(key_at + self.keys.len())
    }

    /// Ends a reply that has `served` streams in it since `mark`, or waits on these terms.
    #[inline]
    fn finish(
        &self,
        call: &mut Call,
        mark: usize,
        served: usize,
        terms: impl FnOnce(&Call) -> Terms,
    ) {
        match (served, self.block) {
            (0, None) => call.reply.null_array(),
            (0, Some(timeout)) => {
                call.block(self.keys.clone(), Type::Stream, timeout, Reply::null_array);
                call.set_terms(terms(call));
            }
            _ => call.reply.insert_at(mark, |reply| {
                if reply.is_resp3() { reply.map(served) } else { reply.array(served) }
            }),
        }
    }
}

fn min_idle(call: &Call, index: usize) -> Result<i64, Error> {
    match call.int(index) {
        Ok(millis @ 0..) => Ok(millis),
        Ok(_) => Err(Error::fixed("ERR min-idle-time must be a positive integer")),
        Err(_) => Err(Error::fixed("ERR min-idle-time is not an integer or out of range")),
    }
}

#[inline]
fn open_stream(reply: &mut Reply, key: &[u8]) {
    if !reply.is_resp3() {
        reply.array(2);
    }
    reply.bulk(key);
}

pub fn xread(call: &mut Call) -> Outcome {
    let request = Request::parse(call, false)?;
    let mut positions = SmallVec::<[Id; 8]>::new();
    for at in request.keys.clone() {
        let entries = call.keys.read::<Stream>(call.key(at))?.map(|stream| &stream.entries);
        let after = match request.id_for(call.args, at) {
            b"$" => entries.map_or(Id::MIN, |entries| entries.last_id),
            b"+" => entries.and_then(|it| it.last()?.id.previous()).unwrap_or(Id::MIN),
            b">" => {
                return Err(Error::fixed(
                    "ERR The > ID can be specified only when calling XREADGROUP using the GROUP \
                     <group> <consumer> option.",
                ));
            }
            text => parse::id(text)?,
        };
        positions.push(after);
    }
    // Redis looks each key up again, and counts that too.
    let (mark, mut served) = (call.reply.mark(), 0);
    for (at, after) in request.keys.clone().zip(&positions) {
        let key = call.key(at);
        let Some((stream, start)) = call.keys.read::<Stream>(key)?.zip(after.next()) else {
            continue;
        };
        let mut found = stream.entries.from(start).take(request.count).peekable();
        if found.peek().is_some() {
            open_stream(call.reply, key.bytes);
            call.reply.list_of(found, Reply::entry);
            served += 1;
        }
    }
    request.finish(call, mark, served, |call| Terms {
        args: Some(pinned(call.args, request.keys.end, &positions)),
        ..Terms::default()
    });
    Ok(())
}

/// The arguments with each `$` replaced by what it means now. Redis leaves a `+` to mean whichever
/// entry is last when the wait ends.
fn pinned(args: Args, ids_at: usize, positions: &[Id]) -> ArgStore {
    let mut pinned = args.slice(0..ids_at).to_store();
    for (text, position) in args.from(ids_at).iter().zip(positions) {
        if text == b"$" { position.with_text(|id| pinned.push(id)) } else { pinned.push(text) }
    }
    pinned
}

fn group_position(text: &[u8]) -> Result<Id, Error> {
    match text {
        b">" => Ok(UNDELIVERED),
        &[sign @ (b'$' | b'+')] => Err(Error::new(format!(
            "ERR The {0} ID is meaningless in the context of XREADGROUP: you want to read the \
             history of this consumer by specifying a proper ID, or use the > ID to get new \
             messages. The {0} ID would just return an empty result set.",
            char::from(sign)
        ))),
        _ => parse::id(text),
    }
}

pub fn xreadgroup(call: &mut Call) -> Outcome {
    let request = Request::parse(call, true)?;
    let (group, consumer) =
        request.names.ok_or(Error::fixed("ERR Missing GROUP option for XREADGROUP"))?;
    let mut positions = SmallVec::<[Id; 8]>::new();
    for at in request.keys.clone() {
        let key = call.key(at);
        if !call.keys.read::<Stream>(key)?.is_some_and(|it| it.groups.contains_key(group)) {
            return Err(no_key_or_group(key.bytes, group, " in XREADGROUP with GROUP option"));
        }
        positions.push(group_position(request.id_for(call.args, at))?);
    }
    let (mark, now_ms, mut served, mut retry) = (call.reply.mark(), call.keys.now_ms(), 0, None);
    for (at, after) in request.keys.clone().zip(positions) {
        let (key, before) = (call.key(at), call.reply.mark());
        let mut open = OpenGroup::required(call.keys, key, group)?;
        let consumer = open.visit(consumer, now_ms);
        let mut reader = Reader { open, consumer, now_ms, count: request.count };
        open_stream(call.reply, key.bytes);
        let list = call.reply.mark();
        let found = match after {
            UNDELIVERED => reader.undelivered(request.claim_idle_ms, request.no_ack, call.reply),
            _ => reader.history(after, call.reply),
        };
        reader.open.log_new_consumer();
        if found > 0 || after != UNDELIVERED {
            call.reply.insert_at(list, |reply| reply.array(found));
            served += 1;
        } else {
            call.reply.truncate(before);
            let claimable = request.claim_idle_ms.and_then(|idle| reader.until_claimable(idle));
            retry = retry.into_iter().chain(claimable).min();
        }
    }
    request.finish(call, mark, served, |_| Terms { args: None, ends_with_key: true, retry });
    Ok(())
}
