//! The arguments of the six commands that search.

use std::ops::Range;

use super::{members, parse_point, parse_unit};
use crate::command::{Call, Flags, Outcome};
use crate::resp::{Args, Error};
use crate::text::words;
use crate::value::geo::{Area, Point, Shape};
use crate::value::zset::{Order, SortedSet};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    AroundPoint,
    AroundMember,
    Search,
    SearchStore,
}

impl Form {
    pub fn source_at(self) -> usize {
        if self == Self::SearchStore { 2 } else { 1 }
    }

    fn is_search(self) -> bool {
        matches!(self, Self::Search | Self::SearchStore)
    }
}

bitflags::bitflags! {
    /// What the reply gives besides each member's name.
    #[derive(Clone, Copy, Default)]
    pub struct Extras: u8 {
        const DISTANCE = 1;
        const HASH = 1 << 1;
        const POSITION = 1 << 2;
    }
}

#[derive(Clone, Copy)]
enum Centre {
    Given(Point),
    Member(Point),
}

#[derive(Default)]
pub struct Query {
    centre: Option<Centre>,
    /// With the metres in its unit.
    shape: Option<(Shape, f64)>,
    pub extras: Extras,
    pub order: Option<Order>,
    pub count: Option<usize>,
    /// Any `count` members will do, rather than the nearest or furthest.
    pub any: bool,
    /// The index of the key that gets the result.
    pub target_at: Option<usize>,
    pub stores_distances: bool,
}

impl Query {
    /// With no `set`, Redis leaves a member unchecked, and GEORADIUSBYMEMBER's radius too.
    pub fn parse(call: &Call, form: Form, set: Option<&SortedSet>) -> Result<Self, Error> {
        let mut query = Self::default();
        let mut at = match form {
            Form::AroundPoint => {
                query.centre = Some(Centre::Given(parse_point(call, 2)?));
                query.shape = Some(parse_circle(call, 4)?);
                6
            }
            Form::AroundMember => {
                query.centre = Some(locate(set, call.args.at(2))?);
                query.shape = set.map(|_| parse_circle(call, 3)).transpose()?;
                5
            }
            Form::Search => 2,
            Form::SearchStore => {
                query.target_at = Some(1);
                3
            }
        };
        while at < call.args.len() {
            let operands = match query.read_area(call, at, form, set)? {
                Some(operands) => operands,
                None => query.read_option(call, at, form)?,
            };
            at += 1 + operands;
        }
        query.check(call.args, form)?;
        Ok(query)
    }

    /// Known once a query on an existing set has been parsed.
    pub fn area(&self) -> Option<Area> {
        let (Centre::Given(centre) | Centre::Member(centre)) = self.centre?;
        self.shape.map(|(shape, unit)| Area { centre, shape, unit })
    }

    /// Reads an option that gives GEOSEARCH's centre or shape, and returns its number of operands.
    fn read_area(
        &mut self,
        call: &Call,
        at: usize,
        form: Form,
        set: Option<&SortedSet>,
    ) -> Result<Option<usize>, Error> {
        let is = |word, operands| form.is_search() && is_option(call.args, at, word, operands);
        Ok(if is("FROMMEMBER", 1) && !matches!(self.centre, Some(Centre::Given(_))) {
            self.centre = Some(locate(set, call.args.at(at + 1))?);
            Some(1)
        } else if is("FROMLONLAT", 2) && !matches!(self.centre, Some(Centre::Member(_))) {
            self.centre = Some(Centre::Given(parse_point(call, at + 1)?));
            Some(2)
        } else if is("BYRADIUS", 2) && !matches!(self.shape, Some((Shape::Box { .. }, _))) {
            self.shape = Some(parse_circle(call, at + 1)?);
            Some(2)
        } else if is("BYBOX", 3) && !matches!(self.shape, Some((Shape::Circle { .. }, _))) {
            self.shape = Some(parse_box(call, at + 1)?);
            Some(3)
        } else {
            None
        })
    }

