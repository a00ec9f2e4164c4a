//! Replication between Skerry servers.
