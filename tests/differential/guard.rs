//! Keeps commands, however mangled, away from what cannot be compared: races with the clock,
//! endless waits, huge replies and orders that Redis leaves open.

use fastrand::Rng;

use crate::pools;
use crate::template::Args;

#[derive(Clone, Copy)]
pub enum Guard {
    None,
    /// The third word is a relative TTL, in a unit of which this many make a second.
    Ttl(i64),
    TimeoutFirst,
    TimeoutLast,
    /// Only commands that pass this are sent.
    Only(fn(&Args) -> bool),
}

pub const SECONDS: i64 = 1;
pub const MILLIS: i64 = 1000;

impl Guard {
    /// Adjusts a command, which is the round's `serial`th. Returns whether it may be sent.
    pub fn admit(self, args: &mut Args, serial: usize, rng: &mut Rng) -> bool {
        let timeout_at = match self {
            Self::TimeoutFirst => 1,
            Self::TimeoutLast => args.len() - 1,
            Self::Only(allowed) if !allowed(args) => return false,
            _ => 0,
        };
        if (1..args.len()).contains(&timeout_at) {
            args[timeout_at] = pools::draw("timeout", 0, rng);
        }
        self.space_out_ttls(args, serial, rng);
        true
    }

    /// Makes each relative TTL long, and far from every other, so that neither expiry nor GT
    /// and LT depend on when a server ran the command.
    fn space_out_ttls(self, args: &mut Args, serial: usize, rng: &mut Rng) {
        for at in 1..args.len() {
            let unit = match (self, &args[at - 1].to_ascii_uppercase()[..]) {
                (Self::Ttl(unit), _) if at == 2 => unit,
                (_, b"EX") => SECONDS,
                (_, b"PX") => MILLIS,
                _ => continue,
            };
            let Some(ttl @ 1..) = integer(&args[at]) else { continue };
            let base = if ttl < 1 << 40 { rng.i64(1..100) * 1_000_000 * unit } else { ttl };
            args[at] = base.saturating_add(serial as i64 * 1000 * unit).to_string().into();
        }
    }
}

/// The value of an argument that Redis would take as an integer.
pub fn integer(arg: &[u8]) -> Option<i64> {
    let value: i64 = str::from_utf8(arg).ok()?.parse().ok()?;
    (value.to_string().as_bytes() == arg).then_some(value)
}

pub fn has_word(args: &Args, word: &str) -> bool {
    args.iter().any(|arg| arg.eq_ignore_ascii_case(word.as_bytes()))
}

/// A negative count asks for that many picks.
pub fn few_picks(args: &Args) -> bool {
    args.get(2).and_then(|count| integer(count)).is_none_or(|n| n > -1000 || n == i64::MIN)
}

/// Only a cursor of 0, or one that is no number, means the same to two servers.
pub fn portable_cursor<const AT: usize>(args: &Args) -> bool {
    args.get(AT).is_none_or(|cursor| cursor == b"0" || !cursor.iter().any(u8::is_ascii_digit))
}
