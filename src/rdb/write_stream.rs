//! Writing a stream, as a series of small parts that can be spread over time.

use std::sync::Arc;

use super::format::{StreamForm, tag};
use super::write::{push_len, push_raw};
use super::{Dialect, Encoder, Head, Version};
use crate::value::list::Encoded;
use crate::value::stream::{Block, Group, Id, Name, Parts, Producers, Stream};

pub enum StreamPart {
    Number(u64),
    Time(i64),
    Id(Id),
    /// An ID as sixteen bytes.
    RawId(Id),
    Name(Name),
    Block(Arc<Block>),
}

use StreamPart::{Number, RawId, Time};

/// The oldest form that holds the stream, or as much of it as the dialect can.
pub(super) fn choose_form(stream: &Stream, dialect: Dialect) -> (u8, Version) {
    let (entries, groups) = (&stream.entries, || stream.groups.values());
    let has_history = entries.added != entries.len() as u64 || entries.max_deleted != Id::MIN;
    let form = match dialect {
        Dialect::Redis if groups().any(|group| group.released() > 0) => StreamForm::Released,
        Dialect::Redis if !stream.producers.is_unused() => StreamForm::Producers,
        _ if !stream.groups.is_empty() => StreamForm::Activity,
        _ if has_history => StreamForm::Counters,
        _ => StreamForm::Plain,
    };
    let (tag, version, _) = tag::STREAMS[form as usize];
    (tag, version)
}

fn count(count: usize) -> StreamPart {
    Number(count as u64)
}

impl Head {
    /// All that follows a stream's head. They come from a copy, so the stream may change.
    pub fn stream_parts(self, stream: &Stream) -> impl Iterator<Item = StreamPart> + Send + use<> {
        let form = StreamForm::of(self.tag).expect("the head is a stream's");
        let Parts { entries, groups, producers } = stream.clone().into_parts();
        let totals = [count(entries.len()), StreamPart::Id(entries.last_id)];
        let counters = (form >= StreamForm::Counters).then(|| {
            let [first, deleted] = [entries.first_id(), entries.max_deleted].map(StreamPart::Id);
            [first, deleted, Number(entries.added)]
        });
        let mut blocks = entries.into_blocks();
        blocks.retain(|block| block.live() > 0);
        let producers = (form >= StreamForm::Producers).then(|| producer_parts(&producers));
        [count(blocks.len())]
            .into_iter()
            .chain(blocks.into_iter().map(StreamPart::Block))
            .chain(totals)
            .chain(counters.into_iter().flatten())
            .chain([count(groups.len())])
            .chain(groups.into_iter().flat_map(move |(name, it)| group_parts(name, *it, form)))
            .chain(producers.into_iter().flatten())
    }
}

fn group_parts(name: Name, mut group: Group, form: StreamForm) -> impl Iterator<Item = StreamPart> {
    let released: Vec<_> = group.by_idleness().take(group.released()).map(|(id, _)| id).collect();
    if form < StreamForm::Released && !released.is_empty() {
        // Every entry needs an owner here. XPENDING shows a released one's as the empty name.
        let (nobody, _) = group.visit(b"", 0);
        for &id in &released {
            group.assign(id, Some(&nobody), 0, group.pending()[&id].deliveries);
        }
    }
    let released = (form >= StreamForm::Released)
        .then(|| [count(released.len())].into_iter().chain(released.into_iter().map(RawId)));
    let (progress, pending) = (group.progress, group.pending().clone());
    let consumers = group.consumers().clone().into_iter().flat_map(|(name, consumer)| {
        let ids = consumer.pending().clone();
        let active = Time(consumer.active_ms.unwrap_or(-1));
        let head = [StreamPart::Name(name), Time(consumer.seen_ms), active, count(ids.len())];
        head.into_iter().chain(ids.into_iter().map(RawId))
    });
    let read = Number(progress.read.unwrap_or(u64::MAX));
    [StreamPart::Name(name), StreamPart::Id(progress.last_id), read, count(pending.len())]
        .into_iter()
        .chain(pending.into_iter().flat_map(|(id, pending)| {
            [RawId(id), Time(pending.delivered_ms), Number(pending.deliveries)]
        }))
        .chain([count(group.consumers().len())])
        .chain(consumers)
        .chain(released.into_iter().flatten())
}

fn producer_parts(producers: &Producers) -> impl Iterator<Item = StreamPart> + use<> {
    // The loader drops the tokens that are too old by its own clock.
    let (retention, tracked) = (producers.retention(), producers.tracked(0).collect::<Vec<_>>());
    [Number(retention.seconds), count(retention.tokens), count(tracked.len())]
        .into_iter()
        .chain(tracked.into_iter().flat_map(|(name, tokens)| {
            let head = [StreamPart::Name(name), count(tokens.len())];
            let token = |(token, id)| [StreamPart::Name(token), StreamPart::Id(id)];
            head.into_iter().chain(tokens.into_iter().flat_map(token))
        }))
        .chain([Number(producers.added), Number(producers.duplicates)])
}

fn listpack(block: &Block) -> Vec<u8> {
    const HEADER_LEN: usize = 6;
    let (mut bytes, mut at, mut count) = (vec![0xff; block.listpack_size()], HEADER_LEN, 0u16);
    block.as_listpack(|element| {
        let encoded = Encoded::from(element);
        encoded.write(&mut bytes[at..at + encoded.size()]);
        (at, count) = (at + encoded.size(), count.saturating_add(1));
    });
    bytes[..4].copy_from_slice(&(at as u32 + 1).to_le_bytes());
    bytes[4..HEADER_LEN].copy_from_slice(&count.to_le_bytes());
    bytes
}

impl Encoder {
    /// Returns the part's size before any compression.
    pub fn stream_part(&self, out: &mut Vec<u8>, part: StreamPart) -> usize {
        let start = out.len();
        match part {
            Number(number) => push_len(out, number),
            Time(time) => out.extend(time.to_le_bytes()),
            StreamPart::Id(id) => [id.ms, id.seq].into_iter().for_each(|half| push_len(out, half)),
            RawId(id) => out.extend(u128::from(id).to_be_bytes()),
            StreamPart::Name(name) => push_raw(out, &name),
            StreamPart::Block(block) => {
                push_raw(out, &u128::from(block.first).to_be_bytes());
                self.bytes(out, &listpack(&block));
                return block.listpack_size();
            }
        }
        out.len() - start
    }
}
