//! Handing a group's entries to one of its consumers. Each way writes the entries, with no array
//! around them, and returns their number.

use std::ops::Bound;
use std::time::Duration;

use super::claim::one_more;
use super::open::OpenGroup;
use super::parse::Ids;
use crate::resp::Reply;
use crate::value::stream::{Id, Name};

pub struct Reader<'a> {
    pub open: OpenGroup<'a>,
    pub consumer: Name,
    pub now_ms: i64,
    /// The most entries to hand over.
    pub count: usize,
}

impl Reader<'_> {
    /// Delivers again what the consumer has pending after this ID.
    pub fn history(&mut self, after: Id, reply: &mut Reply) -> usize {
        let (entries, group) = self.open.parts();
        let pending = group.consumers()[&self.consumer].pending();
        let later = pending.range::<_, Id>((Bound::Excluded(after), Bound::Unbounded));
        let ids: Ids = later.take(self.count).copied().collect();
        for &id in &ids {
            if let Some(entry) = entries.get(id) {
                reply.entry(entry);
                let deliveries = one_more(group.pending()[&id].deliveries);
                group.assign(id, Some(&self.consumer), self.now_ms, deliveries);
            } else {
                reply.array(2);
                reply.id(id);
                reply.null_array();
            }
        }
        ids.len()
    }

    /// Delivers entries that have been idle for `claim_idle_ms`, if given, and then new ones.
    #[inline]
    pub fn undelivered(
        &mut self,
        claim_idle_ms: Option<i64>,
        no_ack: bool,
        reply: &mut Reply,
    ) -> usize {
        let claimed = claim_idle_ms.map_or(0, |idle_ms| self.idle(idle_ms, reply));
        let ((entries, group), mut ids) = (self.open.parts(), Ids::new());
        let unread = group.progress.last_id.next().map(|start| entries.from(start));
        for entry in unread.into_iter().flatten().take(self.count - claimed) {
            if claim_idle_ms.is_some() {
                reply.entry_and(entry, 2);
                reply.int(0);
                reply.int(0);
            } else {
                reply.entry(entry);
            }
            group.progress.advance(entry.id, entries);
            if !no_ack {
                group.assign(entry.id, Some(&self.consumer), self.now_ms, 1);
            }
            ids.push(entry.id);
        }
        let has_new_pending = !no_ack && !ids.is_empty();
        if has_new_pending || claimed > 0 {
            group.mark_active(&self.consumer, Some(self.now_ms));
        }
        if has_new_pending {
            ids.iter().for_each(|&id| self.open.log_claim(&self.consumer, id, self.now_ms, 1));
        }
        if !ids.is_empty() {
            self.open.log_progress();
        }
        self.open.stream.changed_quietly(usize::from(claimed + ids.len() > 0));
        claimed + ids.len()
    }

    fn idle(&mut self, least_ms: i64, reply: &mut Reply) -> usize {
        let (entries, mut claimed) = (&self.open.stream.entries, Vec::new());
        let idlest = self.open.group().by_idleness();
        let idle = idlest.take_while(|(_, pending)| pending.has_idled(least_ms, self.now_ms));
        let present = idle.filter_map(|(id, pending)| Some((entries.get(id)?, pending)));
        for (entry, pending) in present.take(self.count) {
            reply.entry_and(entry, 2);
            reply.int(self.now_ms.saturating_sub(pending.delivered_ms));
            reply.int(pending.deliveries as i64);
            claimed.push((entry.id, one_more(pending.deliveries)));
        }
        for &(id, deliveries) in &claimed {
            self.open.parts().1.assign(id, Some(&self.consumer), self.now_ms, deliveries);
            self.open.log_claim(&self.consumer, id, self.now_ms, deliveries);
        }
        claimed.len()
    }

    /// How long it is until some entry has been idle for this long.
    pub fn until_claimable(&self, least_ms: i64) -> Option<Duration> {
        let mut idlest = self.open.group().by_idleness();
        let (_, pending) = idlest.find(|&(id, _)| self.open.stream.entries.get(id).is_some())?;
        let left = least_ms - pending.idle_ms(self.now_ms)?;
        Some(Duration::from_millis(left.max(1) as u64))
    }
}
