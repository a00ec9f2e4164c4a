//! REPLCONF: what a replica says of itself, and acknowledgements.

use super::text;
use crate::command::{Call, Outcome};
use crate::replication::Announced;
use crate::resp::Error;
use crate::server::Server;
use crate::session::SessionFlags;
use crate::text::number;

const LONGEST_HOST: usize = 255;

pub fn run(server: &Server, call: &mut Call) -> Outcome {
    if call.args.len().is_multiple_of(2) {
        return Err(Error::SYNTAX);
    }
    let replication = &server.replication;
    for at in (1..call.args.len()).step_by(2) {
        // Neither of these two has a reply.
        if call.args.is(at, "ack") {
            let offset = |at| number::parse_u64(call.args.get(at)?);
            let synced = offset(at + 3).filter(|_| call.args.is(at + 2, "fack"));
            offset(at + 1)
                .inspect(|&applied| replication.acknowledge(call.session, applied, synced));
            return Ok(());
        }
        if call.args.is(at, "getack") {
            if call.session.flags().contains(SessionFlags::PRIMARY) {
                replication.state().upstream.iter().for_each(|upstream| upstream.ask_for_ack());
            }
            return Ok(());
        }
        replication.announce(call.session, |announced| note(call, at, announced))?;
    }
    call.reply.ok();
    Ok(())
}

fn note(call: &Call, at: usize, announced: &mut Announced) -> Outcome {
    let (name, value) = (call.args.at(at), call.args.at(at + 1));
    let flag = || super::wait::flag(call, at + 1);
    match &name.to_ascii_lowercase()[..] {
        b"listening-port" => announced.port = call.int(at + 1)?,
        b"ip-address" if value.len() > LONGEST_HOST => {
            let problem = "REPLCONF ip-address provided by replica instance is too long";
            return Err(Error::new(format!("ERR {problem}: {} bytes", value.len())));
        }
        b"ip-address"
            if !value.iter().all(|byte| byte.is_ascii_graphic() && !b",=".contains(byte)) =>
        {
            // Sentinel reads it from a line of INFO.
            return Err(Error::fixed("ERR REPLCONF ip-address must be a host name or an address"));
        }
        b"ip-address" => announced.host = Some(text(call, at + 1)),
        b"capa" => {
            announced.takes_mark |= call.args.is(at + 1, "eof");
            announced.takes_new_id |= call.args.is(at + 1, "psync2");
            announced.is_skerry |= call.args.is(at + 1, "skerry");
        }
        b"version" => {
            let major = value.split(|&byte| byte == b'.').next().and_then(number::parse_u64);
            let unknown = || Error::quoting("ERR Unrecognized version format: ", value, "");
            announced.version = Some(major.ok_or_else(unknown)?);
        }
        b"rdb-only" => announced.wants_no_stream = flag()?,
        b"rdb-no-compress" => announced.wants_no_compression = flag()?,
        // It lets the checksum be left out, which would save next to nothing.
        b"rdb-no-checksum" => _ = flag()?,
        b"rdb-filter-only" => {
            let mut kinds = value.split(|&byte| byte == b' ').filter(|kind| !kind.is_empty());
            announced.wants_only_functions = Some(kinds.clone().next().is_some());
            if let Some(other) = kinds.find(|kind| !kind.eq_ignore_ascii_case(b"functions")) {
                return Err(Error::quoting("ERR Unsupported rdb-filter-only option: ", other, ""));
            }
        }
        _ => return Err(Error::quoting("ERR Unrecognized REPLCONF option: ", name, "")),
    }
    Ok(())
}
