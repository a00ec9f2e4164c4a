//! MEMORY, and INFO keysizes.

use std::collections::BTreeMap;

use super::{allow, fill};
use crate::support::{Client, at_each_shard_count};

/// INFO keysizes as it should be, from each key's own length.
fn measured_sizes(client: &mut Client) -> Vec<String> {
    let types = [
        ("string", "STRLEN", "strings_sizes"),
        ("list", "LLEN", "lists_items"),
        ("set", "SCARD", "sets_items"),
        ("zset", "ZCARD", "zsets_items"),
        ("hash", "HLEN", "hashes_items"),
    ];
    let row = |(name, length, field)| {
        let mut bins = BTreeMap::<i64, usize>::new();
        for key in client.call(&format!("SCAN 0 COUNT 1000 TYPE {name}")).items()[1].items() {
            let size = client.call(&format!("{length} {}", key.text())).integer();
            *bins.entry(size.checked_ilog2().map_or(0, |power| 1 << power)).or_default() += 1;
        }
        let bin = |(size, count)| match size {
            ..1024 => format!("{size}={count}"),
            _ => format!("{}K={count}", size / 1024),
        };
        let bins: Vec<_> = bins.into_iter().map(bin).collect();
        (!bins.is_empty()).then(|| format!("db0_distrib_{field}:{}", bins.join(",")))
    };
    types.into_iter().filter_map(row).collect()
}

#[test]
fn key_sizes_follow_every_kind_of_change() {
    let commands = "SET K '';SET K -N;SET K vN EX 1000;INCRBY K N;APPEND K N;SETRANGE K N x;\
        SETBIT K N 1;PFADD K N;GETDEL K;RPUSH K a b N;LPOP K 2;LMOVE K K LEFT LEFT;SADD K N 1;\
        SPOP K;SUNIONSTORE K K K;ZADD K 1 N;ZPOPMIN K;HSET K N v f v;HDEL K f;\
        HPEXPIREAT K 1 FIELDS 1 f;XADD K * f v;RENAME K K;COPY K K REPLACE;SORT K STORE K;DEL K";
    let commands: Vec<_> = commands.split(';').collect();
    at_each_shard_count(|server| {
        let (mut client, mut rng) = (server.connect(), fastrand::Rng::with_seed(7));
        for _ in 0..20 {
            let random_command = |_| {
                let template = rng.choice(&commands).unwrap();
                let word = |word: &str| match word {
                    "K" => format!("key:{}", rng.usize(..60)),
                    "N" | "-N" | "vN" => word.replace('N', &rng.usize(..9000).to_string()),
                    _ => word.to_owned(),
                };
                template.split(' ').map(word).collect::<Vec<_>>().join(" ")
            };
            client.pipeline((0..300).map(random_command));
            let report = client.call("INFO keysizes");
            let rows: Vec<_> = report.text().lines().skip(1).collect();
            assert_eq!(rows, measured_sizes(&mut client));
        }
    });
}

#[test]
fn the_reports_account_for_the_data() {
    at_each_shard_count(|server| {
        let mut client = server.connect();
        assert_eq!(client.call("MEMORY DOCTOR").text(), "No memory problems found.\n");
        fill(&mut client, "key", 0..4000, 1000);
        let stats = client.call("MEMORY STATS");
        let stat = |name| {
            &stats.items().chunks(2).find(|pair| pair[0].text() == name).expect("it is there")[1]
        };
        let [keys, total, overhead, dataset] =
            ["keys.count", "total.allocated", "overhead.total", "dataset.bytes"]
                .map(|name| stat(name).integer());
        assert_eq!((keys, total), (4000, overhead + dataset));
        assert!((4_000_000..6_000_000).contains(&dataset), "{dataset} bytes");
        assert!(stat("db.0").items()[1].integer() > 4000 * 9);
        assert!(client.call("MEMORY MALLOC-STATS").text().contains("Entry pages"));
        assert_eq!(client.call("MEMORY PURGE"), "+OK");
        assert!(!client.call("MEMORY DOCTOR").text().contains("writes are refused"));
        allow(&mut client, "noeviction", 1000);
        assert!(client.call("MEMORY DOCTOR").text().contains("writes are refused"));
    });
}
