//! INFO's text.

use super::report::{Field, Sink, Value};
use crate::text::number::format_fixed;

pub struct Text(pub Vec<u8>);

impl Sink for Text {
    fn section(&mut self, name: &str) {
        let gap = if self.0.is_empty() { "" } else { "\r\n" };
        [gap, "# ", name, "\r\n"].into_iter().for_each(|text| self.0.extend(text.as_bytes()));
    }

    fn field(&mut self, Field { name, label, parts }: Field) {
        self.0.extend(name.as_bytes());
        label.into_iter().for_each(|label| self.value(label));
        for (at, &(name, value)) in parts.iter().enumerate() {
            self.0.push(if at == 0 { b':' } else { b',' });
            if !name.is_empty() {
                self.0.extend(name.as_bytes());
                self.0.push(b'=');
            }
            self.value(value);
        }
        self.0.extend(b"\r\n");
    }
}

impl Text {
    fn value(&mut self, value: Value) {
        let (out, mut digits) = (&mut self.0, itoa::Buffer::new());
        match value {
            Value::Unsigned(number) => out.extend(digits.format(number).as_bytes()),
            Value::Signed(number) => out.extend(digits.format(number).as_bytes()),
            Value::Real(number, places) => out.extend(&*format_fixed(number, places)),
            Value::Percent(number) => out.extend(format_fixed(number, 2).iter().chain(b"%")),
            Value::Size(bytes @ ..1024) => out.extend(digits.format(bytes).bytes().chain(*b"B")),
            Value::Size(bytes) => {
                let power = bytes.ilog(1024).min(5);
                out.extend(&*format_fixed(bytes as f64 / (1u64 << (10 * power)) as f64, 2));
                out.push(b"KMGTP"[power as usize - 1]);
            }
            Value::State(word, _) => out.extend(word.as_bytes()),
            // A path or an error's code may hold a line break.
            Value::Text(text) => out
                .extend(text.bytes().map(|it| if matches!(it, b'\r' | b'\n') { b' ' } else { it })),
        }
    }
}

/// A size as INFO shows it.
pub fn human(bytes: usize) -> String {
    let mut text = Text(Vec::new());
    text.value(Value::Size(bytes));
    String::from_utf8(text.0).expect("it is ASCII")
}

#[test]
fn sizes_read_as_in_redis() {
    let sizes = [0, 1023, 1024, 801_392, 25_273_532_416, usize::MAX].map(human);
    assert_eq!(sizes, ["0B", "1023B", "1.00K", "782.61K", "23.54G", "16384.00P"]);
}

#[test]
fn a_field_stays_on_its_line() {
    let (mut text, parts) =
        (Text(Vec::new()), [("a", "x\r\ny".into()), ("b", Value::Real(0.05, 2))]);
    text.field(Field { name: "db", label: Some(3u64.into()), parts: &parts });
    assert_eq!(text.0, b"db3:a=x  y,b=0.05\r\n");
}
