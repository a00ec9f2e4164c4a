//! What a batch sends to connections besides its own replies. A message is encoded once for each
//! protocol, and every core that has a receiver reads the same `Mail`.

use std::ops::Range;
use std::sync::Arc;

use either::Either;

use super::Audience;
use super::trackers::Broadcasts;
use crate::resp::{Cursor, Protocol, Reply};
use crate::session::{Address, Letter, Session};

const PROTOCOLS: [Protocol; 2] = [Protocol::Resp2, Protocol::Resp3];

/// A connection, which may have closed: its slot then has another id, or none.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Addressee {
    pub id: u64,
    pub core: usize,
    pub slot: usize,
}

impl From<&Session> for Addressee {
    fn from(session: &Session) -> Self {
        let Address { core, slot } = session.address();
        Self { id: session.id, core, slot }
    }
}

#[derive(Default)]
pub struct Mail {
    /// The position, in the batch, of the command that is running.
    pub position: u32,
    items: Vec<Item>,
    /// The pushes, in each protocol.
    texts: [Reply; 2],
    pub(super) broadcasts: Broadcasts,
}

struct Item {
    position: u32,
    phase: Phase,
    content: Content,
}

/// Where an item goes among the others of its command.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    AheadOfReply,
    /// A blocked command's reply goes before the messages about what it did.
    Letter,
    Push,
}

enum Content {
    Letter(Letter),
    Push { to: To, spans: [Span; 2] },
}

type Span = Range<Cursor>;

enum To {
    One(Addressee),
    All(Arc<Audience>),
}

impl PartialEq for To {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::One(one), Self::One(other)) => one == other,
            (Self::All(one), Self::All(other)) => Arc::ptr_eq(one, other),
            _ => false,
        }
    }
}

impl Item {
    fn rank(&self) -> (u32, Phase) {
        (self.position, self.phase)
    }
}

pub enum Delivery<'a> {
    Letter(&'a Letter),
    Pushes(Pushes<'a>),
}

/// A run of messages with the same receivers.
pub struct Pushes<'a> {
    to: &'a To,
    texts: &'a [Reply; 2],
    spans: [Span; 2],
}

impl Pushes<'_> {
    pub fn addressees(&self, core: usize) -> impl Iterator<Item = Addressee> {
        match self.to {
            To::One(one) => Either::Left((one.core == core).then_some(*one).into_iter()),
            To::All(audience) => Either::Right(audience.on_core(core)),
        }
    }

    #[inline]
    pub fn copy_to(&self, protocol: Protocol, target: &mut Reply) {
        self.texts[protocol as usize].copy_span(self.spans[protocol as usize].clone(), target);
    }
}

impl Mail {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.items.is_empty() && self.broadcasts.is_empty()
    }

    pub fn post(&mut self, letter: Letter) {
        self.add(Phase::Letter, Content::Letter(letter));
    }

    fn add(&mut self, phase: Phase, content: Content) {
        self.items.push(Item { position: self.position, phase, content });
    }

    /// Puts what `send` adds before the reply to the running command, which must begin its share.
    pub fn ahead_of_reply(&mut self, send: impl FnOnce(&mut Self)) {
        let first = self.items.len();
        send(self);
        self.items[first..].iter_mut().for_each(|item| item.phase = Phase::AheadOfReply);
    }

    pub(super) fn send_to(&mut self, session: &Session, encode: impl Fn(&mut Reply)) {
        self.send(Phase::Push, To::One(session.into()), encode);
    }

    pub(super) fn send_to_all(&mut self, audience: &Arc<Audience>, encode: impl Fn(&mut Reply)) {
        self.send(Phase::Push, To::All(Arc::clone(audience)), encode);
    }

    fn send(&mut self, phase: Phase, to: To, encode: impl Fn(&mut Reply)) {
        let spans = PROTOCOLS.map(|protocol| {
            let text = &mut self.texts[protocol as usize];
            let start = text.end();
            text.protocol = protocol;
            encode(text);
            start..text.end()
        });
        self.add(phase, Content::Push { to, spans });
    }

    /// Takes in what another part of the same batch sends.
    pub fn absorb(&mut self, other: Self) {
        if self.is_empty() {
            return *self = other;
        }
        for Item { position, phase, content } in other.items {
            self.position = position;
            match content {
                Content::Letter(letter) => self.post(letter),
                Content::Push { to, spans } => self.send(phase, to, |text| {
                    let protocol = text.protocol as usize;
                    other.texts[protocol].copy_span(spans[protocol].clone(), text);
                }),
            }
        }
        self.broadcasts.absorb(other.broadcasts);
    }

    /// Adds what is sent once for a whole batch, and puts everything in command order.
    pub fn seal(mut self) -> Arc<Self> {
        self.position = u32::MAX - 1;
        std::mem::take(&mut self.broadcasts).send(&mut self);
        self.items.sort_by_key(Item::rank);
        Arc::new(self)
    }

    /// Visits each core that has a receiver, perhaps more than once.
    pub fn visit_cores(&self, mut visit: impl FnMut(usize)) {
        let mut next = 0;
        while let Some(delivery) = self.next(&mut next, u32::MAX) {
            match delivery {
                Delivery::Letter(letter) => visit(letter.core),
                Delivery::Pushes(Pushes { to: To::One(one), .. }) => visit(one.core),
                Delivery::Pushes(Pushes { to: To::All(all), .. }) => {
                    all.cores().for_each(&mut visit)
                }
            }
        }
    }

    pub fn is_read(&self, next: usize) -> bool {
        next == self.items.len()
    }

    /// Reads on from the item `next`, as far as the reply to the command at position `before`.
    pub fn next(&self, next: &mut usize, before: u32) -> Option<Delivery<'_>> {
        let last = (before, Phase::AheadOfReply);
        let due = |index: usize| self.items.get(index).filter(|item| item.rank() <= last);
        let first = due(*next)?;
        *next += 1;
        let (to, mut spans) = match &first.content {
            Content::Letter(letter) => return Some(Delivery::Letter(letter)),
            Content::Push { to, spans } => (to, spans.clone()),
        };
        while let Some(Item { content: Content::Push { to: same, spans: more }, .. }) = due(*next)
            && same == to
            && spans.iter().zip(more).all(|(span, more)| span.end == more.start)
        {
            spans.iter_mut().zip(more).for_each(|(span, more)| span.end = more.end);
            *next += 1;
        }
        Some(Delivery::Pushes(Pushes { to, texts: &self.texts, spans }))
    }
}
