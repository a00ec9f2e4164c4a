//! CONFIG REWRITE and ACL SAVE, which write out the settings as they are at their place in the
//! order. No shard waits for the disk, unless the command is in a transaction.

use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::{Arc, Mutex};

use crossbeam::channel::{self, Receiver};

use super::acl::NO_FILE;
use super::waiter::Waiter;
use crate::acl::Users;
use crate::command::{Call, Outcome};
use crate::config::{self, Config, Rewrite};
use crate::persist::threads;
use crate::resp::Error;
use crate::server::Server;
use crate::sync::lock;

pub fn rewrite_config(server: &Server, call: &mut Call) -> Outcome {
    let no_file = Error::fixed("ERR The server is running without a config file");
    let path = call.config.config_file.clone().ok_or(no_file)?;
    write_in_turn(server, call, move |config, users| {
        rewrite_file(&path, config, users).map_err(|cause| {
            log::warn!("CONFIG REWRITE failed: {cause:#}");
            Error::new(format!("ERR Rewriting config file: {cause:#}"))
        })?;
        log::info!("CONFIG REWRITE wrote {}", path.display());
        Ok(())
    })
}

fn rewrite_file(path: &Path, config: &Config, users: &Users) -> anyhow::Result<()> {
    let old = match File::open(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Vec::new(),
        file => config::read_text(file?)?,
    };
    let file = Rewrite::new(config, &old)?;
    let users = users.lines_for(&file, config)?;
    let text = file.finish(users);
    let mode_mask = if config::holds_secrets(&text) { 0o770 } else { 0o777 };
    Ok(config::replace_file(path, &text, mode_mask)?)
}

pub fn save_users(server: &Server, call: &mut Call) -> Outcome {
    if !call.config.has_acl_file() {
        return Err(NO_FILE);
    }
    write_in_turn(server, call, |config, users| {
        users.save(config).map_err(|cause| {
            log::warn!("Cannot save {}: {cause:#}", config.aclfile.display());
            Error::fixed(
                "ERR There was an error trying to save the ACLs. Please check the server logs for \
                 more information",
            )
        })
    })
}

/// Replies once `write` has run, which is after every write that was asked for before it.
fn write_in_turn(
    server: &Server,
    call: &mut Call,
    write: impl FnOnce(&Config, &Users) -> Outcome + Send + 'static,
) -> Outcome {
    /// A channel that closes when the latest write has ended.
    static LATEST: Mutex<Option<Receiver<()>>> = Mutex::new(None);
    let (turn, end) = channel::bounded(0);
    let earlier = lock(&LATEST).replace(end);
    let (config, users) = (server.engine.config(), server.engine.access.users().clone());
    let write = move || {
        let _turn = turn;
        earlier.inspect(|end| _ = end.recv());
        write(&config, &users)
    };
    if !call.blocking.is_possible() {
        return write().map(|()| call.reply.ok());
    }
    let (waiter, engine) = (Waiter::new(call), Arc::clone(&server.engine));
    let if_no_thread = waiter.clone();
    let started =
        threads::start("settings", move || waiter.answer_soon(&engine, write().map(|()| "OK")));
    if let Err(cause) = started {
        let error = Error::new(format!("ERR Cannot start a thread: {cause}"));
        if_no_thread.answer_soon(&server.engine, Err(error));
    }
    Ok(())
}
