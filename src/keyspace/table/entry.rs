//! Reading and changing the block that holds a key and its value.

use std::ptr::NonNull;
use std::slice;

use super::shape::{
    HEADER_LEN, Kind, LENGTHS_LEN, LONG_KEY, MAX_INLINE, STAMP_AT, Shape, Stored, TEXT_BITS,
    TIMER_INDEX_AT, TIMER_LEN, write_payload,
};
use super::sizes::Bin;
use super::slab::Slab;
use crate::keyspace::evict::Stamp;
use crate::keyspace::reclaim;
use crate::memory;
use crate::value::hash::Hash;
use crate::value::list::List;
use crate::value::record::Record;
use crate::value::set::Set;
use crate::value::stream::Stream;
use crate::value::zset::SortedSet;
use crate::value::{Blob, Collection, Dict, Keyed, Str, Type, Value, View};

const NO_DEADLINE: i64 = i64::MIN;
/// Redis embeds a string when it and its key come to no more than this.
const EMBSTR_LIMIT: usize = 41;

/// A pointer to an entry's block. The table that holds it frees it.
pub struct Entry(pub(super) NonNull<u8>);

impl Keyed for Entry {
    #[inline(always)]
    fn key(&self) -> &[u8] {
        let shape = self.shape();
        // SAFETY: the shape locates the key within the block.
        unsafe { slice::from_raw_parts(self.at(shape.key_at()), shape.key_len) }
    }

    #[inline]
    fn prefetch(&self) {
        // Most entries lie across two cache lines.
        memory::prefetch(self.at(0));
        memory::prefetch(self.at(56));
    }
}

impl Entry {
    #[inline]
    fn at(&self, offset: usize) -> *mut u8 {
        self.0.as_ptr().wrapping_add(offset)
    }

    #[inline(always)]
    pub(super) fn shape(&self) -> Shape {
        // SAFETY: every block has a header, which `set_shape` filled from a real shape.
        unsafe {
            // A wider load would overlap the stamp, and stall behind the store that just set it.
            let [low, middle, high] = self.at(0).cast::<[u8; STAMP_AT]>().read();
            let bits = u32::from_le_bytes([low, middle, high, 0]) as usize;
            let timed = bits & 1 << 4 != 0;
            let (mut key_len, mut text_len) = (bits >> 6 & LONG_KEY, bits >> 12);
            if key_len == LONG_KEY {
                let at = HEADER_LEN + usize::from(timed) * TIMER_LEN;
                key_len = self.at(at).cast::<u32>().read_unaligned() as usize;
                text_len |= usize::from(self.at(at + 4).read()) << TEXT_BITS;
            }
            let kind = std::mem::transmute::<u8, Kind>(bits as u8 & 0xF);
            Shape { kind, timed, epoch: bits & 1 << 5 != 0, key_len, text_len }
        }
    }

    /// # Safety
    /// The block has room for `shape`, and the caller makes the rest of it agree.
    #[inline]
    unsafe fn set_shape(&mut self, shape: Shape) {
        let bits = shape.kind as usize
            | usize::from(shape.timed) << 4
            | usize::from(shape.epoch) << 5
            | if shape.is_long() { LONG_KEY } else { shape.key_len } << 6
            | shape.text_len << 12;
        // SAFETY: the caller's promise.
        unsafe {
            self.at(0).copy_from_nonoverlapping(bits.to_le_bytes().as_ptr(), STAMP_AT);
            if shape.is_long() {
                let lengths = self.at(shape.key_at() - LENGTHS_LEN);
                lengths.cast::<u32>().write_unaligned(shape.key_len as u32);
                lengths.add(4).write((shape.text_len >> TEXT_BITS) as u8);
            }
        }
    }

    /// # Safety
    /// The caller writes the payload before the entry is read.
    #[inline]
    unsafe fn allocate(slab: &mut Slab, shape: Shape, key: &[u8]) -> Self {
        assert_eq!(shape.key_len, key.len());
        let mut entry = Self(slab.allocate(shape.len()));
        // SAFETY: the block was sized for the shape.
        unsafe {
            entry.at(0).write_bytes(0, HEADER_LEN);
            entry.set_shape(shape);
            entry.at(shape.key_at()).copy_from_nonoverlapping(key.as_ptr(), key.len());
        }
        if shape.timed {
            entry.set_deadline(None);
            entry.set_timer_index(0);
        }
        entry
    }

