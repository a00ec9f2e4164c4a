//! HyperLogLog commands, which work on strings.

use crate::command::{Call, Family, KeySpec, Outcome, Spec};
use crate::keyspace::{Access, Event, Slot};
use crate::resp::Error;
use crate::text::words;
use crate::value::hyperloglog::{self, Corrupt, Draft, Mark, Sketch, Union};
use crate::value::{Str, Value};

const PFADD: Event = Event::String("pfadd");

pub static FAMILY: Family = Family::new(
    "hyperloglog",
    "hyperloglog",
    &[
        Spec::new("pfadd", -2, "write denyoom fast", pfadd)
            .keys(&[KeySpec::at(1, "RW insert")])
            .docs("2.8.9", "key [element ...]", "Adds elements to a sketch of a set."),
        Spec::new("pfcount", -2, "readonly", pfcount)
            .keys(&[KeySpec::range(1, -1, 1, "RW access")])
            .docs("2.8.9", "key [key ...]", "Estimates how many distinct elements sketches hold."),
        Spec::new("pfmerge", -2, "write denyoom", pfmerge)
            .keys(&[KeySpec::at(1, "RW access insert"), KeySpec::range(2, -1, 1, "RO access")])
            .docs("2.8.9", "destkey [sourcekey ...]", "Adds the elements of sketches to another."),
        Spec::new("pfdebug", 3, "write denyoom admin", pfdebug)
            .keys(&[KeySpec::at(2, "RW access")])
            .docs("2.8.9", "subcommand key", "Shows or changes how a sketch is stored, for tests."),
        Spec::new("pfselftest", 1, "admin", pfselftest).docs(
            "2.8.9",
            "",
            "Checks the sketches' formats and their accuracy.",
        ),
    ],
);

impl From<Corrupt> for Error {
    fn from(_: Corrupt) -> Self {
        Self::fixed("INVALIDOBJ Corrupted HLL object detected")
    }
}

