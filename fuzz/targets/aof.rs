//! An append-only file yields only whole requests, and reads cleanly once a torn tail is cut.

#![no_main]

use skerry::persist::aof_format::{Fault, Piece, Reader};
use skerry::resp::{ArgStore, Parsed, Parser};
use skerry_fuzz::Trickle;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Err(Fault::Torn { whole } | Fault::Damaged { whole, .. }) = read(input) {
        read(&input[..whole as usize]).expect("the sound part reads");
    }
});

fn read(file: &[u8]) -> Result<(), Fault> {
    for piece in Reader::new(Trickle(file), false)? {
        let Piece::Commands(run) = piece? else { continue };
        let (mut rest, mut store) = (&run.bytes[..], ArgStore::default());
        for _ in 0..run.commands {
            let parsed = Parser::default().parse(&mut rest, &mut store, usize::MAX);
            assert!(matches!(parsed, Ok(Parsed::Request)), "{}", run.bytes.escape_ascii());
        }
        assert!(rest.is_empty(), "{}", run.bytes.escape_ascii());
    }
    Ok(())
}
