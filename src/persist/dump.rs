//! The dump file: when it is saved, and how the saves have gone.

use std::path::{Path, PathBuf};
use std::sync::{Arc, MutexGuard};
use std::time::{Duration, Instant};

use super::load::{Options, Staged};
use super::snapshot::{Failure, Order};
use super::{Persistence, StreamPosition};
use crate::config::Config;
use crate::engine::Clock;
use crate::keyspace::Keyspace;
use crate::sync::lock;

/// How long save points wait after a failure.
const RETRY_DELAY: Duration = Duration::from_secs(5);
/// How often they look at the shards' counts of changes, which takes every shard.
const CHECK_INTERVAL: Duration = Duration::from_millis(500);

pub fn path(config: &Config) -> PathBuf {
    config.dir.join(&config.dbfilename)
}

pub struct Saves {
    /// The end of the last save that worked, or else the server's start.
    pub last_save: Clock,
    /// How many changes had been made at its cut.
    saved_changes: u64,
    pub count: u64,
    pub consecutive_failures: u64,
    pub last_duration: Option<Duration>,
    next_check: Instant,
    orders: Vec<Save>,
    last_id: u64,
}

struct Save {
    id: u64,
    path: PathBuf,
    order: Arc<Order>,
    in_background: bool,
    /// When the cut was made, and how many changes came before it.
    cut: Option<(Instant, u64)>,
}

impl Default for Saves {
    fn default() -> Self {
        let now = Clock::now();
        Self {
            last_save: now,
            saved_changes: 0,
            count: 0,
            consecutive_failures: 0,
            last_duration: None,
            next_check: now.instant,
            orders: Vec::new(),
            last_id: 0,
        }
    }
}

impl Saves {
    pub fn unsaved_changes(&self, keys: &Keyspace) -> u64 {
        keys.changes() - self.saved_changes
    }

    /// How long the running background save has taken so far.
    pub fn background_time(&self) -> Option<Duration> {
        let mut background = self.orders.iter().filter(|save| save.in_background);
        background.find_map(|save| Some(save.cut?.0.elapsed()))
    }

    /// Whether a background save is running or waiting its turn.
    pub fn has_background(&self) -> bool {
        self.orders.iter().any(|save| save.in_background)
    }

    /// How many saves of either kind are.
    pub fn pending(&self) -> usize {
        self.orders.len()
    }
}

#[derive(Clone, Copy)]
pub struct ShutdownOptions {
    /// Unless this says, there is a final save if there are save points.
    save: Option<bool>,
    /// Whether to exit without waiting for replicas.
    pub now: bool,
    /// Whether to exit even if it fails.
    force: bool,
}

impl ShutdownOptions {
    pub const NAMES: [&str; 4] = ["save", "nosave", "now", "force"];

    /// Takes whether each of `NAMES` is given.
    pub fn new([save, no_save, now, force]: [bool; 4]) -> Self {
        Self { save: (save || no_save).then_some(save), now, force }
    }

    fn wants_save(self, config: &Config) -> bool {
        self.save.unwrap_or(!config.save.0.is_empty())
    }
}

