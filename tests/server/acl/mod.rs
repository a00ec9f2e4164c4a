//! Passwords and permissions.

mod files;

use crate::support::{Client, Launch, Server, at_each_shard_count};

const NO_AUTH: &str = r#"-"NOAUTH Authentication required.""#;
const NO_KEY: &str = r#"-"NOPERM No permissions to access a key""#;
const WRONG_PASSWORD: &str = r#"-"WRONGPASS ..."#;

/// Sends the commands in one packet, and checks each reply.
#[track_caller]
fn expect(client: &mut Client, steps: &[(&str, &str)]) {
    let replies = client.pipeline(steps.iter().map(|(command, _)| command));
    for (reply, (command, wanted)) in replies.iter().zip(steps) {
        assert_eq!(reply, wanted, "{command}");
    }
}

/// Makes a user that takes any password, and logs a new client in as it.
fn client_as(server: &Server, name: &str, rules: &str) -> Client {
    let mut client = server.connect();
    client.run([format!("ACL SETUSER {name} on nopass {rules}"), format!("AUTH {name} any")]);
    client
}

#[test]
fn a_password_guards_every_command_until_it_is_given() {
    let server = Launch::skerry(4).flags(&["--requirepass", "s3"]).start();
    expect(
        &mut server.connect(),
        &[
            ("SET a 1", NO_AUTH),
            ("HELLO 3", r#"-"NOAUTH HELLO must be called ..."#),
            ("AUTH s", WRONG_PASSWORD),
            ("AUTH nobody s3", WRONG_PASSWORD),
            ("AUTH s3", "+OK"),
            ("SET a 2", "+OK"),
            ("AUTH s", WRONG_PASSWORD),
            ("GET a", r#""2""#),
            ("RESET", "+RESET"),
            ("GET a", NO_AUTH),
            ("HELLO 2 AUTH default s3", r#"["server" ..."#),
            ("GET a", r#""2""#),
        ],
    );
}

#[test]
fn a_new_password_spares_only_clients_that_were_let_in() {
    let server = Server::start(2);
    let mut early = server.connect();
    early.run(["CONFIG SET requirepass s3", "PING"]);
    let mut late = server.connect();
    assert_eq!(late.call("PING"), NO_AUTH);
    early.run([r#"CONFIG SET requirepass """#]);
    assert_eq!(late.call("PING"), "+PONG");
    early.run(["ACL SETUSER default >s4"]);
    assert_eq!(late.call("PING"), NO_AUTH);
}

#[test]
fn a_change_to_a_user_applies_from_the_next_command() {
    at_each_shard_count(|server| {
        let mut other = client_as(server, "u", "~* &* +@all");
        other.run(["SET b 1"]);
        expect(
            &mut client_as(server, "u", ""),
            &[
                ("ACL SETUSER u resetkeys ~a* %R~r*", "+OK"),
                ("MSET a1 1 b 2", NO_KEY),
                ("EXISTS a1", ":0"),
                ("SET r 1", NO_KEY),
                ("COPY r a", ":0"),
                ("ACL SETUSER u -get", "+OK"),
                ("GET a", r#"-"NOPERM User u has no permissions to run the 'get' command""#),
            ],
        );
        assert_eq!(other.call("SET b 2"), NO_KEY);
    });
}

#[test]
fn what_is_still_to_run_keeps_the_user_that_sent_it() {
    at_each_shard_count(|server| {
        let read = r#"EVAL "return redis.call('EXISTS', 'secret')" 0"#;
        expect(
            &mut client_as(server, "u", "~a +@all"),
            &[
                (read, r#"-"ERR ACL failure in script: No permissions to access a key ..."#),
                ("RESET", "+RESET"),
                (read, ":0"),
                ("AUTH u any", "+OK"),
                ("SORT a GET *", r#"-"ERR GET option of SORT denied ..."#),
                ("AUTH default any", "+OK"),
                ("WATCH b", "+OK"),
                ("MULTI", "+OK"),
                ("EXISTS secret", "+QUEUED"),
                ("EXEC", "[:0]"),
                ("AUTH u any", "+OK"),
                (r#"EVAL "return redis.acl_check_cmd('GET', 'a') and 1 or 0" 0"#, ":1"),
                (r#"EVAL "return redis.acl_check_cmd('GET', 'b') and 1 or 0" 0"#, ":0"),
            ],
        );
    });
}

#[test]
fn queued_and_blocked_commands_are_judged_again() {
    at_each_shard_count(|server| {
        let [mut queued, mut blocked] = [(); 2].map(|()| client_as(server, "u", "~* +@all"));
        queued.run(["MULTI", "SET a 1", "SET b 1"]);
        blocked.send("BLPOP list 0");
        let mut admin = server.connect();
        crate::support::wait_until("it blocks", || admin.info_number("blocked_clients") == 1);
        admin.run(["ACL SETUSER u resetkeys ~a", "LPUSH list x"]);
        assert_eq!(queued.call("EXEC"), r#"[+OK -"NOPERM ACLs rules changed ...keys"]"#);
        assert_eq!(blocked.read(), NO_KEY);
        assert_eq!(admin.call("EXISTS list a b"), ":2");
    });
}

#[test]
fn clients_are_closed_with_their_user_or_their_channel() {
    at_each_shard_count(|server| {
        let [mut news, mut sport, mut idle] =
            [(); 3].map(|()| client_as(server, "u", "&news &sport.* +@all"));
        news.run(["SUBSCRIBE news"]);
        sport.run(["PSUBSCRIBE sport.*"]);
        let mut admin = server.connect();
        admin.run(["ACL SETUSER u resetchannels &n* &sport*"]);
        assert_eq!(admin.call("PUBLISH sport.a x"), ":0");
        assert!(sport.read_to_end().is_empty());
        assert_eq!(admin.call("PUBLISH news x"), ":1");
        assert_eq!(news.read(), r#"["message" "news" "x"]"#);
        assert_eq!(idle.call("ACL DELUSER u nobody"), ":1");
        assert!(idle.read_to_end().is_empty());
        assert!(news.read_to_end().is_empty());
    });
}

#[test]
fn refusals_are_grouped_in_the_log_and_counted() {
    let server = Server::start(2);
    let mut client = client_as(&server, "u", "+get +publish");
    client.pipeline(["GET a", "GET a", "PUBLISH c x", "PING", "AUTH x hunter2"]);
    let mut admin = server.connect();
    let log = admin.call("ACL LOG");
    assert!(!log.to_string().contains("hunter2"));
    let entries: Vec<_> = log.items().iter().map(|entry| entry.items()).collect();
    let summary = |at: usize| [1, 3, 7, 9].map(|field| entries[at][field].to_string()).join(" ");
    assert_eq!(summary(0), r#":1 "auth" "AUTH" "x""#);
    assert_eq!(summary(3), r#":2 "key" "a" "u""#);
    assert_eq!(entries[1][13], r#""id=... cmd=ping user=u ..."#);
    let totals = |admin: &mut Client| {
        ["auth", "cmd", "key", "channel"]
            .map(|kind| admin.info_number(&format!("acl_access_denied_{kind}")))
    };
    assert_eq!(totals(&mut admin), [1, 1, 2, 1]);
    admin.run(["CONFIG RESETSTAT"]);
    assert_eq!(totals(&mut admin), [0; 4]);
}

#[test]
fn generated_passwords_have_the_length_asked_for_and_differ() {
    let server = Server::start(1);
    let replies =
        server.connect().pipeline(["", "", "5", "4096"].map(|n| format!("ACL GENPASS {n}")));
    assert_eq!(replies.iter().map(|it| it.text().len()).collect::<Vec<_>>(), [64, 64, 2, 1024]);
    assert_ne!(replies[0], replies[1]);
}

#[test]
fn a_renamed_command_is_known_by_its_new_name_alone() {
    let renames = "--rename-command config tune --rename-command del drop --appendonly yes \
                   --rename-command vadd gone --rename-command blmove shift \
                   --rename-command FLUSHALL";
    let flags: Vec<_> = renames.split(' ').chain([""]).collect();
    let mut server = Launch::skerry(2).flags(&flags).start();
    let unknown = r#"-"ERR unknown command ..."#;
    expect(
        &mut server.connect(),
        &[
            ("CONFIG GET timeout", unknown),
            ("CONFIG GET", unknown),
            ("CONFIG nope", unknown),
            ("TUNE GET timeout", r#"["timeout" "0"]"#),
            ("TUNE HELP", "[+\"CONFIG <subcommand> ..."),
            ("FLUSHALL", unknown),
            (r#""""#, unknown),
            (r#"EVAL "return redis.call('DEL', 'a')" 0"#, r#"-"ERR Unknown Redis command ..."#),
            (r#"EVAL "return redis.call('DEL')" 0"#, r#"-"ERR Unknown Redis command ..."#),
            ("COMMAND LIST FILTERBY PATTERN flush*", r#"["flushdb"]"#),
            ("MSET a 1 b 1", "+OK"),
            ("RPUSH list x", ":1"),
            ("SHIFT list c LEFT LEFT 0", r#""x""#),
            ("DROP a", ":1"),
            ("PEXPIREAT b 1", ":1"),
            ("ACL SETUSER u ~* +del", "+OK"),
            ("ACL DRYRUN u drop a", "+OK"),
        ],
    );
    server.restart();
    assert_eq!(server.connect().call("KEYS *"), r#"["c"]"#);
}
