//! The commands of replication.

mod options;
mod report;
mod wait;

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

pub use report::{describe, describe_stats};
pub use wait::wait_for_aof;

use crate::command::replication::ReplicationCommand;
use crate::command::{Call, Outcome};
use crate::replication::{Address, Counters, FailoverPlan, Id};
use crate::resp::Error;
use crate::server::Server;
use crate::session::SessionFlags;

pub fn run(server: &Server, command: ReplicationCommand, call: &mut Call) -> Outcome {
    match command {
        ReplicationCommand::Failover => failover(server, call),
        ReplicationCommand::PSync => partial_sync(server, call),
        ReplicationCommand::ReplConf => options::run(server, call),
        ReplicationCommand::ReplicaOf => replica_of(server, call),
        ReplicationCommand::Role => report::role(server, call),
        ReplicationCommand::Sync => sync(server, call, None),
        ReplicationCommand::Wait => wait::wait_for_replicas(server, call),
    }
}

/// Follows a CONFIG SET.
pub fn reconfigure(server: &Server, _call: &mut Call) {
    server.replication.reconfigure();
}

pub fn reset_stats(server: &Server) {
    let Counters {
        full_syncs,
        partial_syncs,
        refused_partial_syncs,
        bytes_in,
        bytes_out,
        unexpected_errors,
    } = &server.replication.counters;
    [full_syncs, partial_syncs, refused_partial_syncs, bytes_in, bytes_out, unexpected_errors]
        .into_iter()
        .for_each(|counter| counter.store(0, Relaxed));
}

pub fn change_id(server: &Server, call: &mut Call) -> Outcome {
    server.replication.forget_history();
    call.reply.ok();
    Ok(())
}

fn text(call: &Call, index: usize) -> String {
    String::from_utf8_lossy(call.args.at(index)).into_owned()
}

fn replica_of(server: &Server, call: &mut Call) -> Outcome {
    let replication = &server.replication;
    if replication.state().failover.is_some() {
        return Err(Error::fixed("ERR REPLICAOF not allowed while failing over."));
    }
    if call.args.is(1, "no") && call.args.is(2, "one") {
        replication.promote(call.keys);
        return super::waiter::answer_once_in_force(server, call);
    }
    if call.session.flags().contains(SessionFlags::REPLICA) {
        return Err(Error::fixed("ERR Command is not valid when client is a replica."));
    }
    let port = call.int(2).ok().and_then(|port| port.try_into().ok());
    let port = port.ok_or(Error::fixed("ERR Invalid master port"))?;
    let host = text(call, 1);
    let is_same = |it: &Address| it.port == port && it.host.eq_ignore_ascii_case(&host);
    if replication.state().upstream.as_ref().is_some_and(|it| is_same(&it.address)) {
        call.reply.simple("OK Already connected to specified master");
        return Ok(());
    }
    replication
        .follow(Address { host, port }, None, call.keys)
        .map_err(|cause| Error::new(format!("ERR Cannot start a thread: {cause}")))?;
    call.reply.ok();
    Ok(())
}

fn sync(server: &Server, call: &mut Call, wanted: Option<(&[u8], i64)>) -> Outcome {
    if call.session.flags().intersects(SessionFlags::REPLICA | SessionFlags::PRIMARY) {
        return Ok(());
    }
    server.replication.serve(call.session, wanted, call.keys, call.reply)
}

fn partial_sync(server: &Server, call: &mut Call) -> Outcome {
    let id = call.args.at(1);
    if call.args.is(3, "failover") {
        if !server.engine.role.is_replica() {
            return Err(Error::fixed("ERR PSYNC FAILOVER can't be sent to a master."));
        }
        if Id::parse(id) != Some(server.replication.state().history.id) {
            return Err(Error::fixed("ERR PSYNC FAILOVER replid must match my replid."));
        }
        call.int(2)?;
        server.replication.promote(call.keys);
    }
    sync(server, call, Some((id, call.int(2)?)))
}

fn failover(server: &Server, call: &mut Call) -> Outcome {
    if call.args.len() == 2 && call.args.is(1, "abort") {
        if !server.replication.abort_failover("FAILOVER ABORT was called", call.keys) {
            return Err(Error::fixed("ERR No failover in progress."));
        }
    } else {
        server.replication.begin_failover(failover_plan(call)?)?;
    }
    call.reply.ok();
    Ok(())
}

fn failover_plan(call: &Call) -> Result<FailoverPlan, Error> {
    let (mut plan, mut at) = (FailoverPlan::default(), 1);
    while at < call.args.len() {
        let is = |word, values| call.args.is(at, word) && at + values < call.args.len();
        if is("timeout", 1) && plan.timeout.is_none() {
            let millis = u64::try_from(call.int(at + 1)?).ok().filter(|&millis| millis > 0);
            let millis =
                millis.ok_or(Error::fixed("ERR FAILOVER timeout must be greater than 0"))?;
            (plan.timeout, at) = (Some(Duration::from_millis(millis)), at + 2);
        } else if is("to", 2) && plan.target.is_none() {
            let unknown = Error::fixed("ERR FAILOVER target HOST and PORT is not a replica.");
            let port = call.int(at + 2)?.try_into().or(Err(unknown))?;
            (plan.target, at) = (Some(Address { host: text(call, at + 1), port }), at + 3);
        } else if is("force", 0) && !plan.force {
            (plan.force, at) = (true, at + 1);
        } else {
            return Err(Error::SYNTAX);
        }
    }
    Ok(plan)
}
