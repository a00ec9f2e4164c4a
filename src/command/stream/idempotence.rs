//! Commands on what a stream remembers of idempotent producers.

use super::parse;
use crate::command::{Call, Outcome};
use crate::keyspace::Edit;
use crate::resp::Error;
use crate::value::stream::{Id, Retention, Stream};

pub fn record(stream: &mut Edit<Stream>, producer: &[u8], token: &[u8], id: Id, now_ms: i64) {
    stream.producers.record(producer, token, id, now_ms);
    stream.log_beyond_valkey("XIDMPRECORD", 3, |request| {
        request.bulk(producer);
        request.bulk(token);
        request.id(id);
    });
}

pub fn xidmprecord(call: &mut Call) -> Outcome {
    let (producer, token, id) = (call.args.at(2), call.args.at(3), parse::id(call.args.at(4))?);
    for (text, name) in [(producer, "producer"), (token, "idempotent")] {
        if text.is_empty() {
            return Err(Error::new(format!("ERR {name} ID must be non-empty")));
        }
    }
    let (now_ms, is_replaying) = (call.keys.now_ms(), call.keys.is_replaying());
    let mut stream = call.keys.write(call.key(1)).edit::<Stream>()?.ok_or(Error::NO_SUCH_KEY)?;
    stream.entries.get(id).ok_or(Error::fixed("ERR No such message in stream"))?;
    match stream.producers.find(producer, token, now_ms) {
        Some(earlier) if earlier == id => {}
        Some(_) if !is_replaying => {
            return Err(Error::fixed(
                "ERR IID already exists for this producer with a different stream ID",
            ));
        }
        _ => {
            record(&mut stream, producer, token, id, now_ms);
            stream.changed_quietly(1);
        }
    }
    call.reply.ok();
    Ok(())
}

/// The values given for IDMP-DURATION and IDMP-MAXSIZE.
fn settings(call: &Call) -> Result<[Option<u64>; 2], Error> {
    const KNOWN: [(&str, u64, &str); 2] = [
        ("IDMP-DURATION", Retention::MAX.seconds, "seconds"),
        ("IDMP-MAXSIZE", Retention::MAX.tokens as u64, "entries"),
    ];
    let mut values = [None; 2];
    for at in (2..call.args.len()).step_by(2) {
        let which = KNOWN.iter().position(|(name, ..)| call.args.is(at, name));
        let which = which.filter(|_| at + 1 < call.args.len()).ok_or(Error::SYNTAX)?;
        let (name, most, unit) = KNOWN[which];
        if values[which].is_some() {
            return Err(Error::new(format!("ERR {name} specified multiple times")));
        }
        let value = call.int(at + 1)? as u64;
        if !(1..=most).contains(&value) {
            return Err(Error::new(format!("ERR {name} must be between 1 and {most} {unit}")));
        }
        values[which] = Some(value);
    }
    if values == [None; 2] {
        return Err(Error::fixed("ERR At least one parameter must be specified"));
    }
    Ok(values)
}

pub fn xcfgset(call: &mut Call) -> Outcome {
    let settings = settings(call);
    let mut stream = call.keys.write(call.key(1)).edit::<Stream>()?.ok_or(Error::NO_SUCH_KEY)?;
    let ([seconds, tokens], old) = (settings?, stream.producers.retention());
    let seconds = seconds.unwrap_or(old.seconds);
    let tokens = tokens.map_or(old.tokens, |tokens| tokens as usize);
    if stream.producers.set_retention(Retention { seconds, tokens }) {
        stream.changed_quietly(1);
        let rest = call.args.from(2);
        stream.log_beyond_valkey("XCFGSET", rest.len(), |request| request.arguments(rest));
    }
    call.reply.ok();
    Ok(())
}
