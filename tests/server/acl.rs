//! Passwords and ACLs.
