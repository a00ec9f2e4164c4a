//! Settings with a type or a grammar of their own.

use std::fmt::{self, Display, Formatter};
use std::ops::RangeInclusive;

use super::syntax::{List, Named, choose, memory};

/// Who may use a guarded feature.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Permission {
    #[default]
    No,
    Yes,
    Local,
}

impl Permission {
    /// A client is local if it came by loopback or a Unix socket.
    pub fn allows(self, client_is_local: bool) -> bool {
        self == Self::Yes || (self == Self::Local && client_is_local)
    }
}

pub(super) const PERMISSION: Named<Permission> =
    Named(&[("no", Permission::No), ("yes", Permission::Yes), ("local", Permission::Local)]);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LogLevel {
    Debug,
    Verbose,
    #[default]
    Notice,
    Warning,
    Nothing,
}

pub(super) const LOG_LEVEL: Named<LogLevel> = Named(&[
    ("debug", LogLevel::Debug),
    ("verbose", LogLevel::Verbose),
    ("notice", LogLevel::Notice),
    ("warning", LogLevel::Warning),
    ("nothing", LogLevel::Nothing),
]);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Supervisor {
    Upstart,
    Systemd,
    Auto,
    #[default]
    No,
}

pub(super) const SUPERVISOR: Named<Supervisor> = Named(&[
    ("upstart", Supervisor::Upstart),
    ("systemd", Supervisor::Systemd),
    ("auto", Supervisor::Auto),
    ("no", Supervisor::No),
]);

/// One class's `client-output-buffer-limit`. A zero turns that limit off.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BufferLimit {
    pub hard: usize,
    pub soft: usize,
    pub soft_seconds: u64,
}

impl BufferLimit {
    fn parse(hard: &str, soft: &str, soft_seconds: &str) -> Option<Self> {
        let size = |text: &str| usize::try_from(memory(text.as_bytes())?).ok();
        let soft_seconds = u64::try_from(soft_seconds.parse::<i32>().ok()?).ok()?;
        Some(Self { hard: size(hard)?, soft: size(soft)?, soft_seconds })
    }
}

impl Display for BufferLimit {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{} {} {}", self.hard, self.soft, self.soft_seconds)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OutputBufferLimits {
    pub normal: BufferLimit,
    pub replica: BufferLimit,
    pub pubsub: BufferLimit,
}

impl Display for OutputBufferLimits {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "normal {} slave {} pubsub {}", self.normal, self.replica, self.pubsub)
    }
}

pub(super) const BUFFER_LIMITS: List<OutputBufferLimits> = List(|words, limits| {
    let (groups, []) = words.as_chunks() else {
        return Err("Wrong number of arguments in buffer limit configuration.".into());
    };
    for [class, hard, soft, soft_seconds] in groups {
        let limit = match class.to_ascii_lowercase().as_str() {
            "normal" => &mut limits.normal,
            "replica" | "slave" => &mut limits.replica,
            "pubsub" => &mut limits.pubsub,
            _ => return Err("Invalid client class specified in buffer limit configuration.".into()),
        };
        *limit = BufferLimit::parse(hard, soft, soft_seconds)
            .ok_or("Error in hard, soft or soft_seconds setting in buffer limit configuration.")?;
    }
    Ok(())
});

/// Pairs of seconds and changes: a snapshot is due when both of any pair have passed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SavePoints(pub Vec<(u64, u64)>);

impl Display for SavePoints {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let pairs = self.0.iter().map(|(seconds, changes)| format!("{seconds} {changes}"));
        Words(pairs.collect()).fmt(f)
    }
}

pub(super) const SAVE_POINTS: List<SavePoints> = List(|words, points| {
    let point = |pair: &[&str]| {
        Some((pair[0].parse().ok().filter(|&seconds| seconds > 0)?, pair.get(1)?.parse().ok()?))
    };
    points.0 =
        words.chunks(2).map(point).collect::<Option<_>>().ok_or("Invalid save parameters")?;
    Ok(())
});

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Words(pub Vec<String>);

impl Words {
    fn assign(&mut self, words: &[&str]) -> Result<(), String> {
        self.0 = words.iter().map(ToString::to_string).collect();
        Ok(())
    }
}

impl Display for Words {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(&self.0.join(" "))
    }
}

pub(super) const WORDS: List<Words> = List(|words, value| value.assign(words));

pub(super) const ADDRESSES: List<Words> = List(|words, value| {
    if words.len() > 16 {
        return Err("Too many bind addresses specified.".into());
    }
    value.assign(words)
});

pub(super) const OOM_SCORES: List<Words> = List(|words, value| {
    const RANGE: RangeInclusive<i32> = -2000..=2000;
    if words.len() != 3 {
        return Err("wrong number of arguments".into());
    }
    if !words.iter().all(|word| word.parse().is_ok_and(|score| RANGE.contains(&score))) {
        return Err("Invalid oom-score-adj-values, elements must be between -2000 and 2000.".into());
    }
    value.assign(words)
});

pub(super) const PERCENTILES: List<Words> = List(|words, value| {
    const NAME: &str = "latency-tracking-info-percentiles";
    value.0.clear();
    for word in words {
        let percentile: f64 = word.parse().map_err(|_| format!("Invalid {NAME} parameters"))?;
        if !(0.0..=100.0).contains(&percentile) {
            return Err(format!("{NAME} parameters should sit between [0.0,100.0]"));
        }
        value.0.push(percentile.to_string());
    }
    Ok(())
});

pub(super) const SHUTDOWN_FLAGS: List<Words> = List(|words, value| {
    let flags = flags(words, &["default", "save", "nosave", "now", "force"])?;
    if flags.contains(&"save") && flags.contains(&"nosave") {
        return Err("shutdown options SAVE and NOSAVE can't be used simultaneously".into());
    }
    value.assign(&flags)
});

pub(super) const SLOT_STATS: List<Words> =
    List(|words, value| value.assign(&flags(words, &["no", "yes", "cpu", "net", "mem"])?));

fn flags(words: &[&str], known: &[&'static str]) -> Result<Vec<&'static str>, String> {
    let words = if words.is_empty() { &[""] } else { words };
    words
        .iter()
        .map(|word| choose(word.as_bytes(), known.iter().map(|&flag| (flag, flag))))
        .collect()
}

/// A size, or a share of `maxmemory`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Allowance {
    amount: usize,
    is_percent: bool,
}

impl Allowance {
    /// 0 stands for no limit.
    pub fn bytes(self, maxmemory: usize) -> usize {
        if self.is_percent { maxmemory / 100 * self.amount } else { self.amount }
    }
}

impl Display for Allowance {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{}{}", self.amount, if self.is_percent { "%" } else { "" })
    }
}

pub(super) const ALLOWANCE: List<Allowance> = List(|words, value| {
    let malformed = "argument must be a memory or percent value";
    let [word] = (if words.is_empty() { &["0"] } else { words }) else {
        return Err(malformed.into());
    };
    let percent = word.strip_suffix('%');
    let size = || usize::try_from(memory(word.as_bytes())?).ok();
    let amount = percent.map_or_else(size, |percent| percent.parse().ok()).ok_or(malformed)?;
    if percent.is_some() && amount > 100 {
        return Err("percentage argument must be less or equal to 100".into());
    }
    *value = Allowance { amount, is_percent: percent.is_some() };
    Ok(())
});
