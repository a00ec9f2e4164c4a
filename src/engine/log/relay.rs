//! Applying a primary's stream. Each batch of it carries the bytes that it came from, which join
//! the backlog in the batch's place. So at any ticket the data and the offset agree.

use std::mem;
use std::sync::Arc;

use crate::engine::batch::Batch;
use crate::engine::{Fed, Worker};
use crate::resp::{Parser, Reply};
use crate::session::{Session, SessionFlags};
use crate::sync::lock;

/// Whole commands and transactions, as the primary sent them.
pub(in crate::engine) struct Relayed {
    pub(super) bytes: Reply,
    /// The database that they leave selected.
    pub(super) db: usize,
}

impl Relayed {
    #[inline]
    pub(super) fn take_from(batch: &Batch) -> Option<Self> {
        let [share] = &batch.shares[..] else { return None };
        if !share.session.flags().contains(SessionFlags::PRIMARY) {
            return None;
        }
        let relayed = lock(&batch.relayed).take()?;
        // A SELECT in a transaction runs with the batch, and nothing is read until it has.
        Some(if share.holds { Self { db: share.session.db(), ..relayed } } else { relayed })
    }
}

/// How far a primary's stream has been read.
pub struct Relay {
    /// The offset after the last whole command or transaction.
    pub offset: u64,
    /// What the parser has taken beyond that.
    unfinished: Reply,
}

impl Relay {
    pub fn new(offset: u64) -> Self {
        Self { offset, unfinished: Reply::default() }
    }
}

impl Worker {
    /// Like `feed`, for the link to the primary. Its commands are a batch of their own, so that a
    /// change of role comes before them all or after.
    pub fn relay(
        &mut self,
        session: &Arc<Session>,
        parser: &mut Parser,
        input: &mut &[u8],
        relay: &mut Relay,
    ) -> (Fed, bool) {
        self.submit();
        let offered = *input;
        self.open.unread = offered.len();
        let (fed, shared) = self.feed(session, parser, input);
        if fed == Fed::Held {
            self.note_boundary(session, input);
        }
        let taken = &offered[..offered.len() - input.len()];
        let (whole, rest) = taken.split_at(offered.len() - self.open.unread);
        if !whole.is_empty() {
            let mut bytes = mem::take(&mut relay.unfinished);
            bytes.encoded(whole);
            relay.offset += bytes.len() as u64;
            *lock(&self.open.relayed) = Some(Relayed { bytes, db: session.db() });
            // Even a PING needs a ticket.
            let needs_no_shard =
                self.open.ops.iter().all(|op| self.open.lent.len() <= op.shard.into());
            self.open.lent[self.core] |= needs_no_shard;
        }
        relay.unfinished.encoded(rest);
        self.submit();
        (fed, shared)
    }

    /// Called between the primary's requests, with what is left of the input.
    pub(in crate::engine) fn note_boundary(&mut self, session: &Session, input: &[u8]) {
        if !self.open.ops.is_empty() && !session.flags().contains(SessionFlags::MULTI) {
            self.open.unread = input.len();
        }
    }
}
