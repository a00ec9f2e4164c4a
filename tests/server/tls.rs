//! TLS, and listeners that move.

use std::fs;
use std::io::Read;
use std::net::{Ipv4Addr, TcpListener};

use pkcs8::der::Document;
use pkcs8::pkcs5::pbes2::Parameters;
use pkcs8::{LineEnding, PrivateKeyInfoRef};
use rustls::{CipherSuite, HandshakeKind, ProtocolVersion};

use crate::support::tls::{Authority, TlsClient};
use crate::support::{Client, Launch, ReservedPort, SHARD_COUNTS, Server, encode, wait_until};

struct Setup {
    authority: Authority,
    port: ReservedPort,
    server: Server,
}

impl Setup {
    fn start(shards: usize, flags: &[&str]) -> Self {
        let (authority, port) = (Authority::new(), ReservedPort::new());
        let server = authority.serve(Launch::skerry(shards), port.number).flags(flags).start();
        Self { authority, port, server }
    }

    fn connect_as(&self, identity: Option<(&Authority, &str)>) -> TlsClient {
        TlsClient::connect(self.port.number, &self.authority.client(identity))
    }

    fn connect(&self) -> TlsClient {
        self.connect_as(Some((&self.authority, "app")))
    }

    #[track_caller]
    fn set(&self, changes: &str) {
        assert_eq!(self.server.connect().call(&format!("CONFIG SET {changes}")), "+OK");
    }
}

fn plain(port: u16) -> std::io::Result<Client> {
    Client::try_tcp((Ipv4Addr::LOCALHOST, port))
}

#[test]
fn pipelines_and_large_values_cross_whole_and_in_order() {
    for shards in SHARD_COUNTS {
        let setup = Setup::start(shards, &[]);
        let (mut client, mut rng) = (setup.connect(), fastrand::Rng::with_seed(1));
        let sizes = [0, 1, 16_383, 16_384, 16_385, 262_144, 3_000_000, 7];
        let values = sizes.map(|size| (0..size).map(|_| rng.u8(..)).collect::<Vec<_>>());
        let pair = |value: &Vec<u8>| [encode(&[&b"SET"[..], b"k", value]), encode(&["GET", "k"])];
        let counts = encode(&["INCR", "n"]).repeat(5000);
        client
            .try_write(&[values.iter().flat_map(pair).flatten().collect(), counts].concat())
            .unwrap();
        for value in &values {
            assert_eq!(client.read(), "+OK");
            assert!(client.read().bytes() == value);
        }
        (1..=5000).for_each(|count| assert_eq!(client.read().integer(), count));
    }
}

#[test]
fn messages_and_unblocked_replies_are_encrypted_too() {
    let setup = Setup::start(4, &[]);
    let (mut subscriber, mut waiter, mut other) =
        (setup.connect(), setup.connect(), setup.server.connect());
    subscriber.call("SUBSCRIBE news");
    waiter.try_write(b"BLPOP jobs 0\r\n").unwrap();
    other.run(["PUBLISH news hello", "RPUSH jobs one"]);
    assert_eq!(subscriber.read().items()[2].text(), "hello");
    assert_eq!(waiter.read().items()[1].text(), "one");
}

#[test]
fn either_side_ends_a_session_cleanly_after_the_last_reply() {
    let setup = Setup::start(1, &[]);
    for (requests, client_closes) in [("PING\r\nQUIT\r\n", false), ("PING\r\nSET k v\r\n", true)] {
        let (mut client, mut replies) = (setup.connect(), String::new());
        client.try_write(requests.as_bytes()).unwrap();
        if client_closes {
            client.session().send_close_notify();
        }
        // Without the server's close_notify, this would be an error.
        client.0.read_to_string(&mut replies).unwrap();
        assert_eq!(replies, "+PONG\r\n+OK\r\n");
    }
}

