//! Short strings packed in one buffer.
