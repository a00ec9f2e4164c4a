//! The handlers of commands that act on the server.

pub(super) mod acl;
mod aof;
pub(super) mod client;
mod debug;
mod files;
pub(super) mod info;
mod memory;
mod network;
mod persistence;
pub(super) mod replication;
mod waiter;

use std::sync::Arc;

use super::{Server, startup};
use crate::command::{Call, Command, Flags, Host, Outcome, ServerCommand, Via};
use crate::config::{Config, SetError};
use crate::keyspace::{Keyspace, Stats};
use crate::resp::{Args, Error};
use crate::session::{Session, Turn};
use crate::sync::lock;

impl Host for Server {
    fn yield_while_busy(&self, turn: Turn) {
        self.engine.pause_script(turn);
    }

    fn config(&self) -> Option<Arc<Config>> {
        Some(self.engine.config())
    }

    fn is_replica(&self) -> bool {
        self.engine.role.is_replica()
    }

    fn redirect_target(&self, id: u64) -> Option<Arc<Session>> {
        lock(&self.clients).anchor(id)
    }

    fn run(&self, command: ServerCommand, call: &mut Call) -> Outcome {
        match command {
            ServerCommand::BgRewriteAof => aof::rewrite(self, call),
            ServerCommand::BgSave => persistence::background_save(self, call),
            ServerCommand::Acl(command) => acl::run(self, command, call),
            ServerCommand::Client(command) => client::run(self, command, call),
            ServerCommand::Memory(command) => memory::run(self, command, call),
            ServerCommand::Replication(command) => replication::run(self, command, call),
            ServerCommand::ConfigRewrite => files::rewrite_config(self, call),
            ServerCommand::ConfigResetStat => reset_stats(self, call),
            ServerCommand::ConfigSet => config_set(self, call),
            ServerCommand::Debug => debug::run(self, call),
            ServerCommand::Info => info::run(self, call),
            ServerCommand::Script(command) => self.scripts.run(command, call),
            ServerCommand::LastSave => persistence::last_save(self, call),
            ServerCommand::Save => persistence::save(self, call),
            ServerCommand::Shutdown => persistence::shutdown(self, call),
            ServerCommand::WaitAof => replication::wait_for_aof(self, call),
        }
    }

    fn access_refusal(
        &self,
        session: &Session,
        command: &'static Command,
        args: Args,
    ) -> Option<Error> {
        self.engine.access_refusal(session, command, args, Via::Script)
    }

    fn refusal(&self, command: &Command, flags: Flags, config: &Config) -> Option<Error> {
        // An old log may hold scripts, which run while loading.
        self.engine.refusal(command, flags, config).filter(|refusal| *refusal != Error::LOADING)
    }

    fn script_flags(&self, command: &Command, args: Args) -> Option<Flags> {
        self.scripts.declared_flags(command, args)
    }

    fn warden(&self) -> Option<&dyn crate::command::acl::Warden> {
        Some(self)
    }

    fn flushed_all(&self, keys: &mut Keyspace) {
        self.persistence.after_flush_all(keys);
    }
}

fn config_set(server: &Server, call: &mut Call) -> Outcome {
    if !call.args.len().is_multiple_of(2) {
        return Err(Error::SYNTAX);
    }
    let refusal = |error: SetError| Error::new(format!("ERR {error}"));
    let (changes, is_local) = (call.args.from(2).pairs(), call.session.origin.loopback);
    let mut config = call.config.with_changes(changes, is_local).map_err(refusal)?;
    aof::check_change(server, call.config, &config).map_err(refusal)?;
    startup::reconfigure(call.config, &mut config).map_err(refusal)?;
    network::reconfigure(server, call, &config)
        .inspect_err(|_| _ = startup::reconfigure(&config, &mut call.config.clone()))
        .map_err(refusal)?;
    call.keys.listen(&config);
    call.keys.trim_tracking();
    server.engine.set_config(config);
    aof::reconfigure(server, call);
    acl::reconfigure(server, call);
    memory::reconfigure(server, call);
    replication::reconfigure(server, call);
    call.reply.ok();
    Ok(())
}

fn reset_stats(server: &Server, call: &mut Call) -> Outcome {
    for shard in call.keys.shards_mut() {
        // Unsaved changes are state, not a statistic.
        shard.stats = Stats { changes: shard.stats.changes, ..Stats::default() };
    }
    acl::reset_stats(server);
    memory::reset_stats(server);
    network::reset_stats(server);
    replication::reset_stats(server);
    server.engine.statistics.reset();
    server.persistence.saves().count = 0;
    server.persistence.aof.state().rewrites.count = 0;
    server.scripts.reset_stats();
    call.reply.ok();
    Ok(())
}