#[test]
fn client_certificates_are_checked_as_the_setting_says() {
    let (setup, stranger) = (Setup::start(1, &[]), Authority::new());
    let identities = [Some((&setup.authority, "app")), None, Some((&stranger, "app"))];
    for (mode, expected) in
        [("yes", [true, false, false]), ("optional", [true, true, false]), ("no", [true; 3])]
    {
        setup.set(&format!("tls-auth-clients {mode}"));
        let served = identities.map(|identity| setup.connect_as(identity).try_call("PING").is_ok());
        assert_eq!(served, expected, "{mode}");
    }
}

#[test]
fn a_directory_of_authorities_is_trusted_by_its_hashed_names() {
    let (setup, other) = (Setup::start(1, &[]), Authority::new());
    let is_served = || setup.connect_as(Some((&other, "app"))).try_call("PING").is_ok();
    let change = format!("tls-ca-cert-dir {}", other.path(""));
    setup.set(&change);
    assert!(!is_served());
    fs::copy(other.path("ca.crt"), other.path("9d66eef0.0")).unwrap();
    setup.set(&change);
    assert!(is_served());
}

#[test]
fn setting_a_path_again_loads_a_renewed_certificate_and_a_bad_one_changes_nothing() {
    let setup = Setup::start(1, &[]);
    let shown = || {
        let mut client = setup.connect();
        assert_eq!(client.call("PING"), "+PONG");
        client.session().peer_certificates().unwrap()[0].clone()
    };
    let (mut earlier, first) = (setup.connect(), shown());
    earlier.call("PING");
    assert!(setup.server.connect().info_number("tls_certificate_expiry_time") > 4_000_000_000);
    setup.authority.issue("server");
    assert_eq!(shown(), first);
    setup.set(&format!("tls-cert-file {}", setup.authority.path("server.crt")));
    assert_eq!(shown(), setup.authority.certificate("server"));

    for (change, cause) in [
        (format!("tls-key-file {}", setup.authority.path("app.key")), "is not the key"),
        (format!("tls-key-file {}", setup.authority.path("ca.crt")), "no PEM private key"),
        ("tls-cert-file absent.crt".into(), "No such file"),
        ("tls-ca-cert-file \"\"".into(), "tls-ca-cert-dir"),
        ("tls-protocols TLSv1.1".into(), "TLSv1.2 or TLSv1.3"),
        ("tls-ciphers RC4".into(), "selects none"),
    ] {
        let refusal = earlier.call(&format!("CONFIG SET {change}")).to_string();
        assert!(refusal.contains(cause), "{change}: {refusal}");
    }
    assert_eq!(shown(), setup.authority.certificate("server"));
}

#[test]
fn an_encrypted_key_needs_its_password_and_may_have_windows_line_endings() {
    let setup = Setup::start(1, &[]);
    let text = fs::read_to_string(setup.authority.path("server.key")).unwrap();
    let (_, key) = Document::from_pem(&text).unwrap();
    let scheme = Parameters::generate_pbkdf2_sha256_aes256cbc(2048, b"saltsalt", [7; 16]).unwrap();
    let key = PrivateKeyInfoRef::try_from(key.as_bytes()).unwrap();
    let encrypted = key.encrypt_with_params(scheme, "secret").unwrap();
    let pem = encrypted.to_pem("ENCRYPTED PRIVATE KEY", LineEnding::CRLF).unwrap();
    let path = setup.authority.path("locked.key");
    fs::write(&path, format!("\u{feff}{}\r\n", *pem)).unwrap();
    let change = |password| format!("tls-key-file {path} tls-key-file-pass {password}");
    let refusal = setup.server.connect().call(&format!("CONFIG SET {}", change("wrong")));
    assert!(refusal.to_string().contains("check the password"), "{refusal}");
    setup.set(&change("secret"));
    assert_eq!(setup.connect().call("PING"), "+PONG");
}

