//! Returning freed memory to the kernel. That takes about a tenth of a second for each gigabyte,
//! so a thread of its own does it.

use std::cell::Cell;
use std::sync::OnceLock;
use std::thread::{self, Thread};
use std::time::Duration;

use super::pages;

const PERIOD: Duration = Duration::from_secs(1);

static RELEASER: OnceLock<Thread> = OnceLock::new();

thread_local! {
    /// The most that has been in use since this thread last collected.
    static HIGHEST: Cell<usize> = const { Cell::new(0) };
}

/// Starts the thread, which may run wherever the calling one may.
pub fn start() {
    let run = || loop {
        thread::park_timeout(PERIOD);
        release();
        super::publish();
    };
    RELEASER.get_or_init(|| {
        let spawned = thread::Builder::new().name("release".into()).spawn(run);
        spawned.expect("the process may start threads").thread().clone()
    });
}

/// Has it done soon, because memory is being taken or freed quickly.
pub fn hurry() {
    RELEASER.get().inspect(|thread| thread.unpark());
}

fn release() {
    pages::release();
    // SAFETY: any thread may call it at any time.
    unsafe { mimalloc::sys::mi_arenas_purge() };
}

/// Gives up this thread's pages that other threads have emptied, if much has been freed. A thread
/// otherwise notices those only as it allocates.
pub fn collect_if_shrunk() {
    let (used, highest) = (super::used(), HIGHEST.get());
    let has_shrunk = highest.saturating_sub(used) > (highest / 8).max(1 << 20);
    if has_shrunk {
        mimalloc::collect(false);
    }
    HIGHEST.set(if has_shrunk { used } else { highest.max(used) });
}
