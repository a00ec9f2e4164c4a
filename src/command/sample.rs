//! Random elements, as SRANDMEMBER, HRANDFIELD and ZRANDMEMBER give them.

use hashbrown::HashTable;

use super::{Call, Outcome};
use crate::resp::{Error, Reply};
use crate::value::Key;

/// Repeats let a tiny collection fill any amount of memory, so their reply has a limit.
const MAX_REPEATS_BYTES: usize = 512 << 20;
const SHORTEST_ELEMENT: usize = "$0\r\n\r\n".len();
const TOO_MANY_REPEATS: Error = Error::fixed("ERR value is out of range, reply would exceed 512mb");
/// A draw from a packed collection walks it, so one this small is listed once instead.
const LISTED_UP_TO: usize = 512;

/// A collection that is not empty.
pub trait Population {
    type Element<'a>: Copy
    where
        Self: 'a;

    fn size(&self) -> usize;
    fn elements(&self) -> impl Iterator<Item = Self::Element<'_>>;
    /// A uniformly random element.
    fn draw(&self) -> Self::Element<'_>;
    /// The member or field.
    fn name<'a>(element: &'a Self::Element<'_>) -> &'a [u8];
    /// Writes the value or score that goes with the name, if there is such a thing.
    fn write_partner(_: Self::Element<'_>, _: &mut Reply) {}
}

/// What `key [count [WITHVALUES]]` asks for.
#[derive(Clone, Copy)]
pub struct Request {
    /// If negative, elements may repeat.
    count: Option<i64>,
    with_partners: bool,
}

impl Request {
    /// `partners` is the option that asks for values or scores, in a command that has one.
    pub fn parse(call: &Call, partners: Option<&str>) -> Result<Self, Error> {
        let len = call.args.len();
        if partners.is_none() && len > 3 {
            return Err(Error::SYNTAX);
        }
        let count = (len > 2).then(|| call.int(2)).transpose()?;
        if count == Some(i64::MIN) {
            let max = i64::MAX;
            let text = format!("ERR value is out of range, value must between -{max} and {max}");
            return Err(Error::new(text));
        }
        let with_partners = len == 4 && partners.is_some_and(|word| call.args.is(3, word));
        if len > 3 && !with_partners {
            return Err(Error::SYNTAX);
        }
        if with_partners && count.is_some_and(|count| count.abs() > i64::MAX / 2) {
            return Err(Error::fixed("ERR value is out of range"));
        }
        Ok(Self { count, with_partners })
    }

    /// Writes the whole reply. `from` is `None` for a missing key.
    pub fn answer<P: Population>(self, from: Option<&P>, reply: &mut Reply) -> Outcome {
        match (from, self.count) {
            (None, None) => reply.null(),
            (None, Some(_)) => reply.array(0),
            (Some(from), None) => reply.bulk(P::name(&from.draw())),
            (Some(from), Some(count @ 0..)) => {
                let count = from.size().min(count as usize);
                self.open(count, reply);
                choose(from, count, |element| self.write::<P>(element, reply));
            }
            (Some(from), Some(count)) => self.repeat(from, count.unsigned_abs() as usize, reply)?,
        }
        Ok(())
    }

    fn repeat<P: Population>(self, from: &P, count: usize, reply: &mut Reply) -> Outcome {
        if count > MAX_REPEATS_BYTES / SHORTEST_ELEMENT {
            return Err(TOO_MANY_REPEATS);
        }
        let worth_listing = from.size() <= LISTED_UP_TO.max(count);
        let listed: Vec<_> = if worth_listing { from.elements().collect() } else { Vec::new() };
        let limit = reply.len() + MAX_REPEATS_BYTES;
        self.open(count, reply);
        (0..count).try_for_each(|_| {
            self.write::<P>(fastrand::choice(&listed).map_or_else(|| from.draw(), |&it| it), reply);
            if reply.len() > limit { Err(TOO_MANY_REPEATS) } else { Ok(()) }
        })
    }

    fn open(self, count: usize, reply: &mut Reply) {
        reply.array(if self.with_partners && !reply.is_resp3() { count * 2 } else { count });
    }

    fn write<P: Population>(self, element: P::Element<'_>, reply: &mut Reply) {
        if self.with_partners && reply.is_resp3() {
            reply.array(2);
        }
        reply.bulk(P::name(&element));
        if self.with_partners {
            P::write_partner(element, reply);
        }
    }
}

/// Visits `count` different elements, at most all there are, with every choice equally likely.
fn choose<'a, P: Population>(from: &'a P, count: usize, mut visit: impl FnMut(P::Element<'a>)) {
    let size = from.size();
    if size <= LISTED_UP_TO || count > size / 8 {
        // Knuth's selection sampling: one pass, and no memory.
        let (mut wanted, mut elements, mut rng) = (count, from.elements(), fastrand::Rng::new());
        let mut left = size;
        while wanted > 0
            && let Some(element) = elements.next()
        {
            if rng.usize(..left) < wanted {
                wanted -= 1;
                visit(element);
            }
            left -= 1;
        }
        return;
    }
    let hash = |element: &P::Element<'a>| Key::new(P::name(element)).hash;
    let mut chosen = HashTable::with_capacity(count);
    while chosen.len() < count {
        let element = from.draw();
        chosen.entry(hash(&element), |it| P::name(it) == P::name(&element), hash).or_insert_with(
            || {
                visit(element);
                element
            },
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Population for Vec<[u8; 2]> {
        type Element<'a> = [u8; 2];

        fn size(&self) -> usize {
            self.len()
        }

        fn elements(&self) -> impl Iterator<Item = [u8; 2]> {
            self.iter().copied()
        }

        fn draw(&self) -> [u8; 2] {
            self[fastrand::usize(..self.len())]
        }

        fn name(element: &[u8; 2]) -> &[u8] {
            element
        }
    }

    #[test]
    fn choices_are_distinct_and_even() {
        fastrand::seed(1);
        for (size, count) in [(10, 3), (600, 60), (600, 300), (600, 600)] {
            let population: Vec<_> = (0..size).map(u16::to_le_bytes).collect();
            let (rounds, mut tally) = (200 * usize::from(size) / count, vec![0; size.into()]);
            for _ in 0..rounds {
                let mut seen = vec![false; size.into()];
                choose(&population, count, |element| {
                    let index = usize::from(u16::from_le_bytes(element));
                    assert!(!std::mem::replace(&mut seen[index], true));
                    tally[index] += 1;
                });
            }
            assert_eq!(tally.iter().sum::<usize>(), rounds * count);
            assert!(tally.iter().all(|times| (140..260).contains(times)), "{count} of {size}");
        }
    }
}
