//! Resident memory per key or member: the growth of a fresh server as it is loaded.

use std::time::Duration;

use anyhow::Result;

use crate::lab::data::{
    Dataset, EXPIRING_STRINGS, HASHES, SET, SORTED_SET, STREAMS, STRINGS, dataset,
};
use crate::lab::report::{Report, times};
use crate::lab::{Lab, PEERS};

/// Each with the most resident memory allowed, as a ratio to the leaner peer.
pub const CASES: &[(&str, Dataset, f64)] = &[
    ("memory/string", STRINGS, 0.9),
    ("memory/string-with-ttl", EXPIRING_STRINGS, 0.9),
    ("memory/counter", dataset("INCR k:{seq}", 1_000_000), 0.9),
    ("memory/ten-field-hash", HASHES, 0.9),
    ("memory/sorted-set-member", Dataset { keys: 500_000, ..SORTED_SET }, 0.8),
    ("memory/stream", STREAMS, 1.0),
    ("memory/set-member", Dataset { keys: 1_000_000, ..SET }, 1.0),
];

/// Time for a server to finish resizing its tables and to drop the loader's buffers.
pub const SETTLING: Duration = Duration::from_secs(1);

pub fn compare(lab: &Lab, report: &mut Report) -> Result<()> {
    report.table(
        "Resident bytes per key or member",
        &["Case", "Shards", "Skerry", "Redis", "Valkey", "Over the leaner peer", "Target"],
    );
    for (name, data, most) in CASES.iter().filter(|case| lab.options.selects(case.0)) {
        let sizes = bytes_per_key(lab, data)?;
        let (skerries, &[redis, valkey]) =
            sizes.split_last_chunk::<{ PEERS.len() }>().expect("the peers come last");
        for (shards, &skerry) in lab.options.shard_counts().zip(skerries) {
            let ratio = skerry / redis.min(valkey);
            let verdict = report.judge(&format!("at most {}", times(*most)), ratio <= *most);
            let [skerry, redis, valkey] = [skerry, redis, valkey].map(|size| format!("{size:.1}"));
            let shards = shards.to_string();
            report.row(&[name, &shards, &skerry, &redis, &valkey, &times(ratio), &verdict]);
        }
    }
    Ok(())
}

fn bytes_per_key(lab: &Lab, data: &Dataset) -> Result<Vec<f64>> {
    let mut loaded = Vec::new();
    for (product, shards) in lab.lineup() {
        let server = lab.start(product, shards)?;
        let empty = server.process.resident_bytes()?;
        server.fill(data)?;
        if PEERS.contains(&product) {
            // A peer may be left holding two tables until more writes finish its rehash, and its
            // allocator returns freed pages only after seconds. Neither should count against it.
            server.fill(data)?;
            server.call("MEMORY PURGE")?;
        }
        loaded.push((server, empty));
    }
    std::thread::sleep(SETTLING);
    loaded
        .iter()
        .map(|(server, empty)| Ok((server.process.resident_bytes()? - empty) / data.keys as f64))
        .collect()
}
