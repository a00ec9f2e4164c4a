//! A snapshot's file: written aside, synced, renamed, and its folder synced.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::num::NonZeroU64;
use std::ops::Range;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Advice, fadvise};

use super::{Aux, encode_long_string};
use crate::config::Config;
use crate::keyspace::snapshot::Piece;
use crate::rdb::{self, Checksum, Encoder, HEADER_LEN, Version};

const DRAFT_PREFIX: &str = "temp-skerry-";
/// How much is written before the kernel is told to start on it, so that the sync is short.
const WRITE_BACK_LEN: u64 = 4 << 20;
const COPY_LEN: u64 = 1 << 20;

/// A name for a file that is to become `path`.
pub fn draft_path(path: &Path) -> PathBuf {
    path.with_file_name(format!("{DRAFT_PREFIX}{:016x}.rdb", fastrand::u64(..)))
}

/// Removes the drafts that a killed server left. A live server's are locked.
fn remove_stale_drafts(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)?.flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(DRAFT_PREFIX.as_bytes())
            && File::open(entry.path()).is_ok_and(|file| file.try_lock().is_ok())
        {
            remove_draft(&entry.path());
        }
    }
    Ok(())
}

pub fn remove_draft(path: &Path) {
    match fs::remove_file(path) {
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
            log::warn!("Cannot remove {}: {cause}", path.display());
        }
        _ => {}
    }
}

fn create(path: &Path) -> io::Result<File> {
    let file = File::options().read(true).write(true).create_new(true).mode(0o600).open(path)?;
    file.lock()?;
    Ok(file)
}

fn folder_of(path: &Path) -> &Path {
    path.parent().expect("a snapshot's path is absolute")
}

pub struct Draft {
    path: PathBuf,
    body: Body,
    encoder: Encoder,
    version: Version,
    /// The large value that the file ends in the middle of.
    open_value: Option<u64>,
    spill: Option<Spill>,
}

struct Body {
    file: File,
    checksum: Option<Checksum>,
    len: u64,
    written_back: u64,
}

/// A nameless file for what arrives in the middle of a large value. It is copied over at the end.
struct Spill {
    file: File,
    len: u64,
    /// Where each large value's parts are, and under `None`, whole keys.
    runs: BTreeMap<Option<u64>, Vec<Range<u64>>>,
}

impl Draft {
    pub fn create(path: &Path, config: &Config) -> io::Result<Self> {
        remove_stale_drafts(folder_of(path))?;
        let mut file = create(path)?;
        file.write_all(&[0; HEADER_LEN])?;
        let checksum = config.rdbchecksum.then(Checksum::default);
        Ok(Self {
            path: path.to_owned(),
            body: Body { file, checksum, len: HEADER_LEN as u64, written_back: 0 },
            encoder: Encoder::new(config.rdbcompression),
            version: Version::OLDEST,
            open_value: None,
            spill: None,
        })
    }

    pub fn add_aux(&mut self, aux: &Aux) -> io::Result<()> {
        let bytes = aux.encode(&mut self.encoder);
        self.put(None, &bytes)
    }

    pub fn add(&mut self, piece: Piece) -> io::Result<()> {
        match piece {
            Piece::Keys(bytes, version) => {
                self.version = self.version.max(version);
                self.put(None, &bytes)
            }
            string @ Piece::String { .. } => encode_long_string(string, &mut self.encoder)
                .try_for_each(|bytes| self.put(None, &bytes)),
            Piece::Part { value, bytes, version, is_last } => {
                self.version = self.version.max(version);
                if !self.spill.as_ref().is_some_and(|spill| spill.runs.contains_key(&Some(value))) {
                    self.open_value.get_or_insert(value);
                }
                self.put(Some(value), &bytes)?;
                self.open_value.take_if(|open| is_last && *open == value);
                Ok(())
            }
            Piece::Pause(_) | Piece::End => Ok(()),
        }
    }

    fn put(&mut self, value: Option<u64>, bytes: &[u8]) -> io::Result<()> {
        if value == self.open_value {
            return self.body.append(bytes);
        }
        let spill = match &mut self.spill {
            Some(spill) => spill,
            none => {
                let path = draft_path(&self.path);
                let file = create(&path)?;
                fs::remove_file(path)?;
                none.insert(Spill { file, len: 0, runs: BTreeMap::new() })
            }
        };
        spill.file.write_all(bytes)?;
        let start = spill.len;
        spill.len += bytes.len() as u64;
        spill.runs.entry(value).or_default().push(start..spill.len);
        Ok(())
    }

    /// Completes the file and syncs it.
    pub fn seal(mut self) -> io::Result<Sealed> {
        if let Some(Spill { file, runs, .. }) = self.spill {
            let mut buffer = vec![0; COPY_LEN as usize];
            for run in runs.into_values().flatten() {
                for start in run.clone().step_by(buffer.len()) {
                    let bytes = &mut buffer[..COPY_LEN.min(run.end - start) as usize];
                    file.read_exact_at(bytes, start)?;
                    self.body.append(bytes)?;
                }
            }
        }
        let (version, mut file) = (self.version.max(self.encoder.version()), self.body.file);
        file.write_all(&rdb::footer(version, self.body.checksum))?;
        file.write_all_at(&rdb::header(version), 0)?;
        file.sync_all()?;
        Ok(Sealed { path: self.path, _lock: file })
    }
}

impl Body {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all(bytes)?;
        if let Some(checksum) = &mut self.checksum {
            checksum.update(bytes);
        }
        self.len += bytes.len() as u64;
        let waiting = self.len - self.written_back;
        if waiting >= WRITE_BACK_LEN {
            // On dirty pages, this advice starts write-back and does not wait for it.
            fadvise(&self.file, self.written_back, NonZeroU64::new(waiting), Advice::DontNeed)?;
            self.written_back = self.len;
        }
        Ok(())
    }
}

/// A snapshot that another server made. It is removed unless it is published.
pub struct Foreign {
    path: PathBuf,
    body: Body,
}

impl Foreign {
    pub fn create(folder: &Path) -> io::Result<Self> {
        remove_stale_drafts(folder)?;
        let path = draft_path(&folder.join(DRAFT_PREFIX));
        let body = Body { file: create(&path)?, checksum: None, len: 0, written_back: 0 };
        Ok(Self { path, body })
    }

    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.body.append(bytes)
    }

    /// Puts the first `len` bytes in place.
    pub fn publish(self, len: u64, path: &Path) -> io::Result<()> {
        self.body.file.set_len(len)?;
        self.body.file.sync_all()?;
        Sealed { path: self.path.clone(), _lock: self.body.file.try_clone()? }.publish(path)
    }
}

impl Drop for Foreign {
    fn drop(&mut self) {
        remove_draft(&self.path);
    }
}

pub struct Sealed {
    path: PathBuf,
    _lock: File,
}

impl Sealed {
    pub fn publish(self, path: &Path) -> io::Result<()> {
        fs::rename(self.path, path)?;
        File::open(folder_of(path))?.sync_all()
    }
}
