//! The arguments of many commands, kept in one reusable buffer.

use std::ops::Range;

use bytes::Bytes;

use super::SHARE_FROM;
use crate::memory;

/// An offset into the store's bytes and a length, or the index of a shared argument.
#[derive(Clone, Copy)]
struct Span(u64);

impl Span {
    const SHARED: usize = u16::MAX as usize;

    fn new(start: usize, len: usize) -> Self {
        Self((start as u64) << 16 | len as u64)
    }

    fn start(self) -> usize {
        (self.0 >> 16) as usize
    }

    fn len(self) -> usize {
        usize::from(self.0 as u16)
    }
}

#[derive(Clone, Default)]
pub struct ArgStore {
    bytes: Vec<u8>,
    spans: Vec<Span>,
    shared: Vec<Bytes>,
    shared_len: usize,
}

impl ArgStore {
    /// With room for this many short arguments.
    pub fn with_capacity(args: usize) -> Self {
        const SHORT: usize = 40;
        let (bytes, spans) = (Vec::with_capacity(args * SHORT), Vec::with_capacity(args));
        Self { bytes, spans, ..Self::default() }
    }

    /// The number of arguments.
    pub fn len(&self) -> usize {
        self.spans.len()
    }

    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    /// The bytes held.
    pub fn size(&self) -> usize {
        self.bytes.len() + self.shared_len + size_of_val(&self.spans[..])
    }

    /// The bytes that the buffers keep when cleared.
    pub fn capacity(&self) -> usize {
        self.bytes.capacity() + self.spans.capacity() * size_of::<Span>()
    }

    #[inline]
    pub fn args(&self, range: Range<usize>) -> Args<'_> {
        Args { store: self, spans: &self.spans[range] }
    }

    pub fn all(&self) -> Args<'_> {
        self.args(0..self.len())
    }

    pub fn push(&mut self, arg: &[u8]) {
        if arg.len() >= SHARE_FROM {
            self.push_shared(Bytes::copy_from_slice(arg));
        } else {
            self.mark(0, arg.len());
            self.fill(arg);
        }
    }

    pub fn push_shared(&mut self, arg: Bytes) {
        self.spans.push(Span::new(self.shared.len(), Span::SHARED));
        self.shared_len += arg.len();
        self.shared.push(arg);
    }

    /// Like `extend` with all of another's arguments, in one copy.
    pub fn append(&mut self, other: &Self) {
        let (bytes, shared) = (self.bytes.len(), self.shared.len());
        self.spans.extend(other.spans.iter().map(|span| {
            let before = if span.len() == Span::SHARED { shared } else { bytes };
            Span::new(before + span.start(), span.len())
        }));
        self.bytes.extend_from_slice(&other.bytes);
        self.shared.extend_from_slice(&other.shared);
        self.shared_len += other.shared_len;
    }

    pub fn extend(&mut self, args: Args) {
        for index in 0..args.len() {
            match args.shared(index) {
                Some(shared) => self.push_shared(shared.clone()),
                None => self.push(args.at(index)),
            }
        }
    }

    /// Adds an argument that lies `offset` bytes into what the next `fill` will bring.
    #[inline]
    pub(super) fn mark(&mut self, offset: usize, len: usize) {
        self.spans.push(Span::new(self.bytes.len() + offset, len));
    }

    #[inline]
    pub(super) fn fill(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    /// See `memory::claim`.
    pub fn claim(&self) {
        memory::claim(&self.bytes, self.bytes.len());
        memory::claim(&self.spans, self.spans.len());
    }

    /// Starts loading what says where an argument is.
    #[inline]
    pub fn prefetch_span(&self, index: usize) {
        memory::prefetch(self.spans.as_ptr().wrapping_add(index));
    }

    /// Forgets the arguments from `len` on. Their bytes stay until `clear`.
    pub fn truncate(&mut self, len: usize) {
        self.spans.truncate(len);
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.spans.clear();
        self.shared.clear();
        self.shared_len = 0;
    }
}

/// One command's arguments, its name first, or a run of them.
#[derive(Clone, Copy)]
pub struct Args<'a> {
    store: &'a ArgStore,
    spans: &'a [Span],
}

impl<'a> Args<'a> {
    #[inline]
    pub fn len(self) -> usize {
        self.spans.len()
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.spans.is_empty()
    }

    /// An argument that the command's arity guarantees.
    #[inline]
    pub fn at(self, index: usize) -> &'a [u8] {
        let span = self.spans[index];
        match span.len() {
            Span::SHARED => &self.store.shared[span.start()],
            len => &self.store.bytes[span.start()..][..len],
        }
    }

    #[inline]
    pub fn get(self, index: usize) -> Option<&'a [u8]> {
        (index < self.len()).then(|| self.at(index))
    }

    /// A large argument, which can be kept without a copy.
    #[inline]
    pub fn shared(self, index: usize) -> Option<&'a Bytes> {
        let span = self.spans[index];
        (span.len() == Span::SHARED).then(|| &self.store.shared[span.start()])
    }

    /// Whether the argument is there and is `word`, in any case.
    #[inline]
    pub fn is(self, index: usize, word: &str) -> bool {
        self.get(index).is_some_and(|arg| arg.eq_ignore_ascii_case(word.as_bytes()))
    }

    /// The arguments from `start` on, if any.
    #[inline]
    pub fn from(self, start: usize) -> Self {
        self.slice(start.min(self.len())..self.len())
    }

    #[inline]
    pub fn slice(self, range: Range<usize>) -> Self {
        Self { store: self.store, spans: &self.spans[range] }
    }

    pub fn iter(self) -> impl DoubleEndedIterator<Item = &'a [u8]> + ExactSizeIterator + Clone {
        (0..self.len()).map(move |index| self.at(index))
    }

    /// The arguments two at a time; an odd last one is left out.
    pub fn pairs(self) -> impl ExactSizeIterator<Item = (&'a [u8], &'a [u8])> + Clone {
        (0..self.len() / 2).map(move |pair| (self.at(pair * 2), self.at(pair * 2 + 1)))
    }

    pub fn to_store(self) -> ArgStore {
        let mut store = ArgStore::default();
        store.extend(self);
        store
    }
}
