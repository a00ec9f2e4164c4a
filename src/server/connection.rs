//! One connection's buffers and state.

use std::net::Shutdown;
use std::sync::Arc;

use bytes::{Buf, BytesMut};
use rustix::buffer::spare_capacity;
use rustix::net::{RecvFlags, recv};
use socket2::Socket;

use super::crew::Placement;
use super::limits::Usage;
use super::link::Peer;
use super::outbox::Outbox;
use super::tls::Tls;
use crate::engine::{Fed, Worker};
use crate::resp::{Parser, Protocol};
use crate::session::{Session, SessionFlags};

/// With this much unsent, a client's commands wait until it reads. Its input is still taken, since
/// it may be writing a whole pipeline before it reads anything.
const UNSENT_LIMIT: usize = 64 << 20;
/// With this much input in hand, a client that is only waiting for the server is not read from.
const BACKLOG_LIMIT: usize = 1 << 20;
/// Replies shorter than this wait for those of requests that are already here, to share a send.
const WORTH_SENDING: usize = 16 * 1024;
/// The rest of an argument is read straight into its place if it is this long, so much at a time.
const WORTH_READING: usize = 48 * 1024;
const MOST_READ: usize = 1 << 20;
/// How many receives must bring no such argument before a connection is like any other again.
const BULKY_RECEIVES: u8 = 8;

/// Whether a connection's next command may run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    Open,
    /// Not until its last share is delivered.
    Held,
    /// Not until its blocked command ends.
    Blocked,
    /// The same, but the client has gone and the wait is being cancelled.
    Abandoned,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Receiving {
    Stopped,
    /// Waiting for its turn at the receive buffers.
    Queued,
    Armed,
    /// For one buffer, which leaves the rest of a large argument in the socket.
    ArmedOnce,
    Stopping,
    /// The peer will send nothing more.
    Ended,
}

pub struct Connection {
    pub socket: Socket,
    pub session: Arc<Session>,
    pub tls: Option<Box<Tls>>,
    pub peer: Option<Box<Peer>>,
    parser: Parser,
    /// Input that could not be run when it came.
    backlog: BytesMut,
    /// The backlog holds no whole request.
    starved: bool,
    pub outbox: Outbox,
    /// The protocol as of the replies delivered so far, which messages must be in.
    pub protocol: Protocol,
    pub flow: Flow,
    pub receiving: Receiving,
    /// Counts down from the last large argument.
    bulky: u8,
    pub sending: bool,
    /// Its next command waits for CLIENT PAUSE to end.
    pub paused: bool,
    pub shares_in_flight: usize,
    /// How many commands it had sent when it last had no share in flight.
    answered: u64,
    /// Whether it is in the core's lists of connections to look at, and to feed.
    pub touched: bool,
    pub queued: bool,
    pub is_shut: bool,
    pub usage: Usage,
    pub placement: Placement,
}

impl Connection {
    pub fn new(socket: Socket, session: Arc<Session>, tls: Option<Box<Tls>>) -> Self {
        Self {
            socket,
            session,
            tls,
            peer: None,
            parser: Parser::default(),
            backlog: BytesMut::new(),
            starved: true,
            outbox: Outbox::default(),
            protocol: Protocol::default(),
            flow: Flow::Open,
            receiving: Receiving::Stopped,
            bulky: 0,
            sending: false,
            paused: false,
            shares_in_flight: 0,
            answered: 0,
            touched: false,
            queued: false,
            is_shut: false,
            usage: Usage::default(),
            placement: Placement::default(),
        }
    }

    pub fn is_killed(&self) -> bool {
        self.session.flags().contains(SessionFlags::KILLED)
    }

    pub fn kill(&self) {
        self.session.set_flags(SessionFlags::KILLED, true);
    }

    /// Whether it carries replication.
    #[inline]
    pub fn is_link(&self) -> bool {
        self.session.flags().intersects(SessionFlags::PRIMARY | SessionFlags::REPLICA)
    }

    fn is_closing(&self) -> bool {
        self.session.flags().intersects(SessionFlags::CLOSING)
    }

    /// Whether it has had its last reply.
    #[inline]
    pub fn is_deaf(&self) -> bool {
        self.is_closing() && (self.shares_in_flight == 0 || self.is_killed())
    }

    /// The bytes of replies that have not been given to the ring.
    #[inline]
    pub fn unsent(&self) -> usize {
        match self.peer.as_deref() {
            Some(Peer::Replica(_, arrears)) => self.buffered() + arrears,
            _ => self.buffered(),
        }
    }

    /// Those of them that the connection itself holds.
    #[inline]
    pub fn buffered(&self) -> usize {
        self.outbox.len() + self.tls.as_ref().map_or(0, |tls| tls.unsealed())
    }

    pub fn set_paused(&mut self, paused: bool) {
        if std::mem::replace(&mut self.paused, paused) != paused {
            self.session.set_flags(SessionFlags::PAUSED, paused);
        }
    }

    fn is_clogged(&self) -> bool {
        // The gauge is as old as the last turn, and this one may have added much.
        self.outbox.len().max(self.session.activity.output_len.get() as usize) > UNSENT_LIMIT
            && self.peer.is_none()
    }

    /// A reply's size is unknown until its command has run, so `UNSENT_LIMIT` holds only if few
    /// commands are under way: one full share running, and one waiting.
    fn is_far_ahead(&self) -> bool {
        let activity = &self.session.activity;
        self.shares_in_flight > 1
            && activity.commands.get() - self.answered >= activity.share_ops() as u64
    }

