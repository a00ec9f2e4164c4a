//! Client-side caching among concurrent clients, and its limits.

use std::collections::HashMap;
use std::thread;

use crate::support::{Client, Launch, Reply, Server, at_each_shard_count, wait_until};

const KEYS: usize = 12;

fn tracker(server: &Server, options: &str) -> Client {
    let mut client = server.connect();
    client.run(["HELLO 3", &format!("CLIENT TRACKING ON {options}")]);
    client
}

/// A client that keeps what it reads until it is told otherwise.
struct Cache {
    client: Client,
    values: HashMap<String, Reply>,
}

impl Cache {
    fn call(&mut self, line: &str) -> Reply {
        self.client.send(line);
        loop {
            match self.client.read() {
                Reply::Push(push) => {
                    push[1].items().iter().for_each(|key| _ = self.values.remove(key.text()))
                }
                reply => return reply,
            }
        }
    }

    fn get(&mut self, key: usize) -> Reply {
        if !self.values.contains_key(&key.to_string()) {
            let value = self.call(&format!("GET {key}"));
            self.values.insert(key.to_string(), value);
        }
        self.values[&key.to_string()].clone()
    }
}

#[test]
fn no_cache_is_stale_once_a_write_is_answered() {
    let server = Server::start(4);
    let cache = |options| Cache { client: tracker(&server, options), values: HashMap::new() };
    let (mut caches, mut truth) = (["", "", "", "BCAST"].map(cache), server.connect());
    for _ in 0..20 {
        thread::scope(|scope| {
            for mut writer in [server.connect(), server.connect()] {
                let increments = || (0..KEYS).map(|key| format!("INCR {key}"));
                scope.spawn(move || (0..5).for_each(|_| writer.run(increments())));
            }
            for cache in &mut caches {
                scope.spawn(|| (0..KEYS * 2).for_each(|key| _ = cache.get(key % KEYS)));
            }
        });
        let values = truth.pipeline((0..KEYS).map(|key| format!("GET {key}")));
        for cache in &mut caches {
            cache.call("PING");
            assert_eq!((0..KEYS).map(|key| cache.get(key)).collect::<Vec<_>>(), values);
        }
    }
}

#[test]
fn an_invalidation_follows_the_whole_reply_and_precedes_the_next() {
    at_each_shard_count(|server| {
        let mut client = tracker(server, "");
        client.write(b"MGET a b\r\nDEL x\r\nMSET b 1 c 2 a 3\r\nGET a\r\n");
        let (a, b) = (r#">["invalidate" ["a"]]"#, r#">["invalidate" ["b"]]"#);
        for expected in ["[null null]", ":0", "+OK", b, a, r#""3""#] {
            assert_eq!(client.read(), expected);
        }
    });
}

#[test]
fn only_a_synchronous_flush_invalidates_before_its_own_reply() {
    const ALL: &str = r#">["invalidate" null]"#;
    at_each_shard_count(|server| {
        let (mut client, mut other) = (tracker(server, ""), tracker(server, ""));
        let cases: [(&str, &[&str]); 6] = [
            ("FLUSHDB", &[ALL, "+OK"]),
            ("PING\r\nGET a\r\nFLUSHALL SYNC", &["+PONG", "null", ALL, "+OK"]),
            ("FLUSHDB ASYNC", &["+OK", ALL]),
            ("MULTI\r\nFLUSHDB\r\nEXEC", &["+OK", "+QUEUED", "[+OK]", ALL]),
            ("CONFIG SET lazyfree-lazy-user-flush yes\r\nFLUSHDB", &["+OK", "+OK", ALL]),
            ("CLIENT REPLY SKIP\r\nFLUSHDB SYNC\r\nPING", &[ALL, "+PONG"]),
        ];
        for (lines, replies) in cases {
            client.write(format!("{lines}\r\n").as_bytes());
            replies.iter().for_each(|expected| assert_eq!(client.read(), *expected, "{lines}"));
            assert_eq!(other.read(), ALL);
        }
    });
}

#[test]
fn reloading_the_data_invalidates_everything() {
    let server = Launch::skerry(2).flags(&["--enable-debug-command", "yes"]).start();
    let (mut admin, mut client) = (server.connect(), tracker(&server, ""));
    for reload in ["DEBUG RELOAD", "DEBUG LOADAOF"] {
        client.run(["GET a"]);
        admin.run([reload]);
        assert_eq!(client.read(), r#">["invalidate" null]"#);
        assert_eq!(admin.info_number("tracking_total_keys"), 0);
    }
}

#[test]
fn the_table_keeps_to_its_limit_by_invalidating() {
    at_each_shard_count(|server| {
        let (mut admin, mut client) = (server.connect(), tracker(server, ""));
        client.run((0..2000).map(|key| format!("GET {key}")));
        admin.run(["CONFIG SET tracking-table-max-keys 10"]);
        assert!((10..2000).all(|_| matches!(client.read(), Reply::Push(_))));
        assert_eq!(client.call("GET another"), "null");
        assert!(matches!(client.read(), Reply::Push(_)));
        assert_eq!(admin.info_number("tracking_total_keys"), 10);
        drop(client);
        wait_until("the table is empty", || admin.info_number("tracking_total_items") == 0);
        assert_eq!(admin.info_number("tracking_clients"), 0);
    });
}

#[test]
fn a_redirect_goes_to_a_subscriber_until_it_closes() {
    at_each_shard_count(|server| {
        let (mut target, mut writer) = (server.connect(), server.connect());
        let id = target.call("CLIENT ID").integer();
        target.run(["SUBSCRIBE __redis__:invalidate"]);
        let mut client = tracker(server, &format!("REDIRECT {id}"));
        client.run(["MGET a b"]);
        writer.run(["SET a 1"]);
        assert_eq!(target.read(), r#"["message" "__redis__:invalidate" ["a"]]"#);
        target.run(["QUIT"]);
        writer.run(["SET b 1"]);
        assert_eq!(client.read().to_string(), format!(r#">["tracking-redir-broken" :{id}]"#));
        assert!(client.call("CLIENT INFO").to_string().contains(" flags=tR "));
    });
}
