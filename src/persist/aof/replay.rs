//! Loading an AOF. Its commands run as a client's do, but on shards that no core can see yet, so
//! nothing expires midway and a failure leaves the served data alone.

use std::fs::{self, File};
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::Replayer;
use crate::command::{Call, Host, Outcome, ServerCommand};
use crate::config::Config;
use crate::engine::Clock;
use crate::keyspace::Keyspace;
use crate::persist::Persistence;
use crate::persist::aof_format::{Fault, Piece, Reader, TornTail};
use crate::persist::load::Options;
use crate::resp::Error;
use crate::script::Scripts;
use crate::{memory, rdb};

/// Lets a log run scripts, but not act on the server.
struct ScriptsOnly<'a>(&'a Scripts);

impl Host for ScriptsOnly<'_> {
    fn run(&self, command: ServerCommand, call: &mut Call) -> Outcome {
        match command {
            ServerCommand::Script(command) => self.0.run(command, call),
            _ => Err(Error::fixed("ERR this command has no place in an AOF")),
        }
    }
}

impl Persistence {
    /// Returns the keyspace that the files describe, and any tail that must be cut off them.
    pub(in crate::persist) fn replay(
        &self,
        files: &[PathBuf],
    ) -> anyhow::Result<(Keyspace, Option<TornTail>)> {
        let config = self.engine.config();
        let (host, clock) = (ScriptsOnly(&self.scripts), Clock::now());
        let size = |path: &PathBuf| {
            Ok(fs::metadata(path).with_context(|| format!("cannot load {}", path.display()))?.len())
        };
        let sizes = files.iter().map(size).collect::<anyhow::Result<Vec<_>>>()?;
        self.loads.expect(sizes.iter().sum());
        let mut replay = Replayer::new(&config, &host, clock.unix_ms);
        for (index, path) in files.iter().enumerate() {
            let Err(error) = self.replay_file(path, &mut replay) else { continue };
            let is_last = sizes[index + 1..].iter().all(|&size| size == 0);
            return match error.downcast_ref().and_then(|it| sound_len(it, sizes[index], &config)) {
                Some(whole) if is_last => {
                    Ok((replay.keys, Some(TornTail { file: path.clone(), whole })))
                }
                _ => Err(error.context(format!("cannot load {}", path.display()))),
            };
        }
        log::info!(
            "DB loaded from append only file: {:.3} seconds",
            clock.instant.elapsed().as_secs_f64()
        );
        Ok((replay.keys, None))
    }

    fn replay_file(&self, path: &Path, replay: &mut Replayer) -> anyhow::Result<()> {
        let (mut file, mut start) = (File::open(path)?, Vec::new());
        file.by_ref().take(rdb::HEADER_LEN as u64).read_to_end(&mut start)?;
        file.rewind()?;
        let reader = if rdb::has_signature(&start) {
            let options = Options { keep_expired: true, ..Options::default() };
            let loaded =
                self.loads.read(&replay.config, file, replay.keys.shards_mut(), options)?;
            self.load_functions(&loaded.aux, false)?;
            Reader::of_commands(loaded.read_ahead, loaded.source, loaded.len)
        } else {
            Reader::of_commands(Vec::new(), file, 0)
        };
        replay.begin_file();
        for piece in reader {
            if let Piece::Commands(run) = piece? {
                let passed_over = replay.run(&run, |_| Ok(true))?;
                passed_over.iter().for_each(|problem| log::warn!("{}: {problem}", path.display()));
                self.loads.advance(run.bytes.len() as u64);
                memory::publish();
            }
        }
        Ok(())
    }
}

/// The length to cut a file back to, if the settings forgive its fault.
fn sound_len(fault: &Fault, size: u64, config: &Config) -> Option<u64> {
    match *fault {
        Fault::Torn { whole } => config.aof_load_truncated.then_some(whole),
        Fault::Damaged { whole, .. } => {
            (size - whole <= config.aof_load_corrupt_tail_max_size as u64).then_some(whole)
        }
        _ => None,
    }
}
