//! Cores, sockets and connections.

pub mod startup;
