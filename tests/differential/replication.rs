//! Replication with Redis and Valkey, and failover by Sentinel.
