use std::fs;
use std::path::Path;

use super::*;
use crate::rdb::{self, Checksum, Encoder};
use crate::value::Value;

fn command(line: &str) -> String {
    let arguments = line.split(' ').map(|word| format!("${}\r\n{word}\r\n", word.len()));
    format!("*{}\r\n{}", line.split(' ').count(), arguments.collect::<String>())
}

fn preamble() -> Vec<u8> {
    let (mut encoder, mut body) = (Encoder::new(true), Vec::new());
    encoder.key(&mut body, b"first", None, Value::Int(1).view());
    let footer = rdb::footer(encoder.version(), Some(Checksum::of(&body)));
    [&rdb::header(encoder.version())[..], &body, &footer].concat()
}

/// The keys of the preamble and the bytes of the runs, and how the file ended.
fn read(file: &[u8]) -> (Vec<u8>, Result<(), Fault>) {
    let mut seen = Vec::new();
    let end = Reader::new(file, true).and_then(|mut reader| {
        reader.try_for_each(|piece| {
            match piece? {
                Piece::Snapshot(block) => block.records().for_each(|it| seen.extend(it.key)),
                Piece::Commands(run) => seen.extend(run.bytes),
                Piece::Annotation(text) => assert!(text.len() < file.len()),
            }
            Ok(())
        })
    });
    (seen, end)
}

/// Each unit as it is stored, and as it is replayed.
fn units() -> Vec<(String, String)> {
    let plain = |line| (command(line), command(line));
    let (open, close) = (command("multi") + &command("INCR n"), command("EXEC"));
    vec![
        plain("SELECT 0"),
        ("#TS:1700000000\r\n".into(), String::new()),
        plain("SET k *1\r\n$4\r\nEXEC\r\n"),
        (format!("{open}#TS:1700000001\r\n{close}"), open + &close),
        plain("SET empty "),
    ]
}

#[test]
fn a_file_cut_at_any_byte_keeps_its_whole_units() {
    for (mut file, mut replayed) in [(Vec::new(), Vec::new()), (preamble(), b"first".to_vec())] {
        for (stored, commands) in units() {
            let start = file.len();
            for byte in stored.bytes() {
                let (seen, end) = read(&file);
                assert_eq!(seen, replayed);
                match end {
                    Ok(()) => assert_eq!(file.len(), start),
                    Err(Fault::Torn { whole }) => assert_eq!(whole, start as u64),
                    Err(other) => panic!("cut at {}: {other}", file.len()),
                }
                file.push(byte);
            }
            replayed.extend(commands.bytes());
        }
        assert!(matches!(read(&file), (seen, Ok(())) if seen == replayed));
    }
}

#[test]
fn damage_is_told_from_a_torn_tail() {
    let (sound, multi) = (command("SET a b"), command("MULTI"));
    let cases = [
        ("garbage".to_owned(), 0),
        ("\0\0\0\0".into(), 0),
        ("*0\r\n".into(), 4),
        ("*1\r\n$-1\r\n".into(), 5),
        ("*1\r\n$2\r\nabc\r\n".into(), 10),
        ("*1\n".into(), 2),
        (command("EXEC"), 0),
        (multi.repeat(2), multi.len()),
    ];
    for (tail, at) in cases {
        let (seen, end) = read(format!("{sound}{tail}{sound}").as_bytes());
        let Err(Fault::Damaged { offset, whole, .. }) = end else { panic!("{tail:?}: {end:?}") };
        assert_eq!((offset as usize, whole as usize), (sound.len() + at, sound.len()), "{tail:?}");
        assert_eq!(seen, sound.as_bytes());
    }
    assert!(matches!(read(&preamble()[..15]).1, Err(Fault::Snapshot(_))));
}

#[test]
fn units_larger_than_a_read_arrive_whole() {
    let large = command(&format!("SET k {}", "v".repeat(600_000)));
    let transaction = command("MULTI") + &command("INCR n").repeat(20_000) + &command("EXEC");
    let file = [&large[..], &transaction, &large].concat();
    assert!(matches!(read(file.as_bytes()), (seen, Ok(())) if seen == file.as_bytes()));
}

#[test]
fn mutated_files_never_panic() {
    let mut sound = preamble();
    sound.extend(units().iter().flat_map(|unit| unit.0.bytes()));
    let mut rng = fastrand::Rng::with_seed(4);
    for _ in 0..5000 {
        let mut file = sound.clone();
        for _ in 0..rng.usize(1..4) {
            let byte = rng.choice(b"*$#\r\n0189-\xff").unwrap();
            let at = rng.usize(..file.len());
            file.splice(at..at + rng.usize(..2), vec![*byte; rng.usize(..3).pow(4)]);
        }
        if let (_, Err(Fault::Torn { whole } | Fault::Damaged { whole, .. })) = read(&file) {
            assert!(read(&file[..whole as usize]).1.is_ok());
        }
    }
}

#[test]
fn only_the_last_file_with_data_may_be_torn() {
    let directory = tempfile::tempdir().unwrap();
    let paths = ["a", "b"].map(|name| directory.path().join(name));
    let (sound, check) = (command("PING"), || read_files::<Error>(&paths, true, |_, _| Ok(())));
    fs::write(&paths[0], format!("{sound}*1")).unwrap();
    fs::write(&paths[1], "").unwrap();
    let torn = TornTail { file: paths[0].clone(), whole: sound.len() as u64 };
    assert_eq!(check().unwrap(), Some(torn));
    fs::write(&paths[1], sound).unwrap();
    assert_eq!(check().unwrap_err().file, paths[0]);
}

#[test]
fn a_manifest_survives_a_round_trip() {
    let text = "file \"my log.2.base.rdb\" seq 2 type b\nfile old seq 1 type h\n\
                file \"my log.7.incr.aof\" seq 7 type i startoffset 12\n";
    let manifest = Manifest::parse(text.as_bytes()).unwrap();
    assert_eq!(manifest.to_string(), text);
    assert_eq!(manifest.increments[0].extra("startoffset"), Some(&b"12"[..]));
    assert_eq!(manifest.paths(Path::new("d"))[1], Path::new("d/my log.7.incr.aof"));
    assert_eq!(manifest.next_base(Path::new("a")), Part::new("a.3.base.rdb".into(), 3));
    assert_eq!(manifest.next_increment(Path::new("a")), Part::new("a.8.incr.aof".into(), 8));
    let edited = format!("\u{feff}# note\r\n{}", text.replace('\n', "\r\n").replace("seq", "SEQ"));
    assert_eq!(Manifest::parse(edited.trim_end().as_bytes()), Ok(manifest));
}

#[test]
fn a_bad_manifest_names_its_line_and_fault() {
    let cases = [
        ("\n", "blank"),
        ("file b seq 2", "needs a file"),
        ("file b seq 0 type i", "needs a file"),
        ("file b seq 2 type i odd", "needs a file"),
        ("file ../b seq 2 type i", "can't be a path"),
        ("file b seq 2 type x", "Unknown"),
        ("file b seq 1 type i", "non-monotonic"),
        ("file b seq 2 type b", "duplicate base"),
    ];
    for (line, complaint) in cases {
        let text = format!("file base seq 1 type b\nfile a seq 1 type i\n{line}");
        let error = Manifest::parse(text.as_bytes()).unwrap_err();
        assert!(error.line == 3 && error.reason.contains(complaint), "{line}: {error}");
    }
    assert!(Manifest::parse(b"").unwrap_err().reason.contains("empty"));
}
