//! What real servers wrote.

use super::*;
use crate::text::words;

fn expected(writer: &str) -> BTreeMap<(usize, String), String> {
    let long = "ab".repeat(150);
    let has_field_deadlines = !writer.starts_with("redis-6") && !writer.starts_with("redis-7");
    let (small, soon, late) = match has_field_deadlines {
        true => ("listpackex", "@4102444800000", "@4102444800005"),
        false => ("listpack", "", ""),
    };
    let keys = [
        ("text", "hello"),
        ("empty", ""),
        ("300", "-70000"),
        ("wide", "9007199254740993"),
        ("long-long-long-long-long-long-long-key", &long),
        ("timed", "x@4102444800000"),
        ("list:small", "listpack a,1,-5000"),
        ("list:large", &format!("quicklist 0,12,13,-128,4095,40000,9000000,-3000000000,,{long},z")),
        ("set:ints", "intset -70000,1,3"),
        ("set:small", "listpack 1,a,b"),
        ("set:large", "hashtable 1,2,3,4,x"),
        ("hash:small", "listpack a=two,b=1"),
        ("hash:large", &format!("hashtable a=1,b=2,c=3,d=4,e={long}")),
        ("zset:small", "listpack b=-inf,a=1.5,7=3.0"),
        ("zset:large", "skiplist e=-1e300,c=0.1,a=1.0,b=2.0,d=inf"),
        ("timed:small", &format!("{small} a=1{late},b=2{soon},c=3")),
        ("timed:large", &format!("hashtable a=1{late},b=2{soon},c=3,d=4,e=5")),
    ];
    let keys = keys.map(|(key, value)| ((0, key.to_owned()), value.to_owned()));
    keys.into_iter().chain([((3, "other".into()), "3".into())]).collect()
}

#[test]
fn files_load_with_the_encodings_that_redis_chooses() {
    for writer in WRITERS {
        let loaded = load(&fixture(&format!("{writer}.rdb")), true).unwrap();
        assert_eq!(loaded.keys, expected(writer), "{writer}");
        let is_library =
            |note: &Note| matches!(note, Note::Function(it) if it.starts_with(b"#!lua"));
        assert_eq!(loaded.notes.iter().any(is_library), writer != "redis-6.2.6");
        assert!(
            loaded.notes.contains(&Note::Aux { name: "redis-bits".into(), value: "64".into() })
        );
        match writer {
            "redis-6.2.6" => assert!(matches!(loaded.usage, Some(Usage::Frequency(5..)))),
            "redis-7.0.15" => assert!(matches!(loaded.usage, Some(Usage::IdleSeconds(..5)))),
            _ => assert_eq!(loaded.usage, None),
        }
    }
}

#[test]
fn payloads_restore() {
    for writer in WRITERS {
        let (lines, mut wanted) = (fixture(&format!("{writer}.payloads")), expected(writer));
        wanted.insert((0, "timed".into()), "x".into());
        for line in lines.trim_ascii_end().split(|&byte| byte == b'\n') {
            let [key, payload] = &words::split(line).unwrap()[..] else { panic!("{writer}") };
            assert_eq!(restore(payload).unwrap(), wanted.remove(&(0, text(key))), "{writer}");
        }
        assert_eq!(wanted.len(), 1);
    }
}

#[test]
fn a_type_that_is_missing_is_named_with_its_key() {
    let error = load(&fixture("redis-8.8.0-array.rdb"), true).unwrap_err().to_string();
    assert!(error.ends_with(r#"key "samples": the type array is not supported"#), "{error}");
    let module = file_of(b"\x07\x03doc\x81\x45\xe2\x52\x38\xdf\x91\x2c\x03", Version(9));
    assert_eq!(
        load(&module, true).unwrap_err().to_string(),
        r#"at offset 23, key "doc": data of the module type ReJSON-RL is not supported"#
    );
}

/// Forms that none of the fixtures' writers uses.
#[test]
fn retired_forms_load() {
    let cases: [(&[u8], &str); 5] = [
        (b"\x03\x02\x01a\x031.5\x01b\xfe", "listpack a=1.5,b=inf"),
        (b"\x09\x0d\x02\x01a\x01\x01x?\x01b\x01\x00y\xff", "listpack a=x,b=y"),
        (b"\x0a\x10\x10\0\0\0\x0d\0\0\0\x02\0\x00\x01a\x03\xf3\xff", "listpack a,2"),
        (b"\x16\x02\x07\x01a\x01x\x00\x01b\x01y", "listpackex a=x@7,b=y"),
        (b"\x17\x0f\x0f\0\0\0\x03\0\x81a\x02\x81x\x02\x07\x01\xff", "listpackex a=x@7"),
    ];
    for (body, wanted) in cases {
        assert_eq!(restore_body(body, 12).unwrap().unwrap(), wanted);
    }
    // Version 1 has deadlines in seconds, and no checksum.
    let oldest = load(b"REDIS0001\xfd\x02\0\0\0\x00\x01k\x01v\xff", true).unwrap();
    assert_eq!(oldest.keys[&(0, "k".into())], "v@2000");
    let from_cluster = file_of(b"\xf4\x07\x01\x00\x00\x01k\x01v", Version(12));
    assert_eq!(load(&from_cluster, true).unwrap().keys.len(), 1);
}
