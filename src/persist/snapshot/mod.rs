//! Taking snapshots, one at a time. The shards encode their own keys in slices between commands,
//! and one thread writes the file or passes the pieces on.

mod file;
mod steps;
pub mod stream;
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
use crossbeam::channel::{self, Sender};
use file::Draft;
pub(super) use file::Foreign;
use steps::Feed;
use stream::{Format, Outlet};

use super::claim::claim;
use super::threads;
use crate::config::Config;
use crate::engine::Engine;
use crate::keyspace::Keyspace;
use crate::keyspace::snapshot::{Piece, Snapshot};
use crate::rdb::Encoder;
use crate::sync::lock;
use crate::value::{Str, View};

/// A longer string is written as it is, since compressing it takes a buffer as long.
const MOST_COMPRESSED: usize = 16 << 20;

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

    fn encode(&self, encoder: &mut Encoder) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.fields.iter().for_each(|(name, value)| encoder.aux(&mut bytes, name, value));
        self.functions.iter().for_each(|source| encoder.function(&mut bytes, source));
        bytes
    }
}

/// The bytes of a `Piece::String`, which are not copied unless they may be compressed.
fn encode_long_string(piece: Piece, encoder: &mut Encoder) -> impl Iterator<Item = Bytes> + use<> {
    let Piece::String { db, key, deadline, usage, bytes } = piece else {
        unreachable!("other pieces are encoded already")
    };
    let (mut start, value) = (Vec::new(), View::String(Str::Text(&bytes)));
    encoder.select(&mut start, db);
    usage.into_iter().for_each(|usage| encoder.usage(&mut start, usage));
    let is_shared = bytes.len() > MOST_COMPRESSED || !encoder.compresses();
    if is_shared {
        encoder.head(&mut start, &key, deadline, value);
    } else {
        encoder.key(&mut start, &key, deadline, value);
    }
    [start.into()].into_iter().chain(is_shared.then_some(bytes))
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("it was cancelled")]
    Cancelled,
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// A snapshot that has been asked for.
#[derive(Default)]
pub struct Order {
    draft: Option<PathBuf>,
    is_cancelled: AtomicBool,
}

impl Order {
    /// Once this returns, its file is either in place already or never will be.
    pub fn cancel(&self) {
        self.is_cancelled.store(true, SeqCst);
        self.draft.iter().for_each(|draft| file::remove_draft(draft));
    }

    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(SeqCst)
    }
}

/// The file that a snapshot is to become.
struct Target {
    path: PathBuf,
    draft: PathBuf,
    order: Arc<Order>,
    before_publish: BeforePublish,
}

