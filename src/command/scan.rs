//! What the SCAN commands share.
