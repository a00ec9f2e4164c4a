//! Random ACL rules.
