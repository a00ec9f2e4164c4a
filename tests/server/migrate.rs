use std::io::{Read, Write};
use std::net::TcpListener;
use std::thread;

use crate::support::{Server, at_each_shard_count, wait_until};

#[test]
fn only_keys_that_the_target_took_are_deleted() {
    at_each_shard_count(|source| {
        let target = Server::start(2);
        let (mut from, mut to) = (source.connect(), target.connect());
        let migrate = format!("MIGRATE 127.0.0.1 {} \"\"", target.port());
        from.run(["MSET a 1 b 2 c 3 d 4", "EXPIRE a 1000"]);
        to.run(["SELECT 5", "SET b taken"]);

        let refusal = from.call(&format!("{migrate} 99 30000 KEYS a"));
        assert_eq!(refusal, "-...Target instance replied with error: ERR DB index...");
        assert_eq!(target.connect().call("DBSIZE"), ":0");

        assert_eq!(from.call(&format!("{migrate} 5 30000 KEYS a b c none")), "-...BUSYKEY...");
        assert_eq!(from.call("MGET a b c"), r#"[nil "2" nil]"#);
        assert_eq!(to.call("MGET a b c"), r#"["1" "taken" "3"]"#);
        assert_eq!(to.call("TTL a"), ":900..1000");

        assert_eq!(from.call(&format!("{migrate} 5 30000 COPY REPLACE KEYS b d")), "+OK");
        assert_eq!(from.call("MGET b d"), to.call("MGET b d"));
        assert_eq!(from.info_number("migrate_cached_sockets"), 1);
    });
}

#[test]
fn a_kept_connection_that_the_target_closed_is_replaced() {
    let (source, target) = (Server::start(1), Server::start(1));
    let (mut from, mut to) = (source.connect(), target.connect());
    from.run(["SET k v"]);
    for _ in 0..2 {
        let migrate = format!("MIGRATE 127.0.0.1 {} k 0 30000 COPY REPLACE", target.port());
        assert_eq!(from.call(&migrate), "+OK");
        assert_eq!(to.call("CLIENT KILL TYPE normal"), ":1");
        wait_until("the link closes", || to.info_number("connected_clients") == 1);
    }
}

#[test]
fn a_silent_or_foreign_target_loses_no_key() {
    let source = Server::start(1);
    let mut from = source.connect();
    from.run(["SET k v"]);
    for answer in ["", "+OK\r\n", "+OK\r\nHTTP/1.1 400 Bad Request\r\n"] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let target = thread::spawn(move || {
            let (mut stream, _) = listener.accept().unwrap();
            _ = stream.write_all(answer.as_bytes());
            _ = stream.read_to_end(&mut Vec::new());
        });
        assert_eq!(from.call(&format!("MIGRATE 127.0.0.1 {port} k 0 50")), "-\"IOERR ...");
        assert_eq!(from.call("GET k"), "\"v\"");
        target.join().unwrap();
    }
}
