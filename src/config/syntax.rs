//! How plain values are spelled. The error texts are Redis's.

use std::ffi::OsStr;
use std::fmt::Display;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use crate::text::number::parse_i64;

pub(super) trait Syntax<T> {
    /// Takes the old value because some directives change only a part of it.
    fn read(&self, text: &[u8], value: &mut T) -> Result<(), String>;

    fn write(&self, value: &T) -> Vec<u8>;

    fn is_list(&self) -> bool {
        false
    }
}

pub(super) struct YesNo;

impl Syntax<bool> for YesNo {
    fn read(&self, text: &[u8], value: &mut bool) -> Result<(), String> {
        *value = match text.to_ascii_lowercase().as_slice() {
            b"yes" => true,
            b"no" => false,
            _ => return Err("argument must be 'yes' or 'no'".into()),
        };
        Ok(())
    }

    fn write(&self, value: &bool) -> Vec<u8> {
        if *value { "yes" } else { "no" }.into()
    }
}

/// A number within inclusive bounds.
pub(super) enum Number {
    Int(i128, i128),
    /// An integer that is moved into the bounds rather than refused.
    Clamped(i128, i128),
    /// Bytes, with an optional unit.
    Memory(i128, i128),
    Octal(i128, i128),
}

impl<T: Copy + Display + TryFrom<i128> + TryInto<i128>> Syntax<T> for Number {
    fn read(&self, text: &[u8], value: &mut T) -> Result<(), String> {
        let number = match *self {
            Self::Int(min, max) => within(integer(text)?, min, max)?,
            Self::Clamped(min, max) => within(integer(text)?, 0, i32::MAX.into())?.clamp(min, max),
            Self::Memory(min, max) => {
                within(memory(text).ok_or("argument must be a memory value")?.into(), min, max)?
            }
            Self::Octal(min, max) => {
                let number = i128::from_str_radix(utf8(text)?, 8)
                    .map_err(|_| "argument couldn't be parsed as an octal number")?;
                within(number, min, max).map_err(|_| {
                    format!("argument must be between {min:o} and {max:o} inclusive")
                })?
            }
        };
        *value = T::try_from(number).map_err(|_| "argument is out of range")?;
        Ok(())
    }

    fn write(&self, value: &T) -> Vec<u8> {
        match (self, (*value).try_into()) {
            (Self::Octal(..), Ok(number)) => format!("{number:o}").into(),
            _ => value.to_string().into(),
        }
    }
}

fn integer(text: &[u8]) -> Result<i128, &'static str> {
    parse_i64(text).map(i128::from).ok_or("argument couldn't be parsed into an integer")
}

fn within(number: i128, min: i128, max: i128) -> Result<i128, String> {
    if !(min..=max).contains(&number) {
        return Err(format!("argument must be between {min} and {max} inclusive"));
    }
    Ok(number)
}

/// Reads `1k` as 1000 and `1kb` as 1024. As in Redis, no digits mean zero. A size too large to
/// hold saturates.
pub(super) fn memory(text: &[u8]) -> Option<u64> {
    let (digits, unit) = text.split_at(text.iter().take_while(|b| b.is_ascii_digit()).count());
    let unit: u64 = match unit.to_ascii_lowercase().as_slice() {
        b"" | b"b" => 1,
        b"k" => 1_000,
        b"kb" => 1 << 10,
        b"m" => 1_000_000,
        b"mb" => 1 << 20,
        b"g" => 1_000_000_000,
        b"gb" => 1 << 30,
        _ => return None,
    };
    let append =
        |count: u64, digit: &u8| count.saturating_mul(10).saturating_add((digit - b'0').into());
    Some(digits.iter().fold(0, append).saturating_mul(unit))
}

fn utf8(text: &[u8]) -> Result<&str, &'static str> {
    str::from_utf8(text).map_err(|_| "argument must be UTF-8 text")
}

/// One of a few words, kept as text.
pub(super) struct OneOf(pub &'static str);

impl Syntax<&'static str> for OneOf {
    fn read(&self, text: &[u8], value: &mut &'static str) -> Result<(), String> {
        *value = choose(text, self.0.split(' ').map(|name| (name, name)))?;
        Ok(())
    }

    fn write(&self, value: &&'static str) -> Vec<u8> {
        (*value).into()
    }
}

/// One of a few words, kept as an enum.
pub(super) struct Named<T: 'static>(pub &'static [(&'static str, T)]);

impl<T: Copy + PartialEq> Syntax<T> for Named<T> {
    fn read(&self, text: &[u8], value: &mut T) -> Result<(), String> {
        *value = choose(text, self.0.iter().copied())?;
        Ok(())
    }

    fn write(&self, value: &T) -> Vec<u8> {
        self.0.iter().find(|(_, choice)| choice == value).expect("every choice is named").0.into()
    }
}

pub(super) fn choose<T>(
    text: &[u8],
    choices: impl Iterator<Item = (&'static str, T)> + Clone,
) -> Result<T, String> {
    let found = choices.clone().find(|(name, _)| text.eq_ignore_ascii_case(name.as_bytes()));
    found.map(|(_, choice)| choice).ok_or_else(|| {
        let names: Vec<_> = choices.map(|(name, _)| name).collect();
        format!("argument(s) must be one of the following: {}", names.join(", "))
    })
}

/// Any bytes.
pub(super) struct Text;

impl Syntax<Vec<u8>> for Text {
    fn read(&self, text: &[u8], value: &mut Vec<u8>) -> Result<(), String> {
        *value = text.into();
        Ok(())
    }

    fn write(&self, value: &Vec<u8>) -> Vec<u8> {
        value.clone()
    }
}

/// A place on disk. The empty path stands for none.
pub(super) enum Location {
    Path,
    /// A name without a directory, for the directive given.
    FileName(&'static str),
    /// Relative to the old value, since Redis changes directory as it reads each one.
    Directory,
}

impl Syntax<PathBuf> for Location {
    fn read(&self, text: &[u8], value: &mut PathBuf) -> Result<(), String> {
        let path = OsStr::from_bytes(text);
        match self {
            Self::FileName(name) if text.is_empty() => {
                return Err(format!("{name} can't be empty"));
            }
            Self::FileName(name) if text.contains(&b'/') || text.contains(&b'\\') => {
                return Err(format!("{name} can't be a path, just a filename"));
            }
            Self::Directory if text.is_empty() => return Err("No such file or directory".into()),
            Self::Directory => *value = value.join(path),
            _ => *value = path.into(),
        }
        Ok(())
    }

    fn write(&self, value: &PathBuf) -> Vec<u8> {
        value.as_os_str().as_bytes().into()
    }
}

/// Words separated by spaces, read by a function of their own.
pub(super) struct List<T>(pub fn(&[&str], &mut T) -> Result<(), String>);

impl<T: Display> Syntax<T> for List<T> {
    fn read(&self, text: &[u8], value: &mut T) -> Result<(), String> {
        self.0(&utf8(text)?.split_ascii_whitespace().collect::<Vec<_>>(), value)
    }

    fn write(&self, value: &T) -> Vec<u8> {
        value.to_string().into()
    }

    fn is_list(&self) -> bool {
        true
    }
}
