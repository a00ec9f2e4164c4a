//! Adding entries, and trimming.

use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

use super::parse::{self, REFERENCES};
use super::{idempotence, retention};
use crate::command::{Call, Outcome};
use crate::keyspace::{Edit, Event};
use crate::resp::{Args, Error, Reply};
use crate::text::words;
use crate::value::Collection;
use crate::value::stream::{Entries, Id, Limits, References, Stream, Threshold, Trim};

const NOT_HIGHER: Error = Error::fixed(
    "ERR The ID specified in XADD is equal or smaller than the target stream top item",
);

#[derive(Clone, Copy, Default, PartialEq)]
enum NewId {
    #[default]
    Automatic,
    Within(u64),
    Exactly(Id),
}

/// The options of XADD and XTRIM.
#[derive(Default)]
struct Options<'a> {
    trim: Option<Trim>,
    references: Option<References>,
    must_exist: bool,
    /// A producer, and its token unless the fields are to stand for one.
    producer: Option<(&'a [u8], Option<&'a [u8]>)>,
    id: NewId,
    /// The index of XADD's ID.
    end: usize,
}

fn syntax(complaint: &str) -> Error {
    Error::new(format!("ERR syntax error, {complaint}"))
}

fn natural(call: &Call, index: usize, name: &str) -> Result<usize, Error> {
    let negative = |_| Error::new(format!("ERR The {name} argument must be >= 0."));
    usize::try_from(call.int(index)?).map_err(negative)
}

impl NewId {
    #[inline]
    fn parse(text: &[u8]) -> Result<Self, Error> {
        match parse::split_id(text)? {
            (ms, Some(b"*")) => Ok(Self::Within(ms)),
            _ => parse::id(text).map(Self::Exactly),
        }
    }

    #[inline]
    fn after(self, last: Id, now_ms: i64) -> Result<Id, Error> {
        let next = last.next().ok_or(Error::fixed(
            "ERR The stream has exhausted the last possible ID, unable to add more items",
        ))?;
        let id = match self {
            Self::Automatic => next.max(Id { ms: now_ms as u64, seq: 0 }),
            Self::Within(ms) if ms == next.ms => next,
            Self::Within(ms) => Id { ms, seq: 0 },
            Self::Exactly(id) => id,
        };
        if id > last { Ok(id) } else { Err(NOT_HIGHER) }
    }
}

impl<'a> Options<'a> {
    #[inline]
    fn parse(call: &Call<'a>, is_add: bool) -> Result<Self, Error> {
        let (args, mut options, mut limit, mut at) = (call.args, Self::default(), None, 2);
        while let Some(word) = args.get(at).filter(|&word| !is_add || word != b"*") {
            let more = args.len() - 1 - at;
            if more > 0 && (args.is(at, "MAXLEN") || args.is(at, "MINID")) {
                at = options.parse_threshold(call, at)?;
            } else if more > 0 && args.is(at, "LIMIT") {
                (limit, at) = (Some(natural(call, at + 1, "LIMIT")?), at + 1);
            } else if let (None, Some(it)) = (options.references, words::choose(word, REFERENCES)) {
                options.references = Some(it);
            } else if !is_add {
                return Err(Error::SYNTAX);
            } else if args.is(at, "NOMKSTREAM") {
                options.must_exist = true;
            } else if (more > 0 && args.is(at, "IDMPAUTO")) || (more > 1 && args.is(at, "IDMP")) {
                at = options.parse_producer(args, at)?;
            } else {
                options.id = NewId::parse(word)?;
                if options.producer.is_some() && !call.keys.is_replaying() {
                    return Err(syntax("IDMP/IDMPAUTO can be used only with auto-generated IDs"));
                }
                break;
            }
            at += 1;
        }
        options.end = at;
        options.settle_limit(call, limit, is_add)?;
        Ok(options)
    }

    /// Returns the index of the last argument taken, as does the next.
    fn parse_threshold(&mut self, call: &Call, at: usize) -> Result<usize, Error> {
        if self.trim.is_some() {
            return Err(syntax("MAXLEN and MINID options at the same time are not compatible"));
        }
        let has_sign = |sign| at + 2 < call.args.len() && call.args.is(at + 1, sign);
        let is_approximate = has_sign("~");
        let last = at + 1 + usize::from(is_approximate || has_sign("="));
        let threshold = if call.args.is(at, "MAXLEN") {
            Threshold::MaxLen(natural(call, last, "MAXLEN")?)
        } else {
            Threshold::MinId(parse::id(call.args.at(last))?)
        };
        self.trim = Some(Trim { threshold, is_approximate, limit: 0 });
        Ok(last)
    }

