//! Memory limits and eviction.
