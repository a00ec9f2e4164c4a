//! BGREWRITEAOF, DEBUG LOADAOF, and the AOF's part in CONFIG SET and INFO.

use std::io::ErrorKind;
use std::sync::Arc;

use super::info::{Report, Value};
use super::waiter::Waiter;
use crate::command::{Call, Outcome};
use crate::config::{Config, SetError};
use crate::keyspace::Keyspace;
use crate::persist::claim_files;
use crate::resp::Error;
use crate::server::Server;

pub fn rewrite(server: &Server, call: &mut Call) -> Outcome {
    let persistence = &server.persistence;
    let is_behind_save = persistence.background_time().is_some();
    let is_running = persistence.aof.state().rewrites.time().is_some();
    if is_running && !is_behind_save {
        return Err(Error::fixed("ERR Background append only file rewriting already in progress"));
    }
    if !is_running {
        persistence.aof.request_rewrite();
    }
    let waits = is_behind_save || !call.blocking.is_possible();
    let state = if waits { "scheduled" } else { "started" };
    call.reply.simple(format!("Background append only file rewriting {state}"));
    Ok(())
}

pub fn reload(server: &Server, call: &mut Call) -> Outcome {
    if server.engine.gate.is_loading() {
        return Err(Error::LOADING);
    }
    let persistence = Arc::clone(&server.persistence);
    let reload = move |keys: &mut Keyspace| {
        persistence.reload_aof(keys).map_err(|cause| {
            log::warn!("DEBUG LOADAOF: {cause:#}");
            Error::fixed("ERR Error trying to load the AOF files, check server logs.")
        })
    };
    if !call.keys.has_effects() {
        reload(call.keys)?;
        call.reply.ok();
    } else if !call.blocking.is_possible() {
        return Err(Error::fixed("ERR DEBUG LOADAOF would undo writes that are not logged yet"));
    } else {
        let waiter = Waiter::new(call);
        server.engine.request(0..server.engine.shards(), move |keys, _| {
            let answer = reload(keys).map(|()| "OK");
            waiter.answer(keys, answer);
        });
    }
    Ok(())
}

/// Fails if a CONFIG SET would disturb start-up, or write another server's files.
pub fn check_change(server: &Server, old: &Config, new: &Config) -> Result<(), SetError> {
    let name = if old.dir == new.dir { "appendonly" } else { "dir" };
    if (old.appendonly, &old.dir) == (new.appendonly, &new.dir) {
        Ok(())
    } else if server.engine.gate.is_loading() {
        Err(SetError::refused(name, "it cannot change while the data is loading"))
    } else {
        // Any other fault is the directory's, and is reported on entering it.
        let taken = claim_files(new).err().filter(|cause| cause.kind() == ErrorKind::ResourceBusy);
        taken.map_or(Ok(()), |cause| Err(SetError::refused(name, cause.to_string())))
    }
}

/// Follows a CONFIG SET that has just replaced `call.config`.
pub fn reconfigure(server: &Server, call: &Call) {
    let (old, new, aof) = (call.config, server.engine.config(), &server.persistence.aof);
    if (old.appendonly, &old.dir) == (new.appendonly, &new.dir) {
        return;
    }
    aof.stop(call.keys);
    if new.appendonly {
        aof.request_rewrite();
    }
}

pub fn describe(report: &mut Report) {
    let (persistence, log) = (&report.server.persistence, &report.server.engine.log);
    let is_behind_save = persistence.background_time().is_some();
    let state = persistence.aof.state();
    let (rewrites, time) = (&state.rewrites, state.rewrites.time());
    report.field("aof_enabled", report.config.appendonly);
    report.field("aof_rewrite_in_progress", time.is_some() && !is_behind_save);
    report.field("aof_rewrite_scheduled", time.is_some() && is_behind_save);
    report.field("aof_last_rewrite_time_sec", Value::seconds(rewrites.last_duration));
    report.field("aof_current_rewrite_time_sec", Value::seconds(time));
    report.field("aof_last_bgrewrite_status", Value::status(rewrites.consecutive_failures > 0));
    report.field("aof_rewrites", rewrites.count);
    report.field("aof_rewrites_consecutive_failures", rewrites.consecutive_failures);
    report.field("aof_last_write_status", Value::status(log.is_failing()));
    if report.config.appendonly {
        report.field("aof_current_size", persistence.aof.size(&state));
        report.field("aof_base_size", state.rewritten_size);
        report.field("aof_buffer_length", log.pending_len());
    }
}
