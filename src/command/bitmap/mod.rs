//! Bitmap commands, which work on strings.

mod field;
mod single;
mod whole;

pub use field::is_read_only;

use crate::command::{Call, Family, KeySpec, Spec};
use crate::keyspace::Event;
use crate::resp::Error;
use crate::text::number;

const SETBIT: Event = Event::String("setbit");
const READ: &[KeySpec] = &[KeySpec::at(1, "RO access")];

pub static FAMILY: Family = Family::new(
    "bitmap",
    "bitmap",
    &[
        Spec::new("getbit", 3, "readonly fast", single::getbit).keys(READ).docs(
            "2.2.0",
            "key offset",
            "Reads one bit of a string.",
        ),
        Spec::new("setbit", 4, "write denyoom", single::setbit)
            .keys(&[KeySpec::at(1, "RW access update")])
            .docs("2.2.0", "key offset value", "Changes one bit, and gives its old value."),
        Spec::new("bitcount", -2, "readonly", whole::bitcount).keys(READ).docs(
            "2.6.0",
            "key [start end [BYTE | BIT]]",
            "Counts the bits that are set.",
        ),
        Spec::new("bitpos", -3, "readonly", whole::bitpos).keys(READ).docs(
            "2.8.7",
            "key bit [start [end [BYTE | BIT]]]",
            "Finds the first bit that is set, or the first that is clear.",
        ),
        Spec::new("bitop", -4, "write denyoom", whole::bitop)
            .keys(&[KeySpec::at(2, "OW update"), KeySpec::range(3, -1, 1, "RO access")])
            .docs(
                "2.6.0",
                "<AND | OR | XOR | NOT | DIFF | DIFF1 | ANDOR | ONE> destkey key [key ...]",
                "Combines strings bit by bit, and stores the result.",
            ),
        Spec::new("bitfield", -2, "write denyoom", field::bitfield)
            .keys(&[KeySpec::at(1, "RW access update variable_flags")])
            .docs(
                "3.2.0",
                "key [GET encoding offset | [OVERFLOW <WRAP | SAT | FAIL>] \
                 <SET encoding offset value | INCRBY encoding offset increment> ...]",
                "Reads and changes integers of any width inside a string.",
            ),
        Spec::new("bitfield_ro", -2, "readonly fast", field::bitfield).keys(READ).docs(
            "6.0.0",
            "key [GET encoding offset [GET encoding offset ...]]",
            "Reads integers of any width inside a string.",
        ),
    ],
);

/// Reads a position, given in units of `unit` bits, that lies within the longest string allowed.
#[inline]
fn bit_offset(call: &Call, text: &[u8], unit: usize) -> Result<usize, Error> {
    let units = number::parse_i64(text).and_then(|units| usize::try_from(units).ok());
    let offset = units.and_then(|units| units.checked_mul(unit));
    offset
        .filter(|&offset| offset / 8 < call.config.proto_max_bulk_len && offset < usize::MAX / 2)
        .ok_or(Error::fixed("ERR bit offset is not an integer or out of range"))
}
