use std::fs;
use std::path::Path;

use super::setting::{SETTINGS, Support};
use super::*;

fn load(arguments: &[&str], stdin: &str) -> Result<Config, String> {
    Config::load(arguments.iter().map(Into::into), stdin.as_bytes()).map_err(|e| e.to_string())
}

fn parse(text: &str) -> Result<Config, String> {
    load(&["-"], text)
}

fn set(config: &Config, words: &[&str]) -> Result<Config, String> {
    let changes = words.chunks(2).map(|pair| (pair[0].as_bytes(), pair[1].as_bytes()));
    config.with_changes(changes, true).map_err(|error| error.to_string())
}

fn get(config: &Config, patterns: &[&str]) -> Vec<String> {
    let found = config.get(patterns.iter().map(|pattern| pattern.as_bytes()));
    let show =
        |(name, value): (&[u8], Vec<u8>)| [name, &value].join(&b'=').escape_ascii().to_string();
    found.into_iter().map(show).collect()
}

#[test]
fn names_are_unique_and_defaults_are_supported() {
    let config = Config::default();
    for setting in SETTINGS.iter() {
        assert_eq!(setting.check_supported(&config), Ok(()));
        for name in setting.names() {
            assert_eq!(setting::find(name.as_bytes()).unwrap().1.name, setting.name);
        }
    }
}

#[test]
fn files_take_quotes_units_aliases_and_any_case() {
    let config = parse(
        "\u{feff}# it's a comment\r\n\r\n\tPORT  7000 \r\nlogfile \"a \\x41\\n\"\nbind '*' -::1\n\
         proto-max-bulk-len 2MB\nclient-query-buffer-limit 2m\nhash-max-ziplist-value 1k\n\
         unixsocketperm 770\nclient-output-buffer-limit pubsub 1kb 2 3\nLogLevel Warning",
    )
    .unwrap();
    assert_eq!((config.port, config.logfile.as_path()), (7000, Path::new("a A\n")));
    assert_eq!(config.bind.0, ["*", "-::1"]);
    assert_eq!((config.proto_max_bulk_len, config.client_query_buffer_limit), (2 << 20, 2_000_000));
    assert_eq!((config.hash_max_listpack_value, config.unixsocketperm), (1000, 0o770));
    assert_eq!(config.loglevel, LogLevel::Warning);
    let limits = config.client_output_buffer_limit;
    assert_eq!(limits.pubsub, BufferLimit { hard: 1024, soft: 2, soft_seconds: 3 });
    assert_eq!(limits.replica.hard, 256 << 20);
    assert_eq!(parse(&config.to_file_text()).unwrap(), Config { dir: "./.".into(), ..config });
}

#[test]
fn faults_name_the_line_and_the_cause() {
    for (line, reason) in [
        ("prot 1", "prot: unknown directive"),
        ("port", "port: wrong number of arguments"),
        ("port 1 2", "port: wrong number of arguments"),
        ("port 1 # why", "port: a comment must be on a line of its own"),
        ("bind ::1 # why", "bind: a comment must be on a line of its own"),
        ("port 65536", "port: argument must be between 0 and 65535 inclusive"),
        ("shards 0", "shards: argument must be between 1 and 1024 inclusive"),
        ("logfile \"x", "unbalanced quotes"),
        ("# a\rport 1", "lines end in CR alone"),
        ("dbfilename a/b", "dbfilename: dbfilename can't be a path"),
        ("dir /dev/null", "dir: /dev/null is not a directory"),
        ("loadmodule x.so", "loadmodule: Skerry does not support modules"),
        ("cluster-enabled yes", "cluster-enabled: Skerry does not support cluster mode"),
        ("include /dev/zero", "cannot read /dev/zero: a configuration file may hold at most"),
    ] {
        let error = parse(&format!("timeout 1\n{line}\ntimeout 2")).unwrap_err();
        assert!(error.starts_with(&format!("standard input:2: {reason}")), "{error}");
    }
}

#[test]
fn options_follow_redis_and_override_the_rest() {
    let arguments = [
        "--port 1",
        "--timeout=2",
        "--bind",
        "a",
        "b",
        "--logfile",
        "--odd",
        "--save",
        "--cluster-enabled",
        "no",
        "-",
    ];
    let config = load(&arguments, "port 9\nsave 1 1\ncluster-enabled yes\ndatabases 3").unwrap();
    assert_eq!((config.port, config.timeout, config.databases), (1, 2, 3));
    assert_eq!(get(&config, &["bind", "logfile", "save"]), ["bind=a b", "logfile=--odd", "save="]);
    assert_eq!(load(&["--port"], "").unwrap_err(), "command line: port: wrong number of arguments");
    assert!(load(&["-p", "1"], "").unwrap_err().contains("'-p': expected an option"));
}

