//! Threads for work that the cores wait for, or are better off without.

use std::io;
use std::thread::{self, Scope, ScopedJoinHandle};

use rustix::process::getpid;
use rustix::thread::{sched_getaffinity, sched_setaffinity};

use crate::keyspace::reclaim;
use crate::memory;

/// Runs `work` on any of the process's CPUs, even if the caller is pinned to one.
pub fn spawn<'scope, R: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    work: impl FnOnce() -> R + Send + 'scope,
) -> ScopedJoinHandle<'scope, R> {
    scope.spawn(|| run_unpinned(work))
}

/// Like `spawn`, for a thread that nobody waits for.
pub fn start(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<thread::Thread> {
    let started = thread::Builder::new().name(name.into()).spawn(|| run_unpinned(work))?;
    Ok(started.thread().clone())
}

fn run_unpinned<R>(work: impl FnOnce() -> R) -> R {
    let unpinned = sched_getaffinity(Some(getpid())).and_then(|all| sched_setaffinity(None, &all));
    if let Err(cause) = unpinned {
        log::warn!("Cannot let a thread use every CPU: {cause}");
    }
    let result = work();
    free_garbage();
    memory::publish();
    result
}

pub fn join<R>(thread: ScopedJoinHandle<R>) -> R {
    thread.join().expect("a panic aborts the process")
}

/// Frees all that this thread has put off freeing.
pub fn free_garbage() {
    while reclaim::step() {}
}
