//! Lua scripts and functions.

pub mod running;
