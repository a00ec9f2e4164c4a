//! Which of two data files is the newer. Each records a position: an ID that stays with a data set
//! for life, and an offset that grows with every change to it.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::Context;
use xxhash_rust::xxh3::xxh3_128;

use super::aof::if_found;
use super::snapshot::Aux;
use crate::rdb;
use crate::text::number;

const ID: &str = "skerry-history";
const OFFSET: &str = "skerry-offset";
/// A snapshot's fields are within this many bytes of its start.
const HEAD_LEN: u64 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub id: u128,
    /// 0 only before the first change.
    pub offset: u64,
}

impl Position {
    pub fn fresh() -> Self {
        Self { id: fastrand::u128(..), offset: 0 }
    }

    pub fn after(self, bytes: u64) -> Self {
        Self { offset: self.offset.saturating_add(bytes), ..self }
    }

    /// Names and values, for a snapshot or a manifest.
    pub fn fields(self) -> Vec<(Vec<u8>, Vec<u8>)> {
        let fields = [(ID, format!("{:032x}", self.id)), (OFFSET, self.offset.to_string())];
        fields.map(|(name, value)| (name.into(), value.into())).into()
    }

    pub fn is_field(name: &[u8]) -> bool {
        [ID, OFFSET].iter().any(|field| name.eq_ignore_ascii_case(field.as_bytes()))
    }

    pub fn read<'a>(field: impl Fn(&str) -> Option<&'a [u8]>) -> Option<Self> {
        let text = |name| str::from_utf8(field(name)?).ok();
        let id = u128::from_str_radix(text(ID)?, 16).ok()?;
        Some(Self { id, offset: text(OFFSET)?.parse().ok()? })
    }
}

/// Where a snapshot's data is in a replication stream. The fields are Redis's.
#[derive(Clone, Copy)]
pub struct StreamPosition {
    pub id: [u8; 40],
    pub offset: u64,
    /// The database that the stream has selected there.
    pub db: usize,
}

impl StreamPosition {
    pub const DB: &str = "repl-stream-db";

    pub fn add_to(self, aux: &mut Aux) {
        aux.add(Self::DB, self.db);
        aux.add("repl-id", self.id.escape_ascii());
        aux.add("repl-offset", self.offset);
    }

    /// Reads an offset that leaves the stream room to grow in 63 bits.
    pub fn offset(text: &[u8]) -> Option<u64> {
        number::parse_u64(text).filter(|&offset| offset < 1 << 62)
    }

    fn read(aux: &Aux) -> Option<Self> {
        Some(Self {
            id: aux.get("repl-id")?.try_into().ok()?,
            offset: Self::offset(aux.get("repl-offset")?)?,
            db: number::parse_u64(aux.get(Self::DB)?)? as usize,
        })
    }
}

#[derive(Clone, Copy)]
pub struct DumpOrigin {
    pub stream: Option<StreamPosition>,
    pub position: Position,
    /// Another server wrote it, so it starts a history that is named after its contents.
    pub is_foreign: bool,
}

impl DumpOrigin {
    /// There is none if there is no dump.
    pub fn read(path: &Path) -> anyhow::Result<Option<Self>> {
        let Some(file) = if_found(File::open(path), path)? else { return Ok(None) };
        Self::of_file(&file).map(Some).with_context(|| format!("cannot load {}", path.display()))
    }

    fn of_file(file: &File) -> anyhow::Result<Self> {
        let (mut ends, len) = (Vec::new(), file.metadata()?.len());
        file.take(HEAD_LEN).read_to_end(&mut ends)?;
        let aux = Aux { fields: rdb::leading_fields(&ends), ..Aux::default() };
        let stream = StreamPosition::read(&aux);
        if let Some(position) = Position::read(|name| aux.get(name)) {
            return Ok(Self { stream, position, is_foreign: false });
        }
        // The start has the time of the save, and the end a checksum of all the rest.
        let mut tail = vec![0; len.min(HEAD_LEN) as usize];
        file.read_exact_at(&mut tail, len.saturating_sub(HEAD_LEN))?;
        ends.extend(tail.into_iter().chain(len.to_le_bytes()));
        Ok(Self { stream, position: Position { id: xxh3_128(&ends), offset: 1 }, is_foreign: true })
    }
}
