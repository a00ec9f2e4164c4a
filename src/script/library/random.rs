//! `math.random`, on POSIX's `lrand48` generator, so that a seed gives what it gives in Redis.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::script::lua::{Lua, Native, Returns};

pub const NATIVES: &[(&str, Native)] = &[("random", random), ("randomseed", seed)];

/// Only one script runs at a time.
static STATE: AtomicU64 = AtomicU64::new(0x1234_ABCD_330E);

fn seed(lua: Lua) -> Returns {
    STATE.store(u64::from(lua.int_argument(1)?.cast_unsigned()) << 16 | 0x330E, Relaxed);
    Ok(0)
}

fn next_fraction() -> f64 {
    let state = STATE.load(Relaxed).wrapping_mul(0x5_DEEC_E66D).wrapping_add(11) % (1 << 48);
    STATE.store(state, Relaxed);
    f64::from((state >> 17) as i32 % i32::MAX) / f64::from(i32::MAX)
}

fn random(lua: Lua) -> Returns {
    let fraction = next_fraction();
    let (least, most) = match lua.top() {
        0 => {
            lua.push_number(fraction);
            return Ok(1);
        }
        1 => (1, lua.int_argument(1)?),
        2 => (lua.int_argument(1)?, lua.int_argument(2)?),
        _ => return Err(lua.fail("wrong number of arguments")),
    };
    if least > most {
        return Err(lua.bad_argument(lua.top(), "interval is empty"));
    }
    let (least, most) = (f64::from(least), f64::from(most));
    lua.push_number((fraction * (most - least + 1.0)).floor() + least);
    Ok(1)
}
