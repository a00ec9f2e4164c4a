//! Settings, from the file to CONFIG SET.

use std::fs;

use tempfile::NamedTempFile;

use crate::support::{Launch, Server, at_each_shard_count};

#[test]
fn options_override_the_file() {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, "databases 2\r\ntimeout 5\r\nlazyfree-lazy-expire yes\r\n").unwrap();
    let server = Launch::skerry(2).config_file(file.path()).flags(&["--timeout", "600"]).start();
    let mut client = server.connect();
    assert_eq!(client.call("CONFIG GET timeout"), r#"["timeout" "600"]"#);
    assert_eq!(client.call("CONFIG GET lazyfree-lazy-exp*"), r#"["lazyfree-lazy-expire" "yes"]"#);
    assert_eq!(client.call("SELECT 1"), "+OK");
    assert_eq!(client.call("SELECT 2"), r#"-"ERR DB index is out of range""#);
    assert_eq!(client.info("config_file").as_deref(), file.path().to_str());
}

#[test]
fn a_change_reaches_every_shard_before_the_next_command() {
    at_each_shard_count(|server| {
        let mut client = server.connect();
        let mut lines = vec!["CONFIG SET proto-max-bulk-len 1mb".to_owned()];
        lines.extend((0..16).map(|key| format!("SETRANGE {key} 2000000 x")));
        for reply in &client.pipeline(lines)[1..] {
            assert_eq!(*reply, r#"-"ERR string exceeds maximum allowed size ..."#);
        }
        for key in 0..8 {
            assert!(server.connect().call(&format!("SETRANGE {key} 2000000 x")).is_error());
        }
    });
}

#[test]
fn concurrent_changes_to_different_settings_are_all_kept() {
    let server = Server::start(4);
    std::thread::scope(|scope| {
        for name in ["set-max-intset-entries", "set-max-listpack-value", "tcp-keepalive"] {
            let mut client = server.connect();
            scope.spawn(move || {
                for value in 1..100 {
                    client.run([format!("CONFIG SET {name} {value}")]);
                    let reply = client.call(&format!("CONFIG GET {name}"));
                    assert_eq!(reply.items()[1].text(), value.to_string());
                }
            });
        }
    });
}

#[test]
fn dir_changes_only_when_allowed_and_possible() {
    assert_eq!(Server::start(1).connect().call("CONFIG SET dir /"), "-...protected config\"");

    let server = Launch::skerry(1).flags(&["--enable-protected-configs", "local"]).start();
    let mut client = server.connect();
    assert_eq!(
        client.call("CONFIG SET timeout 9 dir inner"),
        r#"-"ERR CONFIG SET failed (possibly related to argument 'dir') - No such file or directory""#
    );
    assert_eq!(client.call("CONFIG GET timeout"), r#"["timeout" "0"]"#);

    let inner = server.dir().canonicalize().unwrap().join("inner");
    fs::create_dir(&inner).unwrap();
    assert_eq!(client.call("CONFIG SET dir inner"), "+OK");
    assert_eq!(client.call("CONFIG GET dir").items()[1].text(), inner.to_str().unwrap());
    assert_eq!(fs::read_link(format!("/proc/{}/cwd", server.pid())).unwrap(), inner);
}

#[test]
fn the_log_level_changes_live_and_clients_cannot_forge_lines() {
    let flags = ["--loglevel", "nothing", "--enable-debug-command", "yes"];
    let server = Launch::skerry(1).flags(&flags).start();
    server.connect().run(["DEBUG LOG a", "CONFIG SET loglevel warning", r#"DEBUG LOG "b\nc""#]);
    let log = server.log();
    assert!(log.lines().count() == 1 && log.ends_with("# DEBUG LOG: b c\n"), "{log}");
}
