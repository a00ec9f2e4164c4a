use std::fs;
use std::path::Path;
use std::process::Command;

use skerry::config::Config;
use tempfile::TempDir;

const INCREMENT: &str = "aof/a.1.incr.aof";

fn fixture(name: &str) -> Vec<u8> {
    fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures/rdb").join(name))
        .unwrap()
}

fn commands(lines: &[&str]) -> String {
    let encode = |line: &&str| {
        let words = line.split(' ').map(|word| format!("${}\r\n{word}\r\n", word.len()));
        format!("*{}\r\n{}", line.split(' ').count(), words.collect::<String>())
    };
    lines.iter().map(encode).collect()
}

struct Folder(TempDir);

impl Folder {
    /// Holds `dump.rdb`, and in `aof` the same file as a base, with this increment.
    fn new(increment: &str) -> Self {
        let folder = Self(TempDir::new().unwrap());
        fs::create_dir(folder.0.path().join("aof")).unwrap();
        let manifest = "file a.1.base.rdb seq 1 type b\nfile a.1.incr.aof seq 1 type i\n";
        folder.write("aof/a.manifest", manifest);
        folder.write("aof/a.1.base.rdb", fixture("redis-8.8.0.rdb"));
        folder.write("dump.rdb", fixture("redis-8.8.0.rdb"));
        folder.write(INCREMENT, increment);
        folder
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    /// Checks the exit code, and that each of `parts` is printed.
    #[track_caller]
    fn expect(&self, line: &str, code: i32, parts: &[&str]) -> String {
        let mut command = Command::new(env!("CARGO_BIN_EXE_skerry-data"));
        let output = command.args(line.split(' ')).current_dir(&self.0).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(code), "{text}");
        parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in:\n{text}"));
        text
    }
}

#[test]
fn verify_names_the_file_and_offset_of_a_fault() {
    let folder = Folder::new(&commands(&["SET a b"]));
    folder.expect("verify dump.rdb", 0, &["Keys: 18, function libraries: 1, commands: 0"]);
    folder.expect("verify aof", 0, &["commands: 1"]);
    folder.expect("verify missing", 1, &["missing: No such file"]);
    let mut damaged = folder.read("dump.rdb");
    *damaged.last_mut().unwrap() ^= 1;
    folder.write("aof/a.1.base.rdb", &damaged);
    let complaint = format!("a.1.base.rdb: at offset {}: the checksum", damaged.len() - 8);
    folder.expect("verify aof/a.manifest", 1, &[&complaint]);
    folder.expect("repair aof --discard-damaged", 1, &[&complaint]);
    folder.write("twice.rdb", b"REDIS0001\x00\x01k\x01a\x00\x01k\x01b\xff");
    folder.expect("verify twice.rdb", 1, &["offset 17: the key \"k\" is repeated"]);
}

#[test]
fn a_summary_counts_the_data_after_the_last_whole_command() {
    let log = ["DEL text", "SELECT 3", "MULTI", "SADD big a b c d e f", "PEXPIREAT big 9", "EXEC"];
    let folder = Folder::new(&(commands(&log) + &commands(&["MULTI", "FLUSHALL"])));
    let snapshot = ["Keys: 18", "17  0\n", "7  string", "1  longer", "11  \"list:large\" in"];
    folder.expect("summary dump.rdb", 0, &snapshot);
    let replayed = ["16  0\n", "2  3\n", "1  expired", "6  \"big\" in database 3", "1  sadd"];
    let text = folder.expect("summary aof --top 1", 0, &replayed);
    assert!(text.contains("unfinished") && !text.contains("\"set:large"));
    folder.write(INCREMENT, commands(&["PING", "NOSUCH"]));
    folder.expect("summary aof", 1, &["a.1.incr.aof: at offset 14", "unknown command"]);
}

#[test]
fn repair_cuts_a_torn_tail_and_keeps_every_backup() {
    let sound = commands(&["SET a b"]);
    let folder = Folder::new("");
    for (backup, tail) in [("backup1", "*3\r\n$3"), ("backup2", &commands(&["MULTI", "DEL a"]))] {
        folder.write(INCREMENT, format!("{sound}{tail}"));
        folder.expect("verify aof", 1, &["offset 27 is unfinished"]);
        folder.expect("repair aof", 0, &["to 27 bytes", backup]);
        assert_eq!(folder.read(INCREMENT), sound.as_bytes());
        assert_eq!(
            folder.read(&format!("{INCREMENT}.{backup}")),
            format!("{sound}{tail}").as_bytes()
        );
    }
    folder.expect("repair aof", 0, &["Nothing was changed"]);
}

#[test]
fn repair_gives_up_commands_only_when_told_to() {
    let sound = commands(&["SET a b"]);
    let damaged = format!("{sound}junk{sound}");
    let folder = Folder::new(&damaged);
    folder.expect("repair aof", 1, &["offset 27", "would give up the last 31 bytes"]);
    assert_eq!(folder.read(INCREMENT), damaged.as_bytes());
    folder.expect("repair aof --discard-damaged", 0, &["from 58 to 27 bytes"]);
    folder.write("aof/a.1.base.rdb", damaged);
    folder.expect("repair aof --discard-damaged", 1, &["would leave a gap"]);
}

#[test]
fn repair_leaves_a_running_servers_files_alone() {
    let folder = Folder::new("*3");
    let (dir, appenddirname, appendfilename) = (folder.0.path().into(), "aof".into(), "a".into());
    let config = Config { dir, appenddirname, appendfilename, ..Config::default() };
    skerry::persist::claim_files(&config).unwrap();
    for path in ["aof", "./aof/../aof/", "aof/a.manifest", INCREMENT] {
        folder.expect(&format!("repair {path}"), 1, &["a server is using it"]);
    }
    assert_eq!(folder.read(INCREMENT), b"*3");
}

#[test]
fn convert_goes_both_ways_and_overwrites_nothing() {
    let folder = Folder::new("");
    folder.expect("convert --for valkey dump.rdb v.rdb", 0, &["version: 80 (was 14)"]);
    folder.expect("convert --for redis v.rdb r.rdb", 0, &["version: 12 (was 80)"]);
    let summaries =
        ["dump", "v", "r"].map(|it| folder.expect(&format!("summary {it}.rdb"), 0, &[]));
    assert!(summaries.iter().all(|summary| *summary == summaries[0]));
    folder.expect("convert --for redis v.rdb dump.rdb", 1, &["exists already"]);
    folder.write("old.aof", [folder.read("dump.rdb"), commands(&["DEL a"]).into()].concat());
    folder.expect("convert --for redis old.aof new.rdb", 1, &["it is an AOF"]);
    assert!(!folder.0.path().join("new.rdb").exists());
}
