//! Keeps two servers from writing the same data files.
//!
//! The files are replaced by renaming, so they cannot carry a lock themselves. Each name stands
//! for one byte of its directory instead, which leaves nothing behind on disk.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use xxhash_rust::xxh3::xxh3_64;

use crate::sync::lock;

static HELD: Mutex<BTreeMap<PathBuf, File>> = Mutex::new(BTreeMap::new());

/// Reserves a name in a directory until the process ends.
pub fn claim(directory: &Path, name: &Path) -> io::Result<()> {
    let (mut held, path) = (lock(&HELD), directory.canonicalize()?.join(name));
    if held.contains_key(&path) {
        return Ok(());
    }
    let (directory, byte) = (File::open(directory)?, xxh3_64(name.as_os_str().as_bytes()) >> 2);
    // A directory takes only shared locks, so each server takes one and then looks for another's.
    control(&directory, libc::F_OFD_SETLK, libc::F_RDLCK, byte)?;
    if control(&directory, libc::F_OFD_GETLK, libc::F_WRLCK, byte)? != libc::F_UNLCK {
        let path = path.display();
        let text = format!("another server is using {path}; give each server a dir of its own");
        return Err(io::Error::new(io::ErrorKind::ResourceBusy, text));
    }
    held.insert(path, directory);
    Ok(())
}

/// Returns the kind of lock that the kernel reports back.
fn control(file: &File, command: i32, kind: i32, byte: u64) -> io::Result<i32> {
    let (l_type, l_whence) = (kind as i16, libc::SEEK_SET as i16);
    let mut range = libc::flock { l_type, l_whence, l_start: byte as i64, l_len: 1, l_pid: 0 };
    // SAFETY: both commands take a pointer to one `flock`, and keep nothing.
    match unsafe { libc::fcntl(file.as_raw_fd(), command, &raw mut range) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(range.l_type.into()),
    }
}
