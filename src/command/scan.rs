//! What SCAN, HSCAN, SSCAN and ZSCAN share: the cursor, the options and the reply.

use super::{Call, Outcome};
use crate::keyspace::Stored;
use crate::resp::{Args, Error, Reply};
use crate::text::{glob, number};

/// Whether a name passes a MATCH or KEYS pattern. A lone star passes even the empty name.
pub fn passes(pattern: &[u8], name: &[u8]) -> bool {
    pattern == b"*" || glob::matches(pattern, name)
}

/// Reads a cursor as C's `strtoull` does, except that a plain negative number is refused.
pub fn parse_cursor(text: &[u8]) -> Result<u64, Error> {
    let read = || match number::parse_i64(text) {
        Some(plain) => plain.try_into().ok(),
        None => {
            let signed: i128 = str::from_utf8(text.trim_ascii_start()).ok()?.parse().ok()?;
            u64::try_from(signed.unsigned_abs()).is_ok().then_some(signed as u64)
        }
    };
    read().ok_or(Error::fixed("ERR invalid cursor"))
}

/// One call's options, and its reply in the making.
pub struct Page<'a> {
    /// About how many elements to visit.
    pub count: usize,
    pub type_name: Option<&'a [u8]>,
    pattern: &'a [u8],
    with_values: bool,
    reply: &'a mut Reply,
    start: usize,
    written: usize,
}

impl<'a> Page<'a> {
    pub fn new(command: &str, options: Args<'a>, reply: &'a mut Reply) -> Result<Self, Error> {
        let (pattern, start) = (b"*", reply.mark());
        let mut page = Self {
            count: 10,
            type_name: None,
            pattern,
            with_values: true,
            reply,
            start,
            written: 0,
        };
        let mut options = options.iter();
        while let Some(option) = options.next() {
            let is = |name: &str| option.eq_ignore_ascii_case(name.as_bytes());
            let mut value = || options.next().ok_or(Error::SYNTAX);
            if is("COUNT") {
                let count = number::parse_i64(value()?).ok_or(Error::NOT_INTEGER)?;
                page.count = usize::try_from(count).ok().filter(|&n| n > 0).ok_or(Error::SYNTAX)?;
            } else if is("MATCH") {
                page.pattern = value()?;
            } else if is("TYPE") && command == "scan" {
                page.type_name = Some(value()?);
            } else if !is("NOVALUES") {
                return Err(Error::SYNTAX);
            } else if command == "hscan" {
                page.with_values = false;
            } else {
                return Err(Error::fixed("ERR NOVALUES option can only be used in HSCAN"));
            }
        }
        Ok(page)
    }

    pub fn wants(&self, name: &[u8]) -> bool {
        passes(self.pattern, name)
    }

    /// Adds a name that is known to be wanted.
    pub fn push(&mut self, name: &[u8]) {
        self.reply.bulk(name);
        self.written += 1;
    }

    /// Adds an element if it matches, with its value if it has one and values are wanted.
    pub fn offer(&mut self, name: &[u8], value: Option<&[u8]>) {
        if self.wants(name) {
            self.push(name);
            value.filter(|_| self.with_values).into_iter().for_each(|value| self.push(value));
        }
    }

    pub fn finish(self, next_cursor: u64) {
        self.reply.insert_at(self.start, |reply| {
            reply.array(2);
            reply.bulk_int(next_cursor);
            reply.array(self.written);
        });
    }
}

/// The whole of HSCAN, SSCAN or ZSCAN. `step` offers the page about `page.count` elements from
/// the cursor on, and returns the next cursor.
pub fn scan_collection<T: Stored>(
    call: &mut Call,
    step: impl FnOnce(&T, u32, &mut Page) -> u32,
) -> Outcome {
    let cursor = parse_cursor(call.args.at(2))?;
    let collection = call.keys.read::<T>(call.key(1))?;
    // Redis does not look at the options when there is no key.
    let options = call.args.from(if collection.is_some() { 3 } else { call.args.len() });
    let mut page = Page::new(call.command.name, options, call.reply)?;
    let next = collection.map_or(0, |collection| step(collection, cursor as u32, &mut page));
    page.finish(next.into());
    Ok(())
}
