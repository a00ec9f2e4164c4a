//! The append-only file as it lies on disk: Redis's manifest, and the files that it lists.

mod manifest;
mod reader;
mod scan;
#[cfg(test)]
mod tests;

pub use manifest::{Manifest, ManifestError, Part, manifest_name};
pub use reader::{Error, Fault, Piece, Reader, Run, TornTail, read_files};
