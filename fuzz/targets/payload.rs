//! A payload of RESTORE or FUNCTION RESTORE is refused, or can be dumped and restored again.

#![no_main]

use skerry::command::dump;
use skerry::rdb::payload::Payload;
use skerry_fuzz::{CONFIG, check_reloads};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut decoder = dump::decoder(&CONFIG);
    let Ok(payload) = Payload::open(input, false) else { return };
    let _ = payload.functions();
    if let Ok(Some(value)) = payload.value(&mut decoder) {
        check_reloads(value.view());
    }
});
