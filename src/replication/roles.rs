//! Changes of role. Each is made with every shard held, so it has one place in the order.

use std::io;
use std::sync::Arc;
use std::time::Instant;

use super::{Address, Failover, History, Id, Replication, State};
use crate::config::Config;
use crate::engine::log::{Backlog, Source};
use crate::keyspace::Keyspace;
use crate::persist::StreamPosition;

impl State {
    /// Where the data is in the stream, if there is one. Ask from a chore on every shard.
    pub fn position(&self, backlog: &Backlog) -> Option<StreamPosition> {
        let (offset, db) = (backlog.span().end, backlog.db.unwrap_or(0));
        let has_stream = backlog.source() != Source::None;
        has_stream.then_some(StreamPosition { id: self.history.id.0, offset, db })
    }
}

impl Replication {
    /// Takes up the stream where the data that start-up has loaded left it. A primary does so
    /// under a new ID, since an earlier run may have gone on from the same place.
    pub(super) fn resume_stream(&self, position: StreamPosition, keys: &mut Keyspace) {
        let Some(id) = Id::parse(&position.id) else { return };
        let mut state = self.state();
        self.take_up(&mut state, id, position.offset, position.db, keys);
        if state.upstream.is_none() {
            self.branch(&mut state, Id::random());
            self.engine.log.switch_stream(Source::Effects, keys);
        }
        self.wake_keeper();
    }

    /// Takes up another server's stream, at the place that the data has just come from.
    pub(super) fn take_up(
        &self,
        state: &mut State,
        id: Id,
        offset: u64,
        db: usize,
        keys: &mut Keyspace,
    ) {
        (state.history, state.last_had_replicas) = (History::new(id), Instant::now());
        state.fit_for_valkey_from = 0;
        state.dismiss_replicas(&self.engine, "this server has been given new data");
        self.engine.log.restart_stream(Source::Primary, offset, keys);
        self.engine.log.backlog().db = Some(db);
    }

    /// Becomes a replica of the server at `address`. It fails only if no thread can be started.
    pub fn follow(
        self: &Arc<Self>,
        address: Address,
        failover: Option<Arc<Failover>>,
        keys: &mut Keyspace,
    ) -> io::Result<()> {
        let mut state = self.state();
        log::info!("Becoming a replica of {address}");
        let upstream = self.start_following(address.clone(), failover)?;
        let old = state.upstream.replace(upstream);
        old.iter().for_each(|old| old.cancel());
        self.set_role(Some(address), keys);
        drop(state);
        if old.is_none() {
            self.host().release_blocked(keys);
            // A blocking command that was admitted before this may be later in the order.
            let this = Arc::clone(self);
            self.engine.after_admitted(move |keys, engine| {
                if engine.role.is_replica() {
                    this.host().release_blocked(keys);
                }
            });
        }
        Ok(())
    }

    /// Becomes a primary. The old stream stays in the backlog, so that the old primary and its
    /// other replicas can go on from it.
    pub fn promote(&self, keys: &mut Keyspace) {
        let mut state = self.state();
        let Some(upstream) = state.upstream.take() else { return };
        log::info!("No longer a replica of {}", upstream.address);
        upstream.cancel();
        self.branch(&mut state, Id::random());
        self.engine.log.switch_stream(Source::Effects, keys);
        self.set_role(None, keys);
    }

    fn set_role(&self, primary: Option<Address>, keys: &mut Keyspace) {
        let engine = &self.engine;
        engine.role.set_link_up(false);
        engine.role.set_replica(primary.is_some());
        keys.set_keeps_expired(primary.is_some() || engine.is_paused(keys.now_ms()));
        let mut config = Config::clone(&engine.config());
        config.replicaof.0 = primary.map_or(Vec::new(), |it| vec![it.host, it.port.to_string()]);
        engine.set_config(config);
        self.host().role_changed();
    }

    /// Has the stream go on under another ID.
    pub(super) fn branch(&self, state: &mut State, id: Id) {
        state.history.branch(id, self.engine.log.stream_offset());
        state.dismiss_replicas(&self.engine, "the replication ID has changed");
    }

    /// Rules out any partial sync, to this server or from it, that is not yet under way.
    pub fn forget_history(&self) {
        self.state().history = History::new(Id::random());
    }
}
