//! A connection's replies, which may not leave before the log holds the writes behind them.

use std::mem;

use crate::engine::{Log, Stamp};
use crate::resp::Reply;

#[derive(Default)]
struct Stamped {
    replies: Reply,
    stamp: Stamp,
}

#[derive(Default)]
pub struct Outbox {
    /// Set aside while they wait, so that later replies cannot put them off for ever.
    waiting: Option<Box<Stamped>>,
    latest: Stamped,
}

impl Outbox {
    #[inline]
    pub fn replies(&mut self) -> &mut Reply {
        &mut self.latest.replies
    }

    /// Notes where the replies just added came from.
    #[inline]
    pub fn stamp(&mut self, Stamp { ticket, wrote }: Stamp) {
        let own = &mut self.latest.stamp;
        *own = Stamp { ticket: own.ticket.max(ticket), wrote: own.wrote | wrote };
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.latest.replies.len() + self.waiting.as_ref().map_or(0, |waiting| waiting.replies.len())
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.waiting.is_none() && self.latest.replies.is_empty()
    }

    /// The next replies to send, or the ticket that they are waiting for.
    #[inline]
    pub fn release(&mut self, log: &Log) -> Result<Reply, u64> {
        let next =
            self.waiting.take().map_or_else(|| mem::take(&mut self.latest), |waiting| *waiting);
        let Stamp { ticket, wrote } = next.stamp;
        if log.clears(ticket, wrote) {
            return Ok(next.replies);
        }
        self.waiting = Some(Box::new(next));
        Err(ticket)
    }
}