#[inline]
fn sketch_in(string: Option<Str<'_>>) -> Result<Option<Sketch<'_>>, Error> {
    let sketch = match string {
        None => return Ok(None),
        Some(Str::Text(bytes)) => Sketch::new(bytes),
        Some(Str::Shared(bytes)) => Sketch::new(bytes),
        Some(Str::Int(_)) => None,
    };
    sketch.map(Some).ok_or(Error::fixed("WRONGTYPE Key is not a valid HyperLogLog string value."))
}

/// Stores a draft as an edit of the key's string, which keeps its deadline.
fn store(slot: &mut Slot, draft: &Draft, event: Event, changes: usize) {
    let bytes = draft.bytes();
    if matches!(slot.string(), Ok(Some(old)) if old.bytes().len() > bytes.len()) {
        return slot.update(Value::EditedText(bytes.into()), slot.deadline(), event);
    }
    slot.edit_string_unannounced(bytes.len(), |stored| stored.copy_from_slice(bytes));
    slot.changed(event, changes);
}

fn pfadd(call: &mut Call) -> Outcome {
    let mut marks = call.args.from(2).iter().map(Mark::of);
    let mut slot = call.keys.write(call.key(1));
    let sketch = sketch_in(slot.string()?)?;
    // Most additions change nothing, and need no edit. The edit reports a corrupt sketch.
    let first = sketch.and_then(|it| marks.find(|&mark| it.is_raised_by(mark) != Ok(false)));
    let (is_change, marks) = (sketch.is_none() || first.is_some(), first.into_iter().chain(marks));
    if is_change && sketch.is_some_and(Sketch::is_dense) {
        let add = |bytes: &mut [u8]| hyperloglog::add_to_dense(bytes, marks);
        let changes = slot.edit_string_unannounced(0, add);
        slot.changed(PFADD, changes);
    } else if is_change {
        let (mut draft, mut changes) = (Draft::default(), usize::from(sketch.is_none()));
        draft.load(sketch.unwrap_or(Sketch::EMPTY));
        for mark in marks {
            changes += usize::from(draft.add(mark, call.config.hll_sparse_max_bytes)?);
        }
        store(&mut slot, &draft, PFADD, changes);
    }
    call.reply.flag(is_change);
    Ok(())
}

fn pfcount(call: &mut Call) -> Outcome {
    let count = if call.args.len() == 2 {
        count_one(&mut call.keys.open(call.key(1), Access::Read))?
    } else {
        let mut union = Union::default();
        gather(call, &mut union)?;
        union.sketch().count()?
    };
    call.reply.int(count);
    Ok(())
}

fn count_one(slot: &mut Slot) -> Result<i64, Error> {
    let Some(sketch) = sketch_in(slot.string()?)? else { return Ok(0) };
    if let Some(count) = sketch.cached_count() {
        return Ok(count);
    }
    // GET shows the cached count, so caching it is a change like any other.
    let count = sketch.count()?;
    slot.edit_string(0, Event::Unnamed, |bytes| hyperloglog::cache_count(bytes, count));
    Ok(count)
}

/// Adds every argument's sketch to `union`, and returns whether any was dense.
fn gather(call: &mut Call, union: &mut Union) -> Result<bool, Error> {
    let mut any_dense = false;
    for at in 1..call.args.len() {
        if let Some(sketch) = sketch_in(call.keys.read_string(call.key(at))?)? {
            any_dense |= sketch.is_dense();
            union.include(sketch)?;
        }
    }
    Ok(any_dense)
}

fn pfmerge(call: &mut Call) -> Outcome {
    let mut union = Union::default();
    let any_dense = gather(call, &mut union)?;
    let mut slot = call.keys.write(call.key(1));
    let target = sketch_in(slot.string()?)?.unwrap_or(Sketch::EMPTY);
    if target.is_dense() {
        slot.edit_string(0, PFADD, |bytes| union.overwrite(bytes));
    } else {
        let mut draft = Draft::default();
        draft.load(target);
        draft.merge(&union, (!any_dense).then_some(call.config.hll_sparse_max_bytes))?;
        store(&mut slot, &draft, PFADD, 1);
    }
    call.reply.ok();
    Ok(())
}

fn pfdebug(call: &mut Call) -> Outcome {
    let is = |word| call.args.is(1, word);
    if is("SIMD") {
        // This picks between two of Redis's code paths. There is only one here.
        let state = words::choose(call.args.at(2), &[("ON", "enabled"), ("OFF", "disabled")]);
        call.reply.simple(state.ok_or(Error::fixed("ERR Argument must be ON or OFF"))?);
        return Ok(());
    }
    let mut slot = call.keys.write(call.key(2));
    let sketch = sketch_in(slot.string()?)?;
    let sketch = sketch.ok_or(Error::fixed("ERR The specified key does not exist"))?;
    if is("ENCODING") {
        call.reply.simple(if sketch.is_dense() { "dense" } else { "sparse" });
    } else if is("DECODE") && sketch.is_dense() {
        return Err(Error::fixed("ERR HLL encoding is not sparse"));
    } else if is("DECODE") {
        call.reply.bulk(sketch.describe_runs());
    } else if is("TODENSE") {
        call.reply.flag(make_dense(&mut slot)?);
    } else if is("GETREG") {
        let mut union = Union::default();
        union.include(sketch)?;
        union.sketch().with_values(|values| {
            call.reply.array(values.len());
            values.iter().for_each(|&value| call.reply.int(value.into()));
        });
        make_dense(&mut slot)?;
    } else {
        return Err(Error::quoting("ERR Unknown PFDEBUG subcommand '", call.args.at(1), "'"));
    }
    Ok(())
}

/// Returns whether the key held a sparse sketch.
fn make_dense(slot: &mut Slot) -> Result<bool, Error> {
    let sparse = sketch_in(slot.string()?)?.filter(|sketch| !sketch.is_dense());
    let Some(sketch) = sparse else { return Ok(false) };
    let mut draft = Draft::default();
    draft.load(sketch);
    draft.make_dense()?;
    store(slot, &draft, Event::Unnamed, 1);
    Ok(true)
}

fn pfselftest(call: &mut Call) -> Outcome {
    hyperloglog::self_test().map_err(|fault| Error::new(format!("TESTFAILED {fault}")))?;
    call.reply.ok();
    Ok(())
}
