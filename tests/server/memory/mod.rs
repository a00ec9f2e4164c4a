//! `maxmemory`, and what the server says of its memory.

mod effects;
mod limit;
mod policies;
mod reports;

use std::ops::Range;

use crate::support::{Client, Reply, wait_until};

const MB: u64 = 1 << 20;

/// The memory that counts towards the limit.
fn counted(client: &mut Client) -> u64 {
    let report = client.call("INFO memory");
    let field = |name| report.text().lines().find_map(|line| line.strip_prefix(name)).unwrap();
    let number = |name| field(name).parse::<u64>().unwrap();
    number("used_memory:") - number("mem_not_counted_for_evict:")
}

/// Leaves this much room, and returns the limit.
fn allow(client: &mut Client, policy: &str, room: u64) -> u64 {
    let limit = counted(client) + room;
    client.run([format!("CONFIG SET maxmemory-policy {policy} maxmemory {limit}")]);
    limit
}

/// Lowers the limit to `bytes` less than is in use, and waits for eviction to get there.
fn squeeze(client: &mut Client, bytes: u64) {
    let limit = counted(client) - bytes;
    client.run([format!("CONFIG SET maxmemory {limit}")]);
    wait_until("the limit is met", || counted(client) <= limit + 4096);
}

/// Runs a command for each number, in pipelines too short to take much memory themselves.
fn for_each(client: &mut Client, numbers: Range<usize>, command: impl Fn(usize) -> String) {
    let numbers: Vec<_> = numbers.collect();
    numbers.chunks(50).for_each(|chunk| client.run(chunk.iter().map(|&number| command(number))));
}

/// Makes keys of `size` bytes from requests that are short.
fn fill(client: &mut Client, prefix: &str, numbers: Range<usize>, size: usize) {
    for_each(client, numbers, |number| format!("SETRANGE {prefix}:{number} {} x", size - 1));
}

fn count(client: &mut Client, prefix: &str) -> usize {
    client.call(&format!("KEYS {prefix}:*")).items().len()
}

fn is_refusal(reply: &Reply) -> bool {
    *reply == "-\"OOM command not allowed when used memory > 'maxmemory'.\""
}
