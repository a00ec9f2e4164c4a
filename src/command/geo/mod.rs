//! Geo commands, which work on sorted sets.

mod members;
mod query;
mod search;

use query::Form;

use crate::command::{Call, Family, KeySpec, Spec};
use crate::resp::{Error, Reply};
use crate::text::number::format_fixed;
use crate::text::words;
use crate::value::geo::Point;

const SOURCE: KeySpec = KeySpec::at(1, "RO access");

/// The keys of a radius command whose options start at `FROM`.
const fn storing<const FROM: usize>() -> [KeySpec; 3] {
    [
        SOURCE,
        KeySpec::named("STORE", FROM, |args| query::target(args, FROM, "STORE"), "OW update"),
        KeySpec::named(
            "STOREDIST",
            FROM,
            |args| query::target(args, FROM, "STOREDIST"),
            "OW update",
        ),
    ]
}

macro_rules! radius_syntax {
    ($centre:literal $(, $store:literal)?) => {
        concat!(
            "key ",
            $centre,
            " radius <M | KM | FT | MI> [WITHCOORD] [WITHDIST] [WITHHASH] [COUNT count [ANY]] \
             [ASC | DESC]",
            $(" ", $store)?
        )
    };
}

macro_rules! search_syntax {
    ($keys:literal, $options:literal) => {
        concat!(
            $keys,
            " <FROMMEMBER member | FROMLONLAT longitude latitude> \
             <BYRADIUS radius <M | KM | FT | MI> | BYBOX width height <M | KM | FT | MI>> \
             [ASC | DESC] [COUNT count [ANY]] ",
            $options
        )
    };
}

pub static FAMILY: Family = Family::new(
    "geo",
    "geo",
    &[
        Spec::new("geoadd", -5, "write denyoom", members::geoadd)
            .keys(&[KeySpec::at(1, "RW update")])
            .docs(
                "3.2.0",
                "key [NX | XX] [CH] longitude latitude member [longitude latitude member ...]",
                "Adds or moves members of a sorted set, with positions as their scores.",
            ),
        Spec::new("geopos", -2, "readonly", members::geopos).keys(&[SOURCE]).docs(
            "3.2.0",
            "key [member ...]",
            "Gives members' longitudes and latitudes.",
        ),
        Spec::new("geohash", -2, "readonly", members::geohash).keys(&[SOURCE]).docs(
            "3.2.0",
            "key [member ...]",
            "Gives members' positions as geohash strings.",
        ),
        Spec::new("geodist", -4, "readonly", members::geodist).keys(&[SOURCE]).docs(
            "3.2.0",
            "key member1 member2 [M | KM | FT | MI]",
            "Measures how far apart two members are.",
        ),
        Spec::new("geosearch", -7, "readonly", |call| search::run(call, Form::Search))
            .keys(&[SOURCE])
            .docs(
                "6.2.0",
                search_syntax!("key", "[WITHCOORD] [WITHDIST] [WITHHASH]"),
                "Finds the members inside a circle or a box.",
            ),
        Spec::new("geosearchstore", -8, "write denyoom", |call| {
            search::run(call, Form::SearchStore)
        })
        .keys(&[KeySpec::at(1, "OW update"), KeySpec::at(2, "RO access")])
        .docs(
            "6.2.0",
            search_syntax!("destination source", "[STOREDIST]"),
            "Stores the members inside a circle or a box.",
        ),
        Spec::new("georadius", -6, "write denyoom movablekeys", |call| {
            search::run(call, Form::AroundPoint)
        })
        .keys(&storing::<6>())
        .docs(
            "3.2.0",
            radius_syntax!("longitude latitude", "[STORE storekey | STOREDIST storedistkey]"),
            "Finds or stores the members near a point.",
        ),
        Spec::new("georadius_ro", -6, "readonly", |call| search::run(call, Form::AroundPoint))
            .keys(&[SOURCE])
            .docs(
                "3.2.10",
                radius_syntax!("longitude latitude"),
                "Finds the members near a point.",
            ),
        Spec::new("georadiusbymember", -5, "write denyoom movablekeys", |call| {
            search::run(call, Form::AroundMember)
        })
        .keys(&storing::<5>())
        .docs(
            "3.2.0",
            radius_syntax!("member", "[STORE storekey | STOREDIST storedistkey]"),
            "Finds or stores the members near a member.",
        ),
        Spec::new("georadiusbymember_ro", -5, "readonly", |call| {
            search::run(call, Form::AroundMember)
        })
        .keys(&[SOURCE])
        .docs("3.2.10", radius_syntax!("member"), "Finds the members near a member."),
    ],
);

/// Reads a longitude, and the latitude after it.
#[inline]
fn parse_point(call: &Call, at: usize) -> Result<Point, Error> {
    let point @ Point { longitude, latitude } =
        Point { longitude: call.float(at)?, latitude: call.float(at + 1)? };
    if !point.is_on_map() {
        let text = format!("ERR invalid longitude,latitude pair {longitude:.6},{latitude:.6}");
        return Err(Error::new(text));
    }
    Ok(point)
}

/// The metres in a unit.
fn parse_unit(word: &[u8]) -> Result<f64, Error> {
    words::choose(word, &[("M", 1.0), ("KM", 1000.0), ("FT", 0.3048), ("MI", 1609.34)])
        .ok_or(Error::fixed("ERR unsupported unit provided. please use M, KM, FT, MI"))
}

fn write_point(point: Point, reply: &mut Reply) {
    reply.array(2);
    reply.double(point.longitude);
    reply.double(point.latitude);
}

/// Writes a string with four decimal places, in either protocol.
fn write_distance(distance: f64, reply: &mut Reply) {
    reply.bulk(&*format_fixed(distance, 4));
}
