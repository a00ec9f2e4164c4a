//! SORT and SORT_RO.

use std::cmp::Ordering;
use std::ops::Range;

use crate::command::{Blocking, Call, Family, Flags, KeySpec, Outcome, Spec, list};
use crate::keyspace::{Access, Event, Fields, Keyspace};
use crate::resp::{ArgStore, Args, Error};
use crate::text::{before_nul, number, words};
use crate::value::hash::Hash;
use crate::value::list::{Builder, End, List};
use crate::value::set::Set;
use crate::value::zset::{Order, SortedSet};
use crate::value::{Collection, Key};

const SOURCE: KeySpec = KeySpec::at(1, "RO access");
/// The keys behind BY and GET depend on the data, so none can be named beforehand.
const PATTERNS: KeySpec = KeySpec::parsed(|_| 0..0, "RO access");

pub static FAMILY: Family = Family::new(
    "generic",
    "set sortedset list dangerous",
    &[
        Spec::new("sort", -2, "write denyoom", sort)
            .keys(&[SOURCE, PATTERNS, KeySpec::parsed(destination, "OW update")])
            .all_shards_if(reads_other_keys)
            .docs(
                "1.0.0",
                "key [BY by-pattern] [LIMIT offset count] [GET get-pattern [GET get-pattern ...]] \
                 [ASC | DESC] [ALPHA] [STORE destination]",
                "Sorts the elements of a list, set or sorted set, and returns or stores them.",
            ),
        Spec::new("sort_ro", -2, "readonly", sort)
            .keys(&[SOURCE, PATTERNS])
            .all_shards_if(reads_other_keys)
            .docs(
                "7.0.0",
                "key [BY by-pattern] [LIMIT offset count] [GET get-pattern [GET get-pattern ...]] \
                 [ASC | DESC] [ALPHA]",
                "Returns the elements of a list, set or sorted set in order.",
            ),
    ],
);

#[derive(Clone, Copy, PartialEq)]
enum Clause {
    Asc,
    Desc,
    Alpha,
    By,
    Get,
    Store,
    Limit,
}

/// Each clause, unless it is unknown or cut short, with the index of its first operand. Routing
/// and the handler both read the arguments through this, so they agree on the keys.
fn clauses(args: Args) -> impl Iterator<Item = (Option<Clause>, usize)> {
    const OPERANDS: &[(&str, (Clause, usize))] = &[
        ("asc", (Clause::Asc, 0)),
        ("desc", (Clause::Desc, 0)),
        ("alpha", (Clause::Alpha, 0)),
        ("by", (Clause::By, 1)),
        ("get", (Clause::Get, 1)),
        ("store", (Clause::Store, 1)),
        ("limit", (Clause::Limit, 2)),
    ];
    let mut next = 2;
    std::iter::from_fn(move || {
        let (known, first) = (words::choose(args.get(next)?, OPERANDS), next + 1);
        next = first + known.map_or(0, |(_, operands)| operands);
        Some((known.filter(|_| next <= args.len()).map(|(clause, _)| clause), first))
    })
}

fn destination(args: Args) -> Range<usize> {
    let stores = clauses(args).filter(|&(clause, _)| clause == Some(Clause::Store));
    stores.last().map_or(0..0, |(_, at)| at..at + 1)
}

fn reads_other_keys(args: Args) -> bool {
    clauses(args).any(|(clause, at)| {
        matches!(clause, Some(Clause::By | Clause::Get)) && args.at(at).contains(&b'*')
    })
}

/// What BY or GET makes of an element.
#[derive(Clone, Copy)]
enum Pattern<'a> {
    Element,
    Nothing,
    /// The string, or the hash field, at the key that has the element between these two parts.
    Lookup {
        prefix: &'a [u8],
        suffix: &'a [u8],
        field: Option<&'a [u8]>,
    },
}

impl<'a> Pattern<'a> {
    fn parse(text: &'a [u8]) -> Self {
        let Some(star) = memchr::memchr(b'*', before_nul(text)) else {
            return if before_nul(text) == b"#" { Self::Element } else { Self::Nothing };
        };
        let (prefix, rest) = (&text[..star], &text[star + 1..]);
        let visible = before_nul(rest);
        match memchr::memmem::find(visible, b"->").filter(|arrow| arrow + 2 < visible.len()) {
            Some(at) => Self::Lookup { prefix, suffix: &rest[..at], field: Some(&rest[at + 2..]) },
            None => Self::Lookup { prefix, suffix: rest, field: None },
        }
    }