#[test]
fn protocols_and_ciphers_follow_the_settings() {
    let setup = Setup::start(1, &["--tls-prefer-server-ciphers", "yes"]);
    for (changes, version, suite) in [
        (
            "tls-ciphersuites TLS_CHACHA20_POLY1305_SHA256:TLS_AES_256_GCM_SHA384",
            ProtocolVersion::TLSv1_3,
            CipherSuite::TLS13_CHACHA20_POLY1305_SHA256,
        ),
        (
            "tls-protocols TLSv1.2 tls-ciphers EECDH+AESGCM:!AES256",
            ProtocolVersion::TLSv1_2,
            CipherSuite::TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,
        ),
    ] {
        setup.set(changes);
        let mut client = setup.connect();
        assert_eq!(client.call("PING"), "+PONG");
        assert_eq!(client.session().protocol_version(), Some(version));
        assert_eq!(client.session().negotiated_cipher_suite().unwrap().suite(), suite);
    }
}

#[test]
fn sessions_resume_only_while_they_are_cached() {
    let setup = Setup::start(1, &[]);
    for (changes, expected) in [
        ("tls-session-cache-size 2", HandshakeKind::Resumed),
        ("tls-session-cache-timeout 0", HandshakeKind::Full),
        ("tls-session-cache-timeout 60 tls-session-caching no", HandshakeKind::Full),
    ] {
        setup.set(changes);
        let config = setup.authority.client(Some((&setup.authority, "app")));
        let kinds = [(); 2].map(|()| {
            let mut client = TlsClient::connect(setup.port.number, &config);
            client.call("PING");
            client.session().handshake_kind().unwrap()
        });
        assert_eq!(kinds, [HandshakeKind::Full, expected], "{changes}");
    }
}

#[test]
fn plain_text_and_stalled_handshakes_are_closed() {
    let setup = Setup::start(1, &[]);
    for sent in [&b"SET k v\r\n"[..], b"\x16\x03\x01\x02"] {
        let client = plain(setup.port.number).unwrap();
        client.socket().send(sent).unwrap();
        client.socket().read_to_end(&mut Vec::new()).expect("the server closes it");
    }
    assert_eq!(setup.connect().call("DBSIZE"), ":0");
}

#[test]
fn a_start_with_no_certificate_says_what_is_missing() {
    let port = ReservedPort::new();
    let flags = ["--tls-port", &port.number.to_string(), "--tls-auth-clients", "no"];
    let mut server = Launch::skerry(1).flags(&flags).spawn();
    assert!(!server.wait_for_exit().success());
    assert!(server.log().contains("tls-cert-file is not set"));
}

#[test]
fn ports_move_and_swap_while_clients_stay() {
    let (setup, third) = (Setup::start(2, &[]), ReservedPort::new());
    let (first, second, third) = (setup.server.port(), setup.port.number, third.number);
    let mut admin = setup.server.connect();
    assert_eq!(admin.call(&format!("CONFIG SET port {third} tls-port 0")), "+OK");
    assert!(plain(first).is_err() && plain(second).is_err());
    assert_eq!(plain(third).unwrap().call("PING"), "+PONG");

    let config = setup.authority.client(Some((&setup.authority, "app")));
    for (port, tls_port) in [(first, third), (third, first)] {
        assert_eq!(admin.call(&format!("CONFIG SET port {port} tls-port {tls_port}")), "+OK");
        assert_eq!(plain(port).unwrap().call("PING"), "+PONG");
        assert_eq!(TlsClient::connect(tls_port, &config).call("PING"), "+PONG");
    }
}

#[test]
fn a_move_that_cannot_be_made_whole_is_not_made() {
    let (setup, free) = (Setup::start(1, &[]), ReservedPort::new());
    let taken = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let taken_port = taken.local_addr().unwrap().port();
    let mut admin = setup.server.connect();
    // The second must stop the TLS listener to try, and so has to start it again.
    for port in [free.number, setup.port.number] {
        let refusal = admin.call(&format!("CONFIG SET port {port} tls-port {taken_port}"));
        assert!(refusal.to_string().contains("Unable to listen on this port"), "{refusal}");
        assert!(plain(free.number).is_err());
        assert_eq!(setup.server.connect().call("PING"), "+PONG");
        assert_eq!(setup.connect().call("PING"), "+PONG");
    }
}

