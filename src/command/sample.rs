//! Random members.
