//! Taking snapshots, one at a time. The shards encode their own keys in slices between commands,
//! and one thread writes the file.

mod file;
mod steps;
#[cfg(test)]
mod tests;

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{io, thread};

use bytes::Bytes;
use crossbeam::channel::{self, Receiver, Sender};
use file::Draft;

use super::claim::claim;
use super::threads;
use crate::config::Config;
use crate::engine::Engine;
use crate::keyspace::Keyspace;
use crate::keyspace::snapshot::{Piece, Snapshot};
use crate::sync::lock;

/// How often a snapshot that `rdb-key-save-delay` holds back looks up.
const DELAY_POLL: Duration = Duration::from_millis(10);

/// What a file holds besides keys.
#[derive(Clone, Debug, Default)]
pub struct Aux {
    pub fields: Vec<(Vec<u8>, Vec<u8>)>,
    /// The source of each function library.
    pub functions: Vec<Bytes>,
}

impl Aux {
    pub fn add(&mut self, name: &str, value: impl Display) {
        self.fields.push((name.into(), value.to_string().into()));
    }

    pub fn get(&self, name: &str) -> Option<&[u8]> {
        self.fields.iter().find(|(own, _)| own == name.as_bytes()).map(|(_, value)| &value[..])
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("it was cancelled")]
    Cancelled,
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// A snapshot that has been asked for.
pub struct Order {
    pub path: PathBuf,
    draft: PathBuf,
    is_cancelled: AtomicBool,
    before_publish: BeforePublish,
}

impl Order {
    fn new(path: PathBuf, before_publish: BeforePublish) -> Self {
        Self { draft: file::draft_path(&path), path, is_cancelled: false.into(), before_publish }
    }

    /// Once this returns, the file is either in place already or never will be.
    pub fn cancel(&self) {
        self.is_cancelled.store(true, SeqCst);
        file::remove_draft(&self.draft);
    }

    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(SeqCst)
    }

    /// Writes the file. `next` gives each piece, and is asked for them all whatever goes wrong.
    fn write(
        &self,
        config: &Config,
        (snapshot, aux): (&Snapshot, &Aux),
        mut next: impl FnMut() -> Piece,
    ) -> Result<(), Failure> {
        let mut draft = self
            .claim(config)
            .and_then(|()| Draft::create(&self.draft, config))
            .and_then(|mut draft| draft.add_aux(aux).map(|()| draft));
        loop {
            if draft.is_err() || self.is_cancelled() {
                snapshot.abandon();
            }
            match next() {
                Piece::End => break,
                _ if snapshot.is_abandoned() => {}
                piece => draft = draft.and_then(|mut draft| draft.add(piece).map(|()| draft)),
            }
        }
        let result = self.publish(draft);
        if result.is_err() {
            file::remove_draft(&self.draft);
        }
        result
    }

    /// An AOF's base is covered by the claim to the AOF.
    fn claim(&self, config: &Config) -> io::Result<()> {
        let is_dump = self.path == super::dump::path(config);
        if is_dump { claim(&config.dir, &config.dbfilename) } else { Ok(()) }
    }

    fn publish(&self, draft: io::Result<Draft>) -> Result<(), Failure> {
        if self.is_cancelled() {
            return Err(Failure::Cancelled);
        }
        (self.before_publish)();
        // Cancelling from here on removes the draft, which makes the renaming fail.
        let published = draft.and_then(Draft::seal).and_then(|sealed| sealed.publish(&self.path));
        published
            .map_err(|cause| if self.is_cancelled() { Failure::Cancelled } else { cause.into() })
    }
}

/// Runs before each file is put in place.
type BeforePublish = Arc<dyn Fn() + Send + Sync>;
type AtCut = Box<dyn FnOnce(&mut Keyspace, &Engine) -> Aux + Send>;
type Done = Box<dyn FnOnce(Result<(), Failure>) + Send>;

pub struct Snapshots {
    queue: Sender<(Arc<Order>, AtCut, Done)>,
    state: Arc<Mutex<State>>,
    before_publish: BeforePublish,
}

#[derive(Default)]
struct State {
    orders: Vec<Arc<Order>>,
    running: Option<Arc<Snapshot>>,
}

impl Snapshots {
    pub(super) fn start(engine: Arc<Engine>, before_publish: BeforePublish) -> io::Result<Self> {
        let (queue, requests) = channel::unbounded::<(Arc<Order>, AtCut, Done)>();
        let state = Arc::<Mutex<State>>::default();
        let shared = Arc::clone(&state);
        thread::Builder::new().name("snapshots".into()).spawn(move || {
            for (order, at_cut, done) in requests {
                let result = run(&engine, &shared, &order, at_cut);
                let mut state = lock(&shared);
                state.running = None;
                state.orders.retain(|other| !Arc::ptr_eq(other, &order));
                drop(state);
                done(result);
                crate::memory::publish();
            }
        })?;
        Ok(Self { queue, state, before_publish })
    }

