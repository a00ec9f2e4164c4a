//! The files that a path stands for, and what they hold.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use skerry::command::dump;
use skerry::config::Config;
use skerry::persist::aof_format::{self, Manifest, Piece, Run, TornTail};
use skerry::rdb::{Note, Record};
use skerry::value::Value;

pub enum Item<'a> {
    Key(Record<'a>, Value<'a>),
    Note(&'a Note),
    /// Commands, and the index of their file.
    Commands(usize, &'a Run),
}

fn is_manifest(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "manifest")
}

/// The data files, in the order they are loaded.
pub fn files(path: &Path) -> Result<Vec<PathBuf>> {
    if path.is_dir() {
        return files(&manifest_in(path).with_context(|| name(path))?);
    }
    if !is_manifest(path) {
        return Ok(vec![path.to_owned()]);
    }
    let text = fs::read(path).with_context(|| name(path))?;
    Ok(Manifest::parse(&text).with_context(|| name(path))?.paths(directory_of(path)))
}

pub fn manifests_in(directory: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(directory)?.map(|entry| Ok(entry?.path()));
    let mut manifests = entries.collect::<Result<Vec<_>>>()?;
    manifests.retain(|path| is_manifest(path) && !path.is_dir());
    Ok(manifests)
}

fn manifest_in(directory: &Path) -> Result<PathBuf> {
    let mut manifests = manifests_in(directory)?;
    if manifests.len() != 1 {
        bail!("it holds {} manifests, so name a file", manifests.len());
    }
    Ok(manifests.remove(0))
}

/// Shows `visit` everything in the files, with each value decoded.
pub fn read(
    files: &[PathBuf],
    mut visit: impl FnMut(Item) -> Result<()>,
) -> Result<Option<TornTail>> {
    let mut decoder = dump::decoder(&Config::default());
    aof_format::read_files(files, true, |index, piece| {
        let mut show = |piece: &Piece| match piece {
            Piece::Snapshot(block) => {
                block.notes.iter().try_for_each(|note| visit(Item::Note(note)))?;
                block.records().try_for_each(|record| {
                    decoder.decode(&record)?.map_or(Ok(()), |it| visit(Item::Key(record, it)))
                })
            }
            Piece::Commands(run) => visit(Item::Commands(index, run)),
            Piece::Annotation(_) => Ok(()),
        };
        show(&piece).with_context(|| name(&files[index]))
    })
}

pub fn name(path: &Path) -> String {
    path.display().to_string()
}

pub fn directory_of(file: &Path) -> &Path {
    file.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Makes a new file, and its name, survive a power cut.
pub fn sync_new(file: &File, path: &Path) -> Result<()> {
    file.sync_all()?;
    Ok(File::open(directory_of(path))?.sync_all()?)
}
