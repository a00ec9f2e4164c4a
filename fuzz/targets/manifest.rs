//! An AOF's manifest names only files in its directory, and reads back as it is written.

#![no_main]

use std::path::Path;

use skerry::persist::aof_format::Manifest;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(manifest) = Manifest::parse(input) else { return };
    let directory = Path::new("directory");
    for path in manifest.paths(directory) {
        assert!(path.parent() == Some(directory) && path.file_name().is_some(), "{path:?}");
    }
    manifest.next_base(Path::new("log"));
    manifest.next_increment(Path::new("log"));
    assert_eq!(Manifest::parse(manifest.to_string().as_bytes()).expect("ours loads"), manifest);
});
