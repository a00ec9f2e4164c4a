//! Loitsch's Grisu2: decimal digits that read back as the same double.
//!
//! Redis prints these digits. For about one double in a thousand they are not the shortest or the
//! nearest (1e23 is 9999999999999999e7), so an exact algorithm such as Ryu would not match it.

use std::f64::consts::LOG10_2;
use std::ops::RangeInclusive;
use std::sync::OnceLock;

use rustc_apfloat::Float;
use rustc_apfloat::ieee::X87DoubleExtended;

/// The number `digits * 10^exponent`.
pub(super) struct Decimal {
    pub digits: u64,
    pub exponent: i32,
}

/// The number `bits * 2^exponent`.
#[derive(Clone, Copy)]
struct Binary {
    bits: u64,
    exponent: i32,
}

/// Converts a positive, finite double.
pub(super) fn to_decimal(value: f64) -> Decimal {
    const HIDDEN_BIT: u64 = 1 << 52;
    let fraction = value.to_bits() % HIDDEN_BIT;
    let (bits, exponent) = match (value.to_bits() / HIDDEN_BIT) as i32 {
        0 => (fraction, -1074),
        biased => (fraction | HIDDEN_BIT, biased - 1075),
    };
    // In quarters of the last place, since the gap below a power of two is half as wide.
    let middle = 4 * bits;
    let (low, high) = (middle - if bits == HIDDEN_BIT { 1 } else { 2 }, middle + 2);
    let shift = high.leading_zeros();
    let exponent = exponent - 2 - shift as i32;

    let (power, power_exponent) = scaling_power(exponent);
    let scale =
        |bits: u64| ((u128::from(bits << shift) * u128::from(power.bits) + (1 << 63)) >> 64) as u64;
    let point = -(exponent + power.exponent + 64) as u32;
    // Scaling errs by up to one unit, so only the narrowed interval is safe.
    let found = shortest_within(scale(low) + 1, scale(middle), scale(high) - 1, point);
    Decimal { exponent: found.exponent - power_exponent, ..found }
}

/// A power of ten, and its decimal exponent, that gives a 64-bit number with this binary exponent
/// an integer part of at most 32 bits.
fn scaling_power(exponent: i32) -> (Binary, i32) {
    const FIRST: i32 = -348;
    const STEP: i32 = 8;
    const COUNT: i32 = 87;
    const TARGET: RangeInclusive<i32> = -60..=-32;
    static POWERS: [OnceLock<Binary>; COUNT as usize] = [const { OnceLock::new() }; _];

    // Where two powers would do, the search meets the smaller one first.
    let estimate = (f64::from(-exponent - COUNT) * LOG10_2) as i32;
    ((estimate - FIRST) / STEP..COUNT)
        .map(|index| {
            let decimal = FIRST + STEP * index;
            (*POWERS[index as usize].get_or_init(|| power_of_ten(decimal)), decimal)
        })
        .find(|(power, _)| TARGET.contains(&(exponent + power.exponent + 64)))
        .expect("the powers cover every double")
}

fn power_of_ten(exponent: i32) -> Binary {
    let power: X87DoubleExtended = format!("1e{exponent}").parse().expect("a valid number");
    Binary { bits: power.to_bits() as u64, exponent: power.ilogb() - 63 }
}

/// The fewest digits that lie between `low` and `high`, moved as near `middle` as they go. All
/// three are fixed-point numbers with `point` fractional bits.
fn shortest_within(low: u64, middle: u64, high: u64, point: u32) -> Decimal {
    let one = 1u64 << point;
    let (mut width, mut to_middle) = (high - low, high - middle);
    let (mut digits, mut exponent) = (high >> point, 0);
    // What `digits` leaves of `high`, and the worth of its last digit.
    let (mut rest, mut unit) = (high % one, one);
    while digits >= 10 && rest + digits % 10 * unit <= width {
        rest += digits % 10 * unit;
        (digits, exponent, unit) = (digits / 10, exponent + 1, unit * 10);
    }
    while rest > width {
        (rest, width, to_middle) = (rest * 10, width * 10, to_middle * 10);
        (digits, exponent, rest) = (digits * 10 + (rest >> point), exponent - 1, rest % one);
    }
    while rest < to_middle
        && width - rest >= unit
        && (rest + unit).abs_diff(to_middle) < to_middle - rest
    {
        (digits, rest) = (digits - 1, rest + unit);
    }
    Decimal { digits, exponent }
}
