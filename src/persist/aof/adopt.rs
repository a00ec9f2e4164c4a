//! Making a primary's snapshot the AOF's base. It is copied to disk as it arrives, so the AOF goes
//! from the old data to the new in one step, and nothing is encoded again.

use std::fs::{self, File};
use std::io;
use std::sync::Arc;

use super::Directory;
use crate::config::Config;
use crate::keyspace::Keyspace;
use crate::persist::Persistence;
use crate::persist::aof_format::Part;
use crate::persist::history::Position;
use crate::persist::load::Staged;
use crate::persist::snapshot::{Aux, Foreign};
use crate::sync::lock;

/// A snapshot on its way to the AOF's directory.
pub struct NewBase {
    copy: io::Result<Foreign>,
    config: Arc<Config>,
}

impl NewBase {
    pub fn write(&mut self, bytes: &[u8]) {
        if let Ok(copy) = &mut self.copy
            && let Err(cause) = copy.append(bytes)
        {
            self.copy = Err(cause);
        }
    }

    /// Puts the first `len` bytes in the directory, where no manifest lists them yet.
    fn place(self, len: u64) -> anyhow::Result<(Placed, File)> {
        let mut directory = Directory::read(&self.config)?;
        directory.prepare()?;
        let base = directory.manifest.next_base(&directory.stem);
        let increment = directory.manifest.next_increment(&directory.stem);
        self.copy?.publish(len, &directory.path.join(&base.name))?;
        let file = directory.open(&increment)?;
        Ok((Placed { directory, base, increment, config: self.config }, file))
    }
}

struct Placed {
    directory: Directory,
    base: Part,
    increment: Part,
    config: Arc<Config>,
}

/// All that a primary has sent in a full sync.
pub struct Received {
    pub staged: Staged,
    pub aux: Aux,
    pub base: Option<NewBase>,
    pub len: u64,
}

impl Persistence {
    /// There is none if there is no AOF.
    pub fn new_base(&self) -> Option<NewBase> {
        let config = self.engine.config();
        let copy = || Foreign::create(&config.dir.join(&config.appenddirname));
        let has_directory = config.appendonly && self.engine.log.has_aof();
        has_directory.then(|| NewBase { copy: copy(), config: Arc::clone(&config) })
    }

    /// Replaces all of the data, if `is_wanted` still holds once every shard is at hand. Then
    /// `installed` runs, in the same chore. No core may call this.
    pub fn replace_data<R: Send + 'static>(
        self: &Arc<Self>,
        Received { staged, aux, base, len }: Received,
        is_wanted: impl FnOnce() -> bool + Send + 'static,
        installed: impl FnOnce(&mut Keyspace) -> R + Send + 'static,
    ) -> anyhow::Result<R> {
        self.aof.state().rewrites.abandon();
        let _no_rewrite = lock(&self.aof.rewriting);
        let (placed, file) = base
            .and_then(|base| {
                base.place(len)
                    .inspect_err(|cause| {
                        log::warn!("Cannot keep the primary's snapshot: {cause:#}")
                    })
                    .ok()
            })
            .unzip();
        let (this, dir) = (Arc::clone(self), placed.as_ref().map(|it| it.config.dir.clone()));
        let outcome = self.engine.run_everywhere(move |keys, engine| {
            let accept = || {
                anyhow::ensure!(is_wanted(), "it is no longer wanted");
                this.replace_functions(|| this.load_functions(&aux, false))
            };
            if let Err(cause) = accept() {
                // It is for the caller's thread to free.
                return Err((cause, staged));
            }
            staged.install(keys);
            keys.note_replacement();
            let (aof, config) = (&this.aof, engine.config());
            aof.skip_position(keys);
            let file = file.filter(|_| engine.log.has_aof() && dir.as_ref() == Some(&config.dir));
            let cut = file.map(|file| aof.start_over(file, keys));
            if cut.is_none() {
                // The rewriter will find that the AOF is not whole, if there is to be one.
                aof.stop(keys);
            }
            Ok((cut, installed(keys)))
        });
        let cut = outcome.as_ref().ok().and_then(|(cut, _)| *cut);
        placed.into_iter().for_each(|placed| self.list_or_remove(placed, cut));
        outcome.map(|(_, result)| result).map_err(|(cause, _)| cause)
    }

    /// Lists a base in place of all older files, if the log has gone on from it at `cut`.
    fn list_or_remove(&self, placed: Placed, cut: Option<(Position, u64)>) {
        let Placed { directory, base, increment, config } = placed;
        let Some(cut) = cut else {
            _ = fs::remove_file(directory.path.join(base.name));
            return;
        };
        let is_live = || self.engine.log.has_aof() && self.engine.config().dir == config.dir;
        if let Err(cause) =
            self.aof.publish_base(directory, base, Some(increment), cut, |_| is_live())
        {
            log::warn!("Cannot make the primary's snapshot the AOF's base: {cause:#}");
            self.aof.stop_unless_whole();
        }
    }
}
