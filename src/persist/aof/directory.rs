//! The AOF's directory. The manifest says which files count, and changes only by renaming.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

use crate::config::Config;
use crate::persist::aof_format::{Manifest, Part, manifest_name};
use crate::persist::claim::claim;
use crate::persist::history::Position;

pub struct Directory {
    pub path: PathBuf,
    /// What the files' names start with.
    pub stem: PathBuf,
    pub manifest: Manifest,
    /// The single file of Redis 6 and older, which is outside the directory.
    legacy: Option<PathBuf>,
}

fn open(path: &Path, truncate: bool) -> anyhow::Result<File> {
    let file = File::options().write(true).create(true).truncate(truncate).mode(0o600).open(path);
    file.with_context(|| format!("cannot open {}", path.display()))
}

/// Turns the absence of a file into `None`.
pub fn if_found<T>(result: io::Result<T>, path: &Path) -> anyhow::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some).with_context(|| path.display().to_string()),
    }
}

/// Reserves the AOF that has this manifest, as the server that writes it does.
pub fn claim_by_manifest(manifest: &Path) -> io::Result<()> {
    // The server locks the directory above the AOF's, which may be a link.
    for manifest in [std::path::absolute(manifest)?, manifest.canonicalize()?] {
        let stem = manifest.with_extension("");
        if let Some(dir) = stem.ancestors().nth(2) {
            claim(dir, stem.strip_prefix(dir).expect("it is an ancestor"))?;
        }
    }
    Ok(())
}

impl Directory {
    pub fn claim(config: &Config) -> io::Result<()> {
        claim(&config.dir, &config.appenddirname.join(&config.appendfilename))
    }

    /// Changes nothing on disk.
    pub fn read(config: &Config) -> anyhow::Result<Self> {
        let (path, stem) = (config.dir.join(&config.appenddirname), config.appendfilename.clone());
        let mut directory = Self { path, stem, manifest: Manifest::default(), legacy: None };
        let (manifest, legacy) = (directory.manifest_path(), config.dir.join(&directory.stem));
        if let Some(text) = if_found(fs::read(&manifest), &manifest)? {
            directory.manifest =
                Manifest::parse(&text).with_context(|| manifest.display().to_string())?;
        } else if if_found(fs::metadata(&legacy), &legacy)?.is_some() {
            directory.legacy = Some(legacy);
        } else if directory.has_lost_manifest()? {
            bail!(
                "{} is missing, though the files that it lists are there; restore it, or move \
                 the directory away",
                manifest.display()
            );
        }
        Ok(directory)
    }

    fn manifest_path(&self) -> PathBuf {
        self.path.join(manifest_name(&self.stem))
    }

    fn draft_path(&self) -> PathBuf {
        self.manifest_path().with_added_extension("tmp")
    }

    /// A draft without a manifest marks files that never made a whole AOF.
    fn has_lost_manifest(&self) -> anyhow::Result<bool> {
        let prefix = [self.stem.as_os_str().as_bytes(), b"."].concat();
        let is_part = |name: &[u8]| {
            name.strip_prefix(&prefix[..]).and_then(<[u8]>::first).is_some_and(u8::is_ascii_digit)
        };
        let mut entries = if_found(fs::read_dir(&self.path), &self.path)?.into_iter().flatten();
        let has_parts =
            entries.any(|entry| entry.is_ok_and(|it| is_part(it.file_name().as_bytes())));
        Ok(has_parts && !self.draft_path().exists())
    }

    /// What to move away to be rid of the AOF.
    pub fn root(&self) -> &Path {
        self.legacy.as_ref().unwrap_or(&self.path)
    }

    /// The files that hold the data, in order. There are none if there is no AOF.
    pub fn files(&self) -> Vec<PathBuf> {
        self.legacy.iter().cloned().chain(self.manifest.paths(&self.path)).collect()
    }

    pub fn size(&self, parts: &[Part]) -> anyhow::Result<u64> {
        let size = |part: &Part| {
            let path = self.path.join(&part.name);
            Ok(fs::metadata(&path).with_context(|| path.display().to_string())?.len())
        };
        parts.iter().map(size).sum()
    }

    /// Where the AOF ends in its history, unless another server wrote the manifest.
    pub fn end(&self) -> anyhow::Result<Option<Position>> {
        let first = self.manifest.base.iter().chain(&self.manifest.increments).next();
        let start = first.and_then(|first| Position::read(|name| first.extra(name)));
        start.map(|start| Ok(start.after(self.size(&self.manifest.increments)?))).transpose()
    }

    /// Makes the directory ready to be written.
    pub fn prepare(&mut self) -> anyhow::Result<()> {
        if !self.path.is_dir() {
            let created = DirBuilder::new().mode(0o700).create(&self.path);
            created.with_context(|| format!("cannot create {}", self.path.display()))?;
            File::open(self.path.join(".."))?.sync_all()?;
        }
        if self.manifest == Manifest::default() {
            open(&self.draft_path(), true)?;
        }
        if let Some(legacy) = self.legacy.take() {
            let link = self.path.join(&self.stem);
            if_found(fs::remove_file(&link), &link)?;
            fs::hard_link(&legacy, &link).with_context(|| link.display().to_string())?;
            self.manifest.base = Some(Part::new(self.stem.clone(), 1));
            self.publish()?;
            fs::remove_file(&legacy)?;
            log::info!("Moved {} into {}", legacy.display(), self.path.display());
        }
        self.delete_history()
    }

    /// Opens a part to add to it. One that the manifest does not list starts empty.
    pub fn open(&self, part: &Part) -> anyhow::Result<File> {
        open(&self.path.join(&part.name), !self.manifest.increments.contains(part))
    }

    /// Makes `self.manifest` the one on disk.
    pub fn publish(&self) -> anyhow::Result<()> {
        let mut draft = open(&self.draft_path(), true)?;
        let mut replace = || {
            draft.write_all(self.manifest.to_string().as_bytes())?;
            draft.sync_all()?;
            fs::rename(self.draft_path(), self.manifest_path())?;
            File::open(&self.path)?.sync_all()
        };
        replace().with_context(|| format!("cannot write {}", self.manifest_path().display()))
    }

    /// Lists these parts in place of all others, which become history.
    pub fn replace(&mut self, base: Part, increment: Option<Part>) {
        let increments: Vec<_> = increment.into_iter().collect();
        let old = self.manifest.base.iter().chain(&self.manifest.increments);
        let history = old.filter(|part| !increments.contains(part)).cloned().collect();
        self.manifest = Manifest { base: Some(base), history, increments };
    }

    /// Records the position at which the first increment starts.
    pub fn stamp(&mut self, start: Position) {
        let first = self.manifest.base.iter_mut().chain(&mut self.manifest.increments).next();
        first.expect("an AOF has a file").extras.extend(start.fields());
    }

    /// Makes it count as an AOF that another server wrote.
    pub fn unstamp(&mut self) {
        for part in self.manifest.base.iter_mut().chain(&mut self.manifest.increments) {
            part.extras.retain(|(name, _)| !Position::is_field(name));
        }
    }

    pub fn delete_history(&mut self) -> anyhow::Result<()> {
        if self.manifest.history.is_empty() {
            return Ok(());
        }
        let live = self.files();
        let paths = self.manifest.history.drain(..).map(|part| self.path.join(part.name));
        for path in paths.filter(|path| !live.contains(path)) {
            if_found(fs::remove_file(&path), &path)?;
        }
        self.publish()
    }
}
