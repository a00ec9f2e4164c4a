//! The log's other sink: the stream that replicas are sent.

use std::sync::MutexGuard;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::{Backlog, Cores, Log, Source};
use crate::engine::Engine;
use crate::keyspace::Keyspace;
use crate::sync::lock;

impl Log {
    /// Batches wait to be joined while this is held.
    pub fn backlog(&self) -> MutexGuard<'_, Backlog> {
        lock(&self.backlog)
    }

    /// The stream's length.
    #[inline]
    pub fn stream_offset(&self) -> u64 {
        self.stream_offset.load(Acquire)
    }

    /// An offset by which all of a batch is in the stream, unless it has yet to be joined.
    pub fn stream_offset_after(&self, ticket: u64) -> Option<u64> {
        let is_joined = ticket <= lock(&self.state).joined;
        is_joined.then(|| self.backlog().offset_after(ticket))
    }

    /// Begins a stream at `offset` with nothing before it, or with no source ends the stream.
    /// Call it from a chore on every shard.
    pub fn restart_stream(&self, source: Source, offset: u64, keys: &mut Keyspace) {
        self.backlog().restart(offset, keys.ticket());
        self.stream_offset.store(offset, Release);
        self.direct_stream(source, keys);
    }

    /// Has the stream, if there is one, go on from another source. Every shard is held.
    pub fn switch_stream(&self, source: Source, keys: &mut Keyspace) {
        if self.backlog().source != Source::None {
            self.direct_stream(source, keys);
        }
    }

    fn direct_stream(&self, source: Source, keys: &mut Keyspace) {
        self.direct(&mut lock(&self.state), self.has_aof(), source, keys.ticket());
        keys.set_sinks(self.sinks());
        let mut backlog = self.backlog();
        backlog.source = source;
        backlog.db.take_if(|_| source == Source::Effects);
    }

    /// Adds to the stream if it comes from `source`, and notes the cores that read it.
    pub(super) fn extend_stream(
        &self,
        source: Source,
        readers: &mut Cores,
        extend: impl FnOnce(&mut Backlog),
    ) {
        let mut backlog = self.backlog();
        if backlog.source == source {
            extend(&mut backlog);
            self.stream_offset.store(backlog.span().end, Release);
            readers.clear();
            readers.extend(backlog.cores());
        }
    }
}

impl Engine {
    /// Sends replicas a command that changes no data, unless the stream is another server's.
    /// Returns the offset after it.
    pub fn tell_replicas(&self, request: &[&str]) -> Option<u64> {
        let (mut readers, mut end) = (Cores::new(), None);
        self.log.extend_stream(Source::Effects, &mut readers, |backlog| {
            backlog.add_request(request);
            end = Some(backlog.span().end);
        });
        readers.into_iter().for_each(|core| self.doorbell(core).ring());
        end
    }
}