    fn parse_producer(&mut self, args: Args<'a>, at: usize) -> Result<usize, Error> {
        let (name, token) = match args.is(at, "IDMP") {
            true => ("IDMP", Some(args.at(at + 2))),
            false => ("IDMPAUTO", None),
        };
        if self.producer.replace((args.at(at + 1), token)).is_some() {
            Err(syntax("IDMP/IDMPAUTO specified multiple times"))
        } else if args.at(at + 1).is_empty() {
            Err(syntax(&format!("{name} requires a non-empty producer ID")))
        } else if token.is_some_and(<[u8]>::is_empty) {
            Err(syntax("IDMP requires a non-empty idempotent ID"))
        } else {
            Ok(at + 1 + token.iter().len())
        }
    }

    #[inline]
    fn settle_limit(&mut self, call: &Call, limit: Option<usize>, is_add: bool) -> Outcome {
        const BLOCKS_BY_DEFAULT: usize = 100;
        match (&mut self.trim, limit) {
            (None, Some(1..)) => {
                return Err(syntax("LIMIT cannot be used without specifying a trimming strategy"));
            }
            (None, _) if !is_add => {
                return Err(syntax("XTRIM must be called with a trimming strategy"));
            }
            // Redis logs an approximate trim as an exact one, and leaves its LIMIT there.
            _ if call.keys.is_replaying() => {}
            (Some(trim), _) if trim.is_approximate => {
                trim.limit = limit.unwrap_or(match call.config.stream_node_max_entries {
                    0 => 10_000,
                    entries => entries.saturating_mul(BLOCKS_BY_DEFAULT).min(1_000_000),
                });
            }
            (_, Some(_)) => {
                return Err(syntax("LIMIT cannot be used without the special ~ option"));
            }
            (_, None) => {}
        }
        Ok(())
    }

    /// Trims as asked, and returns how many entries went. The log gets the ID that was reached,
    /// which means the same however a server lays out its blocks.
    #[inline]
    fn apply_trim(&self, stream: &mut Edit<Stream>) -> usize {
        let (len, references) = (stream.len(), self.references.unwrap_or(References::Keep));
        let Some(reached) = self.trim.and_then(|trim| stream.trim(trim, references)) else {
            return 0;
        };
        if let Some((name, _)) = REFERENCES[1..].iter().find(|(_, it)| *it == references) {
            let is_passed_over = stream.log_beyond_valkey("XTRIM", 3, |request| {
                write_threshold(reached.next(), request);
                request.bulk(name);
            });
            if is_passed_over {
                // This is as much of it as Valkey can do, and changes nothing elsewhere.
                let first = stream.entries.first().map(|entry| entry.id);
                stream.log("XTRIM", 2, |request| write_threshold(first, request));
            }
        } else {
            stream.log("XTRIM", 2, |request| write_threshold(reached.next(), request));
        }
        len - stream.len()
    }
}

/// The two words of a trim that keeps the entries from `least` on, or none.
fn write_threshold(least: Option<Id>, request: &mut Reply) {
    match least {
        Some(least) => {
            request.bulk("MINID");
            request.id(least);
        }
        None => ["MAXLEN", "0"].into_iter().for_each(|word| request.bulk(word)),
    }
}

/// A token that is the same for the same fields in any order.
fn token_of(fields: Args) -> [u8; 16] {
    let hashes = fields.pairs().map(|(name, value)| xxh3_128_with_seed(value, xxh3_64(name)));
    hashes.fold(0, u128::wrapping_add).to_le_bytes()
}

