//! Rewriting an RDB file in the lowest version that one server or the other loads.

use std::fs;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use skerry::rdb::{self, Checksum, Dialect, Encoder, Note};
use tempfile::NamedTempFile;

use crate::input::{self, Item};

const WRITE_LEN: usize = 1 << 20;
const HOLDS_COMMANDS: &str = "it is an AOF; only RDB files can be converted";

pub fn run(source: &Path, target: &Path, dialect: Dialect) -> Result<String> {
    let named = || input::name(target);
    ensure!(!target.exists(), "{} exists already", target.display());
    let opened = fs::File::open(source).with_context(|| input::name(source))?;
    let permissions = opened.metadata()?.permissions();
    let old = rdb::Reader::new(opened, true).with_context(|| input::name(source))?.version();

    let mut file = NamedTempFile::new_in(input::directory_of(target)).with_context(named)?;
    file.write_all(&[0; rdb::HEADER_LEN])?;
    let (mut encoder, mut checksum) =
        (Encoder::new(true).with_dialect(dialect), Checksum::default());
    let keys = copy(source, &mut encoder, |bytes| {
        checksum.update(bytes);
        file.write_all(bytes).with_context(named)
    })?;
    let new = encoder.version();
    file.write_all(&rdb::footer(new, Some(checksum)))?;
    file.as_file().write_all_at(&rdb::header(new), 0)?;
    file.as_file().set_permissions(permissions)?;
    input::sync_new(&file.persist_noclobber(target).with_context(named)?, target)?;
    Ok(format!("Wrote {}. Keys: {keys}, RDB version: {} (was {})", target.display(), new.0, old.0))
}

/// Encodes all that lies between the header and the footer, and returns the number of keys.
fn copy(
    source: &Path,
    encoder: &mut Encoder,
    mut write: impl FnMut(&[u8]) -> Result<()>,
) -> Result<usize> {
    let (mut buffer, mut db, mut keys) = (Vec::new(), None, 0);
    let torn = input::read(&[source.to_owned()], |item| {
        let out = &mut buffer;
        match item {
            Item::Note(Note::Aux { name, value }) => encoder.aux(out, name, value),
            Item::Note(Note::Function(source)) => encoder.function(out, source),
            Item::Key(record, value) => {
                if db.replace(record.db) != Some(record.db) {
                    encoder.select(out, record.db);
                }
                if let Some(usage) = record.usage {
                    encoder.usage(out, usage);
                }
                encoder.key(out, record.key, record.deadline, value.view());
                keys += 1;
            }
            Item::Commands(..) => bail!(HOLDS_COMMANDS),
        }
        if out.len() < WRITE_LEN { Ok(()) } else { write(out.drain(..).as_slice()) }
    })?;
    ensure!(torn.is_none(), "{}: {HOLDS_COMMANDS}", source.display());
    write(&buffer).map(|()| keys)
}
