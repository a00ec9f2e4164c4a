//! Requests parse alike whether they arrive whole or in pieces.

#![no_main]

use skerry::resp::{ArgStore, Parsed, Parser};

const MAX_BULK: usize = 1 << 20;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let whole = requests(input, input.len().max(1));
    for piece in [1, 7] {
        assert_eq!(requests(input, piece), whole, "in pieces of {piece}");
    }
});

/// The arguments of each request, and whether an error ended them.
fn requests(input: &[u8], piece: usize) -> (Vec<Vec<Vec<u8>>>, bool) {
    let (mut parser, mut store) = (Parser::default(), ArgStore::default());
    let (mut requests, mut pending) = (Vec::new(), Vec::new());
    for piece in input.chunks(piece) {
        pending.extend_from_slice(piece);
        let mut rest = &pending[..];
        loop {
            match parser.parse(&mut rest, &mut store, MAX_BULK) {
                Ok(Parsed::Request) => requests.push(store.all().iter().map(Vec::from).collect()),
                Ok(Parsed::NeedMore) => break,
                Err(_) => return (requests, true),
            }
            store.clear();
        }
        pending = rest.to_vec();
    }
    (requests, false)
}
