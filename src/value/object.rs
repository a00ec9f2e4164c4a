//! What the keyspace needs from every kind of collection.

/// A value being freed. Each step frees a few hundred allocations at most.
pub type Garbage = Box<dyn Iterator<Item = ()>>;

/// A list, hash, set or sorted set. It is stored inside its key's entry, so keep it to two words.
pub trait Collection: Clone + Default + Send + 'static {
    /// The number of elements.
    fn len(&self) -> usize;

    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Redis's name for the current representation, as OBJECT ENCODING reports it.
    fn encoding(&self) -> &'static str;

    /// The heap bytes owned, estimated from `samples` elements where it is not known (0 for all).
    fn memory(&self, samples: usize) -> usize;

    /// Frees a small value at once, and returns the steps that free a large one.
    fn into_garbage(self) -> Option<Garbage>;
}
