//! Reading and replacing the text files that configure the server.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::Path;

use crate::text::words;

/// Far above any real file, so that naming a data file or a device by mistake fails at once.
const MAX_FILE_BYTES: u64 = 16 << 20;

/// Gives the text without any byte order mark.
pub fn read_text(source: impl Read) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    source.take(MAX_FILE_BYTES + 1).read_to_end(&mut text)?;
    if text.len() as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other("a configuration file may hold at most 16 MiB"));
    }
    if text.contains(&0) {
        return Err(io::Error::other("it is binary or UTF-16; save it as UTF-8 text"));
    }
    Ok(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text).into())
}

/// Each line that is neither blank nor a comment, with its number.
pub fn lines(text: &[u8]) -> impl Iterator<Item = (usize, Result<&[u8], &'static str>)> {
    (1..).zip(text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii)).filter_map(|(at, line)| {
        if line.contains(&b'\r') {
            return Some((at, Err("lines end in CR alone; save the file with LF or CRLF")));
        }
        says_something(line).then_some((at, Ok(line)))
    })
}

pub(super) fn says_something(line: &[u8]) -> bool {
    !matches!(line.trim_ascii_start(), [] | [b'#', ..])
}

/// A line that reads back as these words. Only those that need quotes get them.
pub(super) fn spell(directive: &str, values: &[impl AsRef<[u8]>]) -> String {
    let words = values.iter().map(|word| words::quote_if_needed(word.as_ref()));
    words.fold(directive.into(), |line, word| line + " " + &word)
}

/// Puts `text` in the file that `path` leads to, so that a crash leaves the old text or the new.
/// The file keeps those of its permissions that are in `mode_mask`. A new one is private.
pub fn replace_file(path: &Path, text: &[u8], mode_mask: u32) -> io::Result<()> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let draft_path = path.with_added_extension(format!("{:08x}.tmp", fastrand::u32(..)));
    let mut draft = File::options().write(true).create_new(true).mode(0o600).open(&draft_path)?;
    let mut publish = || {
        if let Ok(old) = fs::metadata(&path) {
            // Only root may give a file away. Any other group must not inherit the old one's rights.
            let kept_group = fchown(&draft, None, Some(old.gid())).is_ok();
            _ = fchown(&draft, Some(old.uid()), None);
            let mode = old.mode() & mode_mask & if kept_group { 0o777 } else { 0o707 };
            draft.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(mode))?;
        }
        draft.write_all(text)?;
        draft.sync_all()?;
        fs::rename(&draft_path, &path)
    };
    publish().inspect_err(|_| _ = fs::remove_file(&draft_path))?;
    File::open(path.parent().expect("a file has a folder"))?.sync_all()
}
