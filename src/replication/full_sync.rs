//! Sending replicas a snapshot. Those that are waiting at its cut, and want it in the same form,
//! share it.

use std::mem;
use std::sync::Arc;

use bytes::Bytes;

use super::replica::Stage;
use super::{Announced, Id, Replica, Replication};
use crate::engine::Engine;
use crate::engine::log::Source;
use crate::keyspace::{Keyspace, Shard};
use crate::persist::snapshot::stream::{self, Demand, Format, Outlet};
use crate::persist::snapshot::{Aux, Failure};
use crate::rdb::{Dialect, Encoder, Version};

/// The first Valkey with deadlines on hash fields.
const VALKEY_FIELD_DEADLINES: u64 = 9;

impl Announced {
    pub(super) fn valkey_version(&self) -> Option<u64> {
        self.version.filter(|_| !self.is_skerry)
    }

    fn form(&self) -> impl PartialEq + use<> {
        (self.valkey_version(), self.takes_mark, self.wants_no_compression)
    }

    /// The oldest format that holds the data, unless the replica reads none that does.
    fn format(&self, compress: bool, has_field_deadlines: bool) -> Option<Format> {
        let dialect =
            if self.valkey_version().is_some() { Dialect::Valkey } else { Dialect::Redis };
        let version = match self.valkey_version() {
            _ if !has_field_deadlines => Version::COMMON,
            None => Version::FIELD_DEADLINES,
            Some(VALKEY_FIELD_DEADLINES..) => Version::VALKEY,
            Some(_) => return None,
        };
        let encoder = Encoder::new(compress && !self.wants_no_compression).with_dialect(dialect);
        Some(Format { encoder, version })
    }
}

/// The replicas that a snapshot is for.
struct Audience {
    engine: Arc<Engine>,
    replicas: Vec<Arc<Replica>>,
    /// What ends the snapshot. With no mark, its length goes first, so it is all held until then.
    mark: Option<Id>,
    held: Vec<Bytes>,
    held_len: usize,
}

impl Audience {
    fn new(engine: Arc<Engine>, replicas: Vec<Arc<Replica>>) -> Self {
        let mark = replicas[0].announced.takes_mark.then(Id::random);
        let audience = Self { engine, replicas, mark, held: Vec::new(), held_len: 0 };
        mark.inspect(|mark| audience.push(format!("$EOF:{mark}\r\n").into()));
        audience
    }

    fn push(&self, bytes: Bytes) {
        for replica in self.replicas.iter().filter(|replica| !replica.is_gone()) {
            replica.progress().push(bytes.clone());
            replica.ring(&self.engine);
        }
    }

    fn finish(mut self, result: Result<(), Failure>) {
        if result.is_err() {
            let reason = "its snapshot was cancelled";
            return self.replicas.iter().for_each(|it| it.dismiss(&self.engine, reason));
        }
        let (first, stage) = match self.mark {
            Some(mark) => (mark.to_string(), Stage::Loading),
            None => (format!("${}\r\n", self.held_len), Stage::Online),
        };
        let rest: Vec<_> = [first.into()].into_iter().chain(mem::take(&mut self.held)).collect();
        for replica in &self.replicas {
            // Both at once, since the replica may answer as soon as it has the last byte.
            let mut progress = replica.progress();
            rest.iter().for_each(|bytes| progress.push(bytes.clone()));
            progress.stage = stage;
            replica.ring(&self.engine);
        }
    }
}

impl Outlet for Audience {
    fn send(&mut self, bytes: Bytes) {
        if self.mark.is_some() {
            return self.push(bytes);
        }
        self.held_len += bytes.len();
        self.held.push(bytes);
    }

    fn demand(&mut self, set_aside: usize) -> Demand {
        // Their cores apply the limits too, but may be stopped by a command that holds them all.
        let limit = self.engine.config().client_output_buffer_limit.replica.hard;
        for replica in self.replicas.iter().filter(|_| limit > 0) {
            if replica.arrears(&self.engine) + set_aside + self.held_len > limit {
                replica.dismiss(&self.engine, "its snapshot passed client-output-buffer-limit");
            }
        }
        self.replicas.retain(|replica| !replica.is_gone());
        match self.replicas.iter().all(|replica| replica.progress().has_room()) {
            _ if self.replicas.is_empty() => Demand::None,
            true => Demand::More,
            false => Demand::NotYet,
        }
    }
}

impl Replication {
    pub(super) fn order_snapshot(self: &Arc<Self>) {
        let this = Arc::clone(self);
        self.persistence.snapshots.stream(move |keys, _| this.cut(keys), Audience::finish);
    }

    /// Chooses a snapshot's replicas, and starts them on the stream from here.
    fn cut(&self, keys: &mut Keyspace) -> Option<(Aux, Format, Audience)> {
        let (mut state, log) = (self.state(), &self.engine.log);
        let waiting = state.live_replicas().filter(|it| it.progress().stage == Stage::Waiting);
        let mut replicas: Vec<_> = waiting.cloned().collect();
        let announced = replicas.first()?.announced.clone();
        replicas.retain(|replica| replica.announced.form() == announced.form());
        let is_timed = keys.shards().flat_map(Shard::tables).any(|it| it.volatile_hashes() > 0);
        let Some(format) = announced.format(self.engine.config().rdbcompression, is_timed) else {
            let reason = "its version of Valkey cannot hold deadlines on hash fields";
            replicas.iter().for_each(|replica| replica.dismiss(&self.engine, reason));
            return None;
        };
        let wants_stream = replicas.iter().any(|replica| !replica.announced.wants_no_stream);
        if wants_stream && log.backlog().source() == Source::None {
            self.start_stream(&mut state, keys);
        }
        let mut aux = self.persistence.describe(keys);
        // The keeper may add a PING at any time, but not while this is held.
        let mut backlog = log.backlog();
        let (id, offset) = (state.history.id, backlog.span().end);
        if backlog.source() == Source::Effects {
            backlog.db = None;
        }
        state.position(&backlog).inspect(|position| position.add_to(&mut aux));
        let reader = |replica: &Arc<Replica>| {
            let wants_stream = !replica.announced.wants_no_stream;
            wants_stream.then(|| backlog.reader(offset, replica.session.address().core))?
        };
        let readers: Vec<_> = replicas.iter().map(reader).collect();
        drop(backlog);
        for (replica, reader) in replicas.iter().zip(readers) {
            let mut progress = replica.progress();
            (progress.stage, progress.reader) = (Stage::Receiving, reader);
            if replica.announced.knows_offsets {
                progress.push(format!("+FULLRESYNC {id} {offset}\r\n").into());
            }
        }
        Some((aux, format, Audience::new(Arc::clone(&self.engine), replicas)))
    }

    /// Sends a client that wants no keys all that it does want. Every shard is held.
    pub(super) fn send_no_keys(&self, replica: &Arc<Replica>, functions: bool, keys: &Keyspace) {
        let mut aux = self.persistence.describe(keys);
        aux.functions.retain(|_| functions);
        let format = replica.announced.format(false, false).expect("it holds no hash");
        let mut audience = Audience::new(Arc::clone(&self.engine), vec![Arc::clone(replica)]);
        audience.send(stream::of_aux(&aux, format));
        audience.finish(Ok(()));
    }
}
