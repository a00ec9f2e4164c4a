//! A snapshot file is refused, or holds values that can be saved and loaded again.

#![no_main]

use skerry::command::dump;
use skerry::rdb::{self, Reader};
use skerry_fuzz::{CONFIG, Trickle, check_reloads};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    rdb::leading_fields(input);
    if let Err(error) = load(input) {
        assert!(error.offset <= input.len() as u64, "{error}");
    }
});

fn load(file: &[u8]) -> Result<(), rdb::Error> {
    let mut decoder = dump::decoder(&CONFIG);
    for block in Reader::new(Trickle(file), false)? {
        for record in block?.records() {
            if let Some(value) = decoder.decode(&record)? {
                check_reloads(value.view());
            }
        }
    }
    Ok(())
}
