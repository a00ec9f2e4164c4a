//! A native's arguments and errors, worded as Lua's own functions word them.

use super::{Lua, Native, Raised, Value, numbers};

impl<'a> Lua<'a> {
    /// An error message, led by the place in the script.
    #[cold]
    pub fn fail(self, message: impl AsRef<[u8]>) -> Raised {
        self.push_position();
        let text = [self.to_bytes(-1).unwrap_or_default(), message.as_ref()].concat();
        self.pop(1);
        self.fail_bare(text)
    }

    #[cold]
    pub fn fail_bare(self, message: impl AsRef<[u8]>) -> Raised {
        self.push_bytes(message);
        Raised
    }

    #[cold]
    pub fn bad_argument(self, index: i32, reason: &str) -> Raised {
        let name = self.frame(0).and_then(|frame| frame.name).unwrap_or(b"?");
        self.fail(format!("bad argument #{index} to '{}' ({reason})", name.escape_ascii()))
    }

    #[cold]
    fn expected(self, index: i32, wanted: &str) -> Raised {
        self.bad_argument(index, &format!("{wanted} expected, got {}", self.type_name(index)))
    }

    pub fn bytes_argument(self, index: i32) -> Result<&'a [u8], Raised> {
        self.to_bytes(index).ok_or_else(|| self.expected(index, "string"))
    }

    pub fn number_argument(self, index: i32) -> Result<f64, Raised> {
        self.to_number(index).ok_or_else(|| self.expected(index, "number"))
    }

    /// A number cut down to a C `int`.
    pub fn int_argument(self, index: i32) -> Result<i32, Raised> {
        self.number_argument(index).map(|number| numbers::truncate(number) as i32)
    }

    pub fn int_argument_or(self, index: i32, default: i32) -> Result<i32, Raised> {
        if self.get(index) == Value::Nil { Ok(default) } else { self.int_argument(index) }
    }

    pub fn table_argument(self, index: i32) -> Result<(), Raised> {
        if self.get(index) == Value::Table { Ok(()) } else { Err(self.expected(index, "table")) }
    }

    pub fn function_argument(self, index: i32) -> Result<(), Raised> {
        let is_function = self.get(index) == Value::Function;
        if is_function { Ok(()) } else { Err(self.expected(index, "function")) }
    }

    /// Adds functions to the table on top.
    pub fn define(self, natives: &[(&str, Native)]) {
        for &(name, native) in natives {
            self.push_native(native);
            self.set_field(-2, name);
        }
    }

    /// Replaces the top value with a table that holds it as `name`.
    #[inline]
    pub fn wrap_in_field(self, name: &str) {
        self.push_table(0, 1);
        self.insert(-2);
        self.set_field(-2, name);
    }
}
