//! A core's connections, and the engine's way to them.

use std::mem;
use std::sync::Arc;

use crossbeam::queue::SegQueue;

use super::connection::{Connection, Flow};
use crate::engine::{Recipient, ShareEnd, Stamp};
use crate::pubsub::{Addressee, Pushes};
use crate::resp::Reply;
use crate::session::{Letter, Notice, Session, SessionFlags};

/// Reply buffers are pooled, so that an idle connection holds none: this many, up to this size.
const SPARE_BUFFERS: usize = 256;
const SPARE_BUFFER_SIZE: usize = 64 * 1024;
/// Messages to this many wait for one more turn, which starts at once. Those that it brings then
/// share their sends.
const WIDE_FAN_OUT: usize = 16;

pub struct Connections {
    /// Those on their way here: new ones, and ones from other cores.
    arrivals: Arc<SegQueue<Box<Connection>>>,
    slots: Vec<Option<Box<Connection>>>,
    /// The slots whose state has changed in this turn.
    touched: Vec<usize>,
    /// Those that have only been sent messages. They are settled last, so that the clients that wait
    /// for replies can be sending their next requests meanwhile.
    pushed_to: Vec<usize>,
    /// Whether those were left over from the last turn.
    pub is_putting_off: bool,
    spare_buffers: Vec<Reply>,
}

impl Connections {
    pub fn new(arrivals: Arc<SegQueue<Box<Connection>>>) -> Self {
        let (slots, touched, pushed_to, spare_buffers) = Default::default();
        Self { arrivals, slots, touched, pushed_to, is_putting_off: false, spare_buffers }
    }

    #[inline]
    pub fn take_arrivals(&mut self) {
        while let Some(connection) = self.arrivals.pop() {
            let slot = connection.session.address().slot;
            if self.slots.len() <= slot {
                self.slots.resize_with(slot + 1, || None);
            }
            assert!(self.slots[slot].replace(connection).is_none(), "a slot was given twice");
            self.touch(slot);
        }
    }

    pub fn remove(&mut self, slot: usize) -> Box<Connection> {
        self.slots[slot].take().expect("the slot is in use")
    }

    pub fn slot_count(&self) -> usize {
        self.slots.len()
    }

    #[inline]
    pub fn get(&mut self, slot: usize) -> Option<&mut Connection> {
        self.slots.get_mut(slot)?.as_deref_mut()
    }

    /// A connection that is about to change. It will be looked at before the turn ends.
    #[inline]
    pub fn touch(&mut self, slot: usize) -> &mut Connection {
        let connection = self.slots[slot].as_deref_mut().expect("a slot in use was freed");
        if !mem::replace(&mut connection.touched, true) {
            self.touched.push(slot);
        }
        connection
    }

    #[inline]
    fn replies(&mut self, slot: usize) -> &mut Reply {
        self.touch(slot);
        let replies = self.slots[slot].as_mut().expect("it was touched").outbox.replies();
        if replies.capacity() == 0
            && let Some(buffer) = self.spare_buffers.pop()
        {
            *replies = buffer;
        }
        replies
    }

    /// The connection, unless it has closed.
    #[inline]
    fn find(&mut self, to: Addressee) -> Option<&mut Connection> {
        if self.get(to.slot).is_none() {
            self.take_arrivals();
        }
        self.get(to.slot).filter(|connection| connection.session.id == to.id)
    }

    /// Swaps the touched slots for an empty list.
    pub fn swap_touched(&mut self, list: &mut Vec<usize>) {
        self.is_putting_off = !self.is_putting_off && self.pushed_to.len() >= WIDE_FAN_OUT;
        if !self.is_putting_off {
            self.touched.append(&mut self.pushed_to);
        }
        mem::swap(&mut self.touched, list);
    }

    pub fn spare_buffer(&mut self) -> Reply {
        self.spare_buffers.pop().unwrap_or_default()
    }

    /// Called now and then, so that the pool shrinks after a burst.
    pub fn free_spares(&mut self) {
        self.spare_buffers.truncate(self.spare_buffers.len() / 2);
    }

    pub fn recycle(&mut self, mut buffer: Reply) {
        let is_worth_keeping = (1..=SPARE_BUFFER_SIZE).contains(&buffer.capacity());
        if self.spare_buffers.len() < SPARE_BUFFERS && is_worth_keeping {
            buffer.clear();
            self.spare_buffers.push(buffer);
        }
    }
}

impl Recipient for Connections {
    #[inline]
    fn outbox(&mut self, session: &Session) -> &mut Reply {
        if session.flags().contains(SessionFlags::PRIMARY) {
            return &mut self.touch(session.address().slot).link().expect("it is the link").replies;
        }
        self.replies(session.address().slot)
    }

    #[inline]
    fn share_ended(&mut self, session: &Session, end: ShareEnd, stamp: Stamp) {
        let connection = self.touch(session.address().slot);
        connection.shares_in_flight -= 1;
        // A listener's HELLO is always its last share in flight.
        if connection.shares_in_flight == 0 {
            connection.protocol = session.protocol();
        }
        connection.outbox.stamp(stamp);
        connection.link().into_iter().for_each(|link| link.delivered(stamp.ticket));
        match end {
            ShareEnd::Done => {}
            ShareEnd::Released => connection.flow = Flow::Open,
            ShareEnd::Blocked => connection.flow = Flow::Blocked,
        }
    }

    fn receive(&mut self, Letter { to, notice, .. }: &Letter, stamp: Stamp) {
        let addressee = Addressee::from(&**to);
        if self.find(addressee).is_none() {
            return;
        }
        let connection = self.touch(addressee.slot);
        connection.outbox.stamp(stamp);
        match notice {
            Notice::Killed | Notice::Retry(_) => {}
            Notice::Unblocked(reply) => {
                if connection.flow == Flow::Abandoned {
                    to.set_flags(SessionFlags::CLOSE_AFTER_REPLY, true);
                }
                connection.flow = Flow::Open;
                if !to.flags().contains(SessionFlags::MUTED) {
                    self.outbox(to).append(reply);
                }
            }
        }
    }

    #[inline]
    fn push(&mut self, to: Addressee, pushes: &Pushes, stamp: Stamp) {
        let Some(connection) = self.find(to).filter(|it| !it.is_deaf()) else { return };
        let protocol = connection.protocol;
        connection.outbox.stamp(stamp);
        if !mem::replace(&mut connection.touched, true) {
            self.pushed_to.push(to.slot);
        }
        pushes.copy_to(protocol, self.replies(to.slot));
    }
}
