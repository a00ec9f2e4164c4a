//! Sends commands inside MULTI, and gives their replies as if they had been sent bare.

use std::io;

use crate::support::{Client, Reply, encode, words};
use crate::template::Args;

/// What opens a transaction. Skerry runs one that has a watch in another way.
pub const OPENINGS: [&[&str]; 2] = [&["MULTI"], &["WATCH untouched:1 untouched:2", "MULTI"]];

pub fn deliver(client: &mut Client, opening: &[&str], requests: &[Args]) -> io::Result<Vec<Reply>> {
    let all = opening.iter().map(|line| words(line)).chain(requests.iter().cloned());
    let all: Vec<_> = all.chain([words("EXEC")]).map(|args| encode(&args)).collect();
    client.try_write(&all.concat())?;
    let replies: Vec<_> = all.iter().map(|_| client.try_read()).collect::<io::Result<_>>()?;
    let (outcome, receipts) = replies[opening.len()..].split_last().expect("EXEC has a reply");
    let queued = requests.iter().zip(receipts).filter(|(_, receipt)| **receipt == "+QUEUED");
    let queued: Vec<_> = queued.map(|(args, _)| args.clone()).collect();
    let was_refused = queued.len() < requests.len();
    let results = match outcome {
        Reply::Array(results) if !was_refused && results.len() == queued.len() => results.clone(),
        // The other commands get a transaction of their own, so that they are compared too.
        _ if was_refused && *outcome == "-\"EXECABORT ..." => deliver(client, opening, &queued)?,
        _ => return Err(io::Error::other(format!("EXEC replied {outcome}"))),
    };
    let mut results = results.into_iter();
    let reply = |receipt: &Reply| match *receipt == "+QUEUED" {
        true => results.next().expect("they were counted"),
        false => receipt.clone(),
    };
    Ok(receipts.iter().map(reply).collect())
}