pub fn xadd(call: &mut Call) -> Outcome {
    let options = Options::parse(call, true)?;
    let fields = call.args.from(options.end + 1);
    if fields.is_empty() || !fields.len().is_multiple_of(2) {
        return Err(call.command.wrong_arity());
    }
    if options.id == NewId::Exactly(Id::MIN) {
        return Err(Error::fixed("ERR The ID specified in XADD must be greater than 0-0"));
    }
    let size = fields.iter().map(<[u8]>::len).sum();
    if size > Entries::MAX_BYTES {
        return Err(Error::fixed("ERR Elements are too large to be stored"));
    }
    let (key, now_ms, is_replaying) = (call.key(1), call.keys.now_ms(), call.keys.is_replaying());
    let slot = call.keys.write(key);
    let is_new = !slot.exists();
    if is_new && options.must_exist {
        call.reply.null();
        return Ok(());
    }
    let mut stream = slot.edit_or_create::<Stream>()?;
    if is_new {
        stream.producers.set_retention(retention(call.config));
    }
    let derived = matches!(options.producer, Some((_, None))).then(|| token_of(fields));
    let token = options.producer.and_then(|(producer, token)| {
        Some((producer, token.or(derived.as_ref().map(|token| &token[..]))?))
    });
    if let (Some((producer, token)), NewId::Automatic) = (token, options.id) {
        // Redis logs a repeat as it came, and anything else with its ID.
        let earlier = stream.producers.find(producer, token, now_ms);
        if let Some(id) = earlier.or(is_replaying.then_some(Id::MIN)) {
            stream.producers.duplicates = stream.producers.duplicates.wrapping_add(1);
            call.reply.id(id);
            return Ok(());
        }
    }
    let id = options.id.after(stream.entries.last_id, now_ms)?;
    let (entries, bytes) = (call.config.stream_node_max_entries, call.config.stream_node_max_bytes);
    stream.entries.push(id, fields.pairs(), size, Limits { entries, bytes });
    stream.changed(Event::Stream("xadd"), 1);
    id.with_text(|id| {
        call.reply.bulk(id);
        stream.log("XADD", 1 + fields.len(), |request| {
            request.bulk(id);
            request.arguments(fields);
        });
    });
    if let Some((producer, token)) = token {
        idempotence::record(&mut stream, producer, token, id, now_ms);
    }
    if options.apply_trim(&mut stream) > 0 {
        stream.changed(Event::Stream("xtrim"), 0);
    }
    Ok(())
}

pub fn xtrim(call: &mut Call) -> Outcome {
    let (options, mut removed) = (Options::parse(call, false)?, 0);
    if let Some(mut stream) = call.keys.write(call.key(1)).edit()? {
        removed = options.apply_trim(&mut stream);
        if removed > 0 {
            stream.changed(Event::Stream("xtrim"), removed);
        }
    }
    call.reply.count(removed);
    Ok(())
}

pub fn xsetid(call: &mut Call) -> Outcome {
    let smaller = |what: &str, than: &str| {
        Err(Error::new(format!("ERR The {what} specified in XSETID is smaller than {than}")))
    };
    let (id, mut added, mut max_deleted) = (parse::id(call.args.at(2))?, None, Id::MIN);
    for at in (3..call.args.len()).step_by(2) {
        let value = call.args.get(at + 1).ok_or(Error::SYNTAX)?;
        if call.args.is(at, "ENTRIESADDED") {
            let count = u64::try_from(call.int(at + 1)?);
            added = Some(count.map_err(|_| Error::fixed("ERR entries_added must be positive"))?);
        } else if call.args.is(at, "MAXDELETEDID") {
            max_deleted = parse::id(value)?;
            if id < max_deleted {
                return smaller("ID", "the provided max_deleted_entry_id");
            }
        } else {
            return Err(Error::SYNTAX);
        }
    }
    let mut stream = call.keys.write(call.key(1)).edit::<Stream>()?.ok_or(Error::NO_SUCH_KEY)?;
    let entries = &mut stream.entries;
    if id < entries.max_deleted {
        return smaller("ID", "current max_deleted_entry_id");
    }
    if entries.last().is_some_and(|last| id < last.id) {
        return smaller("ID", "the target stream top item");
    }
    if added.is_some_and(|added| added < entries.len() as u64) {
        return smaller("entries_added", "the target stream length");
    }
    entries.set_last_id(id);
    entries.added = added.unwrap_or(entries.added);
    if max_deleted != Id::MIN {
        entries.max_deleted = max_deleted;
    }
    stream.changed(Event::StreamState("xsetid"), 1);
    call.reply.ok();
    Ok(())
}