impl Persistence {
    pub fn saves(&self) -> MutexGuard<'_, Saves> {
        lock(&self.saves)
    }

    /// How long the running background save has taken, whether to the dump or to replicas.
    pub fn background_time(&self) -> Option<Duration> {
        let to_dump = self.saves().background_time();
        to_dump.or_else(|| self.snapshots.stream_time())
    }

    /// Has the dump saved. `at_cut` and `done` are as for `Snapshots::take`.
    pub fn save(
        self: &Arc<Self>,
        in_background: bool,
        at_cut: impl FnOnce(&mut Keyspace) + Send + 'static,
        done: impl FnOnce(&Arc<Self>, Result<(), Failure>) + Send + 'static,
    ) {
        let mut saves = self.saves();
        saves.last_id += 1;
        let (id, cutting, ending) = (saves.last_id, Arc::clone(self), Arc::clone(self));
        let path = path(&self.engine.config());
        let order = self.snapshots.take(
            path.clone(),
            move |keys, _| {
                cutting.note_cut(id, keys);
                at_cut(keys);
                cutting.describe(keys)
            },
            move |result| {
                ending.note_end(id, &result);
                done(&ending, result);
            },
        );
        saves.orders.push(Save { id, path, order, in_background, cut: None });
    }

    fn note_cut(&self, id: u64, keys: &Keyspace) {
        let mut saves = self.saves();
        saves.count += 1;
        for save in saves.orders.iter_mut().filter(|save| save.id == id) {
            save.cut = Some((Instant::now(), keys.changes()));
            if save.in_background {
                log::info!("Background saving started");
            }
        }
    }

    fn note_end(&self, id: u64, result: &Result<(), Failure>) {
        let mut saves = self.saves();
        let save = saves.orders.extract_if(.., |save| save.id == id).next();
        let Some(Save { in_background, cut: Some((started, changes)), path, .. }) = save else {
            return;
        };
        if in_background {
            saves.last_duration = Some(started.elapsed());
        }
        self.note_result(&mut saves, changes, &path, result);
        if in_background && matches!(result, Err(Failure::Io(_))) {
            saves.consecutive_failures += 1;
            saves.next_check = started + RETRY_DELAY;
            self.engine.gate.set_save_failed(true);
        }
    }

    fn note_result(
        &self,
        saves: &mut Saves,
        changes: u64,
        path: &Path,
        result: &Result<(), Failure>,
    ) {
        if let Err(failure) = result {
            return log::warn!("Cannot save {}: {failure}", path.display());
        }
        log::info!("DB saved on disk");
        (saves.last_save, saves.saved_changes, saves.consecutive_failures) =
            (Clock::now(), changes, 0);
        self.engine.gate.set_save_failed(false);
    }

    fn cancel_saves(&self) {
        for save in self.saves().orders.drain(..) {
            log::info!("Cancelling a save that is under way");
            save.order.cancel();
        }
    }

    /// Saves the dump while the caller holds every shard. Saves with earlier cuts are cancelled,
    /// since they would replace it.
    pub fn save_now(&self, keys: &mut Keyspace) -> Result<(), Failure> {
        self.save_at(keys, None)
    }

    fn save_at(&self, keys: &mut Keyspace, stream: Option<StreamPosition>) -> Result<(), Failure> {
        self.cancel_saves();
        let (config, mut aux) = (self.engine.config(), self.describe(keys));
        if let Some(stream) = stream {
            stream.add_to(&mut aux);
            // The stream has yet to delete them.
            keys.set_keeps_expired(true);
        }
        let result = self.snapshots.take_now(keys, &config, path(&config), &aux);
        self.note_result(&mut self.saves(), keys.changes(), &path(&config), &result);
        result
    }

    /// Keeps the data that FLUSHALL has just removed from coming back.
    pub fn after_flush_all(&self, keys: &mut Keyspace) {
        self.cancel_saves();
        if !self.engine.config().save.0.is_empty() {
            // As in Redis, a failure is only logged.
            _ = self.save_now(keys);
        }
    }

    /// Loads the dump, in place of the keyspace or else on top of it. Every shard is held.
    pub fn reload(&self, keys: &mut Keyspace, flush: bool, options: Options) -> anyhow::Result<()> {
        let config = self.engine.config();
        let aux = if flush {
            let mut staged = Staged::new(&config);
            let aux =
                self.loads.read_file(&self.engine, &path(&config), staged.shards(), options)?;
            staged.install(keys);
            self.scripts.flush_libraries();
            aux
        } else {
            self.loads.read_file(&self.engine, &path(&config), keys.shards_mut(), options)?
        };
        self.load_functions(&aux, options.replace)
    }

    fn is_held_by_first_rewrite(&self, options: ShutdownOptions) -> bool {
        let is_starting_aof = self.engine.config().appendonly && !self.aof.state().is_whole;
        is_starting_aof && !options.force && !self.engine.gate.is_loading()
    }

    /// As `prepare_to_exit`, for when the shards cannot be had. It refuses if a save is wanted.
    pub fn prepare_to_exit_unsaved(&self, options: ShutdownOptions) -> bool {
        self.aof.sync_now();
        !options.wants_save(&self.engine.config()) && !self.is_held_by_first_rewrite(options)
    }

    /// Does what must be done before the process ends, in a chore on every shard. Returns whether
    /// it may end. The final save records `stream`, for the next run to go on from.
    pub fn prepare_to_exit(
        &self,
        keys: &mut Keyspace,
        options: ShutdownOptions,
        stream: Option<StreamPosition>,
    ) -> bool {
        if self.is_held_by_first_rewrite(options) {
            log::warn!("Writing initial AOF, can't exit.");
            return false;
        }
        self.aof.sync_now();
        self.cancel_saves();
        self.snapshots.cancel_all();
        // Saving what is half loaded would lose the rest.
        if !options.wants_save(&self.engine.config()) || self.engine.gate.is_loading() {
            return true;
        }
        log::info!("Saving the final RDB snapshot before exiting");
        self.save_at(keys, stream).is_ok() || options.force
    }

    pub(super) fn check_save_points(self: &Arc<Self>) {
        let (mut saves, now) = (self.saves(), Instant::now());
        if now < saves.next_check || self.snapshots.wanted() > 0 || self.engine.gate.is_loading() {
            return;
        }
        let (config, elapsed) = (self.engine.config(), now - saves.last_save.instant);
        let due = config.save.0.iter().filter(|&&(seconds, _)| elapsed.as_secs() >= seconds);
        let Some(needed) = due.map(|&(_, changes)| changes).min() else { return };
        saves.next_check = now + CHECK_INTERVAL;
        let persistence = Arc::clone(self);
        self.engine.request(0..self.engine.shards(), move |keys, _| {
            let changes = persistence.saves().unsaved_changes(keys);
            if changes >= needed && persistence.snapshots.wanted() == 0 {
                log::info!("{changes} changes in {} seconds. Saving...", elapsed.as_secs());
                persistence.save(true, |_| (), |_, _| ());
            }
        });
    }
}
