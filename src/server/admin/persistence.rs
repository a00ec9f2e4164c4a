//! SAVE, BGSAVE, SHUTDOWN and DEBUG RELOAD.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use crossbeam::channel::Sender;

use super::waiter::Waiter;
use crate::command::{Call, Outcome};
use crate::keyspace::Keyspace;
use crate::persist::load::Options;
use crate::persist::snapshot::Failure;
use crate::persist::{Persistence, ShutdownOptions};
use crate::resp::Error;
use crate::script::running;
use crate::server::startup::supervisor;
use crate::server::{Notice, Server};

const IN_PROGRESS: Error = Error::fixed("ERR Background save already in progress");
const NO_SHUTDOWN: Error = Error::fixed("ERR No shutdown in progress.");
const SAVE_FAILED: Error = Error::fixed("ERR");

pub fn save(server: &Server, call: &mut Call) -> Outcome {
    if server.persistence.saves().has_background() {
        return Err(IN_PROGRESS);
    }
    save_for(&server.persistence, Waiter::new(call));
    Ok(())
}

fn save_for(persistence: &Arc<Persistence>, waiter: Waiter) {
    persistence.save(
        false,
        |_| (),
        |persistence, result| match result {
            // A FLUSHALL overtook it, so it counts as having come after that.
            Err(Failure::Cancelled) => save_for(persistence, waiter),
            _ => {
                waiter.answer_soon(&persistence.engine, result.map(|()| "OK").or(Err(SAVE_FAILED)))
            }
        },
    );
}

pub fn background_save(server: &Server, call: &mut Call) -> Outcome {
    const STARTED: &str = "Background saving started";
    let schedule = call.args.is(1, "SCHEDULE");
    if call.args.len() != 1 + usize::from(schedule) {
        return Err(Error::SYNTAX);
    }
    let (persistence, saves) = (&server.persistence, server.persistence.saves());
    if saves.background_time().is_some() {
        return Err(IN_PROGRESS);
    }
    let is_scheduled = saves.has_background();
    let is_busy = is_scheduled || persistence.snapshots.wanted() > saves.pending();
    drop(saves);
    if !call.blocking.is_possible() || is_busy && schedule {
        if !is_scheduled {
            persistence.save(true, |_| (), |_, _| ());
        }
        call.reply.simple("Background saving scheduled");
    } else if is_scheduled || persistence.snapshots.stream_time().is_some() {
        return Err(IN_PROGRESS);
    } else if is_busy {
        return Err(Error::fixed(
            "ERR Another child process is active (AOF?): can't BGSAVE right now. Use BGSAVE \
             SCHEDULE in order to schedule a BGSAVE whenever possible.",
        ));
    } else {
        // The reply waits for the cut, so that the client's next command is not in the snapshot.
        let waiter = Waiter::new(call);
        let if_cancelled = waiter.clone();
        persistence.save(
            true,
            move |keys| waiter.answer(keys, Ok(STARTED)),
            |persistence, _| if_cancelled.answer_soon(&persistence.engine, Ok(STARTED)),
        );
    }
    Ok(())
}

pub fn last_save(server: &Server, call: &mut Call) -> Outcome {
    call.reply.int(server.persistence.saves().last_save.unix_ms / 1000);
    Ok(())
}

/// Which of these options the arguments from `first` on give, if they give nothing else.
fn options<const N: usize>(call: &Call, first: usize, names: [&str; N]) -> Option<[bool; N]> {
    let given =
        names.map(|name| (first..call.args.len()).filter(|&at| call.args.is(at, name)).count());
    (given.iter().sum::<usize>() == call.args.len() - first).then(|| given.map(|count| count > 0))
}

pub fn reload(server: &Server, call: &mut Call) -> Outcome {
    let [replace, no_flush, no_save] = options(call, 2, ["MERGE", "NOFLUSH", "NOSAVE"]).ok_or(
        Error::fixed("ERR DEBUG RELOAD only supports the MERGE, NOFLUSH and NOSAVE options."),
    )?;
    if server.engine.gate.is_loading() {
        return Err(Error::LOADING);
    }
    // What a log has stored may go only with the DEL that says so.
    let keep_expired = call.keys.is_logging() || call.keys.keeps_expired();
    if !no_save {
        let kept = call.keys.keeps_expired();
        call.keys.set_keeps_expired(keep_expired);
        let saved = server.persistence.save_now(call.keys);
        call.keys.set_keeps_expired(kept);
        saved.or(Err(SAVE_FAILED))?;
    }
    let options = Options { replace, keep_expired };
    if let Err(cause) = server.persistence.reload(call.keys, !no_flush, options) {
        log::warn!("DEBUG RELOAD: {cause:#}");
        return Err(Error::fixed("ERR Error trying to load the RDB dump, check server logs."));
    }
    call.reply.ok();
    Ok(())
}

pub fn shutdown(server: &Server, call: &mut Call) -> Outcome {
    let [save, no_save, now, force, abort] =
        options(call, 1, ["SAVE", "NOSAVE", "NOW", "FORCE", "ABORT"]).ok_or(Error::SYNTAX)?;
    if (save && no_save) || (abort && (save || no_save || now || force)) {
        return Err(Error::SYNTAX);
    }
    if abort {
        let was_leaving = server.replication.abort_departures();
        return was_leaving.then(|| call.reply.ok()).ok_or(NO_SHUTDOWN);
    }
    if let Some(kind) = running::busy() {
        // The script holds the shards, and what it has half done must not be saved.
        if !no_save {
            return Err(kind.busy_error());
        }
        server.persistence.aof.sync_now();
        exit(&server.main, "SHUTDOWN");
    }
    server.shut_down(
        "SHUTDOWN",
        ShutdownOptions::new([save, no_save, now, force]),
        Some(Waiter::new(call)),
    );
    Ok(())
}

fn exit(main: &Sender<Notice>, reason: &'static str) -> ! {
    main.send(Notice::Exit(reason)).expect("the main thread is listening");
    loop {
        thread::park();
    }
}

impl Server {
    /// Ends the process once replicas have caught up, unless that is called off or the final save
    /// fails. The chore that saves never lets its shards go, so nothing runs after the cut.
    pub(in crate::server) fn shut_down(
        &self,
        reason: &'static str,
        options: ShutdownOptions,
        waiter: Option<Waiter>,
    ) {
        let (persistence, main) = (Arc::clone(&self.persistence), self.main.clone());
        let replication = Arc::clone(&self.replication);
        let finish = move |keys: &mut Keyspace, is_wanted: bool| {
            let stream = replication.state().position(&persistence.engine.log.backlog());
            if is_wanted
                && supervisor::while_saving(|| persistence.prepare_to_exit(keys, options, stream))
            {
                exit(&main, reason);
            }
            let cause = if is_wanted { "the data is not saved" } else { "it was aborted" };
            log::warn!("Not exiting on {reason}, because {cause}");
            let refusal = Error::fixed("ERR Errors trying to SHUTDOWN. Check logs.");
            waiter.inspect(|waiter| waiter.answer(keys, Err(refusal)));
        };
        let engine = Arc::clone(&self.engine);
        let patience = if options.now { 0 } else { engine.config().shutdown_timeout };
        self.replication.depart(Duration::from_secs(patience), move |departure| {
            engine.request(0..engine.shards(), move |keys, _| finish(keys, departure.is_some()));
        });
    }
}
