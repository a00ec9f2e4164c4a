//! `oom-score-adj`: how readily the kernel kills this process when memory runs out.

use std::sync::Mutex;
use std::{fs, io};

use crate::config::Config;
use crate::sync::lock;

const FILE: &str = "/proc/self/oom_score_adj";

/// The score from before any adjustment, while there is one.
static ORIGINAL: Mutex<Option<i32>> = Mutex::new(None);

pub fn apply(config: &Config) -> io::Result<()> {
    let mut original = lock(&ORIGINAL);
    if config.oom_score_adj == "no" {
        return original.take().map_or(Ok(()), write);
    }
    let base = original.map_or_else(read, Ok)?;
    // The third value is for forked children, and there are none.
    let role = usize::from(super::is_replica(config));
    let value: i32 = config.oom_score_adj_values.0[role].parse().expect("it was validated");
    write(if config.oom_score_adj == "absolute" { value } else { base + value })?;
    *original = Some(base);
    Ok(())
}

/// For when no client is there to hear of a failure, which is no reason to stop serving.
pub fn apply_or_warn(config: &Config) {
    if let Err(cause) = apply(config) {
        log::warn!("Cannot apply oom-score-adj ({cause}): lowering it needs CAP_SYS_RESOURCE");
    }
}

fn read() -> io::Result<i32> {
    fs::read_to_string(FILE)?.trim().parse().map_err(io::Error::other)
}

fn write(score: i32) -> io::Result<()> {
    fs::write(FILE, score.clamp(-1000, 1000).to_string())
}
