//! Users in the ACL file and in the configuration file.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use tempfile::NamedTempFile;

use super::{NO_AUTH, client_as, expect};
use crate::support::{Launch, Server};

const AWKWARD_RULES: &str = r#"on >pw %R~* %W~* ~it's ~"ü" &a +@read +select|1 (~b +set) ()"#;

fn file_with(text: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    file
}

fn with_acl_file(file: &NamedTempFile) -> Launch {
    Launch::skerry(2).flags(&["--aclfile", file.path().to_str().unwrap()])
}

fn add_awkward_user(server: &Server) {
    let rules = AWKWARD_RULES.split(' ');
    let request: Vec<_> = ["ACL", "SETUSER", "odd"].into_iter().chain(rules).collect();
    assert_eq!(server.connect().call_args(&request), "+OK");
}

#[test]
fn the_acl_file_is_read_as_people_save_it() {
    let file = file_with(
        "\u{feff}# staff\r\n\r\n  USER ann  on\t>pw ~a*   +GET \r\nuser default off\r\n\
         user bob on nopass (+set ~b) -arget +hotkeys|get",
    );
    expect(
        &mut with_acl_file(&file).start().connect(),
        &[
            ("GET a", NO_AUTH),
            ("AUTH ann pw", "+OK"),
            ("EXISTS a", "-\"NOPERM ..."),
            ("AUTH bob x", "+OK"),
            ("SET b 1", "+OK"),
        ],
    );
}

#[test]
fn a_faulty_acl_file_changes_nothing_and_shows_no_password() {
    let file = file_with("user ann on\n");
    let server = with_acl_file(&file).start();
    fs::write(
        &file,
        "user a hunter2\nuser b +nope\nuser b\nuser\u{a0}c\nuser d (+get\nuser e # why\n",
    )
    .unwrap();
    let mut client = server.connect();
    assert_eq!(
        client.call("ACL LOAD"),
        "-\"ERR ...:1: Syntax error (rule 1). ...:2: Error in applying operation '+nope': ...:3: Duplicate \
         user 'b' found. ...:4: The line should start ...no-break space. ...:5: Unmatched ...:6: A comment must ..."
    );
    assert_eq!(client.call("ACL USERS"), r#"["ann" "default"]"#);
    let mut second = with_acl_file(&file).spawn();
    assert_eq!(second.wait_for_exit().code(), Some(1));
    assert!(second.log().contains(":1: Syntax error") && !second.log().contains("hunter2"));
}

#[test]
fn saved_users_load_the_same_and_are_private() {
    let file = file_with("");
    fs::set_permissions(&file, Permissions::from_mode(0o644)).unwrap();
    let server = with_acl_file(&file).start();
    add_awkward_user(&server);
    let mut admin = server.connect();
    let users = admin.call("ACL LIST");
    admin.run(["ACL SAVE"]);
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o640);
    let mut unsaved = client_as(&server, "unsaved", "");
    admin.run(["ACL LOAD"]);
    assert_eq!(admin.call("ACL LIST"), users);
    assert!(unsaved.read_to_end().is_empty());

    let saved = fs::read(&file).unwrap();
    admin.run([r#"ACL SETUSER u "(~a) +get)""#]);
    assert_eq!(admin.call("ACL SAVE"), r#"-"ERR There was an error trying to save ..."#);
    assert_eq!(fs::read(&file).unwrap(), saved);
}

#[test]
fn rewrite_keeps_the_user_lines_up_to_date() {
    let inner = file_with("user shared on\n");
    let include = format!("include {}\n", inner.path().display());
    let file = file_with(&format!("user gone on\n# ann\nuser ann on\n{include}"));
    let mut server = Launch::skerry(2).config_file(file.path()).start();
    add_awkward_user(&server);
    let mut admin = server.connect();
    admin.run([
        "ACL DELUSER gone",
        "ACL SETUSER ann +get",
        "CONFIG SET requirepass s3",
        "CONFIG REWRITE",
    ]);
    let (users, text) = (admin.call("ACL LIST"), fs::read_to_string(&file).unwrap());
    let ann = "user ann on sanitize-payload resetchannels -@all +get";
    assert!(text.starts_with(&format!("# ann\n{ann}\n{include}")), "{text}");
    assert!(!text.contains("user default"), "{text}");

    admin.run(["ACL SETUSER shared off"]);
    assert_eq!(admin.call("CONFIG REWRITE"), "-\"ERR ...user 'shared' has changed...");
    server.restart();
    assert_eq!(server.connect().pipeline(["AUTH s3", "ACL LIST"])[1], users);
}

#[test]
fn start_up_stops_at_users_and_renames_that_make_no_sense() {
    for (text, cause) in [
        ("user a on\nuser a off", "user 'a': Duplicate user"),
        ("user a +nope", "user 'a': Error in applying operation '+nope'"),
        ("user a\naclfile users.acl", "not both"),
        ("aclfile users.acl", "opening file 'users.acl': No such file"),
        ("rename-command nope x", "rename-command nope: there is no such command"),
        ("rename-command get set", "rename-command get: the new name is taken"),
    ] {
        let file = file_with(text);
        let mut server = Launch::skerry(1).config_file(file.path()).spawn();
        assert_eq!(server.wait_for_exit().code(), Some(1));
        assert!(server.log().contains(cause), "{}", server.log());
    }
}
