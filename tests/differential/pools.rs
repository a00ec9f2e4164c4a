//! The arguments that templates draw from. Pools are small, so that commands meet each other's
//! keys and members, and each mixes ordinary values with a few awkward ones.

use std::cell::RefCell;
use std::ops::RangeInclusive;

use fastrand::Rng;
use hashbrown::HashMap;

use crate::support::words;

/// Absolute deadlines come from this range of Unix seconds, which relative ones never reach.
pub const FIXED_DEADLINES: RangeInclusive<i64> = 4_102_444_800..=4_102_444_803;

const KEY_KINDS: [&str; 6] = ["string", "counter", "list", "hash", "set", "zset"];

const EDGE_INTEGERS: &str = "0 -1 127 128 -129 4095 4096 32767 32768 -32769 8388608 2147483647 \
    2147483648 -2147483649 4294967296 4611686018427387904 -4611686018427387905 \
    9223372036854775806 9223372036854775807 -9223372036854775807 -9223372036854775808";

const NOT_INTEGERS: &str = r#""" abc 1.5 +1 01 -0 " 1" "1 " 1e2 0x10 - "777\x00"
    9223372036854775808 -9223372036854775809 18446744073709551616"#;

const EDGE_FLOATS: &str = r#"inf -inf +inf Infinity nan -0 0.1 0.2 .5 5. 1e3 1E-3 1e15 1e17 1e21
    1e-7 1.7976931348623157e308 -1e308 1e400 1e5000 5e-324 1e-400 9007199254740993
    3.141592653589793238 0x1p4 1e "" " 1" "1 " abc"#;

const ODD_TEXTS: &str = r#""" " " "a\r\nb" "nul\x00l" "\xff\xfe" * ( [ - + 007 -0 1.0 A"#;

const ODD_IDS: &str = r#"0 0-0 0-1 1 2 3 - + 1- -1 1--0 1--1 01-+2 " 1" "1 " 1-2-3 "1\x00x" ""
    1-18446744073709551615 18446744073709551615-18446744073709551615 18446744073709551616"#;

const PATTERNS: &str = r#"* * ? ?? m* *1 *:[01] [a-c] [^a]* s* *t:? m[1-3]? "\\*" [ [b-a] """#;

