//! The manifest of a multi-part AOF: a line for each file, such as
//! `file appendonly.aof.1.incr.aof seq 1 type i`.

use std::ffi::OsString;
use std::fmt;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use crate::text::{number, words};

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Manifest {
    pub base: Option<Part>,
    /// Files that a rewrite has replaced, and that wait to be deleted.
    pub history: Vec<Part>,
    /// In the order they are replayed.
    pub increments: Vec<Part>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    /// A name in the manifest's own directory.
    pub name: PathBuf,
    pub seq: u64,
    /// Further names and values, such as Redis's `startoffset`. Servers skip any they do not know.
    pub extras: Vec<(Vec<u8>, Vec<u8>)>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {reason}")]
pub struct ManifestError {
    pub line: usize,
    pub reason: &'static str,
}

fn with_suffix(appendfilename: &Path, suffix: &str) -> PathBuf {
    let mut name = appendfilename.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

pub fn manifest_name(appendfilename: &Path) -> PathBuf {
    with_suffix(appendfilename, ".manifest")
}

impl Part {
    pub fn new(name: PathBuf, seq: u64) -> Self {
        Self { name, seq, extras: Vec::new() }
    }

    fn after(last: Option<&Self>, appendfilename: &Path, ending: &str) -> Self {
        let seq = last.map_or(1, |last| last.seq + 1);
        Self::new(with_suffix(appendfilename, &format!(".{seq}.{ending}")), seq)
    }

    pub fn extra(&self, name: &str) -> Option<&[u8]> {
        let mut extras = self.extras.iter();
        extras.find(|extra| extra.0.eq_ignore_ascii_case(name.as_bytes())).map(|it| &it.1[..])
    }

    /// A line's part and its type.
    fn parse(line: &[u8]) -> Result<(Self, Vec<u8>), &'static str> {
        let malformed = "Invalid AOF manifest file format: a line needs a file, a seq and a type";
        let words = words::split(line).ok_or(malformed)?;
        let pairs = match words.as_chunks() {
            ([], []) => return Err("Invalid AOF manifest file format: the line is blank"),
            (pairs, []) => pairs.iter().cloned(),
            _ => return Err(malformed),
        };
        let mut extras: Vec<_> = pairs.map(|[name, value]| (name, value)).collect();
        let mut take = |name: &[u8]| {
            let found = extras.extract_if(.., |extra| extra.0.eq_ignore_ascii_case(name)).last();
            found.map(|(_, value)| value).ok_or(malformed)
        };
        let (name, seq, kind) = (take(b"file")?, take(b"seq")?, take(b"type")?);
        let seq = number::parse_i64(&seq).filter(|&seq| seq > 0).ok_or(malformed)?;
        let name = PathBuf::from(OsString::from_vec(name));
        if name.file_name() != Some(name.as_os_str()) {
            return Err("File can't be a path, just a filename");
        }
        Ok((Self { name, seq: seq as u64, extras }, kind))
    }
}

impl Manifest {
    pub fn parse(text: &[u8]) -> Result<Self, ManifestError> {
        let mut manifest = Self::default();
        let text = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
        for (line, bytes) in (1..).zip(text.split_inclusive(|&byte| byte == b'\n')) {
            if !bytes.starts_with(b"#") {
                manifest.add(bytes).map_err(|reason| ManifestError { line, reason })?;
            }
        }
        if manifest == Self::default() {
            return Err(ManifestError { line: 1, reason: "Found an empty AOF manifest" });
        }
        Ok(manifest)
    }

    fn add(&mut self, line: &[u8]) -> Result<(), &'static str> {
        let (part, kind) = Part::parse(line)?;
        match &kind[..] {
            b"b" if self.base.is_some() => return Err("Found duplicate base file information"),
            b"b" => self.base = Some(part),
            b"h" => self.history.push(part),
            b"i" if self.increments.last().is_some_and(|last| last.seq >= part.seq) => {
                return Err("Found a non-monotonic sequence number");
            }
            b"i" => self.increments.push(part),
            _ => return Err("Unknown AOF file type"),
        }
        Ok(())
    }

    /// The files that hold the data, in the order they are loaded.
    pub fn paths(&self, directory: &Path) -> Vec<PathBuf> {
        self.base.iter().chain(&self.increments).map(|part| directory.join(&part.name)).collect()
    }

    /// The name and number of the next base, an RDB. It is not added.
    pub fn next_base(&self, appendfilename: &Path) -> Part {
        Part::after(self.base.as_ref(), appendfilename, "base.rdb")
    }

    /// The name and number of the next increment. It is not added.
    pub fn next_increment(&self, appendfilename: &Path) -> Part {
        Part::after(self.increments.last(), appendfilename, "incr.aof")
    }
}

/// The file's text.
impl fmt::Display for Manifest {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let word = words::quote_if_needed;
        let kinds = [('b', self.base.as_slice()), ('h', &self.history), ('i', &self.increments)];
        for (kind, parts) in kinds {
            for Part { name, seq, extras } in parts {
                write!(out, "file {} seq {seq} type {kind}", word(name.as_os_str().as_bytes()))?;
                for (name, value) in extras {
                    write!(out, " {} {}", word(name), word(value))?;
                }
                writeln!(out)?;
            }
        }
        Ok(())
    }
}
