//! Cutting an AOF back to its sound part.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use skerry::persist::aof::claim_by_manifest;
use skerry::persist::aof_format::{Error, Fault, TornTail};

use crate::input;

pub fn run(path: &Path, discard_damaged: bool) -> Result<String> {
    keep_servers_out(path).with_context(|| input::name(path))?;
    let files = input::files(path)?;
    let lengths =
        || files.iter().map(|file| Some(fs::metadata(file).ok()?.len())).collect::<Vec<_>>();
    let before = lengths();
    let (file, whole) = match input::read(&files, |_| Ok(())) {
        Ok(None) => return Ok("Sound. Nothing was changed".into()),
        Ok(Some(TornTail { file, whole })) => (file, whole),
        Err(error) => sound_part(error.downcast()?, &files, discard_damaged)?,
    };
    // Redis and Valkey take no lock.
    ensure!(lengths() == before, "{} is being written; stop the server first", path.display());
    cut(&file, whole).with_context(|| input::name(&file))
}

/// Takes the server's lock on each AOF that `path` may belong to, until the process ends.
fn keep_servers_out(path: &Path) -> Result<()> {
    let directory = if path.is_dir() { path } else { input::directory_of(path) };
    for manifest in input::manifests_in(directory)? {
        match claim_by_manifest(&manifest) {
            Err(error) if error.kind() == io::ErrorKind::ResourceBusy => {
                bail!("a server is using it; stop the server first")
            }
            result => result?,
        }
    }
    Ok(())
}

/// Where to cut a damaged file, if that is allowed and leaves a prefix of what was written.
fn sound_part(error: Error, files: &[PathBuf], is_allowed: bool) -> Result<(PathBuf, u64)> {
    let (Fault::Damaged { whole, .. } | Fault::Torn { whole }) = error.fault else { bail!(error) };
    for later in files.iter().skip_while(|file| **file != error.file).skip(1) {
        ensure!(
            fs::metadata(later).with_context(|| input::name(later))?.len() == 0,
            "{error}; cutting there would leave a gap before {}. To give up the later files, \
             remove their lines from the manifest",
            later.display()
        );
    }
    let lost = fs::metadata(&error.file)?.len() - whole;
    ensure!(is_allowed, "{error}; --discard-damaged would give up the last {lost} bytes");
    Ok((error.file, whole))
}

fn cut(path: &Path, whole: u64) -> Result<String> {
    let mut file = File::options().read(true).write(true).open(path)?;
    let (backup_path, mut backup) = new_backup(path)?;
    backup.set_permissions(file.metadata()?.permissions())?;
    let len = io::copy(&mut file, &mut backup)?;
    input::sync_new(&backup, &backup_path)?;
    file.set_len(whole)?;
    file.sync_all()?;
    let (path, backup) = (path.display(), backup_path.display());
    Ok(format!("Cut {path} from {len} to {whole} bytes. The original is {backup}"))
}

fn new_backup(original: &Path) -> io::Result<(PathBuf, File)> {
    let mut number = 1;
    loop {
        let path = original.with_added_extension(format!("backup{number}"));
        match File::create_new(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => number += 1,
            file => return Ok((path, file?)),
        }
    }
}