#[test]
fn bind_changes_live_and_frees_the_old_descriptors() {
    let server = Server::start(1);
    let mut admin = server.connect();
    admin.call("PING");
    let descriptors = || fs::read_dir(format!("/proc/{}/fd", server.pid())).unwrap().count();
    let before = descriptors();
    assert_eq!(admin.call("CONFIG SET bind 127.0.0.2"), "+OK");
    assert!(plain(server.port()).is_err());
    assert_eq!(Client::try_tcp(("127.0.0.2", server.port())).unwrap().call("PING"), "+PONG");
    wait_until("the old listener is closed", || descriptors() <= before);
}

#[test]
fn a_certificates_name_logs_its_client_in_only_if_asked() {
    let setup = Setup::start(2, &[]);
    setup.server.connect().run(["ACL SETUSER app on >secret +@all"]);
    let user = |name| setup.connect_as(Some((&setup.authority, name))).call("ACL WHOAMI");
    assert_eq!(user("app").text(), "default");
    setup.set("tls-auth-clients-user CN");
    assert_eq!(user("app").text(), "app");
    assert_eq!(user("unknown").text(), "default");
}

#[test]
fn a_certificate_gives_no_more_than_its_enabled_user_may_do() {
    let setup = Setup::start(2, &["--requirepass", "s3", "--tls-auth-clients-user", "CN"]);
    let mut admin = setup.server.connect();
    admin.run(["AUTH s3", "ACL SETUSER app on ~a +@all", "ACL SETUSER retired off ~* +@all"]);
    let mut retired = setup.connect_as(Some((&setup.authority, "retired")));
    assert_eq!(retired.call("GET a"), r#"-"NOAUTH ..."#);
    let entry = r#"[["count" :1 "reason" "tls-cert" ... "object" "" "username" "retired" ..."#;
    assert_eq!(admin.call("ACL LOG"), entry);

    let [mut app, mut leaver] = [(); 2].map(|()| setup.connect());
    assert_eq!(app.call("SET a 1"), "+OK");
    assert_eq!(app.call("SET b 1"), r#"-"NOPERM ..."#);
    assert_eq!(leaver.call("RESET"), "+RESET");
    assert_eq!(leaver.call("GET a"), r#"-"NOAUTH ..."#);
    admin.run(["ACL DELUSER app"]);
    assert!(app.try_call("GET a").is_err());
}

#[test]
fn a_replica_links_only_when_each_side_trusts_the_other() {
    let (primary, stranger, port) = (Setup::start(2, &[]), Authority::new(), ReservedPort::new());
    let (authority, mut writer) = (&primary.authority, primary.server.connect());
    writer.run(["SETRANGE synced 999999 x"]);
    let identity = |issuer: &Authority| {
        issuer.issue("replica");
        let [certificate, key] = ["replica.crt", "replica.key"].map(|file| issuer.path(file));
        format!("CONFIG SET tls-client-cert-file {certificate} tls-client-key-file {key}")
    };
    let trust =
        |issuer: &Authority| format!("CONFIG SET tls-ca-cert-file {}", issuer.path("ca.crt"));
    let replica = authority.serve(Launch::skerry(2), port.number).start();
    let mut reader = replica.connect();
    let follow = format!("REPLICAOF 127.0.0.1 {}", primary.port.number);
    reader.run([&trust(&stranger), "CONFIG SET tls-replication yes", &follow]);
    wait_until("the replica refuses", || replica.log().contains("invalid peer certificate"));
    reader.run([identity(&stranger), trust(authority)]);
    wait_until("the primary refuses", || primary.server.log().contains("invalid peer certificate"));
    assert_eq!(writer.info_number("sync_full"), 0);

    reader.run([identity(authority)]);
    wait_until("it syncs", || reader.call("STRLEN synced") == ":1000000");
    writer.call_args(&["SET", "streamed", &"v".repeat(1_000_000)]);
    wait_until("it follows", || reader.call("STRLEN streamed") == ":1000000");
}
