//! WAIT and WAITAOF.

use std::sync::Arc;
use std::time::Instant;

use crate::command::{Call, Outcome};
use crate::replication::{Wait, Wanted};
use crate::resp::{Error, Reply};
use crate::server::Server;
use crate::value::Type;

pub fn wait_for_replicas(server: &Server, call: &mut Call) -> Outcome {
    if server.engine.role.is_replica() {
        return Err(Error::fixed(
            "ERR WAIT cannot be used with replica instances. Please also note that since Redis 4.0 \
             if a replica is configured to be writable (which is not the default) writes to \
             replicas are just local and are not propagated.",
        ));
    }
    let replicas = call.int(1)?.try_into().unwrap_or(0);
    let wait = describe(call, Wanted::Applied, replicas)?;
    begin(server, call, wait);
    Ok(())
}

pub fn wait_for_aof(server: &Server, call: &mut Call) -> Outcome {
    let wanted = Wanted::Synced { here_too: flag(call, 1)? };
    let replicas = call.int(2).ok().and_then(|count| count.try_into().ok());
    let replicas = replicas.ok_or(Error::fixed("ERR value is out of range, must be positive"))?;
    let wait = describe(call, wanted, replicas)?;
    if server.engine.role.is_replica() {
        return Err(Error::fixed(
            "ERR WAITAOF cannot be used with replica instances. Please also note that writes to \
             replicas are just local and are not propagated.",
        ));
    }
    if wait.needs_aof() && !call.config.appendonly {
        return Err(Wait::NO_AOF);
    }
    begin(server, call, wait);
    Ok(())
}

pub(super) fn flag(call: &Call, index: usize) -> Result<bool, Error> {
    match call.int(index)? {
        flag @ 0..=1 => Ok(flag == 1),
        _ => Err(Error::fixed("ERR value is out of range, value must between 0 and 1")),
    }
}

fn describe(call: &Call, wanted: Wanted, replicas: usize) -> Result<Wait, Error> {
    let timeout = call.timeout_ms(call.args.len() - 1)?;
    let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    let (session, ticket) = (Arc::clone(call.session), call.keys.ticket());
    Ok(Wait { last_write: session.last_write(), session, ticket, wanted, replicas, deadline })
}

fn begin(server: &Server, call: &mut Call, wait: Wait) {
    if !server.replication.answer(&wait, !call.blocking.is_possible(), call.reply) {
        call.block(0..0, Type::String, None, Reply::null_array);
        server.replication.begin_wait(wait);
    }
}
