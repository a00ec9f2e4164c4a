//! A table's part in a snapshot. The cut flips the table's epoch, which leaves every entry in the
//! old one. An entry is written, and joins the new one, when the walk reaches it or just before it
//! first changes.

use super::{Entry, Table};
use crate::keyspace::snapshot::Capture;
use crate::value::dict::Place;

impl Table {
    pub(in crate::keyspace) fn begin_capture(&mut self, capture: Capture) {
        assert!(!self.is_captured(), "a table is in one snapshot at a time");
        self.epoch = !self.epoch;
        self.capture = Some(Box::new(capture));
    }

    /// Whether a snapshot has yet to finish with the table.
    pub fn is_captured(&self) -> bool {
        self.capture.is_some()
    }

    /// Call this before any change to an entry.
    #[inline]
    pub fn preserve(&mut self, place: Place) {
        if let Some(capture) = &mut self.capture {
            capture_entry(capture, self.dict.at_mut(place), self.epoch);
        }
    }

    /// Walks on by one segment at most.
    pub(in crate::keyspace) fn capture_step(&mut self) {
        let capture = self.capture.as_mut().expect("the table is captured");
        let (segment, next) = self.dict.segment_mut(capture.cursor);
        capture.begin_step();
        for entry in segment {
            if capture.is_step_over() {
                return;
            }
            capture_entry(capture, entry, self.epoch);
        }
        capture.cursor = next;
        if next == 0 {
            self.capture.take().expect("it was just used").finish();
        }
    }

    /// Leaves a snapshot that was cancelled. The table is then fit only to free.
    pub(in crate::keyspace) fn abandon_capture(&mut self) {
        self.capture.take().expect("the table is captured").finish();
    }
}

fn capture_entry(capture: &mut Capture, entry: &mut Entry, epoch: bool) {
    if entry.shape().epoch != epoch {
        capture.write(entry);
        entry.set_epoch(epoch);
    }
}
