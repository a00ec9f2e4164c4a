//! What the servers are put through: paced commands of every type, and clients that come and go.

use std::io::Write;
use std::net::{SocketAddr, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use indicatif::ProgressBar;

use crate::lab::data::{Dataset, dataset};
use crate::load::{Limit, Load};

/// Keys that only eviction removes. There are enough to fill the memory limit.
pub const CACHE: Dataset =
    Dataset { value_size: 2_000, ..dataset("SET cache:{seq} {value} EX 86400", 40_000) };
/// Streams have no deadline, so their groups are never evicted.
pub const GROUPS: Dataset = dataset("XGROUP CREATE stream:{seq} group 0 MKSTREAM", 200);
/// No deadline but the cache's is further off.
pub const LONGEST_DEADLINE: Duration = Duration::from_secs(2);

/// Each collection has a bound, and most hover round the size at which their encoding changes.
const MEMBERS: u64 = 256;
const COMMANDS: &[&str] = &[
    "SET cache:{rand}:{member} {value}{value}{value}{value}{value}{value}{value}{value} EX 86400",
    "GET cache:{zipf}",
    "SET brief:{rand}:{member} {value} PX 1500",
    "APPEND grown:{rand} {value}",
    "PEXPIRE grown:{same} 2000 NX",
    "INCR counter:{zipf}",
    "INCRBYFLOAT float:{rand} 0.5",
    "MSET string:{rand} {value} string:{rand} {member}",
    "MGET string:{rand} string:{rand} brief:{rand}:{member}",
    "DEL string:{rand} copy:{rand}",
    "LPUSH list:{rand} {member} {value}",
    "LTRIM list:{same} 0 199",
    "LMOVE list:{rand} list:{rand} RIGHT LEFT",
    "LRANGE list:{rand} 0 20",
    "RPUSH queue {member}",
    "LTRIM queue 0 0",
    "LPOP queue",
    "HSET hash:{rand} f:{member} {member}",
    "HPEXPIRE hash:{rand} 1500 FIELDS 1 f:{member}",
    "HGETALL hash:{rand}",
    "HSET hash:large f:{rand}:{member} {member}",
    "HDEL hash:large f:{rand}:{member}",
    "SADD set:{rand} m:{member}",
    "SREM set:{rand} m:{member}",
    "SADD set:large 1{member} m:{rand}:{member}",
    "SPOP set:large",
    "SINTERSTORE common:{rand} set:{rand} set:{rand}",
    "ZINCRBY zset:{rand} 1.5 m:{member}",
    "ZREM zset:{rand} m:{member}",
    "ZRANGESTORE top:{rand} zset:{rand} 0 9",
    "COPY zset:{rand} copy:{rand} REPLACE",
    "XADD stream:{rand} MAXLEN ~ 100 * reading {member}",
    "XREADGROUP GROUP group worker COUNT 2 STREAMS stream:{rand} >",
    "XAUTOCLAIM stream:{rand} group rescuer 1000 0",
    "SETBIT bits:{rand} 9001 1",
    "BITOP XOR bits:{rand} bits:{rand} bits:{rand}",
    "PFADD sketch:{rand} e:{member}",
    "PFMERGE sketch:all sketch:{rand}",
    "GEOADD places {member}e-3 {rand}e-3 p:{member}",
    "GEOSEARCH places FROMLONLAT 0.1 0.1 BYRADIUS 3 km",
    "PUBLISH news {value}",
    "SCAN 0 COUNT 20",
    "WATCH counter:{zipf}",
    "MULTI",
    "SET moved:{rand} {value}",
    "RENAME moved:{same} string:{rand}",
    "INCR counter:{zipf}",
    "EXEC",
    "EVAL \"return redis.call('SET', KEYS[1], cjson.encode(redis.call('SRANDMEMBER', KEYS[2], 3)))\" \
     2 string:{rand} set:{rand}",
];
const PIPELINES: [usize; 3] = [1, 10, 100];
const TICK: Duration = Duration::from_millis(100);

/// What a passing client sends. It reads nothing, and leaves in the middle of it.
const VISITS: [&str; 9] = [
    "",
    "PING\r\n",
    "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$100000\r\nunfinished",
    "SUBSCRIBE news\r\nPSUBSCRIBE n*\r\n",
    "BLPOP queue nothing 0\r\n",
    "XREAD BLOCK 0 STREAMS stream:000000000001 stream:000000000002 $ $\r\n",
    "WATCH counter:000000000000\r\nMULTI\r\nINCR abandoned\r\n",
    "HELLO 3\r\nCLIENT TRACKING ON\r\nGET counter:000000000000\r\n",
    "HGETALL hash:large\r\n",
];

/// Sends `rate` commands a second, or fewer if the server is slower. Returns how many it sent.
pub fn send_commands(address: SocketAddr, rate: u64, stop: &AtomicBool) -> Result<u64> {
    let load =
        |pipeline| Load { members: MEMBERS, value_size: 200, ..GROUPS.load(COMMANDS, 8, pipeline) };
    let loads = PIPELINES.iter().map(|&pipeline| load(pipeline).connect(address, None));
    let mut loads = loads.collect::<Result<Vec<_>>>()?;
    let share = (rate as f64 * TICK.as_secs_f64() / loads.len() as f64).ceil() as u64;
    let mut sent = 0;
    while !stop.load(Relaxed) {
        let start = Instant::now();
        for load in &mut loads {
            sent += load.run(Limit::Requests(share), &ProgressBar::hidden())?.replies;
        }
        sleep(TICK.saturating_sub(start.elapsed()));
    }
    Ok(sent)
}

/// Returns how many connections it made.
pub fn churn_connections(servers: [SocketAddr; 2], stop: &AtomicBool) -> Result<u64> {
    let mut made = 0;
    while !stop.load(Relaxed) {
        let mut visitors = Vec::new();
        for (address, visit) in servers.iter().flat_map(|it| VISITS.map(|visit| (it, visit))) {
            let mut socket = TcpStream::connect(address).context("a connection was refused")?;
            socket.write_all(visit.as_bytes())?;
            visitors.push(socket);
        }
        made += visitors.len() as u64;
        sleep(3 * TICK);
    }
    Ok(made)
}
