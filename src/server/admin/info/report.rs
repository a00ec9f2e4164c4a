//! The one form of INFO's figures. A `Sink` makes INFO's text or the metrics of them.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use crate::config::Config;
use crate::keyspace::{Keyspace, Stats};
use crate::pubsub::Hub;
use crate::server::{CoreState, Server};

#[derive(Clone, Copy)]
pub enum Value<'a> {
    Unsigned(u64),
    Signed(i64),
    /// A number that is not negative, and how many decimal places to show.
    Real(f64, u32),
    /// A number that is shown with its `%`.
    Percent(f64),
    /// Bytes, shown in the unit that suits them.
    Size(usize),
    /// A state's name, and whether it is the good one.
    State(&'static str, bool),
    Text(&'a str),
}

impl Value<'_> {
    pub fn status(has_failed: bool) -> Self {
        Self::State(if has_failed { "err" } else { "ok" }, !has_failed)
    }

    pub fn percentage(part: u64, whole: u64) -> Self {
        Self::Real(100.0 * part as f64 / whole.max(1) as f64, 2)
    }

    /// Whole seconds, or -1 for none.
    pub fn seconds(time: Option<Duration>) -> Self {
        Self::Signed(time.map_or(-1, |time| time.as_secs() as i64))
    }

    pub fn number(self) -> Option<f64> {
        Some(match self {
            Self::Unsigned(number) => number as f64,
            Self::Signed(number) => number as f64,
            Self::Real(number, _) | Self::Percent(number) => number,
            Self::Size(bytes) => bytes as f64,
            Self::State(_, is_good) => is_good.into(),
            Self::Text(_) => return None,
        })
    }
}

macro_rules! unsigned {
    ($($type:ty),*) => {$(
        impl From<$type> for Value<'_> {
            fn from(number: $type) -> Self {
                Self::Unsigned(number as u64)
            }
        }
    )*};
}
unsigned!(bool, u16, u32, u64, usize);

impl From<i64> for Value<'_> {
    fn from(number: i64) -> Self {
        Self::Signed(number)
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}

/// A line of INFO.
pub struct Field<'a> {
    pub name: &'static str,
    /// What follows the name in one of a series, as `0` does in `db0`.
    pub label: Option<Value<'a>>,
    /// A field with a single value has one part, with no name.
    pub parts: &'a [(&'static str, Value<'a>)],
}

pub trait Sink {
    fn section(&mut self, _name: &str) {}

    fn field(&mut self, field: Field);
}

/// What a section reads, and where its fields go. Every shard is held.
pub struct Report<'a> {
    pub server: &'a Server,
    pub config: &'a Config,
    pub keys: &'a Keyspace,
    pub(super) sink: &'a mut dyn Sink,
}

impl Report<'_> {
    pub fn field<'v>(&mut self, name: &'static str, value: impl Into<Value<'v>>) {
        self.sink.field(Field { name, label: None, parts: &[("", value.into())] });
    }

    pub fn labelled<'v>(
        &mut self,
        name: &'static str,
        label: &'v str,
        value: impl Into<Value<'v>>,
    ) {
        self.row(name, label, &[("", value.into())]);
    }

    pub fn row<'v>(
        &mut self,
        name: &'static str,
        label: impl Into<Value<'v>>,
        parts: &[(&'static str, Value<'v>)],
    ) {
        self.sink.field(Field { name, label: Some(label.into()), parts });
    }

    pub fn bytes(&mut self, name: &'static str, bytes: usize) {
        self.field(name, bytes);
        self.labelled(name, "_human", Value::Size(bytes));
    }

    pub fn counter(&mut self, name: &'static str, counter: &AtomicU64) {
        self.field(name, counter.load(Relaxed));
    }

    pub fn shard_total(&mut self, name: &'static str, figure: fn(&Stats) -> u64) {
        self.field(name, self.keys.shards().map(|shard| figure(&shard.stats)).sum::<u64>());
    }

    pub fn hub_count(&mut self, name: &'static str, count: fn(&Hub) -> usize) {
        self.field(name, self.keys.hub().map_or(0, count));
    }

    pub fn core_total(&mut self, name: &'static str, figure: fn(&CoreState) -> &AtomicU64) {
        self.field(name, self.server.core_total(figure));
    }
}