#[test]
fn includes_expand_globs_in_order_and_refuse_cycles() {
    let dir = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| fs::write(dir.path().join(name), text).unwrap();
    let include = |what| parse(&format!("dir {}\ninclude {what}", dir.path().display()));
    write("1.conf", "port 1\ntimeout 1");
    write("2.conf", "port 2");
    write(".hidden.conf", "nonsense");
    let config = include("*.conf").unwrap();
    assert_eq!((config.port, config.timeout), (2, 1));
    assert_eq!(include("none-*.conf").unwrap().port, 6379);
    assert!(include("none.conf").unwrap_err().contains("No such file"));

    write("a", "include b");
    write("b", "\ninclude ./a");
    let error = include("a").unwrap_err();
    assert!(error.contains("/b:2: cannot read") && error.ends_with("includes itself"), "{error}");
}

#[test]
fn get_matches_names_aliases_and_patterns_once_each() {
    let config = Config::default();
    assert_eq!(get(&config, &["TIMEOUT", "timeou?", "nothing"]), ["TIMEOUT=0"]);
    assert_eq!(
        get(&config, &["HASH-*-value"]),
        ["hash-max-listpack-value=64", "hash-max-ziplist-value=64"]
    );
    assert_eq!(get(&config, &["key-load-delay", "watchdog-*"]), ["key-load-delay=0"]);
}

#[test]
fn set_reports_the_fault_that_redis_would() {
    let config = Config::default();
    assert_eq!(set(&config, &["timeout", "5", "hz", "0"]).map(|c| (c.timeout, c.hz)), Ok((5, 1)));
    for (words, name, reason) in [
        (&["timeout", "x", "DataBases", "1"][..], "DataBases", "can't set immutable config"),
        (&["timeout", "1", "TIMEOUT", "2"], "TIMEOUT", "duplicate parameter"),
        (&["dir", "/"], "dir", "can't set protected config"),
        (&["TimeOut", "+1"], "timeout", "argument couldn't be parsed into an integer"),
        (&["maxmemory", "-1"], "maxmemory", "argument must be a memory value"),
    ] {
        assert_eq!(set(&config, words), Err(SetError::refused(name, reason).to_string()));
    }
    assert!(set(&config, &["tls-cluster", "yes"]).unwrap_err().contains("does not support"));
    let local = Config { enable_protected_configs: Permission::Local, ..config };
    assert_eq!(set(&local, &["dbfilename", "x"]).unwrap().dbfilename, Path::new("x"));
    assert!(local.with_changes([(&b"dbfilename"[..], &b"x"[..])], false).is_err());
}

#[test]
fn any_accepted_value_reads_back_as_written() {
    let values: [&[u8]; 12] = [
        b"",
        b"0",
        b"-1",
        b"7",
        b"YES",
        b"1 2",
        b"1 2 3",
        b"2gb",
        b"\xff\r\n",
        b"normal 1 1 1",
        b"9223372036854775807",
        b"99999999999999999999999gb",
    ];
    let defaults = Config::default();
    for setting in SETTINGS.iter().filter(|setting| setting.name != "dir") {
        for value in values {
            let (mut first, mut second) = (defaults.clone(), defaults.clone());
            if (setting.read)(&mut first, value).is_ok() {
                (setting.read)(&mut second, &(setting.write)(&first)).unwrap();
                assert!(first == second, "{} {}", setting.name, value.escape_ascii());
            }
        }
    }
}

#[test]
fn the_manual_lists_each_directive_under_its_kind() {
    let pages = glob::glob(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/*.md")).unwrap();
    let manual: String =
        pages.map(|page| std::fs::read_to_string(page.unwrap()).unwrap()).collect();
    for setting in SETTINGS.iter() {
        let heading = match setting.traits.support {
            Support::Works => None,
            Support::Needs(_) => Some("Accepted at one value"),
            Support::NoEffect => Some("Accepted with no effect"),
        };
        let kind_of = |section: &str| {
            section.lines().next().filter(|it| it.starts_with("Accepted ")).map(String::from)
        };
        let mut sections = manual.split("\n## ").filter(|it| kind_of(it).as_deref() == heading);
        let names = |entry: &str| {
            let pattern = entry.split(' ').next().unwrap_or_default();
            crate::text::glob::matches(pattern.as_bytes(), setting.name.as_bytes())
        };
        assert!(
            sections.any(|it| it.split('`').skip(1).step_by(2).any(names)),
            "{} in {heading:?}",
            setting.name
        );
    }
}
