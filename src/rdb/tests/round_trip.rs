use super::*;
use crate::value::Value;

/// Decodes a fixture, and writes every key with `write`.
fn rewrite(
    writer: &str,
    mut encoder: Encoder,
    write: impl Fn(&mut Encoder, &mut Vec<u8>, &Record, View),
) -> Vec<u8> {
    let (mut body, mut decoder) = (Vec::new(), Decoder::new(LIMITS));
    for block in Reader::new(&fixture(&format!("{writer}.rdb"))[..], true).unwrap() {
        for record in block.unwrap().records() {
            encoder.select(&mut body, record.db);
            write(
                &mut encoder,
                &mut body,
                &record,
                decoder.decode(&record).unwrap().unwrap().view(),
            );
        }
    }
    file_of(&body, encoder.version())
}

fn whole(encoder: &mut Encoder, out: &mut Vec<u8>, record: &Record, value: View) {
    encoder.key(out, record.key, record.deadline, value);
    assert_eq!(restore(&payload::of_value(value, true)).unwrap(), Some(describe(value)));
}

fn in_pieces(encoder: &mut Encoder, out: &mut Vec<u8>, record: &Record, value: View) {
    let head = encoder.head(out, record.key, record.deadline, value);
    match value {
        View::String(string) => out.extend_from_slice(&string.bytes()),
        View::List(list) => list.iter(End::Left, 0).for_each(|it| encoder.element(out, it)),
        View::Set(set) => set.iter().for_each(|it| encoder.member(out, &it)),
        View::Hash(hash) => hash.iter().for_each(|it| encoder.field(out, head, it)),
        View::SortedSet(set) => set.iter().for_each(|it| encoder.entry(out, it)),
        View::Stream(it) => head.stream_parts(it).for_each(|it| _ = encoder.stream_part(out, it)),
    }
}

#[test]
fn files_keep_their_data_and_take_the_lowest_version() {
    let cases = [
        ("redis-7.0.15", Dialect::Redis, b"REDIS0008"),
        ("redis-7.0.15", Dialect::Valkey, b"REDIS0008"),
        ("valkey-9.1.0", Dialect::Redis, b"REDIS0012"),
        ("redis-8.8.0", Dialect::Valkey, b"VALKEY080"),
    ];
    for (writer, dialect, header) in cases {
        let wanted = load(&fixture(&format!("{writer}.rdb")), true).unwrap().keys;
        for compress in [false, true] {
            let encoder = Encoder::new(compress).with_dialect(dialect);
            for file in
                [rewrite(writer, encoder.clone(), whole), rewrite(writer, encoder, in_pieces)]
            {
                assert!(file.starts_with(header));
                assert_eq!(load(&file, true).unwrap().keys, wanted);
            }
        }
    }
}

#[test]
fn function_payloads_keep_their_sources() {
    let sources = [b"one".to_vec(), b"two ".repeat(50)];
    let payload = payload::of_functions(sources.iter().map(Vec::as_slice), true);
    assert_eq!(Payload::open(&payload, true).unwrap().functions().unwrap(), sources);
}

/// Random bytes, with repeats from near and far.
fn sample(rng: &mut fastrand::Rng, len: usize) -> Vec<u8> {
    let mut bytes = vec![rng.u8(..)];
    while bytes.len() < len {
        let (farthest, longest) = (1 << rng.u32(..15), 1 << rng.u32(..10));
        let distance = rng.usize(1..=bytes.len().min(farthest));
        let is_copy = rng.bool();
        for _ in 0..rng.usize(..=longest) {
            bytes.push(if is_copy { bytes[bytes.len() - distance] } else { rng.u8(..) });
        }
    }
    bytes.truncate(len);
    bytes
}

#[test]
fn strings_of_every_size_survive_compression_and_block_borders() {
    let mut rng = fastrand::Rng::with_seed(1);
    let lengths = (0..2000).map(|len| len % 600).chain([16_383, 16_384, 70_000, 1_200_000, 5]);
    let strings: Vec<_> = lengths.map(|len| sample(&mut rng, len)).collect();
    let (mut encoder, mut body) = (Encoder::new(true), Vec::new());
    for string in &strings {
        encoder.key(&mut body, b"k", Some(7), Value::string(string).view());
    }
    assert!(body.len() < strings.iter().map(Vec::len).sum::<usize>() * 3 / 4);
    let file = [&file_of(&body, encoder.version())[..], b"rest"].concat();
    let mut reader = Reader::new(&file[..], true).unwrap();
    let (mut decoder, mut wanted) = (Decoder::new(LIMITS), strings.iter());
    for block in reader.by_ref() {
        for record in block.unwrap().records() {
            let value = decoder.decode(&record).unwrap().unwrap();
            let View::String(string) = value.view() else { panic!("not a string") };
            assert!(record.deadline == Some(7) && *string.bytes() == **wanted.next().unwrap());
        }
    }
    assert_eq!((wanted.len(), reader.offset() as usize), (0, file.len() - 4));
    let (read, unread) = reader.into_rest();
    assert_eq!([&read[..], unread].concat(), b"rest");
}

#[test]
fn checksums_continue_and_combine() {
    let whole = Checksum::of(b"123456789");
    assert_eq!(whole.bytes(), 0xe9c6_d914_c4b8_d9ca_u64.to_le_bytes());
    for (left, right) in (0..=9).map(|at| b"123456789".split_at(at)) {
        let mut sum = Checksum::of(left);
        assert_eq!(sum.then(Checksum::of(right)), whole);
        sum.update(right);
        assert_eq!(sum, whole);
    }
}
