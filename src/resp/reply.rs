//! Encoded replies, in whichever protocol the client speaks.

use std::ops::Range;

use bytes::Bytes;

use super::{Error, SHARE_FROM};
use crate::text::number;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Protocol {
    #[default]
    Resp2,
    Resp3,
}

/// A run of replies. Large strings are held by reference and spliced in when it is sent.
#[derive(Clone, Default)]
pub struct Reply {
    pub protocol: Protocol,
    bytes: Vec<u8>,
    /// Each string goes before the byte at its offset, which is never a reply's first.
    shared: Vec<(usize, Bytes)>,
    shared_len: usize,
}

/// How much of a `Reply` has been read.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Cursor {
    offset: usize,
    shared: usize,
    within_shared: usize,
}

impl Reply {
    pub fn new(protocol: Protocol) -> Self {
        Self { protocol, ..Self::default() }
    }

    #[inline]
    pub fn is_resp3(&self) -> bool {
        self.protocol == Protocol::Resp3
    }

    #[inline]
    fn either(&mut self, resp2: &[u8], resp3: &[u8]) {
        self.encoded(if self.is_resp3() { resp3 } else { resp2 });
    }

    /// Bytes that are RESP already.
    #[inline(always)]
    pub fn encoded(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    #[inline(always)]
    fn header(&mut self, kind: u8, number: i64) {
        match number {
            0..10 => self.encoded(&[kind, b'0' + number as u8, b'\r', b'\n']),
            10..100 => {
                let (tens, ones) = (number as u8 / 10, number as u8 % 10);
                self.encoded(&[kind, b'0' + tens, b'0' + ones, b'\r', b'\n']);
            }
            _ => self.line(kind, itoa::Buffer::new().format(number).as_bytes()),
        }
    }

    fn line(&mut self, kind: u8, text: &[u8]) {
        self.bytes.push(kind);
        self.encoded(text);
        self.encoded(b"\r\n");
    }

    /// A line whose text may come from a client, and so must not end the line itself.
    fn guarded_line(&mut self, kind: u8, text: &[u8]) {
        self.bytes.push(kind);
        self.bytes.extend(text.iter().map(flattened));
        self.encoded(b"\r\n");
    }

    #[inline]
    pub fn ok(&mut self) {
        self.encoded(b"+OK\r\n");
    }

    pub fn simple(&mut self, text: impl AsRef<[u8]>) {
        self.guarded_line(b'+', text.as_ref());
    }

    pub fn error(&mut self, error: &Error) {
        self.guarded_line(b'-', error.text());
    }

    #[inline]
    pub fn int(&mut self, number: i64) {
        self.header(b':', number);
    }

    #[inline]
    pub fn count(&mut self, count: usize) {
        self.int(count as i64);
    }

    /// The integer 1 or 0, in both protocols.
    #[inline]
    pub fn flag(&mut self, flag: bool) {
        self.int(flag.into());
    }

    pub fn boolean(&mut self, value: bool) {
        if value { self.either(b":1\r\n", b"#t\r\n") } else { self.either(b":0\r\n", b"#f\r\n") }
    }

    #[inline(always)]
    pub fn bulk(&mut self, bytes: impl AsRef<[u8]>) {
        let bytes = bytes.as_ref();
        self.header(b'$', bytes.len() as i64);
        self.encoded(bytes);
        self.encoded(b"\r\n");
    }

    /// A bulk string that is sent without a copy if it is large.
    pub fn bulk_shared(&mut self, bytes: &Bytes) {
        if bytes.len() < SHARE_FROM {
            return self.bulk(bytes);
        }
        self.header(b'$', bytes.len() as i64);
        self.share(bytes.clone());
        self.encoded(b"\r\n");
    }

    fn share(&mut self, bytes: Bytes) {
        self.shared_len += bytes.len();
        self.shared.push((self.bytes.len(), bytes));
    }

    pub fn bulk_int(&mut self, number: impl itoa::Integer) {
        self.bulk(itoa::Buffer::new().format(number));
    }

    #[inline]
    pub fn bulk_or_null(&mut self, bytes: Option<impl AsRef<[u8]>>) {
        match bytes {
            Some(bytes) => self.bulk(bytes),
            None => self.null(),
        }
    }

    pub fn double(&mut self, value: f64) {
        // Most scores are whole, and need no text of their own first.
        if f64::from(value as i32).to_bits() == value.to_bits() {
            return self.double_text(itoa::Buffer::new().format(value as i32).as_bytes());
        }
        self.double_text(&number::format_f64(value));
    }

    /// A double that is written out already.
    pub fn double_text(&mut self, text: &[u8]) {
        if self.is_resp3() { self.line(b',', text) } else { self.bulk(text) }
    }

    /// Plain text for people to read.
    pub fn verbatim(&mut self, text: impl AsRef<[u8]>) {
        self.verbatim_as(*b"txt", text.as_ref());
    }

    pub fn verbatim_as(&mut self, format: [u8; 3], text: &[u8]) {
        if !self.is_resp3() {
            return self.bulk(text);
        }
        self.header(b'=', text.len() as i64 + 4);
        self.encoded(&format);
        self.line(b':', text);
    }

    pub fn big_number(&mut self, digits: &[u8]) {
        let digits: Vec<_> = digits.iter().map(flattened).collect();
        if self.is_resp3() { self.line(b'(', &digits) } else { self.bulk(digits) }
    }

    #[inline]
    pub fn null(&mut self) {
        self.either(b"$-1\r\n", b"_\r\n");
    }

    pub fn null_array(&mut self) {
        self.either(b"*-1\r\n", b"_\r\n");
    }

    #[inline]
    pub fn array(&mut self, len: usize) {
        self.header(b'*', len as i64);
    }

    pub fn set(&mut self, len: usize) {
        self.header(if self.is_resp3() { b'~' } else { b'*' }, len as i64);
    }

    /// The header of a message that is not a reply.
    pub fn push(&mut self, len: usize) {
        self.header(if self.is_resp3() { b'>' } else { b'*' }, len as i64);
    }

    pub fn map(&mut self, pairs: usize) {
        if self.is_resp3() { self.header(b'%', pairs as i64) } else { self.array(pairs * 2) }
    }

    /// An array of bulk strings.
    pub fn bulks(
        &mut self,
        items: impl IntoIterator<Item: AsRef<[u8]>, IntoIter: ExactSizeIterator>,
    ) {
        let items = items.into_iter();
        self.array(items.len());
        items.for_each(|item| self.bulk(item));
    }

    /// The current position, for `insert_at`, `truncate` and `copy_to`.
    #[inline]
    pub fn mark(&self) -> usize {
        self.bytes.len()
    }

    /// What has been written since `mark`, none of which may be shared.
    pub fn since(&self, mark: usize) -> &[u8] {
        assert!(self.shared.last().is_none_or(|(offset, _)| *offset < mark));
        &self.bytes[mark..]
    }

    /// Puts a header before what was written since `mark`, once its length is known.
    pub fn insert_at(&mut self, mark: usize, write: impl FnOnce(&mut Self)) {
        let end = self.mark();
        write(self);
        let added = self.mark() - end;
        self.bytes[mark..].rotate_right(added);
        let later = self.shared.iter_mut().rev().take_while(|(offset, _)| *offset > mark);
        later.for_each(|(offset, _)| *offset += added);
    }

    pub fn truncate(&mut self, mark: usize) {
        self.bytes.truncate(mark);
        while let Some((_, bytes)) = self.shared.pop_if(|(offset, _)| *offset > mark) {
            self.shared_len -= bytes.len();
        }
    }

    pub fn clear(&mut self) {
        self.truncate(0);
    }

    /// Like `clear`, but frees a buffer that some burst has made large.
    pub fn recycle(&mut self) {
        const KEPT_BYTES: usize = 1 << 20;
        self.clear();
        if self.capacity() > KEPT_BYTES {
            *self = Self::new(self.protocol);
        }
    }

    /// Claims the buffer's first `len` bytes: see `memory::claim`.
    pub fn claim(&self, len: usize) {
        crate::memory::claim(&self.bytes, len);
    }

    /// The length on the wire.
    pub fn len(&self) -> usize {
        self.bytes.len() + self.shared_len
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// The bytes that the buffer keeps when cleared.
    pub fn capacity(&self) -> usize {
        self.bytes.capacity()
    }

    /// Appends the replies between `cursor` and `mark` to `target`, and moves the cursor there.
    #[inline]
    pub fn copy_to(&self, cursor: &mut Cursor, mark: usize, target: &mut Self) {
        while let Some((offset, bytes)) = self.shared.get(cursor.shared).filter(|s| s.0 < mark) {
            target.encoded(&self.bytes[cursor.offset..*offset]);
            target.share(bytes.clone());
            cursor.offset = *offset;
            cursor.shared += 1;
        }
        target.encoded(&self.bytes[cursor.offset..mark]);
        cursor.offset = mark;
    }

    /// The place of the next reply to be written.
    pub fn end(&self) -> Cursor {
        Cursor { offset: self.mark(), shared: self.shared.len(), within_shared: 0 }
    }

    /// Appends the replies between two `end`s to `target`.
    #[inline]
    pub fn copy_span(&self, mut span: Range<Cursor>, target: &mut Self) {
        self.copy_to(&mut span.start, span.end.offset, target);
    }

    pub fn append(&mut self, other: &Self) {
        other.copy_to(&mut Cursor::default(), other.mark(), self);
    }

    /// The longest unbroken run of bytes at `cursor`, which is empty only at the end.
    #[inline]
    pub fn piece(&self, cursor: Cursor) -> &[u8] {
        match self.shared.get(cursor.shared) {
            Some((offset, bytes)) if *offset == cursor.offset => &bytes[cursor.within_shared..],
            Some((offset, _)) => &self.bytes[cursor.offset..*offset],
            None => &self.bytes[cursor.offset..],
        }
    }

    /// Moves `cursor` on by `len` bytes of the wire form.
    #[inline]
    pub fn advance(&self, cursor: &mut Cursor, mut len: usize) {
        while len > 0 {
            let available = self.piece(*cursor).len();
            assert!(available > 0, "read past the end of a reply");
            let step = available.min(len);
            len -= step;
            if self.shared.get(cursor.shared).is_none_or(|(offset, _)| *offset > cursor.offset) {
                cursor.offset += step;
            } else if step < available {
                cursor.within_shared += step;
            } else {
                cursor.shared += 1;
                cursor.within_shared = 0;
            }
        }
    }
}

fn flattened(&byte: &u8) -> u8 {
    if byte == b'\r' || byte == b'\n' { b' ' } else { byte }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wire(reply: &Reply, step: usize) -> Vec<u8> {
        let (mut cursor, mut wire) = (Cursor::default(), Vec::new());
        while wire.len() < reply.len() {
            let piece = reply.piece(cursor);
            let taken = &piece[..piece.len().min(step)];
            wire.extend_from_slice(taken);
            reply.advance(&mut cursor, taken.len());
        }
        assert!(reply.piece(cursor).is_empty());
        wire
    }

    #[test]
    fn shared_strings_read_like_copied_ones() {
        let large = Bytes::from(vec![b'v'; SHARE_FROM]);
        let build = |bulk: fn(&mut Reply, &Bytes)| {
            let (mut reply, mut copy) = (Reply::default(), Reply::default());
            bulk(&mut reply, &large);
            let mark = reply.mark();
            bulk(&mut reply, &large);
            reply.truncate(mark);
            bulk(&mut reply, &large);
            reply.int(-7);
            reply.insert_at(mark, |reply| reply.array(2));
            copy.ok();
            copy.append(&reply);
            copy
        };
        let copied = wire(&build(|reply, bytes| reply.bulk(bytes)), usize::MAX);
        for step in [1, 1000, usize::MAX] {
            assert!(wire(&build(Reply::bulk_shared), step) == copied);
        }
    }

    #[test]
    fn a_clients_text_cannot_end_an_error_line() {
        let mut reply = Reply::default();
        reply.error(&Error::quoting("ERR '", b"a\r\n+OK\0b", "'"));
        assert_eq!(wire(&reply, 100), b"-ERR 'a  +OK'\r\n");
    }
}
