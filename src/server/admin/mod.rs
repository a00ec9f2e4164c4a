//! The handlers of commands that act on the server.

mod client;
mod debug;
mod info;

use std::sync::atomic::Ordering::Relaxed;

use super::{Counters, Server, startup};
use crate::command::{Call, Host, Outcome, ServerCommand};
use crate::config::SetError;
use crate::keyspace::Stats;
use crate::resp::Error;

impl Host for Server {
    fn run(&self, command: ServerCommand, call: &mut Call) -> Outcome {
        match command {
            ServerCommand::ClientInfo => client::info(call),
            ServerCommand::ClientKill => client::kill(self, call),
            ServerCommand::ClientList => client::list(self, call),
            ServerCommand::ClientUnblock => client::unblock(self, call),
            ServerCommand::ConfigResetStat => reset_stats(self, call),
            ServerCommand::ConfigSet => config_set(self, call),
            ServerCommand::Debug => debug::run(self, call),
            ServerCommand::Info => info::run(self, call),
            ServerCommand::Script(command) => self.scripts.run(command, call),
            ServerCommand::Shutdown => shutdown(self, call),
        }
    }
}

fn config_set(server: &Server, call: &mut Call) -> Outcome {
    if !call.args.len().is_multiple_of(2) {
        return Err(Error::SYNTAX);
    }
    let refusal = |error: SetError| Error::new(format!("ERR {error}"));
    let (changes, is_local) = (call.args.from(2).pairs(), call.session.origin.loopback);
    let mut config = call.config.with_changes(changes, is_local).map_err(refusal)?;
    startup::reconfigure(call.config, &mut config).map_err(refusal)?;
    server.engine.set_config(config);
    call.reply.ok();
    Ok(())
}

fn reset_stats(server: &Server, call: &mut Call) -> Outcome {
    for shard in call.keys.shards_mut() {
        // Unsaved changes are state, not a statistic.
        shard.stats = Stats { changes: shard.stats.changes, ..Stats::default() };
    }
    let Counters {
        connections,
        rejected_connections,
        query_limit_disconnections,
        output_limit_disconnections,
    } = &server.counters;
    let whole = [
        connections,
        rejected_connections,
        query_limit_disconnections,
        output_limit_disconnections,
    ];
    let cores = server
        .cores
        .iter()
        .flat_map(|core| [&core.bytes_in, &core.bytes_out, &core.longest_turn_usec]);
    cores.chain(whole).for_each(|counter| counter.store(0, Relaxed));
    server.engine.reset_stats();
    server.scripts.reset_stats();
    call.reply.ok();
    Ok(())
}

fn shutdown(server: &Server, call: &mut Call) -> Outcome {
    const OPTIONS: [&str; 5] = ["SAVE", "NOSAVE", "NOW", "FORCE", "ABORT"];
    let given =
        OPTIONS.map(|option| (1..call.args.len()).filter(|&at| call.args.is(at, option)).count());
    let [save, no_save, now, force, abort] = given.map(|count| count > 0);
    let all_known = given.iter().sum::<usize>() == call.args.len() - 1;
    if !all_known || (save && no_save) || (abort && (save || no_save || now || force)) {
        return Err(Error::SYNTAX);
    }
    if abort {
        return Err(Error::fixed("ERR No shutdown in progress."));
    }
    if save && !force {
        log::warn!("SHUTDOWN SAVE is refused, because Skerry does not support persistence");
        return Err(Error::fixed("ERR Errors trying to SHUTDOWN. Check logs."));
    }
    server.stop()
}