    fn may_run(&self) -> bool {
        self.flow == Flow::Open
            && !self.paused
            && !self.is_clogged()
            && !self.is_far_ahead()
            && !self.is_closing()
    }

    pub fn is_runnable(&self) -> bool {
        !self.starved && self.may_run()
    }

    /// Whether its replies had better wait for those that will follow in a moment.
    #[inline]
    pub fn is_corked(&self) -> bool {
        !self.starved
            && matches!(self.flow, Flow::Open | Flow::Held)
            && self.buffered() < WORTH_SENDING
            && !(self.paused || self.is_closing() || self.is_link() || self.is_clogged())
    }

    pub fn is_bulky(&self) -> bool {
        self.bulky > 0
    }

    /// Follows a plain receive. Reads what has come of a large argument, if no receive is under way
    /// to race with, and returns how much that was.
    #[inline]
    pub fn read_in_place(&mut self) -> usize {
        let is_worth_it = self.parser.missing_bytes() >= WORTH_READING && self.peer.is_none();
        self.bulky = if is_worth_it { BULKY_RECEIVES } else { self.bulky.saturating_sub(1) };
        let mut total = 0;
        while is_worth_it
            && total < MOST_READ
            && self.receiving == Receiving::Stopped
            && self.backlog.is_empty()
            && let Some(buffer) = self.parser.large_buffer()
            // The next receive will meet the end of the input, or the error, again.
            && let Ok((len @ 1.., _)) = recv(&self.socket, spare_capacity(buffer), RecvFlags::DONTWAIT)
        {
            total += len;
        }
        total
    }

    pub fn input_len(&self) -> usize {
        self.backlog.len() + self.parser.buffered()
    }

    pub fn wants_input(&self) -> bool {
        let waits_for_server = !self.starved && self.flow != Flow::Blocked && !self.is_clogged();
        let is_stopped = self.is_shut || self.placement.is_leaving();
        !(is_stopped || waits_for_server && self.backlog.len() > BACKLOG_LIMIT)
    }

    /// Whether every reply that the client will ever get has been sent.
    pub fn is_finished(&self) -> bool {
        let no_more_commands =
            self.is_closing() || self.receiving == Receiving::Ended && self.starved;
        no_more_commands && self.is_quiet() && self.unsent() == 0
    }

    /// Whether anything is left once the send under way is done, even if no more input comes.
    #[inline]
    pub fn has_more_to_do(&self) -> bool {
        let is_ending = self.is_closing() || self.receiving == Receiving::Ended;
        self.unsent() > 0 || !self.starved || is_ending || self.placement.is_leaving()
    }

    /// Whether neither the engine nor a send refers to the connection.
    pub fn is_quiet(&self) -> bool {
        self.shares_in_flight == 0 && self.flow == Flow::Open && !self.sending
    }

    /// Ends the socket's receive and send, if any.
    pub fn shut(&mut self) {
        self.kill();
        self.is_shut = true;
        if let Some(tls) = self.tls.as_mut().filter(|_| !self.sending) {
            tls.say_goodbye(&self.socket);
        }
        // It fails only if the peer has reset the connection, which ends them too.
        _ = self.socket.shutdown(Shutdown::Both);
    }

    /// Runs what it can of new input straight from the receive buffer, and keeps the rest.
    #[inline]
    pub fn take_input(&mut self, mut input: &[u8], worker: &mut Worker) {
        if self.is_closing() {
            return;
        }
        let was_starved = std::mem::replace(&mut self.starved, false);
        self.link().into_iter().for_each(|link| link.receive(input.len()));
        // A request past the limit must not run, even if all of it arrives in one turn.
        let fits = self.input_len() + input.len() <= worker.config().client_query_buffer_limit;
        let may_feed = fits && self.may_run() && worker.has_room();
        if may_feed && self.backlog.is_empty() {
            self.feed(&mut input, worker);
            if !input.is_empty() {
                self.backlog.extend_from_slice(input);
            }
            return;
        }
        self.backlog.extend_from_slice(input);
        if may_feed && was_starved {
            // The backlog held only the start of a request.
            self.feed_backlog(worker);
        }
    }

    /// Takes input that was read before the connection came to its core.
    pub fn keep_input(&mut self, input: &[u8]) {
        self.link().into_iter().for_each(|link| link.receive(input.len()));
        self.backlog.extend_from_slice(input);
        self.starved = input.is_empty();
    }

    pub fn feed_backlog(&mut self, worker: &mut Worker) {
        let mut backlog = std::mem::take(&mut self.backlog);
        let mut input = &backlog[..];
        self.feed(&mut input, worker);
        if input.len() > backlog.capacity() / 8 {
            backlog.advance(backlog.len() - input.len());
            self.backlog = backlog;
        } else {
            self.backlog = input.into();
        }
    }

    #[inline]
    fn feed(&mut self, input: &mut &[u8], worker: &mut Worker) {
        if self.shares_in_flight == 0 {
            self.answered = self.session.activity.commands.get();
        }
        let (fed, shares) = match self.peer.as_deref_mut() {
            Some(Peer::Primary(link)) => link.feed(worker, &self.session, &mut self.parser, input),
            _ => worker.feed_shares(&self.session, &mut self.parser, input),
        };
        self.shares_in_flight += shares;
        self.set_paused(fed == Fed::Paused);
        self.starved = !self.paused && (fed == Fed::NeedsInput || input.is_empty());
        if fed == Fed::Held {
            self.flow = Flow::Held;
        }
    }
}
