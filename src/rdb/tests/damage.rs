use super::*;

#[test]
fn every_cut_and_every_flipped_bit_is_noticed() {
    let sound = fixture("redis-8.8.0.rdb");
    for at in 0..sound.len() {
        let error = load(&sound[..at], true).unwrap_err();
        assert!(error.fault == Fault::Truncated && error.offset <= at as u64, "{at}: {error}");
        let mut flipped = sound.clone();
        flipped[at] ^= 1 << (at % 8);
        assert!(load(&flipped, true).is_err(), "{at}");
    }
}

#[test]
fn mutated_files_never_panic() {
    let mut rng = fastrand::Rng::with_seed(2);
    let mut loaded = 0;
    for sound in WRITERS.map(|writer| fixture(&format!("{writer}.rdb"))) {
        for _ in 0..1000 {
            let mut file = sound.clone();
            for _ in 0..rng.usize(1..3) {
                let edges = [0, 1, 0x3f, 0x7f, 0x80, 0x81, 0xc3, 0xf0, 0xfe, 0xff, rng.u8(..)];
                let (at, len) =
                    (rng.usize(HEADER_LEN..file.len() - 9), [1, 1, 1, 9][rng.usize(..4)]);
                file[at..at + len].fill_with(|| rng.choice(edges).unwrap());
            }
            match load(&file, false) {
                Ok(_) => loaded += 1,
                Err(error) => assert!(error.offset <= file.len() as u64),
            }
        }
    }
    assert!((100..3900).contains(&loaded), "{loaded}");
}

#[test]
fn claimed_lengths_allocate_nothing() {
    let huge = b"\x81\x7f\xff\xff\xff\xff\xff\xff\xff";
    for tag in (0..=5).chain(9..=25) {
        assert!(restore_body(&[&[tag], &huge[..], b"\x01a"].concat(), 14).is_err(), "{tag}");
    }
    assert!(restore_body(&[b"\x00\xc3\x02", &huge[..], b"\x00a"].concat(), 14).is_err());
}

#[test]
fn repeats_and_other_impossible_values_are_refused() {
    let bodies: [&[u8]; 10] = [
        b"\x12\x01\x01\x00",
        b"\x17\x13\x13\0\0\0\x06\0\x01\x01\x01\x01\x09\x01\x02\x01\x02\x01\x08\x01\xff",
        b"\x02\x02\x01a\x01a",
        b"\x02\x02\xc0\x01\x011",
        b"\x02\x05\x01a\x01b\x01c\x01d\x01a",
        b"\x04\x02\x01a\x01x\x01a\x01y",
        b"\x03\x02\x01a\x011\x01a\x012",
        b"\x03\x01\x01a\xfd",
        b"\x14\x0d\x0d\0\0\0\x02\0\x81a\x02\x81a\x02\xff",
        b"\x0b\x0c\x02\0\0\0\x02\0\0\0\x01\0\x01\0",
    ];
    for body in bodies {
        let fault = restore_body(body, 14).unwrap_err().fault;
        assert!(matches!(fault, Fault::Damaged(_)), "{}: {fault}", text(body));
    }
}

#[test]
fn empty_collections_are_skipped() {
    let listpack = b"\x07\x07\0\0\0\0\0\xff";
    let plain = [1, 2, 3, 4, 5, 14, 18].map(|tag| vec![tag, 0]);
    let packed = [&[16][..], &[17], &[20], &[18, 1, 2]].map(|start| [start, listpack].concat());
    for body in plain.iter().chain(&packed) {
        assert_eq!(restore_body(body, 14).unwrap(), None, "{}", text(body));
    }
}

#[test]
fn unknown_versions_are_refused() {
    let fault = |file: &[u8]| load(file, true).unwrap_err().fault;
    assert_eq!(fault(b"REDIS0015\xff"), Fault::Version(15));
    assert_eq!(fault(b"VALKEY081\xff"), Fault::Version(81));
    assert_eq!(fault(b"REDIS0000\xff"), Fault::NotRdb);
    assert_eq!(fault(b"*1\r\n$4\r\nPING\r\n"), Fault::NotRdb);
    assert_eq!(restore_body(b"\x00\x01v", 15).unwrap_err().fault, Fault::Version(15));
}
