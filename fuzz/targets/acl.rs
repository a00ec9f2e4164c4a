//! A user's rules, once stored, load as the same user.

#![no_main]

use skerry::acl::{Form, User};
use skerry_fuzz::CONFIG;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let blank = || User::new(b"user", &CONFIG);
    let Ok(user) = blank().with_rules(input.split(|&byte| byte == b'\n'), &CONFIG) else { return };
    let stored = user.declaration(Form::Stored);
    let Ok(reloaded) = blank().with_rules(&stored[1..], &CONFIG) else {
        panic!("does not load: {}", user.line(Form::Stored).escape_ascii())
    };
    let [before, after] =
        [user, reloaded].map(|it| it.line(Form::Stored).escape_ascii().to_string());
    assert_eq!(before, after);
});
