//! What DUMP returns and RESTORE takes: a body, then its version and a checksum.

use super::format::opcode;
use super::read::Cursor;
use super::{Checksum, Decoder, Encoder, Error, Fault, Version};
use crate::value::{Value, View};

const VERSION_LEN: usize = 2;
const CHECKSUM_LEN: usize = 8;

fn seal(mut body: Vec<u8>, version: Version) -> Vec<u8> {
    body.extend(version.0.to_le_bytes());
    body.extend(Checksum::of(&body).bytes());
    body
}

pub fn of_value(value: View, compress: bool) -> Vec<u8> {
    let room = if let View::String(_) = value { value.size() } else { value.size() * 32 };
    let (mut encoder, mut body) = (Encoder::new(compress), Vec::with_capacity(room.min(8192) + 32));
    encoder.value(&mut body, value);
    seal(body, encoder.version())
}

/// The payload of FUNCTION DUMP.
pub fn of_functions<'a>(sources: impl IntoIterator<Item = &'a [u8]>, compress: bool) -> Vec<u8> {
    let (mut encoder, mut body) = (Encoder::new(compress), Vec::new());
    sources.into_iter().for_each(|source| encoder.function(&mut body, source));
    seal(body, Version::FUNCTIONS)
}

/// A payload whose version is known.
pub struct Payload<'a> {
    body: &'a [u8],
    version: Version,
}

impl<'a> Payload<'a> {
    pub fn open(bytes: &'a [u8], check_sum: bool) -> Result<Self, Error> {
        let fail = |fault| Error::at(bytes.len() as u64, fault);
        let cut = || fail(Fault::Truncated);
        let (summed, sum) = bytes.split_last_chunk::<CHECKSUM_LEN>().ok_or_else(cut)?;
        let (body, version) = summed.split_last_chunk::<VERSION_LEN>().ok_or_else(cut)?;
        let version = Version(u16::from_le_bytes(*version)).known().map_err(fail)?;
        if check_sum && !Checksum::of(summed).agrees_with(sum) {
            return Err(fail(Fault::Checksum));
        }
        Ok(Self { body, version })
    }

    /// Its value in a payload that both Redis and Valkey take, if it is not one and there is one.
    pub fn in_common_form(&self, value: View, compress: bool) -> Option<Vec<u8>> {
        let is_common = |payload: &Vec<u8>| {
            Payload::open(payload, false).is_ok_and(|it| it.version <= Version::COMMON)
        };
        (self.version > Version::COMMON).then(|| of_value(value, compress)).filter(is_common)
    }

    /// The value, unless it is an empty collection.
    pub fn value(&self, decoder: &'a mut Decoder) -> Result<Option<Value<'a>>, Error> {
        let mut cursor = Cursor::new(self.body);
        let value = cursor.byte().and_then(|tag| {
            let layout = cursor.layout(tag, self.version.dialect())?;
            decoder.value(layout, &mut cursor)
        });
        value.map_err(|fault| Error::at(cursor.position() as u64, fault))
    }

    /// The source of each function library.
    pub fn functions(&self) -> Result<Vec<Vec<u8>>, Error> {
        let (mut cursor, mut sources) = (Cursor::new(self.body), Vec::new());
        while let Ok(first) = cursor.byte() {
            let source = match first {
                opcode::FUNCTION => cursor.text(),
                other => Err(Fault::UnknownType(other)),
            };
            let source = source.map_err(|fault| Error::at(cursor.position() as u64, fault))?;
            sources.push(source.to_vec());
        }
        Ok(sources)
    }
}