    #[inline]
    pub(super) fn new(slab: &mut Slab, key: &[u8], value: Value, timed: bool, epoch: bool) -> Self {
        let shape = Shape::new(key.len(), &value, timed, epoch);
        // SAFETY: the shape was made from this value.
        unsafe {
            let entry = Self::allocate(slab, shape, key);
            write_payload(entry.at(shape.payload_at()), value);
            entry
        }
    }

    /// Moves to a block that suits `shape`, if this one does not. The key, the stamp and any timer
    /// that stays come along, and so do the payload's first `kept` bytes.
    ///
    /// # Safety
    /// The entry came from `slab`, `kept` fits both payloads, and the caller writes the rest.
    #[inline(always)]
    unsafe fn reshape(&mut self, slab: &mut Slab, shape: Shape, kept: usize) {
        let old = self.shape();
        let same_block = Slab::block_size(old.len()) == Slab::block_size(shape.len());
        // SAFETY: each copy lies within both shapes, and the old block is not used again.
        unsafe {
            if same_block && old.key_at() == shape.key_at() {
                return self.set_shape(shape);
            }
            let moved = Self::allocate(slab, shape, self.key());
            let head_end = HEADER_LEN + usize::from(old.timed && shape.timed) * TIMER_LEN;
            moved.at(STAMP_AT).copy_from_nonoverlapping(self.at(STAMP_AT), head_end - STAMP_AT);
            moved.at(shape.payload_at()).copy_from_nonoverlapping(self.at(old.payload_at()), kept);
            slab.free(std::mem::replace(self, moved).0, old.len());
        }
    }

    /// # Safety
    /// The entry came from `slab`.
    #[inline(always)]
    pub(super) unsafe fn replace(&mut self, slab: &mut Slab, value: Value, timed: bool) {
        let shape = Shape::new(self.shape().key_len, &value, timed, self.shape().epoch);
        // SAFETY: the old payload is given up first, and the new shape is this value's.
        unsafe {
            self.discard_payload();
            self.reshape(slab, shape, 0);
            write_payload(self.at(shape.payload_at()), value);
        }
    }

    /// Writes an inline string over another of its kind and length, and says whether it could.
    #[inline(always)]
    pub(super) fn overwrite(&mut self, value: &Value) -> bool {
        let shape = self.shape();
        let bytes = match value {
            Value::Int(int) => &int.to_ne_bytes(),
            Value::Text(text) | Value::EditedText(text) => &text[..],
            _ => return false,
        };
        let fits = shape.kind == Kind::of(value) && shape.payload_len() == bytes.len();
        if fits {
            let payload = self.at(shape.key_at() + shape.key_len);
            // SAFETY: an inline payload follows the key, and has this length.
            unsafe { payload.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        }
        fits
    }

    /// # Safety
    /// The entry came from `slab`.
    pub(super) unsafe fn set_timed(&mut self, slab: &mut Slab, timed: bool) {
        let shape = Shape { timed, ..self.shape() };
        // SAFETY: the payload keeps its kind and all of its bytes.
        unsafe { self.reshape(slab, shape, shape.payload_len()) }
    }

    /// # Safety
    /// The caller disposes of the old block, without dropping its payload.
    #[inline]
    pub(super) unsafe fn copy_to_new_block(&mut self, slab: &mut Slab) {
        let len = self.shape().len();
        let block = slab.allocate(len);
        // SAFETY: both blocks hold `len` bytes, and no payload points into itself.
        unsafe { block.copy_from_nonoverlapping(self.0, len) };
        self.0 = block;
    }

    #[inline]
    pub(super) fn set_epoch(&mut self, epoch: bool) {
        // SAFETY: the layout stays as it is.
        unsafe { self.set_shape(Shape { epoch, ..self.shape() }) }
    }

    /// Pads an inline string with zeros to `len`, and returns its bytes.
    ///
    /// # Safety
    /// The entry came from `slab`.
    pub(super) unsafe fn grow_text(&mut self, slab: &mut Slab, len: usize) -> &mut [u8] {
        let old = self.shape();
        assert!(matches!(old.kind, Kind::Text | Kind::EditedText));
        assert!((old.text_len..=MAX_INLINE).contains(&len));
        let shape = Shape { kind: Kind::EditedText, text_len: len, ..old };
        // SAFETY: the old bytes are kept and the added ones are zeroed.
        unsafe {
            self.reshape(slab, shape, old.text_len);
            let text = self.at(shape.payload_at());
            text.add(old.text_len).write_bytes(0, len - old.text_len);
            slice::from_raw_parts_mut(text, len)
        }
    }

    /// # Safety
    /// The payload is not read again.
    #[inline]
    unsafe fn discard_payload(&self) {
        let shape = self.shape();
        // SAFETY: the kind names the payload's type, and the caller gives it up.
        by_kind!(shape.kind, T => reclaim::defer(unsafe { self.payload::<T>().read() }.into_garbage()), ());
    }

    /// # Safety
    /// The entry came from `slab`.
    #[inline]
    pub(super) unsafe fn free(self, slab: &mut Slab) {
        // SAFETY: the entry is consumed.
        unsafe {
            self.discard_payload();
            slab.free(self.0, self.shape().len());
        }
    }

    /// # Safety
    /// The entry came from `slab`.
    pub(super) unsafe fn into_value(self, slab: &mut Slab) -> Value<'static> {
        let shape = self.shape();
        // SAFETY: the kind names the payload's type, and the entry is consumed.
        unsafe {
            let value =
                by_kind!(shape.kind, T => self.payload::<T>().read().into_value(), self.to_value());
            slab.free(self.0, shape.len());
            value
        }
    }

