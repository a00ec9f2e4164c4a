//! Connections that subscribe, track or have replies turned off. Each of their commands is a share
//! of its own: messages are delivered between shares, so they never split a reply, and a share
//! says how its command is to be treated.

use std::sync::Arc;

use super::{Fed, Worker};
use crate::command::{Categories, Command, Flags, table};
use crate::resp::{Error, Parser, Protocol};
use crate::session::{Session, SessionFlags};

/// How many such commands one connection may add at a time.
const MOST_SHARES: usize = 256;

#[derive(Clone, Copy, Default)]
pub struct Manner {
    /// The reply is dropped.
    pub muted: bool,
    /// The keys that the command reads are remembered.
    pub tracked: bool,
}

impl Worker {
    /// Like `feed`, but counts the shares added.
    #[inline]
    pub fn feed_shares(
        &mut self,
        session: &Arc<Session>,
        parser: &mut Parser,
        input: &mut &[u8],
    ) -> (Fed, usize) {
        if session.flags().intersects(SessionFlags::ONE_BY_ONE) {
            return self.feed_one_by_one(session, parser, input);
        }
        let (fed, shared) = self.feed(session, parser, input);
        (fed, shared.into())
    }

    fn feed_one_by_one(
        &mut self,
        session: &Arc<Session>,
        parser: &mut Parser,
        input: &mut &[u8],
    ) -> (Fed, usize) {
        for shares in 0..MOST_SHARES {
            if session.flags().contains(SessionFlags::SKIP_NEXT_REPLY) {
                session.set_flags(SessionFlags::SKIP_NEXT_REPLY, false);
                session.set_flags(SessionFlags::SKIP_REPLY, true);
            }
            let before = session.flags();
            let (fed, shared) = self.feed(session, parser, input);
            if shared {
                self.open.shares.last_mut().expect("one was added").manner =
                    settle(session, before);
            }
            if fed != Fed::Enough || !before.intersects(SessionFlags::ONE_BY_ONE) {
                return (fed, shares + usize::from(shared));
            }
        }
        (Fed::Enough, MOST_SHARES)
    }
}

/// The manner of the command just planned. Uses up the flags that last for one command.
fn settle(session: &Session, before: SessionFlags) -> Manner {
    let (after, last) = (session.flags(), session.activity.last_command.get().checked_sub(1));
    let command = last.map(|id| &table::all()[id as usize]);
    let name = command.map_or("", |command| command.name);
    let silencers = match name {
        // Their replies are pushes.
        _ if command.is_some_and(changes_subscriptions) => SessionFlags::empty(),
        "reset" => SessionFlags::SKIP_REPLY,
        _ => SessionFlags::SKIP_REPLY | SessionFlags::REPLIES_OFF,
    };
    let muted = (before & after).intersects(silencers);
    let mut spent = SessionFlags::SKIP_REPLY | SessionFlags::MUTED;
    spent.set(
        SessionFlags::CACHING,
        !name.starts_with("client|") && !after.contains(SessionFlags::MULTI),
    );
    if after.intersects(spent) {
        session.set_flags(spent, false);
    }
    if muted {
        session.set_flags(SessionFlags::MUTED, true);
    }
    Manner { muted, tracked: before.tracks_reads() }
}

fn changes_subscriptions(command: &Command) -> bool {
    command.categories.contains(Categories::PUBSUB) && command.flags.contains(Flags::NOSCRIPT)
}

/// Whether a command that otherwise needs no shard ends the client's listening, or changes how
/// its messages are encoded. It then needs a place among them.
#[inline]
pub(super) fn concerns_listener(session: &Session, command: &Command) -> bool {
    session.is_listening() && matches!(command.name, "hello" | "quit" | "reset")
}

/// In RESP2 a reply could be mistaken for a message, so a subscriber may do little else.
#[inline]
pub(super) fn check_context(session: &Session, command: &Command) -> Result<(), Error> {
    if session.flags().intersects(SessionFlags::MONITOR | SessionFlags::REPLICA)
        && (command.flags.contains(Flags::READONLY) || command.may_replicate())
    {
        return Err(Error::fixed("ERR Replica can't interact with the keyspace"));
    }
    if !session.is_subscribed()
        || session.protocol() == Protocol::Resp3
        || changes_subscriptions(command)
        || matches!(command.name, "ping" | "quit" | "reset")
    {
        return Ok(());
    }
    let rule = "': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in \
                this context";
    Err(Error::quoting("ERR Can't execute '", command.name.as_bytes(), rule))
}
