//! What idempotent producers have sent lately, so that a repeated XADD adds nothing.

use std::ops::Bound;

use imbl::OrdMap;

use super::{Id, Name};

/// How long, and how many of each producer's, tokens are remembered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retention {
    pub seconds: u64,
    pub tokens: usize,
}

impl Retention {
    pub const DEFAULT: Self = Self { seconds: 100, tokens: 100 };
    pub const MAX: Self = Self { seconds: 86_400, tokens: 10_000 };

    fn keeps(self, id: Id, now_ms: i64) -> bool {
        id.ms.saturating_add(self.seconds * 1000) > now_ms as u64
    }
}

#[derive(Clone)]
pub struct Producers {
    retention: Retention,
    by_name: OrdMap<Name, Producer>,
    /// The last producer that was checked for old tokens.
    swept: Option<Name>,
    /// How many tokens were ever recorded, and how many repeats were caught.
    pub added: u64,
    pub duplicates: u64,
}

#[derive(Clone, Default)]
struct Producer {
    /// Each token's entry and its key in `oldest_first`.
    tokens: OrdMap<Name, (Id, u64)>,
    oldest_first: OrdMap<u64, Name>,
}

impl Producer {
    /// Forgets the oldest tokens that `retention` has no room or time for.
    fn prune(&mut self, retention: Retention, now_ms: i64) {
        while let Some((serial, token)) = self.oldest_first.get_min().cloned()
            && (self.tokens.len() > retention.tokens
                || !retention.keeps(self.tokens[&token].0, now_ms))
        {
            self.tokens.remove(&token);
            self.oldest_first.remove(&serial);
        }
    }
}

impl Default for Producers {
    fn default() -> Self {
        let by_name = OrdMap::new();
        Self { retention: Retention::DEFAULT, by_name, swept: None, added: 0, duplicates: 0 }
    }
}

impl Producers {
    pub fn retention(&self) -> Retention {
        self.retention
    }

    /// A change forgets every token. Returns whether it was one.
    pub fn set_retention(&mut self, retention: Retention) -> bool {
        let is_change = self.retention != retention;
        if is_change {
            (self.retention, self.by_name) = (retention, OrdMap::new());
        }
        is_change
    }

    /// Whether there is nothing here that a new stream would not have.
    pub fn is_unused(&self) -> bool {
        self.retention == Retention::DEFAULT && self.added == 0 && self.by_name.is_empty()
    }

    /// The entry that was added with this token.
    pub fn find(&self, producer: &[u8], token: &[u8], now_ms: i64) -> Option<Id> {
        let &(id, _) = self.by_name.get(producer)?.tokens.get(token)?;
        self.retention.keeps(id, now_ms).then_some(id)
    }

    pub fn record(&mut self, producer: &[u8], token: &[u8], id: Id, now_ms: i64) {
        self.sweep_one(now_ms);
        if !self.by_name.contains_key(producer) {
            self.by_name.insert(producer.into(), Producer::default());
        }
        let producer = self.by_name.get_mut(producer).expect("it was just added");
        let serial = producer.oldest_first.get_max().map_or(0, |(last, _)| last + 1);
        let token = Name::from(token);
        if let Some((_, old)) = producer.tokens.insert(token.clone(), (id, serial)) {
            producer.oldest_first.remove(&old);
        }
        producer.oldest_first.insert(serial, token);
        producer.prune(self.retention, now_ms);
        self.added = self.added.wrapping_add(1);
    }

    /// Prunes the producers in turn, so that those that have gone quiet do not pile up.
    fn sweep_one(&mut self, now_ms: i64) {
        let after = self.swept.take().map_or(Bound::Unbounded, Bound::Excluded);
        let next = self.by_name.range::<_, Name>((after, Bound::Unbounded)).next();
        self.swept = next.map(|(name, _)| name.clone());
        let Some(name) = &self.swept else { return };
        let producer = self.by_name.get_mut(name).expect("it was just found");
        producer.prune(self.retention, now_ms);
        if producer.tokens.is_empty() {
            self.by_name.remove(name);
        }
    }

    /// Each producer that has tokens still in force, with those tokens, oldest first.
    pub fn tracked(&self, now_ms: i64) -> impl Iterator<Item = (Name, Vec<(Name, Id)>)> + use<> {
        let retention = self.retention;
        self.by_name.clone().into_iter().filter_map(move |(name, producer)| {
            let tokens =
                producer.oldest_first.values().map(|it| (it.clone(), producer.tokens[it].0));
            let kept: Vec<_> = tokens.filter(|&(_, id)| retention.keeps(id, now_ms)).collect();
            (!kept.is_empty()).then_some((name, kept))
        })
    }

    /// How many tokens each producer that has any would have after pruning.
    pub fn counts(&self, now_ms: i64) -> impl Iterator<Item = usize> {
        let counts = self.by_name.values().map(move |Producer { tokens, oldest_first }| {
            let is_old = |token: &&Name| !self.retention.keeps(tokens[*token].0, now_ms);
            tokens.len() - oldest_first.values().take_while(is_old).count()
        });
        counts.filter(|&count| count > 0)
    }

    /// An estimate, which takes the maps' nodes to be half full and tokens to be short.
    pub(super) fn memory(&self) -> usize {
        let token = 2 * (size_of::<(Name, (Id, u64))>() + size_of::<(u64, Name)>()) + 32;
        self.by_name.values().map(|producer| producer.tokens.len() * token).sum()
    }

    /// Frees the tokens one at a time.
    pub(super) fn into_steps(self) -> impl Iterator<Item = ()> {
        self.by_name.into_iter().flat_map(|(_, producer)| producer.tokens.into_iter().map(drop))
    }
}
