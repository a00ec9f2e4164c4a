//! Collections that are written in steps.

use std::mem;
use std::sync::atomic::Ordering::Relaxed;

use super::{PIECE_LEN, Piece, STEP_LEN, Snapshot};
use crate::keyspace::evict::Held;
use crate::keyspace::{Entry, Shard, reclaim};
use crate::rdb::{Encoder, Head, StreamPart};
use crate::sync::lock;
use crate::value::dict::{Export, Exported};
use crate::value::list::{End, List};
use crate::value::record::Record;
use crate::value::{Collection, Key, Keyed, Str, Type, View};

/// An element takes as long to encode as this many bytes do.
const ELEMENT_COST: usize = 16;
const SAMPLES: usize = 8;

/// About how many bytes' worth of encoding a value needs. It takes no time to tell.
#[inline]
pub fn size_of_value(entry: &Entry) -> usize {
    match entry.view() {
        View::String(Str::Int(_)) => 0,
        value @ View::String(_) => value.size(),
        value if value.size() * ELEMENT_COST > STEP_LEN => value.size() * ELEMENT_COST,
        value => value.size() * ELEMENT_COST + entry.memory(SAMPLES),
    }
}

pub fn can_be_written_in_steps(value: View) -> bool {
    matches!(value, View::List(_) | View::Stream(_)) || value.records().is_some()
}

pub struct LargeValue {
    pub id: u64,
    source: Source,
    output: Output,
    /// How many elements the next step takes, going by the sizes in the last.
    stride: usize,
    _held: Held,
}

enum Source {
    /// A copy that shares its chunks, and how many elements are written.
    List(List, usize),
    /// The export's address is the name of the key that holds the value now.
    Records(Export, Type),
    /// What is left to write of a copy.
    Stream(Box<dyn Iterator<Item = StreamPart> + Send>),
}

struct Output {
    encoder: Encoder,
    head: Head,
    bytes: Vec<u8>,
}

impl Output {
    /// Returns the bytes that went in.
    #[inline]
    fn record(&mut self, value_type: Type, record: &Record) -> usize {
        match value_type {
            Type::Hash => self.encoder.field(&mut self.bytes, self.head, record.into()),
            Type::SortedSet => self.encoder.entry(&mut self.bytes, record.into()),
            _ => self.encoder.member(&mut self.bytes, record.key()),
        }
        record.key().len() + record.value().len()
    }
}

impl LargeValue {
    pub fn new(snapshot: &Snapshot, db: usize, entry: &Entry) -> Self {
        let (mut encoder, mut bytes, value) = (snapshot.encoder.clone(), Vec::new(), entry.view());
        encoder.select(&mut bytes, db);
        snapshot.write_usage(entry, &mut encoder, &mut bytes);
        let head = encoder.head(&mut bytes, entry.key(), entry.deadline(), value);
        let source = match value {
            View::List(list) => Source::List(list.clone(), 0),
            View::Stream(stream) => Source::Stream(Box::new(head.stream_parts(stream))),
            _ => {
                let records = value.records().expect("it can be written in steps");
                Source::Records(records.export(entry.key()), entry.value_type())
            }
        };
        snapshot.unfinished.fetch_add(1, Relaxed);
        let id = snapshot.last_value.fetch_add(1, Relaxed) + 1;
        let output = Output { encoder, head, bytes };
        Self { id, source, output, stride: 1, _held: Held::new(db, entry.key()) }
    }

    /// Encodes more, then joins the queue of the shard that can go on. Returns false if this one
    /// could not: the key was renamed, or its table is being freed and has yet to let it go.
    pub fn step(mut self, snapshot: &Snapshot, shard: &Shard) -> bool {
        let exported = if snapshot.is_abandoned() { Exported::All } else { self.encode(shard) };
        let is_last = exported == Exported::All;
        if is_last || self.output.bytes.len() >= PIECE_LEN {
            let (bytes, version) =
                (mem::take(&mut self.output.bytes), self.output.encoder.version());
            snapshot.send(Piece::Part { value: self.id, bytes, version, is_last });
        }
        match (exported, &self.source) {
            (Exported::All, _) => self.finish(snapshot),
            (Exported::Elsewhere, Source::Records(export, _)) => {
                let home = Key::shard_of(Key::new(&export.address()).hash, snapshot.backlogs.len());
                lock(&snapshot.backlogs[home]).values.push_back(self);
            }
            _ => lock(&snapshot.backlogs[shard.id]).values.push_front(self),
        }
        exported != Exported::Elsewhere
    }

    fn encode(&mut self, shard: &Shard) -> Exported {
        let (output, mut elements, mut effort) = (&mut self.output, 0, 0);
        let exported = match &mut self.source {
            Source::List(list, written) => {
                for element in list.iter(End::Left, *written) {
                    output.encoder.element(&mut output.bytes, element);
                    effort += ELEMENT_COST + element.with_bytes(<[u8]>::len);
                    *written += 1;
                    if effort >= STEP_LEN {
                        break;
                    }
                }
                if *written == list.len() { Exported::All } else { Exported::Some }
            }
            Source::Stream(parts) => {
                let is_step_over = parts.any(|part| {
                    effort += ELEMENT_COST + output.encoder.stream_part(&mut output.bytes, part);
                    effort >= STEP_LEN
                });
                if is_step_over { Exported::Some } else { Exported::All }
            }
            Source::Records(export, value_type) => {
                let name = export.address();
                let (key, tables) = (Key::new(&name), shard.tables().chain(&shard.flushed));
                let mut dicts = tables.filter_map(|table| table.dict().get(key)?.view().records());
                export.step(dicts.find(|dict| export.is_of(dict)), self.stride, |record| {
                    effort += ELEMENT_COST + output.record(*value_type, record);
                    elements += 1;
                })
            }
        };
        if elements > 0 {
            self.stride = (STEP_LEN * elements / effort).max(1);
        }
        exported
    }

    fn finish(self, snapshot: &Snapshot) {
        match self.source {
            Source::List(list, _) => reclaim::defer(list.into_garbage()),
            Source::Stream(parts) => {
                reclaim::defer(Some(Box::new(parts.step_by(ELEMENT_COST).map(drop))))
            }
            Source::Records(export, _) => export.end().map(Some).for_each(reclaim::defer),
        }
        snapshot.finish_one();
    }
}
