//! Everything that happens once, before the cores start.
