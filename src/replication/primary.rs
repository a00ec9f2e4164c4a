//! Taking replicas on, and keeping them.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::replica::Stage;
use super::{Announced, History, Id, Replica, Replication, State};
use crate::config::Config;
use crate::engine::log::Source;
use crate::engine::{Clock, Engine};
use crate::keyspace::Keyspace;
use crate::resp::{Error, Reply};
use crate::session::{Session, SessionFlags};

impl State {
    /// The replicas that have not been told to go.
    pub fn live_replicas(&self) -> impl Iterator<Item = &Arc<Replica>> {
        self.replicas.iter().filter(|replica| !replica.is_gone())
    }

    /// Has every replica come back, to learn of a new ID or to be given new data.
    pub(super) fn dismiss_replicas(&mut self, engine: &Engine, reason: &str) {
        self.replicas.iter().for_each(|replica| replica.dismiss(engine, reason));
    }
}

impl Replication {
    /// Notes what a client says of itself before it asks for the stream.
    pub fn announce<R>(&self, session: &Arc<Session>, note: impl FnOnce(&mut Announced) -> R) -> R {
        let candidates = &mut self.state().candidates;
        if candidates.len() == candidates.capacity() {
            candidates.retain(|_, (session, _)| session.strong_count() > 0);
        }
        let new = || (Arc::downgrade(session), Announced::default());
        note(&mut candidates.entry(session.id).or_insert_with(new).1)
    }

    /// Makes a client a replica. `wanted` is PSYNC's ID and the offset of the first byte that the
    /// client lacks. Every shard is held.
    pub fn serve(
        self: &Arc<Self>,
        session: &Arc<Session>,
        wanted: Option<(&[u8], i64)>,
        keys: &mut Keyspace,
        reply: &mut Reply,
    ) -> Result<(), Error> {
        let mut state = self.state();
        if state.failover.is_some() {
            return Err(Error::fixed("NOMASTERLINK Can't SYNC while failing over"));
        }
        if self.engine.role.is_replica() && !self.engine.role.is_link_up() {
            return Err(Error::fixed("NOMASTERLINK Can't SYNC while not connected with my master"));
        }
        let mut announced = state.candidates.remove(&session.id).unwrap_or_default().1;
        announced.knows_offsets = wanted.is_some();
        let wanted = wanted.filter(|_| announced.acknowledges());
        if announced.valkey_version().is_some() && !keys.guard_for_valkey() {
            state.fit_for_valkey_from = self.engine.log.stream_offset() + 1;
        }
        let replica = Arc::new(Replica::new(Arc::clone(session), announced, Stage::Waiting));
        if replica.announced.valkey_version().is_some() && self.engine.role.is_replica() {
            log::warn!(
                "Replica {} is a Valkey, and gets the primary's stream unchanged. It can lose \
                 writes that use Redis's newer stream commands; attach it to the primary itself",
                replica.name()
            );
        }
        session.set_flags(SessionFlags::REPLICA | SessionFlags::REPLIES_OFF, true);
        let is_partial = wanted.is_some_and(|it| self.resume(&state, &replica, it, reply));
        if !is_partial {
            log::info!("Replica {} needs a full sync", replica.name());
            self.counters.full_syncs.fetch_add(1, Relaxed);
            match replica.announced.wants_only_functions {
                Some(functions) => self.send_no_keys(&replica, functions, keys),
                None => self.order_snapshot(),
            }
        }
        state.replicas.push(replica);
        self.count_good_replicas(&state, &self.engine.config());
        self.wake_keeper();
        Ok(())
    }

    /// Has a replica go on from where it stopped, if the backlog reaches back that far.
    fn resume(
        &self,
        State { history, fit_for_valkey_from, .. }: &State,
        replica: &Replica,
        (id, next): (&[u8], i64),
        reply: &mut Reply,
    ) -> bool {
        let offset = u64::try_from(next).ok().and_then(|next| next.checked_sub(1));
        let is_valkey = replica.announced.valkey_version().is_some();
        let offset = offset.filter(|offset| !is_valkey || offset >= fit_for_valkey_from);
        let shared = Id::parse(id).zip(offset).filter(|&(id, offset)| history.includes(id, offset));
        let core = replica.session.address().core;
        let Some(reader) = shared.and_then(|(_, it)| self.engine.log.backlog().reader(it, core))
        else {
            self.counters.refused_partial_syncs.fetch_add((id != b"?").into(), Relaxed);
            return false;
        };
        log::info!("Replica {} goes on from offset {}", replica.name(), reader.offset());
        self.counters.partial_syncs.fetch_add(1, Relaxed);
        match replica.announced.takes_new_id {
            true => reply.simple(format!("CONTINUE {}", history.id)),
            false => reply.simple("CONTINUE"),
        }
        let mut progress = replica.progress();
        (progress.stage, progress.reader) = (Stage::Online, Some(reader));
        true
    }

