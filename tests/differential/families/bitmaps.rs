use crate::guard::{Guard, has_word, integer};
use crate::spec::{Spec, spec};
use crate::template::Args;

pub const SPECS: &[Spec] = &[
    spec("SET <string|counter> <prose|value|integer>"),
    spec("SET 'string:0 long-text").never_mangled().seldom(),
    spec("SETBIT <string|counter> bit-offset <0|1|1>").guard(Guard::Only(is_modest)).often(),
    spec("GETBIT <string|counter> bit-offset"),
    spec("BITCOUNT <string|counter> [index index [BYTE|BIT]]").often(),
    spec("BITPOS <string|counter> <0|1> [index [index [BYTE|BIT]]]").often(),
    spec("BITOP <AND|OR|XOR|NOT|DIFF|DIFF1|ANDOR|ONE> string {<string|counter>}").often(),
    spec(
        "BITFIELD <string|counter> {[OVERFLOW <WRAP|SAT|FAIL>] \
         <GET field-type <bit-offset|'#2>|<SET|INCRBY> field-type <bit-offset|'#1|'#3> integer>}",
    )
    .guard(Guard::Only(is_modest_field))
    .often(),
    spec("BITFIELD_RO <string|counter> {GET field-type bit-offset} [[[SET 'u8 0 1]]]"),
];

/// No argument is an offset that would pad a string to megabytes.
fn is_modest(args: &Args) -> bool {
    !args.iter().filter_map(|arg| integer(arg)).any(|number| (1 << 20..1 << 32).contains(&number))
}

/// Redis's range check itself overflows when a narrow field is set to nearly the least integer.
fn is_modest_field(args: &Args) -> bool {
    let is_very_low = args.iter().filter_map(|arg| integer(arg)).any(|number| number < -1 << 62);
    is_modest(args) && !(is_very_low && has_word(args, "SET") && has_word(args, "SAT"))
}
