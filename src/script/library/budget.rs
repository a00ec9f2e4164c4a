//! A bound on writing out a Lua value. Tables and strings can be shared, so sixty small tables can
//! stand for more output than any machine holds, and no script can be killed while that is written.

use crate::script::lua::Lua;

pub const EXCEEDED: &str = "the value repeats its tables or strings too often to be written out";

/// Any value may cost this much, and more in proportion to Lua's memory, so that only sharing can
/// exhaust the budget.
const BASE: usize = 512 << 20;
const PER_BYTE_HELD: usize = 16;
/// What visiting a value costs, besides its bytes.
const PER_VALUE: usize = 64;

#[derive(Default)]
pub struct Budget {
    values: usize,
}

impl Budget {
    /// Counts one more value, after `written` bytes, and says whether to go on.
    #[inline]
    pub fn allows_another(&mut self, lua: Lua, written: usize) -> bool {
        self.values += 1;
        let cost = written + self.values * PER_VALUE;
        cost <= BASE || cost - BASE <= lua.memory() * PER_BYTE_HELD
    }
}
