//! Start-up: choosing between the dump and the AOF, without ever passing over newer data.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, bail, ensure};

use super::aof::Directory;
use super::aof_format::TornTail;
use super::claim::claim;
use super::history::{DumpOrigin, Position};
use super::{Persistence, dump, load};
use crate::config::Config;
use crate::keyspace::Keyspace;

/// Reserves the data files that these settings write.
pub fn claim_files(config: &Config) -> std::io::Result<()> {
    if config.appendonly {
        Directory::claim(config)?;
    }
    if config.save.0.is_empty() { Ok(()) } else { claim(&config.dir, &config.dbfilename) }
}

/// Fails unless the settings may be followed, given that there is an AOF. `aof` is where it ends,
/// unless another server wrote it.
fn check_choice(
    config: &Config,
    dump: Option<Position>,
    aof: Option<Position>,
    root: &Path,
) -> anyhow::Result<()> {
    let path = dump::path(config);
    let (path, root) = (path.display(), root.display());
    let to_load_aof = match (config.appendonly, dump) {
        (true, _) => format!("move {path} away"),
        (false, None) => "start with `--appendonly yes`".into(),
        (false, Some(_)) => format!("move {path} away and start with `--appendonly yes`"),
    };
    let problem = match (dump, aof) {
        (None, aof) if config.appendonly || aof.is_some_and(|aof| aof.offset == 0) => return Ok(()),
        (None, _) => bail!(
            "{root} holds data, but appendonly is off. To load it, {to_load_aof}; to start empty, \
             move it away"
        ),
        (Some(_), None) if config.is_appendonly_given => return Ok(()),
        (Some(_), None) => bail!(
            "{path} and {root} are both there, and nothing says which is newer. Start with \
             `--appendonly yes` to load the AOF, or with `--appendonly no` to load the dump"
        ),
        (Some(dump), Some(aof)) if dump.id != aof.id => {
            format!("{path} and {root} hold unrelated data")
        }
        (Some(dump), Some(aof)) if config.appendonly && dump.offset > aof.offset => {
            format!("{path} is newer than {root}")
        }
        (Some(dump), Some(aof)) if !config.appendonly && dump.offset < aof.offset => bail!(
            "{root} is newer than {path}, but appendonly is off. To load the AOF, start with \
             `--appendonly yes`; to load the dump, move {root} away"
        ),
        _ => return Ok(()),
    };
    bail!("{problem}. To load the dump, move {root} away; to load the AOF, {to_load_aof}")
}

/// Whether a dump could be from a server that took over an AOF of ours, which ends at `aof`. Beside
/// an AOF that has never held data, it is a backup that was put there to be loaded.
fn may_have_run_on(dump: DumpOrigin, aof: Position) -> bool {
    dump.is_foreign && dump.position.id != aof.id && aof.offset > 0
}

fn cut_back(TornTail { file, whole }: &TornTail) -> anyhow::Result<()> {
    let cut = File::options().write(true).open(file).and_then(|file| {
        file.set_len(*whole)?;
        file.sync_all()
    });
    cut.with_context(|| format!("cannot cut back {}", file.display()))?;
    log::warn!("{} ended in an unfinished write, and is cut back to {whole} bytes", file.display());
    Ok(())
}

impl Persistence {
    /// Loads what the last run left. It waits for the cores, so call it from another thread.
    pub fn recover(self: &Arc<Self>) -> anyhow::Result<()> {
        let config = self.engine.config();
        claim_files(&config)?;
        let (origin, mut directory) =
            (DumpOrigin::read(&dump::path(&config))?, Directory::read(&config)?);
        let (dump, end) = (origin.map(|origin| origin.position), directory.end()?);
        let visited = end.filter(|&end| origin.is_some_and(|it| may_have_run_on(it, end)));
        if visited.is_some() {
            directory.unstamp();
        }
        let has_aof = !directory.files().is_empty();
        if has_aof {
            check_choice(&config, dump, directory.end()?, directory.root())?;
        }
        if visited.is_some() && config.appendonly {
            let path = dump::path(&config);
            log::warn!("Passing over another server's {}, as appendonly is on", path.display());
        }
        let mut stream = origin.and_then(|origin| origin.stream);
        if has_aof && config.appendonly {
            if directory.end()? != dump {
                stream = None;
            }
            self.recover_aof(&config, dump, directory)?;
        } else {
            // A dump that was chosen over an AOF counts as following it.
            let position = visited.map(|end| end.after(1)).or(dump).or(end);
            self.recover_dump(&config, origin, position.unwrap_or_else(Position::fresh))?;
            self.rewrite_if_due().context("cannot start the AOF")?;
            self.aof.state().rewrites = Default::default();
        }
        if let Some(stream) = stream.filter(|stream| stream.db < config.databases) {
            let this = Arc::clone(self);
            self.engine.run_everywhere(move |keys, _| {
                this.on_resume.get().inspect(|resume| resume(stream, keys));
            });
        }
        self.start_rewriter()?;
        self.loads.end(&self.engine);
        Ok(())
    }

    fn recover_dump(
        &self,
        config: &Config,
        dump: Option<DumpOrigin>,
        position: Position,
    ) -> anyhow::Result<()> {
        let mut staged = load::Staged::new(config);
        if let Some(DumpOrigin { stream, .. }) = dump {
            // Replicas that go on from here must be told of each key that expires.
            let options = load::Options { keep_expired: stream.is_some(), replace: false };
            let aux = self.loads.read_file(
                &self.engine,
                &dump::path(config),
                staged.shards(),
                options,
            )?;
            self.load_functions(&aux, false)?;
        }
        let aof = Arc::clone(&self.aof);
        self.engine.run_everywhere(move |keys, _| {
            staged.install(keys);
            aof.set_position(position, keys);
        });
        Ok(())
    }

    fn recover_aof(
        &self,
        config: &Config,
        dump: Option<Position>,
        directory: Directory,
    ) -> anyhow::Result<()> {
        let (loaded, torn) = self.replay(&directory.files())?;
        if let Some(torn) = torn {
            let lost = torn.file.metadata()?.len() - torn.whole;
            let end = directory
                .end()?
                .map(|end| Position { offset: end.offset.saturating_sub(lost), ..end });
            check_choice(config, dump, end, directory.root())?;
            cut_back(&torn)?;
        }
        // An AOF that was chosen over a dump counts as following it.
        let start = dump.unwrap_or_else(Position::fresh).after(1);
        self.engine.run_everywhere(move |keys, _| load::Staged::of(loaded).install(keys));
        self.aof.resume(directory, start)
    }

    /// Replaces the keyspace with what the AOF holds. Every shard is held, by a batch that has had
    /// no effects, since those are not in the log yet.
    pub fn reload_aof(&self, keys: &mut Keyspace) -> anyhow::Result<()> {
        self.aof.sync_now();
        ensure!(!self.engine.log.is_failing(), "it lacks the latest writes");
        let files = Directory::read(&self.engine.config())?.files();
        self.replace_functions(|| {
            let (loaded, torn) = self.replay(&files)?;
            ensure!(torn.is_none(), "it ends in an unfinished write");
            load::Staged::of(loaded).install(keys);
            Ok(())
        })
    }
}
