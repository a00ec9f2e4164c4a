//! IDs and entries in replies.

use crate::command::list::write_element;
use crate::resp::Reply;
use crate::value::stream::{Entry, Id};

impl Reply {
    #[inline]
    pub(super) fn id(&mut self, id: Id) {
        id.with_text(|text| self.bulk(text));
    }

    /// An ID and its fields, as the start of an array that has `more` elements after them.
    #[inline]
    pub(super) fn entry_and(&mut self, entry: Entry, more: usize) {
        self.array(2 + more);
        self.id(entry.id);
        let fields = entry.fields();
        self.array(2 * fields.len());
        for (name, value) in fields {
            write_element(self, name);
            write_element(self, value);
        }
    }

    #[inline]
    pub(super) fn entry(&mut self, entry: Entry) {
        self.entry_and(entry, 0);
    }

    /// An array of what `write` makes of each item, whose number is not known beforehand.
    #[inline]
    pub(super) fn list_of<T>(
        &mut self,
        items: impl Iterator<Item = T>,
        mut write: impl FnMut(&mut Self, T),
    ) {
        let mark = self.mark();
        let count = items.fold(0, |count, item| {
            write(self, item);
            count + 1
        });
        self.insert_at(mark, |reply| reply.array(count));
    }

    pub(super) fn int_or_null(&mut self, number: Option<i64>) {
        match number {
            Some(number) => self.int(number),
            None => self.null(),
        }
    }
}