pub fn draw(pool: &str, position: usize, rng: &mut Rng) -> Vec<u8> {
    let rare = rng.u8(..8) == 0;
    match pool {
        "key" => draw(rng.choice(KEY_KINDS).unwrap(), position, rng),
        kind if KEY_KINDS.contains(&kind) && rare => draw("key", position, rng),
        kind if KEY_KINDS.contains(&kind) => format!("{kind}:{}", rng.u8(..3)).into(),
        "db" if rare => one_of("15 16 -1 abc 2147483648", rng),
        "db" => one_of("0 0 0 1 2", rng),
        "pattern" => one_of(PATTERNS, rng),
        "junk" => one_of(rng.choice([EDGE_INTEGERS, NOT_INTEGERS, ODD_TEXTS]).unwrap(), rng),

        "index" | "count" | "integer" | "seconds" | "millis" | "unix-seconds" | "unix-millis"
            if rare =>
        {
            one_of(rng.choice([EDGE_INTEGERS, EDGE_INTEGERS, NOT_INTEGERS]).unwrap(), rng)
        }
        "index" if rng.u8(..8) == 0 => number(-140..=140, rng),
        "index" => number(-6..=6, rng),
        "count" => number(0..=5, rng),
        "integer" => number(-9..=9, rng),
        "float" if rare || rng.u8(..8) == 0 => one_of(EDGE_FLOATS, rng),
        "float" => (f64::from(rng.i8(-6..=10)) / 2.0).to_string().into(),
        "score-bound" => [one_of(r#""" "" ("#, rng), draw("float", position, rng)].concat(),
        "lex-bound" if rare => one_of(r#"- + - + a "" ( [ -a +a"#, rng),
        "lex-bound" => [one_of("( [", rng), draw("member", position, rng)].concat(),

        // `guard::space_out_ttls` gives the positive ones their final value.
        "seconds" | "millis" => one_of("1 1 1 1 1 1 1 0 -1 9223372036854775 70368744177664", rng),
        "unix-seconds" | "unix-millis" if rng.u8(..8) == 0 => {
            one_of("1 1000 70368744177 70368744178 70368744177663 70368744177664", rng)
        }
        "unix-seconds" => number(FIXED_DEADLINES, rng),
        "unix-millis" => [number(FIXED_DEADLINES, rng), one_of("000 499 500 999", rng)].concat(),
        "timeout" if rare => one_of(r#"-1 abc "" nan inf 1e30 9223372036854775807"#, rng),
        "timeout" => one_of("0.001 .001 1e-3 0.0015", rng),

        "member" | "value" if rare => draw("odd-text", position, rng),
        "member" => one_of("a b c d m1 m2 1 2 3 -4", rng),
        "value" => one_of("a b abc abcabd 1 10 -4 1.5", rng),
        "odd-text" if rng.bool() => draw("junk", position, rng),
        "odd-text" => vec![b'x'; rng.choice([8, 9, 30, 44, 45, 63, 64, 65, 200]).unwrap()],
        "long-text" => vec![rng.lowercase() as u8; rng.choice([1500, 4000, 9000, 70_000]).unwrap()],
        "prose" => (0..rng.u8(..24)).map(|_| rng.u8(b'a'..=b'd')).collect(),
        "digest" if rare => one_of(r#""" 12 78AF5F94892F3950 zzzzzzzzzzzzzzzz"#, rng),
        "digest" => {
            let digest = xxhash_rust::xxh3::xxh3_64(&draw("value", position, rng));
            format!("{digest:016x}").into()
        }
        "bit-offset" if rare => one_of(r#"-1 abc "" 1.5 4294967296 40000 140000"#, rng),
        "bit-offset" => number(0..=80, rng),
        "field-type" if rare => one_of(r#"u64 i65 u0 I8 u08 i "" 8"#, rng),
        "field-type" => one_of("u1 i1 u4 i5 u8 i8 i16 u31 i32 u63 i63 i64", rng),
        "element" => number(0..=99_999, rng),
        "longitude" | "latitude" if rare && rng.u8(..4) == 0 => {
            one_of(r#"180 -180 179.9999 85.05112878 -85.05112878 85.06 -181 inf abc 0 70 -82"#, rng)
        }
        "longitude" | "latitude" => {
            let scale = rng.choice([0.001, 0.1, 3.0, 3.0, 140.0]).unwrap();
            (10.0 + (rng.f64() - 0.5) * scale).to_string().into()
        }
        "length" if rare => one_of("0 -1 abc inf 1e-9 20037 1e9", rng),
        "length" => format!("{:.2}", 10f64.powf(rng.f64() * 4.5)).into(),
        "stream" if rare => draw("key", position, rng),
        "stream" => one_of("stream:0 stream:0 stream:0 stream:1", rng),
        "group" => one_of("g g g h", rng),
        "consumer" => one_of(r#"ann bob 7 """#, rng),
        "unread" => b">".into(),
        "id" if rare => one_of(ODD_IDS, rng),
        "id" => format!("{}-{}", rng.u8(1..=2), rng.u8(..12)).into(),
        "next-id" => one_of("1-* 1-* 1-* 1-* 1-* 1-* 2-* 2-*", rng),
        "id-bound" => [one_of(r#""" "" ("#, rng), draw("id", position, rng)].concat(),
        "nth-name" => format!("m{position}").into(),
        "nth-number" => position.to_string().into(),
        _ => panic!("there is no pool named {pool}"),
    }
}

fn one_of(choices: &'static str, rng: &mut Rng) -> Vec<u8> {
    thread_local!(static SPLIT: RefCell<HashMap<&'static str, Vec<Vec<u8>>>> = RefCell::default());
    SPLIT.with_borrow_mut(|split| {
        rng.choice(split.entry(choices).or_insert_with(|| words(choices))).unwrap().clone()
    })
}

fn number(range: RangeInclusive<i64>, rng: &mut Rng) -> Vec<u8> {
    rng.i64(range).to_string().into()
}
