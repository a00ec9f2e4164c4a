//! Which cores serve the busy connections. One core with all of them does far less work for each
//! command than several with a few each: its batches are larger, it sleeps and wakes less, and
//! nothing crosses between caches. So the crew is no larger than the load needs.

mod governor;
mod moving;

use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::time::{Duration, Instant};

use governor::{Governor, Reading};
pub use moving::Placement;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use rustix::process::getpid;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use rustix::time::{ClockId, clock_gettime};

use super::Server;
use super::core::Core;
use crate::sync::lock;

/// How often a core that is awake looks at its load.
const REVIEW: Duration = Duration::from_millis(20);
/// The share of its time that a core works before another is tried.
const SATURATED: f64 = 0.9;
/// A core that is kept off its CPU for this share of the time, in the middle of turns, leaves its
/// long work to the crew for a while.
const CROWDED: f64 = 0.1;
const CROWDED_FOR: Duration = Duration::from_secs(2);

/// The crew is the first `size` cores.
pub struct Crew {
    size: AtomicUsize,
    /// Raised whenever the connections are to be dealt again, each when it is next active.
    deal: AtomicU32,
    dealt: AtomicUsize,
    governor: Mutex<Governor>,
}

impl Crew {
    pub fn new() -> Self {
        let (size, deal, dealt) = (AtomicUsize::new(1), AtomicU32::new(1), AtomicUsize::new(0));
        Self { size, deal, dealt, governor: Mutex::default() }
    }

    pub fn size(&self) -> usize {
        self.size.load(Relaxed)
    }

    /// The core for the next connection that is dealt.
    fn next_core(&self) -> usize {
        self.dealt.fetch_add(1, Relaxed) % self.size()
    }
}

/// One core's view of the crew, and its measurements at its last review.
pub struct Duty {
    deal: u32,
    reading: Reading,
    effort: Effort,
    crowded_until: Instant,
}

impl Duty {
    pub fn new(server: &Server, now: Instant) -> Self {
        Self { deal: 0, reading: server.reading(now), effort: Effort::now(0), crowded_until: now }
    }
}

/// The calling thread's totals.
#[derive(Clone, Copy)]
struct Effort {
    cpu_seconds: f64,
    /// The wall time of its turns.
    turn_seconds: f64,
    sleeps: i64,
}

impl Effort {
    fn now(turn_nsec: u64) -> Self {
        let usage = getrusage(UsageWho::RUSAGE_THREAD).expect("a thread may read its own usage");
        let cpu_seconds = (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6;
        Self {
            cpu_seconds,
            turn_seconds: turn_nsec as f64 / 1e9,
            sleeps: usage.voluntary_context_switches(),
        }
    }

    fn is_crowded_since(self, earlier: Self, elapsed: Duration) -> bool {
        let lost = |effort: Self| effort.turn_seconds - effort.cpu_seconds;
        lost(self) - lost(earlier) > CROWDED * elapsed.as_secs_f64()
    }

    /// A thread that shares its CPU may get little of it, and still never catch up.
    fn is_saturated_since(self, earlier: Self, elapsed: Duration) -> bool {
        self.cpu_seconds - earlier.cpu_seconds > SATURATED * elapsed.as_secs_f64()
            || self.sleeps == earlier.sleeps
    }
}

impl Server {
    fn reading(&self, at: Instant) -> Reading {
        let cpu = clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default();
        Reading { at, cpu, commands: self.cores.iter().map(|it| it.commands.load(Relaxed)).sum() }
    }
}

impl Core {
    #[inline]
    pub(super) fn follow_crew(&mut self) {
        if self.clock.instant - self.duty.reading.at >= REVIEW {
            self.review_crew();
        }
        let deal = self.server.crew.deal.load(Acquire);
        if std::mem::replace(&mut self.duty.deal, deal) != deal {
            self.worker.set_serving_cores(self.server.crew.size());
            if let Err(cause) = self.choose_cpus() {
                log::debug!("Cannot change the CPUs of shard {}: {cause}", self.index);
            }
        }
    }

    #[cold]
    fn review_crew(&mut self) {
        let Server { crew, cores, engine, .. } = &*self.server;
        let (now, index, size) = (self.clock.instant, self.index, crew.size());
        let (reading, effort) =
            (self.server.reading(now), Effort::now(cores[index].turn_nsec.load(Relaxed)));
        let span = std::mem::replace(&mut self.duty.reading, reading)..reading;
        let (earlier, elapsed) =
            (std::mem::replace(&mut self.duty.effort, effort), now - span.start.at);
        if effort.is_crowded_since(earlier, elapsed) {
            self.duty.crowded_until = now + CROWDED_FOR;
        }
        // The first CPU that the crew leaves is wanted by the thread that writes the slices' output.
        let has_own_cpu = index != size && now >= self.duty.crowded_until;
        engine.set_slicing_core(index, if has_own_cpu { index } else { index % size });
        let is_saturated = index < size && effort.is_saturated_since(earlier, elapsed);
        let sizes = self.worker.config().min_serving_cores.min(cores.len())..=cores.len();
        let mut governor = lock(&crew.governor);
        if let Some(size) = governor.review(crew.size(), sizes, span, is_saturated) {
            crew.size.store(size, Relaxed);
            crew.dealt.store(0, Relaxed);
            crew.deal.fetch_add(1, Release);
        }
    }

    /// While the crew leaves CPUs over, the kernel can keep it out of other programs' way.
    #[cold]
    fn choose_cpus(&mut self) -> rustix::io::Result<()> {
        if !self.worker.config().server_cpulist.is_empty() {
            return Ok(());
        }
        let (mut cpus, size) = (sched_getaffinity(Some(getpid()))?, self.server.crew.size());
        if self.index >= size || size >= cpus.count() as usize {
            cpus = CpuSet::new();
            cpus.set(self.server.cores[self.index].cpu);
        }
        sched_setaffinity(None, &cpus)
    }
}
