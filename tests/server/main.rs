//! Black-box tests: each starts the real binary and talks to it over sockets.

#[path = "../support/mod.rs"]
mod support;

mod cases;
mod config;
mod introspection;
mod startup;