    /// Has a snapshot written to `path`, which is absolute, after those asked for before it.
    /// `at_cut` runs in the chore that makes the cut, unless the order is cancelled first. `done`
    /// always runs, on the writer's thread.
    pub fn take(
        &self,
        path: PathBuf,
        at_cut: impl FnOnce(&mut Keyspace, &Engine) -> Aux + Send + 'static,
        done: impl FnOnce(Result<(), Failure>) + Send + 'static,
    ) -> Arc<Order> {
        let order = Arc::new(Order::new(path, Arc::clone(&self.before_publish)));
        lock(&self.state).orders.push(Arc::clone(&order));
        let request = (Arc::clone(&order), Box::new(at_cut) as AtCut, Box::new(done) as Done);
        self.queue.send(request).expect("the writer runs as long as the server");
        order
    }

    /// Writes a snapshot while the caller holds every shard, so nothing else runs meanwhile.
    pub fn take_now(
        &self,
        keys: &mut Keyspace,
        config: &Config,
        path: PathBuf,
        aux: &Aux,
    ) -> Result<(), Failure> {
        let running = lock(&self.state).running.clone();
        if let Some(running) = running.filter(|_| keys.total_keys() > 0) {
            steps::take_all(&running, keys);
        }
        let (snapshot, pieces) = keys.begin_snapshot(config.rdbcompression);
        let next = || pieces.recv().expect("the snapshot holds a sender");
        thread::scope(|scope| {
            let writer = threads::spawn(scope, || {
                Order::new(path, Arc::clone(&self.before_publish)).write(
                    config,
                    (&snapshot, aux),
                    next,
                )
            });
            steps::take_all(&snapshot, keys);
            threads::join(writer)
        })
    }

    /// How many snapshots are running or waiting, and still wanted.
    pub fn wanted(&self) -> usize {
        lock(&self.state).orders.iter().filter(|order| !order.is_cancelled()).count()
    }

    pub fn cancel_all(&self) {
        let state = lock(&self.state);
        state.orders.iter().for_each(|order| order.cancel());
        state.running.iter().for_each(|snapshot| snapshot.abandon());
    }

    /// How many keys the running snapshot has dealt with, and out of how many.
    pub fn progress(&self) -> Option<(usize, usize)> {
        let state = lock(&self.state);
        state.running.as_ref().map(|snapshot| (snapshot.keys_done(), snapshot.keys))
    }
}

fn run(
    engine: &Engine,
    state: &Arc<Mutex<State>>,
    order: &Arc<Order>,
    at_cut: AtCut,
) -> Result<(), Failure> {
    let (state, wanted) = (Arc::clone(state), Arc::clone(order));
    let cut = engine.run_everywhere(move |keys, engine| {
        (!wanted.is_cancelled()).then(|| {
            let (aux, config) = (at_cut(keys, engine), engine.config());
            let (snapshot, pieces) = keys.begin_snapshot(config.rdbcompression);
            lock(&state).running = Some(Arc::clone(&snapshot));
            (aux, config, snapshot, pieces)
        })
    });
    let (aux, config, snapshot, pieces) = cut.ok_or(Failure::Cancelled)?;
    let delay = u64::try_from(config.rdb_key_save_delay).unwrap_or(0) * snapshot.keys as u64;
    let mut feed = Feed {
        engine,
        snapshot: &snapshot,
        pieces,
        stepping: vec![false; engine.shards()],
        held_until: Some(Instant::now() + Duration::from_micros(delay)),
    };
    order.write(&config, (&snapshot, &aux), || feed.next())
}

/// Keeps the shards taking steps for as long as the writer takes their pieces.
struct Feed<'a> {
    engine: &'a Engine,
    snapshot: &'a Arc<Snapshot>,
    pieces: Receiver<Piece>,
    stepping: Vec<bool>,
    held_until: Option<Instant>,
}

impl Feed<'_> {
    fn next(&mut self) -> Piece {
        if let Some(until) = self.held_until {
            if Instant::now() < until && !self.snapshot.is_abandoned() {
                return self.pieces.recv_timeout(DELAY_POLL).unwrap_or(Piece::Pause(0));
            }
            self.held_until = None;
            self.resume();
        }
        let piece = self.pieces.recv().expect("the snapshot holds a sender");
        if let Piece::Pause(shard) = piece {
            self.stepping[shard] = false;
            self.resume();
        }
        piece
    }

    fn resume(&mut self) {
        for (shard, stepping) in self.stepping.iter_mut().enumerate() {
            if !*stepping && self.snapshot.has_work_for(shard) {
                *stepping = true;
                steps::take_in_slices(self.engine, Arc::clone(self.snapshot), shard);
            }
        }
    }
}
