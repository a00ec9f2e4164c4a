use super::*;

#[test]
fn integers_have_one_spelling() {
    for value in [0, 7, -7, 1000, i64::MAX, i64::MIN] {
        assert_eq!(parse_i64(value.to_string().as_bytes()), Some(value));
    }
    let too_large = ["9223372036854775808", "-9223372036854775809"];
    for text in ["", "-", "-0", "00", "01", "+1", " 1", "1 ", "1.0", "--1"].iter().chain(&too_large)
    {
        assert_eq!(parse_i64(text.as_bytes()), None, "{text:?}");
    }
    assert_eq!(parse_u64(b"18446744073709551615"), Some(u64::MAX));
    assert_eq!(parse_u64(b"18446744073709551616"), None);
}

#[test]
fn scores_read_as_in_redis() {
    for (text, value) in [
        ("+1", 1.0),
        (".5", 0.5),
        ("5.", 5.0),
        ("-0x10", -16.0),
        ("0X1.8P1", 3.0),
        ("0x.8", 0.5),
        ("5e-324", 5e-324),
        ("0e999999999999", 0.0),
        ("0x0p-9999", 0.0),
        ("1e-342", 0.0),
        ("9e308", f64::INFINITY),
        ("+inf", f64::INFINITY),
        ("-INFINITY", f64::NEG_INFINITY),
    ] {
        assert_eq!(parse_f64(text.as_bytes()), Some(value), "{text}");
    }
    let malformed = ["", ".", "nan", "infi", " 1", "1 ", "1\0", "1e", "1e+", "+-1", "0x", "0x1p"];
    for text in malformed.iter().chain(&["1e309", "1.0e-342", "0x1p1024", "0x1p-1080"]) {
        assert_eq!(parse_f64(text.as_bytes()), None, "{text:?}");
    }
}

#[test]
fn doubles_print_as_in_redis() {
    for (value, text) in [
        (0.0, "0"),
        (-0.0, "-0"),
        (-1.5, "-1.5"),
        (4e18, "4000000000000000000"),
        (4611686018427388928.0, "4611686018427389000"),
        (5e18, "5e+18"),
        (1e23, "99999999999999990000000"),
        (12345678901234567e8, "1.2345678901234568e+24"),
        (0.000001, "0.000001"),
        (0.0000001, "1e-7"),
        (0.00123456789, "0.00123456789"),
        (0.000123456789, "1.23456789e-4"),
        (1234.5678901234, "1234.5678901234"),
        (12345.678901234, "1.2345678901234e+4"),
        (5e-324, "5e-324"),
        (f64::NEG_INFINITY, "-inf"),
        (f64::NAN, "nan"),
    ] {
        assert_eq!(str::from_utf8(&format_f64(value)), Ok(text));
    }
}

#[test]
fn printed_doubles_read_back() {
    let mut random = fastrand::Rng::with_seed(1);
    let powers_of_two = (0..2047).map(|exponent| exponent << 52);
    let patterns = std::iter::repeat_with(|| random.u64(..)).take(100_000).chain(powers_of_two);
    for value in patterns.map(f64::from_bits).filter(|value| !value.is_nan()) {
        assert_eq!(parse_f64(&format_f64(value)), Some(value));
    }
}

#[test]
fn range_ends_read_leniently() {
    for (text, value) in
        [("", 0.0), (" \x0b1.5", 1.5), ("2\0x", 2.0), ("-1e999", f64::NEG_INFINITY)]
    {
        assert_eq!(parse_f64_leniently(text.as_bytes()), Some(value), "{text:?}");
    }
    for text in [" ", "1 ", "+", "1e", "nan"] {
        assert_eq!(parse_f64_leniently(text.as_bytes()), None, "{text:?}");
    }
}

#[test]
fn doubles_in_full_match_printf() {
    for (value, text) in [
        (-0.0, "-0"),
        (100.0, "100"),
        (1e16, "10000000000000000"),
        (1e17, "1e+17"),
        (0.1, "0.10000000000000001"),
        (0.0001, "0.0001"),
        (-1.5e-7, "-1.4999999999999999e-07"),
        (f64::NEG_INFINITY, "-inf"),
    ] {
        assert_eq!(&*format_f64_in_full(value), text.as_bytes());
    }
}