impl Target {
    fn new(path: PathBuf, before_publish: BeforePublish) -> Self {
        let draft = file::draft_path(&path);
        let order = Arc::new(Order { draft: Some(draft.clone()), ..Order::default() });
        Self { path, draft, order, before_publish }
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
            if draft.is_err() || self.order.is_cancelled() {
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
        if self.order.is_cancelled() {
            return Err(Failure::Cancelled);
        }
        (self.before_publish)();
        // Cancelling from here on removes the draft, which makes the renaming fail.
        let published = draft.and_then(Draft::seal).and_then(|sealed| sealed.publish(&self.path));
        published.map_err(
            |cause| if self.order.is_cancelled() { Failure::Cancelled } else { cause.into() },
        )
    }
}

/// Runs before each file is put in place.
type BeforePublish = Arc<dyn Fn() + Send + Sync>;
type Job = Box<dyn FnOnce(Turn) + Send>;

pub struct Snapshots {
    queue: Sender<(Arc<Order>, Job)>,
    state: Arc<Mutex<State>>,
    before_publish: BeforePublish,
}

#[derive(Default)]
struct State {
    orders: Vec<Arc<Order>>,
    running: Option<Arc<Snapshot>>,
    /// When the running one began, if it is being sent.
    streaming_since: Option<Instant>,
}

impl Snapshots {
    pub(super) fn start(engine: Arc<Engine>, before_publish: BeforePublish) -> io::Result<Self> {
        let (queue, requests) = channel::unbounded::<(Arc<Order>, Job)>();
        let state = Arc::<Mutex<State>>::default();
        let shared = Arc::clone(&state);
        thread::Builder::new().name("snapshots".into()).spawn(move || {
            for (order, job) in requests {
                job(Turn { engine: &engine, state: &shared, order });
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
        let target = Target::new(path, Arc::clone(&self.before_publish));
        self.enqueue(Arc::clone(&target.order), move |turn| {
            let cut = turn.cut(move |keys, engine| {
                let config = engine.config();
                Some((Encoder::new(config.rdbcompression), (at_cut(keys, engine), config)))
            });
            let result = cut.and_then(|(mut feed, (aux, config))| {
                let snapshot = Arc::clone(&feed.snapshot);
                target.write(&config, (&snapshot, &aux), || feed.next())
            });
            drop(turn);
            done(result);
        })
    }

    /// As `take`, for a snapshot that goes to the outlet that `at_cut` gives, if it gives one.
    /// `done` runs only then.
    pub fn stream<O: Outlet>(
        &self,
        at_cut: impl FnOnce(&mut Keyspace, &Engine) -> Option<(Aux, Format, O)> + Send + 'static,
        done: impl FnOnce(O, Result<(), Failure>) + Send + 'static,
    ) {
        self.enqueue(Arc::default(), move |turn| {
            let cut = turn.cut(move |keys, engine| {
                at_cut(keys, engine).map(|plan| (plan.1.encoder.clone(), plan))
            });
            let Ok((mut feed, (aux, format, mut outlet))) = cut else { return };
            lock(turn.state).streaming_since = Some(Instant::now());
            let result = stream::send(&mut feed, &aux, format, &mut outlet);
            drop(turn);
            done(outlet, result);
        });
    }

    fn enqueue(&self, order: Arc<Order>, job: impl FnOnce(Turn) + Send + 'static) -> Arc<Order> {
        lock(&self.state).orders.push(Arc::clone(&order));
        let request = (Arc::clone(&order), Box::new(job) as Job);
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
        let (snapshot, pieces) = keys.begin_snapshot(Encoder::new(config.rdbcompression));
        let next = || pieces.recv().expect("the snapshot holds a sender");
        thread::scope(|scope| {
            let writer = threads::spawn(scope, || {
                Target::new(path, Arc::clone(&self.before_publish)).write(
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

    /// How long the snapshot that is being sent has taken so far.
    pub fn stream_time(&self) -> Option<Duration> {
        lock(&self.state).streaming_since.map(|since| since.elapsed())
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

/// An order's time on the writer's thread.
struct Turn<'a> {
    engine: &'a Engine,
    state: &'a Arc<Mutex<State>>,
    order: Arc<Order>,
}

impl<'a> Turn<'a> {
    /// Makes the cut, unless the order is cancelled or `at_cut` gives nothing.
    fn cut<T: Send + 'static>(
        &self,
        at_cut: impl FnOnce(&mut Keyspace, &Engine) -> Option<(Encoder, T)> + Send + 'static,
    ) -> Result<(Feed<'a>, T), Failure> {
        let (state, order) = (Arc::clone(self.state), Arc::clone(&self.order));
        let cut = self.engine.run_everywhere(move |keys, engine| {
            let (encoder, result) = (!order.is_cancelled()).then(|| at_cut(keys, engine))??;
            let (snapshot, pieces) = keys.begin_snapshot(encoder);
            lock(&state).running = Some(Arc::clone(&snapshot));
            Some((snapshot, pieces, result))
        });
        let (snapshot, pieces, result) = cut.ok_or(Failure::Cancelled)?;
        Ok((Feed::new(self.engine, snapshot, pieces), result))
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut state = lock(self.state);
        (state.running, state.streaming_since) = (None, None);
        state.orders.retain(|other| !Arc::ptr_eq(other, &self.order));
    }
}