    #[inline(always)]
    fn payload<T>(&self) -> *mut T {
        self.at(self.shape().payload_at()).cast()
    }

    #[inline(always)]
    pub fn get<T: Stored>(&self) -> Option<&T> {
        // SAFETY: the kind names the payload's type.
        (self.shape().kind == T::KIND).then(|| unsafe { &*self.payload() })
    }

    #[inline(always)]
    pub(super) fn get_mut<T: Stored>(&mut self) -> Option<&mut T> {
        // SAFETY: the kind names the payload's type, and the entry is borrowed exclusively.
        (self.shape().kind == T::KIND).then(|| unsafe { &mut *self.payload() })
    }

    #[inline(always)]
    pub fn string(&self) -> Option<Str<'_>> {
        let shape = self.shape();
        let inline = self.at(shape.key_at() + shape.key_len);
        match shape.kind {
            Kind::Text | Kind::EditedText => {
                // SAFETY: the shape gives the text's place and length.
                Some(Str::Text(unsafe { slice::from_raw_parts(inline, shape.text_len) }))
            }
            // SAFETY: the kind says that the payload is an integer.
            Kind::Int => Some(Str::Int(unsafe { inline.cast::<i64>().read_unaligned() })),
            _ => self.get::<Blob>().map(|blob| Str::Shared(blob.bytes())),
        }
    }

    #[inline(always)]
    pub fn view(&self) -> View<'_> {
        match self.value_type() {
            Type::String => View::String(self.string().expect("the type is string")),
            Type::List => View::List(self.object()),
            Type::Hash => View::Hash(self.object()),
            Type::Set => View::Set(self.object()),
            Type::SortedSet => View::SortedSet(self.object()),
            Type::Stream => View::Stream(self.object()),
        }
    }

    /// A copy of the value.
    pub fn to_value(&self) -> Value<'static> {
        let kind = self.shape().kind;
        let inline = || match self.string().expect("an inline value is a string") {
            Str::Int(int) => Value::Int(int),
            text if kind == Kind::Text => Value::Text(text.bytes().to_vec().into()),
            text => Value::EditedText(text.bytes().to_vec().into()),
        };
        by_kind!(kind, T => self.object::<T>().clone().into_value(), inline())
    }

    #[inline(always)]
    fn object<T: Stored>(&self) -> &T {
        self.get().expect("the type was chosen by the kind")
    }

    #[inline]
    pub fn value_type(&self) -> Type {
        self.shape().kind.value_type()
    }

    #[inline(always)]
    pub(super) fn bin(&self) -> Bin {
        match self.string() {
            Some(string) => Bin::new(Type::String, string.len()),
            None => Bin::new(self.value_type(), self.view().size()),
        }
    }

    pub fn encoding(&self) -> &'static str {
        let shape = self.shape();
        let inline = match shape.kind {
            Kind::Int => "int",
            Kind::Text if shape.key_len + shape.text_len <= EMBSTR_LIMIT => "embstr",
            _ => "raw",
        };
        by_kind!(shape.kind, T => self.object::<T>().encoding(), inline)
    }

    /// The bytes of the entry and of all that it owns, estimated from `samples` elements.
    pub fn memory(&self, samples: usize) -> usize {
        let shape = self.shape();
        Slab::block_size(shape.len())
            + by_kind!(shape.kind, T => self.object::<T>().memory(samples), 0)
    }

    /// See `Collection::prefetch`. Gives the `Dict` of the elements, if they are in one.
    #[inline(always)]
    pub fn prefetch_collection(&self) -> Option<&Dict<Record>> {
        by_kind!(self.shape().kind, T => self.object::<T>().prefetch(), ());
        self.view().records()
    }

    /// Whether the block runs on past what `prefetch` loads.
    #[inline]
    pub fn has_tail(&self) -> bool {
        self.shape().len() > 2 * memory::CACHE_LINE
    }

    /// Loads enough of the rest for the processor's own prefetcher to take over.
    #[inline]
    pub fn prefetch_tail(&self) {
        let lines = (memory::CACHE_LINE..self.shape().len()).step_by(memory::CACHE_LINE).take(16);
        lines.for_each(|offset| memory::prefetch(self.at(offset)));
    }

    /// When the key expires, in Unix milliseconds.
    #[inline]
    pub fn deadline(&self) -> Option<i64> {
        // SAFETY: a timed entry has a timer after its header.
        let stored = || unsafe { self.at(HEADER_LEN).cast::<i64>().read_unaligned() };
        self.shape().timed.then(stored).filter(|&deadline| deadline != NO_DEADLINE)
    }

    #[inline]
    pub fn is_expired(&self, now_ms: i64) -> bool {
        self.deadline().is_some_and(|deadline| deadline < now_ms)
    }

    /// When the key or the first of its fields expires.
    #[inline]
    pub fn first_deadline(&self) -> Option<i64> {
        self.deadline().into_iter().chain(self.first_field_deadline()).min()
    }

    #[inline]
    pub(super) fn first_field_deadline(&self) -> Option<i64> {
        self.get().and_then(Hash::next_deadline)
    }

    #[inline]
    pub(super) fn set_deadline(&mut self, deadline: Option<i64>) {
        assert!(self.shape().timed);
        let stored = deadline.map_or(NO_DEADLINE, |deadline| deadline.max(NO_DEADLINE + 1));
        // SAFETY: a timed entry has a timer after its header.
        unsafe { self.at(HEADER_LEN).cast::<i64>().write_unaligned(stored) }
    }

    #[inline]
    pub(super) fn timer_index(&self) -> Option<usize> {
        // SAFETY: a timed entry has a timer after its header.
        let stored = || unsafe { self.at(TIMER_INDEX_AT).cast::<u32>().read_unaligned() as usize };
        self.shape().timed.then(stored)
    }

    /// Only for an entry that is timed. It is not checked, so as to cost a store and no load.
    #[inline]
    pub(super) fn set_timer_index(&mut self, index: u32) {
        debug_assert!(self.shape().timed);
        // SAFETY: only the timers call this, and only timed entries are among them.
        unsafe { self.at(TIMER_INDEX_AT).cast::<u32>().write_unaligned(index) }
    }

    #[inline(always)]
    pub fn stamp(&self) -> Stamp {
        // SAFETY: every block has a header.
        Stamp(u32::from_le_bytes(unsafe { self.at(STAMP_AT - 1).cast::<[u8; 4]>().read() }) >> 8)
    }

    #[inline(always)]
    pub fn set_stamp(&self, stamp: Stamp) {
        let bytes = stamp.0.to_le_bytes();
        // SAFETY: every block has a header, no reference covers it, and an entry is not `Sync`.
        unsafe { self.at(STAMP_AT).copy_from_nonoverlapping(bytes.as_ptr(), HEADER_LEN - STAMP_AT) }
    }

    /// Seconds since the last use. It means nothing under an LFU policy.
    pub fn idle_seconds(&self, now_ms: i64) -> u32 {
        (self.stamp().idle_ms(now_ms) / 1000) as u32
    }
}