    /// Reads any other option, and returns its number of operands.
    fn read_option(&mut self, call: &Call, at: usize, form: Form) -> Result<usize, Error> {
        const EXTRAS: &[(&str, Extras)] = &[
            ("WITHDIST", Extras::DISTANCE),
            ("WITHHASH", Extras::HASH),
            ("WITHCOORD", Extras::POSITION),
        ];
        const ORDERS: &[(&str, Order)] = &[("ASC", Order::Ascending), ("DESC", Order::Descending)];
        let is = |word, operands| is_option(call.args, at, word, operands);
        let takes_target = !form.is_search() && call.command.flags.contains(Flags::WRITE);
        if let Some(extra) = words::choose(call.args.at(at), EXTRAS) {
            self.extras |= extra;
        } else if let Some(order) = words::choose(call.args.at(at), ORDERS) {
            self.order = Some(order);
        } else if is("ANY", 0) {
            self.any = true;
        } else if is("COUNT", 1) {
            let count = usize::try_from(call.int(at + 1)?).ok().filter(|&count| count > 0);
            self.count = Some(count.ok_or(Error::fixed("ERR COUNT must be > 0"))?);
            return Ok(1);
        } else if takes_target && (is("STORE", 1) || is("STOREDIST", 1)) {
            (self.target_at, self.stores_distances) = (Some(at + 1), is("STOREDIST", 1));
            return Ok(1);
        } else if form == Form::SearchStore && is("STOREDIST", 0) {
            self.stores_distances = true;
        } else {
            return Err(Error::SYNTAX);
        }
        Ok(0)
    }

    fn check(&self, args: Args, form: Form) -> Outcome {
        let needs_one = |choice| {
            let before = format!("ERR exactly one of {choice} can be specified for ");
            Err(Error::quoting(&before, args.at(0), ""))
        };
        if self.target_at.is_some() && !self.extras.is_empty() {
            let what =
                if form.is_search() { "GEOSEARCHSTORE" } else { "STORE option in GEORADIUS" };
            Err(Error::new(format!(
                "ERR {what} is not compatible with WITHDIST, WITHHASH and WITHCOORD options"
            )))
        } else if self.centre.is_none() {
            needs_one("FROMMEMBER or FROMLONLAT")
        } else if self.shape.is_none() && form.is_search() {
            needs_one("BYRADIUS and BYBOX")
        } else if self.any && self.count.is_none() {
            Err(Error::fixed("ERR the ANY argument requires COUNT argument"))
        } else {
            Ok(())
        }
    }
}

fn is_option(args: Args, at: usize, word: &str, operands: usize) -> bool {
    at + operands < args.len() && args.is(at, word)
}

/// The key of the last `word` option, STORE or STOREDIST, among the options that start at `from`.
pub fn target(args: Args, from: usize, word: &str) -> Range<usize> {
    let (mut at, mut key) = (from, 0..0);
    while at < args.len() {
        if is_option(args, at, word, 1) {
            key = at + 1..at + 2;
        }
        at += if args.is(at, "STORE") || args.is(at, "STOREDIST") { 2 } else { 1 };
    }
    key
}

fn locate(set: Option<&SortedSet>, member: &[u8]) -> Result<Centre, Error> {
    let point = if set.is_some() { members::position(set, member) } else { Some(Point::default()) };
    point.map(Centre::Member).ok_or(Error::fixed("ERR could not decode requested zset member"))
}

fn parse_length(call: &Call, at: usize, name: &str) -> Result<f64, Error> {
    call.float(at).map_err(|_| Error::new(format!("ERR need numeric {name}")))
}

fn parse_circle(call: &Call, at: usize) -> Result<(Shape, f64), Error> {
    let radius = parse_length(call, at, "radius")?;
    if radius < 0.0 {
        return Err(Error::fixed("ERR radius cannot be negative"));
    }
    Ok((Shape::Circle { radius }, parse_unit(call.args.at(at + 1))?))
}

fn parse_box(call: &Call, at: usize) -> Result<(Shape, f64), Error> {
    let (width, height) = (parse_length(call, at, "width")?, parse_length(call, at + 1, "height")?);
    if width < 0.0 || height < 0.0 {
        return Err(Error::fixed("ERR height or width cannot be negative"));
    }
    Ok((Shape::Box { width, height }, parse_unit(call.args.at(at + 2))?))
}