    pub fn replica_of(&self, session: &Session) -> Option<Arc<Replica>> {
        self.state().replicas.iter().find(|replica| replica.session.id == session.id).cloned()
    }

    /// Called once a replica's connection has closed.
    pub fn forget(&self, session: &Session) {
        let mut state = self.state();
        for replica in state.replicas.extract_if(.., |it| it.session.id == session.id) {
            log::info!("The link to replica {} is closed", replica.name());
            replica.progress().reader = None;
        }
        self.count_good_replicas(&state, &self.engine.config());
    }

    /// Takes a replica's word for the offsets that it has applied and synced.
    pub fn acknowledge(&self, session: &Session, applied: u64, synced: Option<u64>) {
        let Some(replica) = self.replica_of(session) else { return };
        let mut progress = replica.progress();
        if progress.stage == Stage::Loading {
            log::info!("Replica {} has loaded its snapshot", replica.name());
            progress.stage = Stage::Online;
        }
        progress.applied = progress.applied.max(Some(applied));
        (progress.synced, progress.heard) = (progress.synced.max(synced), Instant::now());
        drop(progress);
        self.count_good_replicas(&self.state(), &self.engine.config());
        self.review_waits();
    }

    pub(super) fn count_good_replicas(&self, state: &State, config: &Config) {
        let is_good = |replica: &&Arc<Replica>| {
            let progress = replica.progress();
            let lag = progress.heard.elapsed().as_secs();
            progress.is_online()
                && !replica.announced.wants_no_stream
                && lag <= config.min_replicas_max_lag
        };
        self.engine.role.set_good_replicas(state.live_replicas().filter(is_good).count() as u64);
    }

    /// Does what is due by the clock. Returns whether there may be more to do later.
    pub(super) fn tend_replicas(self: &Arc<Self>) -> bool {
        let (config, mut state, now) = (self.engine.config(), self.state(), Instant::now());
        let timeout = Duration::from_secs(config.repl_timeout);
        state.replicas.iter().for_each(|replica| replica.tend(&self.engine, timeout));
        self.count_good_replicas(&state, &config);
        if state.live_replicas().any(|replica| replica.progress().stage == Stage::Waiting)
            && self.persistence.snapshots.wanted() == 0
        {
            self.order_snapshot();
        }
        if state.replicas.is_empty() {
            state.last_ping = now;
        } else if (now - state.last_ping).as_secs() >= config.repl_ping_replica_period
            // Whoever pauses writes wants the offset to stand still.
            && !self.engine.is_paused(Clock::now().unix_ms)
        {
            state.last_ping = now;
            self.engine.tell_replicas(&["PING"]);
        }
        if !state.replicas.is_empty() || state.upstream.is_some() {
            state.last_had_replicas = now;
        }
        let mut backlog = self.engine.log.backlog();
        backlog.trim();
        let has_stream = backlog.source() != Source::None;
        if has_stream
            && (1..=(now - state.last_had_replicas).as_secs()).contains(&config.repl_backlog_ttl)
        {
            self.end_unwanted_stream();
        }
        has_stream || !state.replicas.is_empty()
    }

    /// Starts the stream, under a new ID since changes have gone unrecorded. Every shard is held.
    pub(super) fn start_stream(&self, state: &mut State, keys: &mut Keyspace) {
        state.history = History::new(Id::random());
        self.engine.log.restart_stream(Source::Effects, self.engine.log.stream_offset(), keys);
    }

    fn end_unwanted_stream(self: &Arc<Self>) {
        let this = Arc::clone(self);
        self.engine.request(0..self.engine.shards(), move |keys, engine| {
            let mut state = this.state();
            if state.replicas.is_empty() && state.upstream.is_none() {
                log::info!("Freeing the backlog, which no replica has come back for");
                state.history = History::new(Id::random());
                engine.log.restart_stream(Source::None, engine.log.stream_offset(), keys);
            }
        });
    }
}