    /// Shows `read` what the pattern yields for `element`. `name` is scratch space.
    fn resolve(
        self,
        keys: &mut Keyspace,
        element: &[u8],
        name: &mut Vec<u8>,
        read: impl FnOnce(Option<&[u8]>),
    ) {
        let (prefix, suffix, field) = match self {
            Self::Element => return read(Some(element)),
            Self::Nothing => return read(None),
            Self::Lookup { prefix, suffix, field } => (prefix, suffix, field),
        };
        name.clear();
        [prefix, element, suffix].iter().for_each(|part| name.extend_from_slice(part));
        let (key, now) = (Key::new(name), keys.expiry_ms());
        let Some(field) = field else {
            let string = keys.read_string(key).unwrap_or_default();
            return read(string.map(|string| string.bytes()).as_deref());
        };
        let hash = keys.read::<Hash>(key).unwrap_or_default();
        match hash.and_then(|hash| hash.get(field)) {
            Some(found) if found.is_due(now) => {
                let mut due = ArgStore::default();
                due.push(field);
                keys.open_fields(key, Access::Quiet, Fields::Named(due.all()));
                read(None);
            }
            found => read(found.map(|found| found.value)),
        }
    }
}

/// The keys that a pattern leads to cannot be checked beforehand.
fn require_every_key(call: &Call, option: &str) -> Outcome {
    if call.host.warden().is_none_or(|warden| warden.may_read_every_key(call)) {
        return Ok(());
    }
    let reason = " option of SORT denied due to insufficient ACL permissions.";
    Err(Error::quoting("ERR ", option.as_bytes(), reason))
}

struct Options<'a> {
    by: Pattern<'a>,
    /// A BY pattern that is the same for every element leaves them in their own order.
    sorted: bool,
    alpha: bool,
    descending: bool,
    offset: i64,
    count: i64,
    get: Vec<Pattern<'a>>,
    store: Option<usize>,
}

impl<'a> Options<'a> {
    fn parse(call: &Call<'a>) -> Result<Self, Error> {
        let mut options = Self {
            by: Pattern::Element,
            sorted: true,
            alpha: false,
            descending: false,
            offset: 0,
            count: -1,
            get: Vec::new(),
            store: None,
        };
        for (clause, at) in clauses(call.args) {
            match clause.ok_or(Error::SYNTAX)? {
                Clause::Asc => options.descending = false,
                Clause::Desc => options.descending = true,
                Clause::Alpha => options.alpha = true,
                Clause::By => {
                    options.by = Pattern::parse(call.args.at(at));
                    options.sorted &= matches!(options.by, Pattern::Lookup { .. });
                    if matches!(options.by, Pattern::Lookup { .. }) {
                        require_every_key(call, "BY")?;
                    }
                }
                Clause::Get => {
                    require_every_key(call, "GET")?;
                    options.get.push(Pattern::parse(call.args.at(at)));
                }
                Clause::Limit => {
                    (options.offset, options.count) = (call.int(at)?, call.int(at + 1)?)
                }
                Clause::Store if call.command.flags.contains(Flags::WRITE) => {
                    options.store = Some(at)
                }
                Clause::Store => return Err(Error::SYNTAX),
            }
        }
        if options.get.is_empty() {
            options.get.push(Pattern::Element);
        }
        Ok(options)
    }

    /// The places that LIMIT keeps, out of `len`.
    fn window(&self, len: usize) -> Range<usize> {
        let start = len.min(self.offset.max(0) as usize);
        start..usize::try_from(self.count).map_or(len, |count| len.min(start + count))
    }
}

/// Copies the source's elements, or, if they are not to be sorted, just those that LIMIT keeps.
fn collect(call: &mut Call, options: &mut Options) -> Result<ArgStore, Error> {
    const MOST_RESERVED: usize = 256;
    let slot = call.keys.open(call.key(1), Access::Read);
    let Some(entry) = slot.entry() else { return Ok(ArgStore::default()) };
    let mut elements = ArgStore::with_capacity(entry.view().size().min(MOST_RESERVED));
    // A set has no order of its own, so what is stored or given to a script gets a repeatable one.
    let repeatable = options.store.is_some() || matches!(call.blocking, Blocking::Forbidden);
    if entry.get::<Set>().is_some() && !options.sorted && repeatable {
        (options.by, options.sorted, options.alpha) = (Pattern::Element, true, true);
    }
    let wanted = |len| if options.sorted { 0..len } else { options.window(len) };
    let backwards = options.descending && !options.sorted;
    if let Some(list) = entry.get::<List>() {
        let (places, from) = (wanted(list.len()), if backwards { End::Right } else { End::Left });
        let listed = list.iter(from, places.start).take(places.len());
        listed.for_each(|element| element.with_bytes(|text| elements.push(text)));
    } else if let Some(set) = entry.get::<Set>() {
        let places = wanted(set.len());
        set.iter().take(places.end).skip(places.start).for_each(|member| elements.push(&member));
    } else if let Some(mut zset) = slot.edit::<SortedSet>()? {
        // OBJECT ENCODING shows that Redis unpacks a sorted set to sort it.
        if zset.is_packed() {
            zset.unpack();
        }
        let (len, places) = (zset.len(), wanted(zset.len()));
        let entries = match backwards {
            true => zset.range(len - places.end..len - places.start, Order::Descending),
            false => zset.range(places, Order::Ascending),
        };
        entries.for_each(|entry| elements.push(entry.member));
    }
    Ok(elements)
}

