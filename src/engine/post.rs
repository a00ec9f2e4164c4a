//! Carries mail from the batches that send it to the cores that deliver it.
//!
//! Batches on different shards finish in any order. While anyone subscribes or tracks, each
//! finished batch therefore waits here for the earlier ones; its mail is then posted, and only
//! then are its replies let go. So every listener sees one order, the order of the commands, and
//! a message is on its way before the command that sent it is answered.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};

use smallvec::SmallVec;

use super::batch::{Batch, Output};
use super::run::Executor;
use super::{Engine, Recipient, Stamp, Worker};
use crate::pubsub::{Delivery, Mail};
use crate::session::{Notice, Turn};
use crate::sync::lock;

#[derive(Default)]
pub(super) struct SortingOffice {
    next_ticket: u64,
    /// Finished batches with their mail, from `next_ticket` on.
    finished: VecDeque<Option<Finished>>,
}

type Finished = (Arc<Batch>, Option<Arc<Mail>>);
type Cores = SmallVec<[usize; 16]>;

/// Mail in a core's mailbox, and how much of it the core has delivered.
pub(super) struct Parcel {
    ticket: u64,
    mail: Arc<Mail>,
    next: usize,
}

impl Executor {
    /// Readies the keyspace for a part. Returns whether anyone is listening.
    #[inline]
    pub(super) fn begin_mail(&mut self) -> bool {
        self.keys.set_client(None);
        self.keys.listen(self.config.get(&self.engine));
        self.keys.hub().is_some()
    }

    /// Sees to a part's mail, while its shards are still held.
    #[inline]
    pub(super) fn end_mail(&mut self, batch: &Batch, output: &mut Output, had_listeners: bool) {
        let mail = self.keys.take_mail();
        if had_listeners || self.keys.hub().is_some() {
            if !had_listeners {
                // This part holds every shard, so no other batch is between start and finish.
                lock(&self.engine.sorting_office).next_ticket = batch.ticket;
            }
            output.mail = mail;
            batch.awaits_sorting.store(true, Relaxed);
        } else if let Some(mail) = mail {
            let mut cores = Cores::new();
            self.engine.post(batch.ticket, &mail.seal(), &mut cores);
            cores.into_iter().for_each(|core| self.engine.doorbell(core).ring());
        }
    }
}

impl Engine {
    /// Called by the core `home` that finishes a batch, before it lets go of its shards.
    #[inline]
    pub(super) fn sort_mail(&self, batch: &Arc<Batch>, home: usize) {
        if !batch.awaits_sorting.load(Relaxed) {
            return;
        }
        let mut mail = Mail::default();
        let parts = batch.parts[..batch.part_count].iter();
        parts.filter_map(|part| lock(&part.output).mail.take()).for_each(|more| mail.absorb(more));
        let mail = (!mail.is_empty()).then(|| mail.seal());

        let (mut office, mut cores) = (lock(&self.sorting_office), Cores::new());
        let ahead = (batch.ticket - office.next_ticket) as usize;
        if office.finished.len() <= ahead {
            office.finished.resize_with(ahead + 1, || None);
        }
        office.finished[ahead] = Some((Arc::clone(batch), mail));
        while let Some(Some((batch, mail))) = office.finished.pop_front_if(|it| it.is_some()) {
            office.next_ticket += 1;
            mail.inspect(|mail| self.post(batch.ticket, mail, &mut cores));
            batch.awaits_sorting.store(false, Release);
            cores.push(batch.sender);
        }
        drop(office);
        // A core always delivers after it has run a part.
        cores.into_iter().filter(|&core| core != home).for_each(|core| self.doorbell(core).ring());
    }

    /// Puts mail in its receivers' cores' mailboxes, and adds those cores to `to_ring`.
    fn post(&self, ticket: u64, mail: &Arc<Mail>, to_ring: &mut Cores) {
        let first = to_ring.len();
        mail.visit_cores(|core| {
            if !to_ring[first..].contains(&core) {
                to_ring.push(core);
                self.desks[core].mailbox.push(Parcel { ticket, mail: Arc::clone(mail), next: 0 });
            }
        });
    }
}

impl Worker {
    /// Delivers the mail that no undelivered batch comes before.
    pub(super) fn deliver_mail(&mut self, recipient: &mut impl Recipient) {
        // A batch that ran on no shard has no place in the order.
        let first = self.in_flight.iter().find(|batch| batch.part_count > 0);
        let horizon = Turn { ticket: first.map_or(u64::MAX, |batch| batch.ticket), position: 0 };
        self.take_parcel();
        self.deliver_mail_before(horizon, recipient);
    }

    fn take_parcel(&mut self) {
        self.parcel = self.parcel.take().or_else(|| self.engine.desks[self.core].mailbox.pop());
    }

    /// Delivers the mail sent by the commands before `horizon`.
    #[inline]
    pub(super) fn deliver_mail_before(&mut self, horizon: Turn, recipient: &mut impl Recipient) {
        while let Some(mut parcel) = self.parcel.take_if(|parcel| parcel.ticket <= horizon.ticket) {
            let Parcel { ticket, ref mail, ref mut next } = parcel;
            let before = if ticket < horizon.ticket { u32::MAX } else { horizon.position };
            while let Some(delivery) = mail.next(next, before) {
                self.hand_over(delivery, ticket, recipient);
            }
            if !mail.is_read(*next) {
                return self.parcel = Some(parcel);
            }
            self.take_parcel();
        }
    }

    fn hand_over(&mut self, delivery: Delivery, ticket: u64, recipient: &mut impl Recipient) {
        match delivery {
            Delivery::Pushes(pushes) => {
                for to in pushes.addressees(self.core) {
                    recipient.push(to, &pushes, Stamp { ticket, wrote: false });
                }
            }
            Delivery::Letter(letter) if letter.core == self.core => {
                if let Notice::Retry(after) = letter.notice {
                    return self.retry_wait(&letter.to, after);
                }
                let unblocked = matches!(letter.notice, Notice::Unblocked(_));
                if unblocked {
                    self.end_wait(&letter.to);
                }
                recipient.receive(letter, Stamp { ticket, wrote: unblocked });
            }
            Delivery::Letter(_) => {}
        }
    }
}