/// The indexes of the weights that fall in `window` once sorted. Ties keep their order.
fn arrange<W>(
    weights: impl IntoIterator<Item = W>,
    options: &Options,
    compare: impl Fn(&W, &W) -> Ordering,
) -> Vec<usize> {
    let mut items: Vec<_> = weights.into_iter().enumerate().collect();
    let window = options.window(items.len());
    let order = |a: &(usize, W), b: &(usize, W)| {
        let order = compare(&a.1, &b.1);
        (if options.descending { order.reverse() } else { order }).then(a.0.cmp(&b.0))
    };
    if window.end < items.len() {
        items.select_nth_unstable_by(window.end, order);
    }
    if window.start > 0 && !window.is_empty() {
        items[..window.end].select_nth_unstable_by(window.start, order);
    }
    items[window.clone()].sort_unstable_by(order);
    items[window].iter().map(|&(index, _)| index).collect()
}

fn arrange_by_number(keys: &mut Keyspace, elements: Args, options: &Options) -> Option<Vec<usize>> {
    let (mut name, mut weights) = (Vec::new(), Vec::with_capacity(elements.len()));
    for (index, element) in elements.iter().enumerate() {
        options.by.resolve(keys, element, &mut name, |text| {
            weights.extend(text.map_or(Some(0.0), number::parse_f64).map(|weight| (weight, index)));
        });
    }
    (weights.len() == elements.len()).then(|| {
        arrange(weights, options, |a, b| {
            let order = a.0.partial_cmp(&b.0).expect("NaN is refused");
            order.then_with(|| elements.at(a.1).cmp(elements.at(b.1)))
        })
    })
}

fn arrange_by_text(keys: &mut Keyspace, elements: Args, options: &Options) -> Vec<usize> {
    let compared: fn(&[u8]) -> &[u8] =
        if options.store.is_some() { |text| text } else { before_nul };
    if matches!(options.by, Pattern::Element) {
        return arrange(elements.iter().map(compared), options, Ord::cmp);
    }
    let (mut name, mut texts, mut present) = (Vec::new(), ArgStore::default(), Vec::new());
    for element in elements.iter() {
        options.by.resolve(keys, element, &mut name, |text| {
            present.push(text.is_some());
            texts.push(compared(text.unwrap_or_default()));
        });
    }
    let weights = texts.all().iter().zip(present).map(|(text, present)| present.then_some(text));
    arrange(weights, options, Ord::cmp)
}

fn sort(call: &mut Call) -> Outcome {
    let mut options = Options::parse(call)?;
    let elements = collect(call, &mut options)?;
    let elements = elements.all();
    let order = match (options.sorted, options.alpha) {
        (false, _) => (0..elements.len()).collect(),
        (true, true) => arrange_by_text(call.keys, elements, &options),
        (true, false) => arrange_by_number(call.keys, elements, &options)
            .ok_or(Error::fixed("ERR One or more scores can't be converted into double"))?,
    };
    let (len, limit) = (order.len() * options.get.len(), list::limit(call));
    let mut name = Vec::new();
    let mut produce = |keys: &mut Keyspace, emit: &mut dyn FnMut(Option<&[u8]>)| {
        for &index in &order {
            for pattern in &options.get {
                pattern.resolve(keys, elements.at(index), &mut name, &mut *emit);
            }
        }
    };
    let Some(destination) = options.store else {
        call.reply.array(len);
        produce(call.keys, &mut |text| call.reply.bulk_or_null(text));
        return Ok(());
    };
    let (mut result, mut outcome) = (Builder::new(limit), Ok(()));
    produce(call.keys, &mut |text| match list::storable(text.unwrap_or_default()) {
        Ok(text) => result.push(text),
        Err(error) => outcome = Err(error),
    });
    outcome?;
    let result = result.finish();
    let mut slot = call.keys.write(call.key(destination));
    // The order of ties depends on the server, so the result is logged.
    if slot.exists() {
        slot.log("DEL", 0, |_| ());
    }
    if len > 0 {
        slot.log("RPUSH", len, |request| {
            result.iter(End::Left, 0).for_each(|element| list::write_element(request, element));
        });
    }
    slot.set_collection(result, Event::List("sortstore"));
    // Redis counts a change for each element stored.
    slot.stats.changes += len.saturating_sub(1) as u64;
    call.reply.count(len);
    Ok(())
}
